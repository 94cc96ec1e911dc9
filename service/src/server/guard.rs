//! Who may call a guarded route.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use super::refusal::refusal;

/// They keep other sites from framing or embedding an answer, and the page from loading anything from elsewhere.
const ANSWER_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// It has no `Debug`, because the token is a secret.
#[derive(Clone)]
pub struct Access {
    pub token: Option<Arc<str>>,
    pub is_for_localhost: bool,
}

pub async fn admit(State(access): State<Access>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_link_to_page = request.method() == Method::GET && request.uri().path() == "/";
    let mut response = match access.token {
        _ if is_from_another_site(headers) && !is_link_to_page => {
            refusal(StatusCode::FORBIDDEN, "other sites' pages may not call this one")
        }
        // A site can point a name of its own at loopback, and the browser then takes this server for that site.
        _ if access.is_for_localhost && !names_loopback(headers) => {
            refusal(StatusCode::FORBIDDEN, "this server answers only to localhost or a loopback address")
        }
        Some(token) if !offered_token(headers).is_some_and(|offered| offered.ct_eq(token.as_bytes()).into()) => {
            let message = "send the token as `Authorization: Bearer TOKEN`, or as the password of any user";
            let mut response = refusal(StatusCode::UNAUTHORIZED, message);
            let challenge = HeaderValue::from_static("Basic realm=\"isoline: the password is the token\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
            response
        }
        _ => next.run(request).await,
    };
    for (name, value) in ANSWER_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Programs other than browsers send neither header.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(headers, "host")),
        (None, None) => false,
    }
}

fn names_loopback(headers: &HeaderMap) -> bool {
    let authority = text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, credentials) = text(headers, "authorization")?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().into()),
        "basic" => {
            BASE64_STANDARD.decode(credentials.trim()).ok()?.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}
