//! Says what kind of failure an SDK error is, in words that hold no secret.

use std::error::Error;

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use crate::model::{Failure, Fault, Operation};

/// By code, never by status: the same fault is a 400 in one service and a 403 in another.
pub fn classify<E: Error + ProvideErrorMetadata + 'static>(
    operation: Operation,
    error: &SdkError<E, HttpResponse>,
) -> Failure {
    let (cause, message) = match (error, error.code(), error.raw_response()) {
        (_, Some(code), _) => {
            let message = error.message().unwrap_or(code);
            (by_code(code, message), without_secrets(message).to_owned())
        }
        (SdkError::TimeoutError(_), ..) => (Fault::Timeout, "no answer in time".into()),
        (SdkError::DispatchFailure(failure), ..) if failure.is_timeout() => {
            (Fault::Timeout, "could not connect in time".into())
        }
        (.., Some(response)) => {
            let status = response.status();
            let cause = match status.as_u16() {
                429 => Fault::Throttled,
                500.. => Fault::Service,
                _ => Fault::Network,
            };
            (cause, format!("the answer (HTTP {status}) is not AWS's; a proxy may be in the way"))
        }
        _ => {
            let reason = root_cause(error);
            let hint = if reason.contains("certificate") { "; for a private CA, set AWS_CA_BUNDLE" } else { "" };
            (Fault::Network, format!("{reason}{hint}"))
        }
    };
    Failure::new(operation, cause, message)
}

fn by_code(code: &str, message: &str) -> Fault {
    let has = |words: &[&str]| words.iter().any(|word| code.contains(word));
    if has(&["RequestExpired", "RequestTimeTooSkewed"])
        || message.contains("Signature expired")
        || message.contains("Signature not yet current")
    {
        Fault::Clock
    } else if has(&["ExpiredToken", "TokenRefreshRequired"]) {
        Fault::Expired
    } else if has(&[
        "InvalidClientTokenId",
        "UnrecognizedClient",
        "Signature",
        "MissingAuthenticationToken",
        "OptInRequired",
        "InvalidSecurity",
    ]) {
        Fault::Credentials
    } else if has(&["AccessDenied", "NotAuthorized", "AuthorizationError", "Forbidden", "Unauthorized"]) {
        Fault::Denied
    } else if has(&["Throttl", "LimitExceeded", "TooManyRequests"]) {
        Fault::Throttled
    } else if has(&["QueueDoesNotExist", "NonExistentQueue", "NotFound"]) {
        Fault::Gone
    } else {
        Fault::Service
    }
}

/// A signature error echoes the request, session token included, and a credential process can print anything.
pub fn without_secrets(message: &str) -> &str {
    let markers = ["The Canonical String", "x-amz-security-token", "Stderr:"];
    let end = markers.iter().filter_map(|marker| message.find(marker)).min();
    message[..end.unwrap_or(message.len())].trim_end()
}

pub fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    without_secrets(&chain(error).last().unwrap_or(error).to_string()).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_give_their_cause() {
        for (code, message, cause) in [
            ("ExpiredTokenException", "", Fault::Expired),
            ("InvalidSignatureException", "Signature expired: 20261231T000000Z is now earlier", Fault::Clock),
            ("SignatureDoesNotMatch", "", Fault::Credentials),
            ("AuthorizationError", "", Fault::Denied),
            ("LimitExceededException", "", Fault::Throttled),
            ("RequestThrottled", "", Fault::Throttled),
            ("AWS.SimpleQueueService.NonExistentQueue", "", Fault::Gone),
            ("ExpiredNextTokenException", "", Fault::Service),
        ] {
            assert_eq!(by_code(code, message), cause, "{code}");
        }
    }

    #[test]
    fn an_echoed_request_is_cut_off() {
        let echoed =
            "It does not match.\n\nThe Canonical String for this request should have been\nx-amz-security-token:SECRET";
        assert_eq!(without_secrets(echoed), "It does not match.");
    }
}
