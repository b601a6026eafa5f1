//! What a failed request means.
//!
//! A server's explanation may quote the request, with its key and session token. So of all that it
//! says, only the error's code is ever shown.

use super::connection::Connection;
use super::probe::LACKS_CONDITIONS;
use object_store::client::HttpError;
use std::error::Error;

pub(super) enum Failure {
    /// There is no such object.
    Missing,
    /// A condition did not hold.
    Conflict,
    /// The range begins after the object's end.
    PastTheEnd,
    /// With its cause.
    Passing(String),
    /// With its cause and the way out.
    Lasting(String),
}

impl Failure {
    pub fn of(error: &object_store::Error, connection: &Connection) -> Self {
        use object_store::Error::*;
        let causes = || std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        let root = causes().last().map(ToString::to_string).unwrap_or_default();
        if causes().any(|cause| cause.is::<HttpError>()) {
            return Self::Passing(root);
        }
        let server = &connection.server;
        let word = |after: &str| {
            let rest = root.split_once(after).map_or("", |(_, rest)| rest);
            String::from_iter(rest.chars().take_while(char::is_ascii_alphanumeric).take(64))
        };
        let (status, code) = (word("status code: "), word("<Code>"));
        let answer = format!("{status} {code}").trim().to_owned();
        Self::Lasting(match (code.as_str(), error) {
            ("NoSuchBucket", _) => {
                format!("{server} has no such bucket. Create it, or mend the URL")
            }
            ("InvalidRange", _) => return Self::PastTheEnd,
            ("InternalError" | "SlowDown" | "RequestTimeout" | "OperationAborted", _) => {
                return Self::Passing(format!("it answers {code}"));
            }
            ("RequestTimeTooSkewed", _) => {
                format!("{server} refuses this machine's time. Set its clock")
            }
            (_, NotFound { .. }) => return Self::Missing,
            (_, AlreadyExists { .. } | Precondition { .. }) => return Self::Conflict,
            ("ExpiredToken" | "InvalidToken", _)
            | (_, PermissionDenied { .. } | Unauthenticated { .. }) => refused(server, &answer),
            _ if status == "401" || status == "403" => refused(server, &answer),
            _ if status == "501" => LACKS_CONDITIONS.into(),
            _ if code == "AuthorizationHeaderMalformed" || root.contains("redirect") => {
                format!("{server} has the bucket in another region. Set AWS_REGION")
            }
            _ if answer.is_empty() => {
                let cause = root.chars().take(200).flat_map(char::escape_debug);
                let cause = String::from_iter(cause);
                format!("the answer of {server} cannot be read: {cause}. Check AWS_ENDPOINT_URL")
            }
            _ => format!("{server} answers {answer}. Check the URL and AWS_ENDPOINT_URL"),
        })
    }
}

fn refused(server: &str, answer: &str) -> String {
    format!(
        "{server} refuses access ({answer}). Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
         and what they may do in the bucket"
    )
}
