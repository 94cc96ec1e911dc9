//! The routes that serve the page.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::assets::assets;

const PAGE: &str = include_str!("../../page/index.html");

const ASSETS: &[(&str, &str)] = assets![
    "api.js",
    "dom.js",
    "editor.js",
    "events.js",
    "format.js",
    "icon.svg",
    "main.js",
    "monitors.js",
    "page.css",
    "plot.js",
    "shared.css",
    "tables.js",
];

pub fn routes() -> Router {
    let file = |name, text| get(async move || ([(CONTENT_TYPE, media_type(name))], text));
    let page = Router::new().route("/", file("index.html", PAGE));
    ASSETS.iter().fold(page, |routes, &(name, text)| routes.route(&format!("/assets/{name}"), file(name, text)))
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
