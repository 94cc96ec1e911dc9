//! What can go wrong with Kafka, in an operator's words.

use rdkafka::error::KafkaError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Kafka at {brokers}: {reason}")]
    Unreachable { brokers: String, reason: String },
    #[error("the topic `{0}` does not exist")]
    MissingTopic(String),
    #[error("cannot {action}: {reason}")]
    Failed { action: String, reason: String },
    /// The user's settings are wrong, so trying again is useless.
    #[error("{0}")]
    Setting(String),
    #[error("interrupted")]
    Stopped,
}

impl Error {
    pub fn failed(action: impl Into<String>, reason: impl ToString) -> Error {
        Error::Failed { action: action.into(), reason: reason.to_string() }
    }

    pub(crate) fn kafka(action: impl Into<String>, error: KafkaError) -> Error {
        match error {
            // The error's own text quotes the value, which may be a secret.
            KafkaError::ClientConfig(_, reason, key, value) => {
                let reason = reason.replace(&format!("\"{value}\" "), "");
                Error::Setting(format!("cannot set the client property `{key}`: {reason}"))
            }
            KafkaError::ClientCreation(reason) => Error::Setting(format!("the client properties are wrong: {reason}")),
            KafkaError::Transaction(error) => Error::failed(action, error),
            other => match other.rdkafka_error_code() {
                Some(code) => Error::failed(action, code),
                None => Error::failed(action, other),
            },
        }
    }
}
