//! Posting JSON to a receiver.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode};
use isoline_connector::{Error, Result};
use isoline_service::http::{Client, Endpoint};

use crate::failure::Failure;

/// The rest of such a variable's name is a header's, with `_` for `-`.
const HEADER_VARIABLE_PREFIX: &str = "ISOLINE_SINK_HEADER_";
pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency-key";
const OWN_HEADERS: [&str; 4] = ["content-length", "content-type", IDEMPOTENCY_KEY, "transfer-encoding"];

/// It has no `Debug`, because its URL and headers hold secrets.
#[derive(Clone)]
pub struct ReceiverClient {
    endpoint: Endpoint,
    url: String,
    headers: HeaderMap,
    client: Client,
}

impl ReceiverClient {
    pub fn new(
        url: &str,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
        ca_file: Option<&Path>,
    ) -> Result<ReceiverClient> {
        let endpoint = Endpoint::parse(url, "the receiver")?;
        let (url, headers) = (endpoint.uri().to_string(), headers_in(environment)?);
        Ok(ReceiverClient { endpoint, url, headers, client: Client::new(ca_file)? })
    }

    pub(crate) fn has_path(&self) -> bool {
        !self.endpoint.uri().path().trim_matches('/').is_empty()
    }

    /// Posts to `route` below the URL, unless the URL already ends in it.
    pub(crate) fn at(self, route: &str) -> ReceiverClient {
        let uri = self.endpoint.uri();
        let has_route = uri.path().trim_end_matches('/').ends_with(route);
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        ReceiverClient { url: self.endpoint.join(if has_route { "" } else { route }) + &query, ..self }
    }

    /// `refusals` are the statuses with which this receiver objects to a body. What else it answers is never quoted,
    /// since error pages repeat the request's path and headers.
    pub(crate) async fn post(&self, body: &[u8], headers: &[(&str, &str)], refusals: &[u16]) -> Result<(), Failure> {
        let mut request = Request::post(&self.url).header("content-type", "application/json");
        request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let unreachable = |error| Failure::Outage(format!("cannot reach {self}: {error}"));
        let answer = self.client.call(request, body.into()).await.map_err(unreachable)?;
        let status = answer.status();
        answer.discard_body().await;
        if status.is_success() {
            Ok(())
        } else if refusals.contains(&status.as_u16()) {
            Err(Failure::Refusal(format!("{self} answers {status}")))
        } else {
            Err(Failure::Outage(format!("{self} answers {status}{}", advice(status))))
        }
    }
}

impl fmt::Display for ReceiverClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => " (redirects are not followed, so give the final URL)",
        401 | 403 => " (check the credentials)",
        404 | 405 => " (check the URL)",
        _ => "",
    }
}

fn headers_in(environment: impl IntoIterator<Item = (OsString, OsString)>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (variable, value) in environment {
        let variable = variable.to_string_lossy();
        let Some(name) = variable.strip_prefix(HEADER_VARIABLE_PREFIX) else { continue };
        let wrong = |why: &str| Error::Setting(format!("cannot use {variable}: {why}"));
        let name = HeaderName::try_from(name.replace('_', "-")).map_err(|_| wrong("it does not name a header"))?;
        if OWN_HEADERS.contains(&name.as_str()) {
            return Err(wrong("isoline sets that header itself"));
        }
        // A secret that was read from a file often ends in a line break.
        let text = value.to_str().map(str::trim).filter(|text| !text.is_empty() && text.is_ascii());
        let value = text.and_then(|text| HeaderValue::try_from(text).ok());
        let mut value = value.ok_or_else(|| wrong("its value must be one line of ASCII, and not empty"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_is_added_once_and_keeps_the_query() {
        for url in ["http://h/a?k=v", "http://h/a/?k=v", "http://h/a/b/c?k=v", "http://h/a/b/c/?k=v"] {
            assert_eq!(ReceiverClient::new(url, [], None).unwrap().at("/b/c").url, "http://h/a/b/c?k=v");
        }
    }

    #[test]
    fn a_wrong_header_is_named_without_its_value() {
        let wrong =
            [("A", "hunter2\nb: c"), ("A", " "), ("A B", "hunter2"), ("", "hunter2"), ("CONTENT_TYPE", "hunter2")];
        for (name, value) in wrong {
            let variable = format!("{HEADER_VARIABLE_PREFIX}{name}");
            let message = headers_in([(variable.clone().into(), value.into())]).unwrap_err().to_string();
            assert!(message.contains(&variable) && !message.contains("hunter2"), "{message}");
        }
    }
}
