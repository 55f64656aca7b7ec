//! `/metrics`, `/healthz` and `/status`. They are served from the last snapshot, so a request costs no call to AWS.
//!
//! The server has a thread of its own: it must not slow the polling, and must answer when that has stalled.

use std::{
    collections::{BTreeMap, VecDeque},
    convert::Infallible,
    io,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Bytes, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};

use super::{Sink, with_runtime};
use crate::{
    digest::Digest,
    engine::Engine,
    model::{Extent, Snapshot},
    report::{json, prometheus},
    rules::Policies,
};

/// The loop settles every five seconds.
const STALLED_AFTER: Duration = Duration::from_mins(1);
/// With this many connections open, a new one takes the place of the oldest.
const CONNECTIONS: usize = 64;
/// How long a client has to send its request, and then to take the whole answer.
const REQUEST_TIME: Duration = Duration::from_secs(5);
const CONNECTION_TIME: Duration = Duration::from_secs(30);
const REQUEST_BYTES: usize = 16 * 1024;
/// The wait after a connection could not be taken, as when no more files can be opened.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

const TEXT: &str = "text/plain; charset=utf-8";

/// What the loop last saw, and what is failing around it.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Posted>>);

#[derive(Clone, Default)]
struct Posted {
    view: Option<Arc<View>>,
    /// By topic.
    warnings: BTreeMap<String, String>,
}

struct View {
    snapshot: Arc<Snapshot>,
    policies: Arc<Policies>,
    at: Instant,
    /// Each is written once, however many ask for it.
    metrics: OnceLock<Bytes>,
    status: OnceLock<Bytes>,
}

impl Board {
    fn posted(&self) -> MutexGuard<'_, Posted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Posts or withdraws a warning, and returns whether that changed anything.
    pub fn warn(&self, topic: &str, message: Option<&str>) -> bool {
        let warnings = &mut self.posted().warnings;
        match message {
            Some(message) => warnings.insert(topic.into(), message.into()).as_deref() != Some(message),
            None => warnings.remove(topic).is_some(),
        }
    }

    pub fn serve(&self, listener: std::net::TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let board = self.clone();
        std::thread::spawn(move || with_runtime(async { board.accept(TcpListener::from_std(listener)?).await }));
        Ok(())
    }

    async fn accept(self, listener: TcpListener) -> anyhow::Result<()> {
        let mut open = VecDeque::<JoinHandle<()>>::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            open.retain(|connection| !connection.is_finished());
            open.push_back(tokio::spawn(self.clone().converse(stream)));
            if open.len() > CONNECTIONS {
                open.pop_front().inspect(JoinHandle::abort);
            }
        }
    }

    async fn converse(self, stream: TcpStream) {
        let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(self.answer(&request))));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIME).max_buf_size(REQUEST_BYTES).keep_alive(false);
        let _ = tokio::time::timeout(CONNECTION_TIME, server.serve_connection(TokioIo::new(stream), service)).await;
    }

    fn answer<B>(&self, request: &Request<B>) -> Response<Full<Bytes>> {
        let Posted { view, warnings } = self.posted().clone();
        let plain = |status, words: &str| (status, TEXT, Bytes::from(format!("{words}\n")));
        let view = view
            .ok_or("starting")
            .and_then(|view| if view.at.elapsed() < STALLED_AFTER { Ok(view) } else { Err("the polling has stalled") });
        let (status, kind, body) = match (request.uri().path(), view) {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are taken")
            }
            // Old figures would pass for new ones.
            ("/metrics" | "/status" | "/healthz", Err(trouble)) => plain(StatusCode::SERVICE_UNAVAILABLE, trouble),
            ("/metrics", Ok(view)) => (StatusCode::OK, ::prometheus::TEXT_FORMAT, view.metrics(&warnings)),
            ("/status", Ok(view)) => (StatusCode::OK, "application/json", view.status()),
            ("/healthz", Ok(view)) => {
                let (status, verdict) =
                    view.trouble().map_or((StatusCode::OK, "ok"), |trouble| (StatusCode::SERVICE_UNAVAILABLE, trouble));
                plain(
                    status,
                    &[verdict].into_iter().chain(warnings.values().map(String::as_str)).collect::<Vec<_>>().join("\n"),
                )
            }
            _ => plain(StatusCode::NOT_FOUND, "there are /metrics, /healthz and /status"),
        };
        let response =
            Response::builder().status(status).header(header::CONTENT_TYPE, kind).header(header::ALLOW, "GET, HEAD");
        response.header(header::X_CONTENT_TYPE_OPTIONS, "nosniff").body(Full::new(body)).unwrap_or_default()
    }
}

impl View {
    fn trouble(&self) -> Option<&'static str> {
        let snapshot = &self.snapshot;
        if snapshot.unseen() == Extent::Total {
            return Some(if snapshot.targets.len() > 1 {
                "blind: a target cannot be seen"
            } else {
                "blind: nothing can be read"
            });
        }
        (!snapshot.has_read_anything()).then_some("nothing has been read yet")
    }

    fn metrics(&self, warnings: &BTreeMap<String, String>) -> Bytes {
        let write = || {
            let mut text = Vec::new();
            prometheus::status(&mut text, &Digest::new(Arc::clone(&self.snapshot)), &self.policies)?;
            prometheus::family(
                &mut text,
                "healthy",
                "1 unless a whole target cannot be seen.",
                [(Vec::new(), f64::from(self.trouble().is_none()))],
            )?;
            let failing = warnings.keys().map(|topic| (vec![("what", topic.clone())], 1.0));
            prometheus::family(&mut text, "failing", "1 for each route, command or file that is failing.", failing)?;
            io::Result::Ok(text)
        };
        self.metrics.get_or_init(|| write().unwrap_or_default().into()).clone()
    }

    fn status(&self) -> Bytes {
        let write = || serde_json::to_vec(&json::status(&Digest::new(Arc::clone(&self.snapshot)), &self.policies));
        self.status.get_or_init(|| write().unwrap_or_default().into()).clone()
    }
}

impl Sink for Board {
    fn settled(&mut self, engine: &Engine) {
        let view = View {
            snapshot: Arc::new(engine.snapshot().clone()),
            policies: Arc::clone(engine.policies()),
            at: Instant::now(),
            metrics: OnceLock::new(),
            status: OnceLock::new(),
        };
        self.posted().view = Some(Arc::new(view));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Mode, Prices};

    #[test]
    fn a_loop_that_has_stalled_is_not_healthy_and_gives_no_old_figures() {
        let mut board = Board::default();
        let status = |board: &Board, path| board.answer(&Request::get(path).body(()).unwrap()).status().as_u16();
        board.settled(&Engine::new(Mode::Live, Arc::default(), Prices::default()));
        assert_eq!([status(&board, "/metrics"), status(&board, "/status")], [200, 200]);
        Arc::get_mut(board.posted().view.as_mut().unwrap()).unwrap().at -= STALLED_AFTER;
        assert_eq!(["/healthz", "/metrics", "/status", "/"].map(|path| status(&board, path)), [503, 503, 503, 404]);
    }
}
