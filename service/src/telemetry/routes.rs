//! The routes for health, readiness and metrics, and the server that has them.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};

use super::export::Exporters;
use super::readiness::{self, Role};
use crate::Result;
use crate::server::{Listener, Server, refusal};

/// It serves and exports until it is dropped.
pub struct Telemetry {
    _server: Server,
    _exporters: Exporters,
}

impl Telemetry {
    /// Call it once, before any of the `roles` starts. `/metrics` joins the `guarded` routes.
    pub fn start(listener: Listener, roles: &[Role], guarded: Router) -> Result<Telemetry> {
        let (exporters, url) = (Exporters::start(roles)?, listener.url());
        let guarded = guarded.merge(metrics_route(exporters.registry.clone()));
        let server = listener.serve(health_routes(roles.into()), guarded)?;
        tracing::info!(%url, "listening");
        Ok(Telemetry { _server: server, _exporters: exporters })
    }
}

fn health_routes(roles: Vec<Role>) -> Router {
    let ready = async move || match readiness::obstacles(&roles) {
        obstacles if obstacles.is_empty() => (StatusCode::OK, "ready\n".into()),
        obstacles => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready\n{}\n", obstacles.join("\n"))),
    };
    Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(ready))
}

fn metrics_route(registry: Registry) -> Router {
    let metrics = async move || match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => Ok(([(header::CONTENT_TYPE, format!("{TEXT_FORMAT}; charset=utf-8"))], text)),
        Err(error) => Err(refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string())),
    };
    Router::new().route("/metrics", get(metrics))
}
