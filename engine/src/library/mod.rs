//! The interface that programs may rely on. It wraps the rest of the crate, and shows none of its types.

mod coordinator;
mod event;
mod function;
mod message;
mod monitors;
mod row;
mod site;
mod value;

pub use self::coordinator::Coordinator;
pub use self::event::Event;
pub use self::function::{Function, Zone};
pub use self::monitors::Monitors;
pub use self::site::Site;
pub use self::value::Value;

/// Something was refused, and has had no effect. The message says what to change.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
