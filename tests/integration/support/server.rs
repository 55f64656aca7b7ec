//! A loopback server that speaks AWS's protocols, and is also a proxy to itself with a private CA.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, LazyLock, Mutex, MutexGuard, RwLock},
    time::Duration,
};

use ciborium::Value as Cbor;
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::{Value, json};

use super::account::Account;

#[derive(Clone, Debug)]
pub struct Request {
    pub operation: String,
    pub input: Value,
    pub headers: BTreeMap<String, String>,
    protocol: Protocol,
}

#[derive(Clone, Copy, Debug)]
enum Protocol {
    Json,
    Cbor,
    Xml,
}

pub enum Response {
    /// For the XML services, a string of the result's inside.
    Output(Value),
    Error(u16, &'static str, String),
    ProxyPage,
    Hang,
    Reset,
}

impl Request {
    /// The queue or stream that it is about.
    pub fn subject(&self) -> &str {
        let named = ["QueueUrl", "StreamName", "StreamARN"].iter().find_map(|key| self.input[key].as_str());
        named.unwrap_or_default().rsplit('/').next().unwrap()
    }

    /// The access key or the Region that it was signed with.
    pub fn signed(&self, field: usize) -> &str {
        let scope = self.headers.get("authorization").and_then(|header| header.split_once("Credential="));
        scope.map_or("", |(_, scope)| scope.split('/').nth(field).unwrap())
    }
}

pub fn denied() -> Response {
    Response::Error(403, "AccessDeniedException", "not authorized".into())
}

type Fault = Box<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

struct State {
    account: Mutex<Account>,
    requests: Mutex<Vec<Request>>,
    fault: RwLock<Fault>,
}

pub struct Server {
    pub url: String,
    state: Arc<State>,
}

pub static CERTIFICATE: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> = LazyLock::new(|| {
    let hosts = ["127.0.0.1", "*.us-east-1.amazonaws.com", "portal.sso.us-east-1.amazonaws.com"];
    rcgen::generate_simple_self_signed(hosts.map(String::from)).unwrap()
});

impl Server {
    pub fn start(account: Account) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(State {
            account: account.into(),
            requests: Mutex::default(),
            fault: RwLock::new(Box::new(|_| None)),
        });
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                stream.set_nodelay(true).unwrap();
                std::thread::spawn(move || serve(Box::new(stream), &state));
            }
        });
        Self { url, state }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.state.account.lock().unwrap()
    }

    /// Answers in the account's place, wherever it gives a response.
    pub fn fault(&self, fault: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        *self.state.fault.write().unwrap() = Box::new(fault);
    }

    /// Those for one operation, or all for an empty name.
    pub fn requests(&self, operation: &str) -> Vec<Request> {
        self.state
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| operation.is_empty() || request.operation == operation)
            .cloned()
            .collect()
    }
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

fn serve(stream: Box<dyn Stream>, state: &State) -> io::Result<()> {
    const TLS_HANDSHAKE: u8 = 0x16;
    let mut stream = Duplex(BufReader::new(stream));
    while let Some(&first) = stream.0.fill_buf()?.first() {
        if first == TLS_HANDSHAKE {
            let key = PrivateKeyDer::Pkcs8(CERTIFICATE.signing_key.serialize_der().into());
            let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(vec![CERTIFICATE.cert.der().clone()], key);
            return serve(
                Box::new(StreamOwned::new(ServerConnection::new(Arc::new(config.unwrap())).unwrap(), stream)),
                state,
            );
        }
        let Some(request) = read_request(&mut stream.0)? else {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            continue;
        };
        state.requests.lock().unwrap().push(request.clone());
        let fault = state.fault.read().unwrap()(&request);
        let (response, now, latency) = {
            let mut account = state.account.lock().unwrap();
            (fault.unwrap_or_else(|| account.answer(&request)), account.now(), account.latency)
        };
        std::thread::sleep(if matches!(response, Response::Hang) { Duration::from_mins(10) } else { latency });
        let Some(bytes) = encode(&request, response, now) else { break };
        stream.write_all(&bytes)?;
        stream.flush()?;
    }
    Ok(())
}

struct Duplex(BufReader<Box<dyn Stream>>);

