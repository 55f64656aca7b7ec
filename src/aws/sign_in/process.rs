//! Runs a `credential_process`. It gets the terminal, since it may ask for a code or wait for a browser.

use std::{
    fmt,
    io::{IsTerminal, stderr, stdin},
    process::Stdio,
    sync::{Arc, mpsc},
};

use aws_credential_types::Credentials;
use tokio::{process::Command, sync::oneshot};

use super::{Keys, SignIn, failure};
use crate::model::{Failure, Fault};

/// Passes a request for the terminal to the screen that holds it.
#[derive(Clone)]
pub struct Lender(pub Arc<dyn Fn(Loan) + Send + Sync>);

impl fmt::Debug for Lender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lender")
    }
}

pub struct Loan {
    pub profile: String,
    granted: oneshot::Sender<()>,
    returned: mpsc::Receiver<()>,
}

impl Loan {
    /// Lets the helper start, and blocks until it has ended.
    pub fn grant(self) {
        let _ = self.granted.send(());
        let _ = self.returned.recv();
    }
}

impl SignIn {
    pub(super) async fn run_helper(&self, profile: &str, command: &str) -> Result<Credentials, Failure> {
        let ((granted, permission), (_borrowed, returned)) = (oneshot::channel(), mpsc::channel());
        let lender = self.state().lender.clone();
        if let Some(Lender(lend)) = lender {
            lend(Loan { profile: profile.into(), granted, returned });
            let _ = permission.await;
        }
        // What a helper prints can hold a secret, so it goes only to a person.
        let attached = |is_terminal| if is_terminal { Stdio::inherit() } else { Stdio::null() };
        let mut helper = Command::new("/bin/sh");
        helper
            .args(["-c", command])
            .stdin(attached(stdin().is_terminal()))
            .stderr(attached(stderr().is_terminal()))
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let failed =
            |what: String| failure(Fault::Credentials, format!("the credential_process of profile {profile} {what}"));
        let output = async { helper.spawn()?.wait_with_output().await }
            .await
            .map_err(|error| failed(format!("cannot be run: {error}")))?;
        if !output.status.success() {
            return Err(failed(format!("failed ({}); run it yourself to see why", output.status)));
        }
        let keys = serde_json::from_slice::<Keys>(&output.stdout).ok();
        keys.and_then(|keys| keys.credentials("process"))
            .ok_or_else(|| failed("printed something other than credentials".into()))
    }
}
