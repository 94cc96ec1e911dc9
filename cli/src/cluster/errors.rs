//! Which errors of Kafka and of the operations are the caller's mistake.

use isoline_connector::Error;
use isoline_control::admin::AdminError;

use crate::failure::Misuse;

/// Gives the error its exit status.
pub fn refusal(error: AdminError) -> anyhow::Error {
    match error {
        AdminError::Invalid(message) | AdminError::NotFound(message) => Misuse::Call(message).into(),
        other => other.into(),
    }
}

/// Gives a wrong setting its exit status.
pub fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Setting(message) => Misuse::Call(message).into(),
        other => other.into(),
    }
}
