//! The answer to a request that fails.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

/// An error, in the form that every route gives.
pub fn refusal(status: StatusCode, message: &str) -> Response {
    (status, Json(serde_json::json!({ "errors": [{ "message": message }] }))).into_response()
}
