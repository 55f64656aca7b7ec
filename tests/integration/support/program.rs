//! Runs the built program with dummy keys and an empty home, so that it can reach only the loopback server.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_queuewatch");
/// Only a bound on a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_mins(2);

pub struct Program {
    home: TempDir,
    variables: BTreeMap<&'static str, String>,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

impl Program {
    pub fn against(url: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let variables = [
            ("HOME", home.path().to_str().unwrap()),
            ("PATH", "/usr/bin:/bin"),
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("AWS_ENDPOINT_URL", url),
            ("HTTPS_PROXY", url),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        Self { variables: variables.map(|(name, value)| (name, value.to_owned())).into(), home }
    }

    pub fn offline() -> Self {
        Self::against("http://127.0.0.1:9")
    }

    pub fn env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.insert(name, value.into());
        self
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.variables.retain(|name, _| !names.contains(name));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents);
        self
    }

    pub fn configured(self, toml: &str) -> Self {
        self.file("config.toml", toml).env("QUEUEWATCH_CONFIG", "config.toml")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.home).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        let output = self.command(BINARY).args(shlex::split(arguments).unwrap()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code().unwrap(), stdout, stderr }
    }

    pub fn json(&self, arguments: &str) -> Value {
        let outcome = self.run(&format!("{arguments} --format json"));
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr))
    }

    pub fn builder(&self, arguments: &str) -> CommandBuilder {
        let mut command = CommandBuilder::new(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command.env_clear();
        command.cwd(self.home.path());
        for (name, value) in &self.variables {
            command.env(name, value);
        }
        command
    }

    /// Starts a command that runs until it is dropped, which kills it.
    pub fn start(&self, arguments: &str) -> Running {
        let log = tempfile::NamedTempFile::new().unwrap();
        let child =
            self.command(BINARY).args(shlex::split(arguments).unwrap()).stderr(log.reopen().unwrap()).spawn().unwrap();
        Running { child, log }
    }

    /// The lines of JSON that are whole in a file.
    pub fn lines(&self, name: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.path(name)).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn open(&self, arguments: &str) -> Pty {
        self.open_sized(arguments, 160, 48)
    }

    pub fn open_sized(&self, arguments: &str, cols: u16, rows: u16) -> Pty {
        Pty::spawn(self.builder(arguments), cols, rows)
    }
}

pub struct Running {
    child: std::process::Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    pub fn said(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn says(&self, words: &str) {
        assert!(eventually(|| self.said().contains(words)), "{}", self.said());
    }

    /// Connects to where `serve` says that it listens.
    pub fn connect(&self) -> std::net::TcpStream {
        self.says("http://");
        std::net::TcpStream::connect(self.said().split("http://").nth(1).unwrap().lines().next().unwrap()).unwrap()
    }

    /// The status and the body of the answer to a request line such as `GET /metrics`.
    pub fn ask(&self, request: &str) -> (u16, String) {
        let (mut stream, mut answer) = (self.connect(), Vec::new());
        // A request that is refused may be cut off.
        let _ = stream.write_all(format!("{request} HTTP/1.1\r\nhost: localhost\r\n\r\n").as_bytes());
        let _ = stream.read_to_end(&mut answer);
        let (head, body) = str::from_utf8(&answer).unwrap().split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.into())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn resource<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["resources"]
        .as_array()
        .unwrap()
        .iter()
        .find(|resource| resource["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {status:#}"))
}

/// One string field of each item in a list.
pub fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or("null")).collect()
}

pub struct Pty {
    pub child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    writer: Box<dyn Write + Send>,
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

impl Pty {
    pub fn spawn(command: CommandBuilder, cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pair.slave.spawn_command(command).unwrap();
        let seen = Arc::new(Mutex::new((
            vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            Vec::new(),
        )));
        let (mut reader, shared) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let (parser, bytes) = &mut *shared.lock().unwrap();
                parser.process(&buffer[..length]);
                bytes.extend(&buffer[..length]);
            }
        });
        Self { writer: pair.master.take_writer().unwrap(), master: pair.master, child, seen }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.seen.lock().unwrap().0.screen().clone()
    }

    /// Everything written, escapes included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into_owned()
    }

    /// Waits until each phrase is on screen, however it is spaced.
    #[track_caller]
    pub fn shows(&mut self, phrases: &[&str]) -> &mut Self {
        let squeezed = || self.screen().contents().split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            eventually(|| phrases.iter().all(|phrase| squeezed().contains(phrase))),
            "no {phrases:?} in\n{}",
            self.screen().contents()
        );
        self
    }

    #[track_caller]
    pub fn loses(&mut self, phrase: &str) -> &mut Self {
        assert!(
            eventually(|| !self.screen().contents().contains(phrase)),
            "still {phrase:?} in\n{}",
            self.screen().contents()
        );
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.writer.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap(), signal).unwrap();
        self
    }

    /// Waits for the exit, and checks that the terminal was given back.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "it did not exit");
        assert!(eventually(|| !self.screen().alternate_screen() && !self.screen().hide_cursor()));
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::KILL).child.wait().unwrap();
        }
    }
}
