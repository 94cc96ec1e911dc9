//! Why a server, a client or an exporter cannot be set up.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}: {reason}")]
    Failed { action: String, reason: String },
    /// The user's settings are wrong, so trying again is useless.
    #[error("{0}")]
    Setting(String),
}

impl Error {
    pub(crate) fn failed(action: impl Into<String>, reason: impl ToString) -> Error {
        Error::Failed { action: action.into(), reason: reason.to_string() }
    }
}
