//! Says what kind of failure an SDK error is, in words that hold no secret.

use std::error::Error;

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use http_body_util::LengthLimitError;

use super::guard::MAX_REPLY;
use crate::model::{Failure, Fault, Operation};

/// What a service answers on a plan that does not include it.
pub const NOT_SUBSCRIBED: &str = "SubscriptionRequiredException";

const NO_SUCH_CALL: [&str; 5] = ["InvalidAction", "MissingAction", "UnknownOperation", "Unsupported", "NotImplemented"];

/// By code, never by status: the same fault is a 400 in one service and a 403 in another.
pub fn classify<E: Error + ProvideErrorMetadata + 'static>(
    operation: Operation,
    error: &SdkError<E, HttpResponse>,
) -> Failure {
    let (cause, message) = match (error, error.code(), error.raw_response()) {
        _ if is_too_long(error) => (Fault::Service, format!("the answer is over the limit of {} MB", MAX_REPLY >> 20)),
        (_, Some(code @ NOT_SUBSCRIBED), _) => (Fault::Denied, code.into()),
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
    let is_unimplemented = match (error.code(), error.raw_response().map(|response| response.status().as_u16())) {
        (_, Some(501)) | (None, Some(400 | 404 | 405)) => true,
        (code, _) => code.is_some_and(|code| NO_SUCH_CALL.iter().any(|word| code.contains(word))),
    };
    Failure { is_unimplemented, ..Failure::new(operation, cause, message) }
}

fn is_too_long(error: &(dyn Error + 'static)) -> bool {
    chain(error).any(<dyn Error>::is::<LengthLimitError>)
}

pub fn was_never_sent<E: Error + 'static>(error: &SdkError<E, HttpResponse>) -> bool {
    let failed_to_connect = chain(error)
        .any(|error| error.downcast_ref::<hyper_util::client::legacy::Error>().is_some_and(|error| error.is_connect()));
    failed_to_connect || matches!(error, SdkError::ConstructionFailure(_))
}

pub fn was_refused<E>(error: &SdkError<E, HttpResponse>) -> bool {
    error.raw_response().is_some_and(|response| response.status().is_client_error())
}

/// Whether the same call may well work in a moment.
pub fn is_passing<E: Error + 'static>(failure: &Failure, error: &SdkError<E, HttpResponse>) -> bool {
    match failure.cause {
        Fault::Throttled | Fault::Network | Fault::Timeout => true,
        Fault::Service => !was_refused(error) && !is_too_long(error),
        _ => false,
    }
}

/// Whether the host has no address, as a service's has none in a Region that lacks it.
pub fn is_unknown_host(failure: &Failure) -> bool {
    failure.cause == Fault::Network
        && ["not known", "No address associated", "Name does not resolve"]
            .iter()
            .any(|words| failure.message.contains(words))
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
