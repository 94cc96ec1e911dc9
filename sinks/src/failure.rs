//! The two ways in which a delivery fails.

/// Why an attempt failed, in words that hold no secret.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// No event would have got through, so giving up on this one would gain nothing.
    Outage(String),
    /// The receiver works, and objects to this event.
    Refusal(String),
}
