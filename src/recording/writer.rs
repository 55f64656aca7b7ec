use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use flate2::{Compression, write::GzEncoder};
use serde::Serialize;

use super::{FORMAT, Header, MEGABYTE, ROTATE_AT, Reader, VERSION, parts::Parts};
use crate::{
    model::{Mode, Observation, Time, units::parse_duration},
    stored::{self, Format},
};

/// The text after which a batch goes on in another, so that a reader need not hold much at once.
const BATCH_TEXT: u64 = 4 * MEGABYTE;

/// Which of a recording's earlier parts are left when a new one begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    All,
    Files(usize),
    For(Duration),
}

impl FromStr for Keep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(0) => Err("at least the file being written must be kept".into()),
            Ok(files) => Ok(Self::Files(files)),
            Err(_) => parse_duration(text).map(|seconds| Self::For(Duration::from_secs(seconds as u64))),
        }
    }
}

pub struct Recorder {
    file: File,
    path: PathBuf,
    header: Header,

    /// Bytes of text in this file, after the opening that restates the one before.
    written: u64,
    rotate_at: u64,
    keep: Keep,
}

impl Recorder {
    /// Fails if the file exists.
    pub fn create(path: &Path, mode: Mode, started: Time) -> io::Result<Self> {
        let header = Header { format: FORMAT.into(), version: VERSION, mode, started, part: 1 };
        Ok(Self {
            file: start(path, &header)?,
            path: path.into(),
            header,
            written: 0,
            rotate_at: ROTATE_AT,
            keep: Keep::All,
        })
    }

    /// Starts a recording or, if there is one of this name, goes on with it in a new part.
    pub fn resume(path: &Path, mode: Mode, now: Time, keep: Keep) -> io::Result<Self> {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
            discard(path);
        }
        let Some(last) =
            Reader::first(path).ok().and_then(|first| first.parts().last()).filter(|last| last.header.mode == mode)
        else {
            return Ok(Self { keep, ..Self::create(path, mode, now)? });
        };
        let file = File::open(last.path())?;
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(io::Error::other("another process is still writing it"));
        }
        let mut recorder = Self {
            file,
            path: last.path().into(),
            header: Header { version: VERSION, ..last.header },
            written: 0,
            rotate_at: ROTATE_AT,
            keep,
        };
        recorder.start_next_part()?;
        recorder.prune();
        Ok(recorder)
    }

    /// Deletes only files whose header shows them to be earlier parts of this recording.
    fn prune(&self) {
        let parts = Parts::of(&self.path, self.header.part);
        let is_own =
            |path: &PathBuf| Reader::open(path).is_ok_and(|reader| reader.header.started == self.header.started);
        let earlier = parts
            .existing()
            .into_iter()
            .rev()
            .filter(|&part| part < self.header.part)
            .map(|part| parts.path(part))
            .filter(is_own);
        for (newer, path) in (1..).zip(earlier.take_while(|_| self.keep != Keep::All)) {
            let age = path.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            if matches!(self.keep, Keep::Files(most) if newer >= most)
                || matches!(self.keep, Keep::For(limit) if age > Some(limit))
            {
                // One that cannot be deleted is tried again with the next part.
                let _ = std::fs::remove_file(path);
            }
        }
    }

    /// Begins a part that follows a gap. `opening` restates all that is known.
    pub fn opened_with(mut self, opening: &[Observation]) -> io::Result<Self> {
        append(&mut self.file, opening.iter().map(stored::Observation::of)).inspect_err(|_| discard(&self.path))?;
        Ok(self)
    }

    pub fn rotating_at(self, bytes: u64) -> Self {
        Self { rotate_at: bytes, ..self }
    }

    /// Writes them as one batch.
    pub fn append(&mut self, observations: &[Observation]) -> io::Result<()> {
        if self.file.metadata()?.nlink() == 0 {
            return Err(io::Error::other("its file was deleted"));
        }
        self.written += append(&mut self.file, observations.iter().map(stored::Observation::of))?;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.written >= self.rotate_at
    }

    /// Goes on in a new file. `opening` restates all that is known, so that the file stands on its own.
    pub fn rotate(&mut self, opening: &[Observation]) -> io::Result<()> {
        self.start_next_part()?;
        append(&mut self.file, opening.iter().map(stored::Observation::of))?;
        self.prune();
        Ok(())
    }

    fn start_next_part(&mut self) -> io::Result<()> {
        let (parts, last) = (Parts::of(&self.path, self.header.part), self.file.metadata()?);
        loop {
            self.header.part += 1;
            let path = parts.path(self.header.part);
            match start(&path, &self.header) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => {
                    (self.file, self.path, self.written) = (file?, path, 0);
                    // Whoever could follow the last part can follow this one. If its group is not ours to give, it stays private.
                    return fchown(&self.file, None, Some(last.gid()))
                        .map_or(Ok(()), |()| self.file.set_permissions(last.permissions()));
                }
            }
        }
    }
}

fn start(path: &Path, header: &Header) -> io::Result<File> {
    let mut file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(path)?;
    // The lock only keeps a second `serve` out, and some network file systems have none.
    let _ = file.try_lock();
    append(&mut file, [header]).inspect_err(|_| discard(path))?;
    Ok(file)
}

/// Removes a part that could not be begun, so that a full disk leaves no file which the next start would refuse.
fn discard(path: &Path) {
    let _ = std::fs::remove_file(path);
}

/// Appends each gzip member in one write, and returns the length of their text.
fn append(file: &mut File, lines: impl IntoIterator<Item = impl Serialize>) -> io::Result<u64> {
    let (mut text, mut length, mut lines) = (Vec::new(), 0, lines.into_iter().peekable());
    while let Some(line) = lines.next() {
        serde_json::to_writer(&mut text, &line)?;
        text.push(b'\n');
        if text.len() as u64 >= BATCH_TEXT || lines.peek().is_none() {
            let mut member = GzEncoder::new(Vec::new(), Compression::default());
            member.write_all(&text)?;
            file.write_all(&member.finish()?)?;
            length += std::mem::take(&mut text).len() as u64;
        }
    }
    Ok(length)
}
