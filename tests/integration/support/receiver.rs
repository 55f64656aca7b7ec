//! PagerDuty, Slack and a webhook on loopback, written from their documentation. The path says which one is meant.

use std::{
    io::{self, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::server::read_message;

pub const KEY: &str = "R0123456789abcdef0123456789abcde";

/// A status, a header line and a body.
pub type Answer = (u16, &'static str, String);
type Fault = Box<dyn FnMut(&str, &Value) -> Option<Answer> + Send>;

struct State {
    accepted: Mutex<Vec<(String, Value)>>,
    fault: Mutex<Fault>,
}

pub struct Receiver {
    pub url: String,
    state: Arc<State>,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { accepted: Mutex::default(), fault: Mutex::new(Box::new(|_, _| None)) });
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&state));
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream, &shared))));
        Self { url, state }
    }

    /// Answers in the service's place, wherever it gives an answer.
    pub fn fault(&self, fault: impl FnMut(&str, &Value) -> Option<Answer> + Send + 'static) {
        *self.state.fault.lock().unwrap() = Box::new(fault);
    }

    #[allow(dead_code, reason = "a benchmark uses it")]
    pub fn forget(&self) -> usize {
        std::mem::take(&mut *self.state.accepted.lock().unwrap()).len()
    }

    /// What was accepted at paths that start so.
    pub fn got(&self, path: &str) -> Vec<Value> {
        self.state
            .accepted
            .lock()
            .unwrap()
            .iter()
            .filter(|(own, _)| own.starts_with(path))
            .map(|(_, body)| body.clone())
            .collect()
    }
}

fn answer(mut stream: TcpStream, state: &State) -> io::Result<()> {
    let (_, path, headers, body) = read_message(&mut BufReader::new(&stream))?;
    let body: Value = serde_json::from_slice(&body)?;
    assert_eq!(headers["content-type"], "application/json");
    let fault = state.fault.lock().unwrap()(&path, &body);
    let (status, header, text) = fault.unwrap_or_else(|| match &*path {
        "/v2/enqueue" if is_event(&body) => (202, "", r#"{"status":"success"}"#.into()),
        "/v2/enqueue" => (400, "", r#"{"status":"invalid event","errors":["Event object is invalid"]}"#.into()),
        path if path.starts_with("/services/") && !body["text"].is_string() => (400, "", "no_text".into()),
        _ => (200, "", "ok".into()),
    });
    if status < 300 {
        state.accepted.lock().unwrap().push((path, body));
    }
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n{header}content-length: {}\r\n\r\n{text}", text.len())
}

fn is_event(event: &Value) -> bool {
    let fits = |value: &Value, most| value.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()));
    let payload = &event["payload"];
    let is_whole = match event["event_action"].as_str() {
        Some("trigger") => {
            fits(&payload["summary"], 1024)
                && fits(&payload["source"], 1024)
                && ["critical", "error", "warning", "info"].map(Value::from).contains(&payload["severity"])
        }
        action => matches!(action, Some("acknowledge" | "resolve")),
    };
    is_whole && event["routing_key"] == KEY && fits(&event["dedup_key"], 255) && event.to_string().len() <= 512 * 1024
}
