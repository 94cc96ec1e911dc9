//! Calling other services over HTTP.

mod client;
mod endpoint;
mod proxy;

pub use client::{Answer, CallError, Client};
pub use endpoint::Endpoint;
