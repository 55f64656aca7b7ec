//! The async runtime and its signals. One thread is enough for ten thousand queues.

use std::io;

use anyhow::Result;
use futures_util::future::select_all;
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Ends without waiting for a name lookup that has hung.
pub fn with_runtime<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    let runtime = runtime()?;
    let result = work(&runtime);
    runtime.shutdown_background();
    result
}

/// The handlers are in place as soon as this returns.
pub fn any_signal(kinds: &[SignalKind]) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut signals = kinds.iter().copied().map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