impl Read for Duplex {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Duplex {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}

/// A request's method, path, headers and body.
pub type Message = (String, String, BTreeMap<String, String>, Vec<u8>);

pub fn read_message(stream: &mut impl BufRead) -> io::Result<Message> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 40];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).unwrap();
    let headers: BTreeMap<_, _> = parsed
        .headers
        .iter()
        .map(|it| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into_owned()))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    Ok((parsed.method.unwrap().into(), parsed.path.unwrap().into(), headers, body))
}

/// `None` for a proxy's CONNECT.
fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Request>> {
    let (method, path, headers, body) = read_message(stream)?;
    let path = path.split('?').next().unwrap().trim_end_matches('/');
    let last = path.rsplit('/').next().unwrap();
    let (protocol, operation, input) = match (&*method, headers.get("x-amz-target")) {
        ("CONNECT", _) => return Ok(None),
        ("GET", _) => (Protocol::Json, last.into(), json!({})),
        (_, Some(target)) => {
            (Protocol::Json, target.rsplit('.').next().unwrap().into(), serde_json::from_slice(&body)?)
        }
        _ if path.contains("/operation/") => {
            (Protocol::Cbor, last.into(), from_cbor(ciborium::from_reader(&body[..]).unwrap()))
        }
        _ => {
            let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
            let form: Value = str::from_utf8(&body)
                .unwrap()
                .split('&')
                .filter_map(|pair| pair.split_once('='))
                .map(|(key, value)| (key, decode(value)))
                .collect();
            (Protocol::Xml, form["Action"].as_str().unwrap().to_owned(), form)
        }
    };
    Ok(Some(Request { operation, input, headers, protocol }))
}

fn from_cbor(value: Cbor) -> Value {
    match value {
        Cbor::Tag(_, inner) => from_cbor(*inner),
        Cbor::Map(entries) => {
            entries.into_iter().map(|(key, value)| (key.into_text().unwrap(), from_cbor(value))).collect()
        }
        Cbor::Array(items) => items.into_iter().map(from_cbor).collect(),
        plain => serde_json::to_value(plain).unwrap(),
    }
}

fn to_cbor(value: Value, is_time: bool) -> Cbor {
    match value {
        Value::Object(entries) => Cbor::Map(
            entries
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.as_str().into(), to_cbor(value, key.starts_with("Timestamp"))))
                .collect(),
        ),
        Value::Array(items) => Cbor::Array(items.into_iter().map(|item| to_cbor(item, is_time)).collect()),
        time if is_time => Cbor::Tag(1, Box::new(time.as_i64().unwrap().into())),
        plain => Cbor::serialized(&plain).unwrap(),
    }
}

fn encode(request: &Request, response: Response, now: i64) -> Option<Vec<u8>> {
    let operation = &request.operation;
    let (status, output) = match (response, request.protocol) {
        (Response::Hang | Response::Reset, _) => return None,
        (Response::ProxyPage, _) => {
            return Some(b"HTTP/1.1 200 OK\r\ncontent-length: 20\r\n\r\n<html>Sign in</html>".into());
        }
        (Response::Output(Value::String(inside)), _) => (
            200,
            json!(format!(
                "<{operation}Response><{operation}Result>{inside}</{operation}Result></{operation}Response>"
            )),
        ),
        (Response::Output(output), _) => (200, output),
        (Response::Error(status, code, message), Protocol::Xml) => (
            status,
            json!(format!(
                "<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
            )),
        ),
        (Response::Error(status, code, message), _) => (status, json!({ "__type": code, "message": message })),
    };
    let mut body = Vec::new();
    match request.protocol {
        Protocol::Xml => body.extend(output.as_str().unwrap().bytes()),
        Protocol::Json => serde_json::to_writer(&mut body, &output).unwrap(),
        Protocol::Cbor => ciborium::into_writer(&to_cbor(output, false), &mut body).unwrap(),
    }
    let date = jiff::Timestamp::from_second(now).unwrap().strftime("%a, %d %b %Y %T GMT");
    let head = format!(
        "HTTP/1.1 {status} -\r\ncontent-length: {}\r\ndate: {date}\r\nx-amzn-requestid: 0\r\nsmithy-protocol: rpc-v2-cbor\r\n\r\n",
        body.len()
    );
    Some([head.into_bytes(), body].concat())
}
