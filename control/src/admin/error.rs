//! Why an operation fails.

use isoline_connector::Error;

pub type Result<T> = std::result::Result<T, AdminError>;

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    /// The request is wrong in itself, or does not fit what is applied.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// A stored definition that matters is damaged, or from a newer version.
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}; `apply` and the roles create it, so run one or check --prefix")]
    NotInstalled(Error),
    #[error("{outcome}: {cause}")]
    Write { outcome: &'static str, cause: Error },
    #[error(transparent)]
    Kafka(#[from] Error),
}

/// For an error about one of isoline's own topics.
pub(super) fn not_installed(error: Error) -> AdminError {
    if matches!(error, Error::MissingTopic(_)) { AdminError::NotInstalled(error) } else { error.into() }
}
