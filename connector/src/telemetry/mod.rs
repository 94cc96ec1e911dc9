//! What a process tells its operator: whether it is ready, its metrics and its spans.

mod board;
mod readiness;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
pub use readiness::{Check, Role};

use crate::Result;
use crate::server::{Listener, Server};

/// Serves the health checks of a process that has these roles, beside its `guarded` routes.
pub fn serve(listener: Listener, roles: &[Role], guarded: Router) -> Result<Server> {
    tracing::info!(url = %listener.url(), "listening");
    listener.serve(health_routes(roles.into()), guarded)
}

fn health_routes(roles: Vec<Role>) -> Router {
    let ready = async move || match readiness::obstacles(&roles) {
        obstacles if obstacles.is_empty() => (StatusCode::OK, "ready\n".into()),
        obstacles => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready\n{}\n", obstacles.join("\n"))),
    };
    Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(ready))
}
