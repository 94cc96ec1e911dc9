//! Tokens from an identity provider, by OAuth's client credentials grant.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http::{Request, Uri};
use isoline_service::http::{CallError, Client};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::NativeProperties;
use crate::{Error, Result, wall_clock};

const ESCAPED_IN_FORMS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*');
const ANSWER_BYTES_MAX: usize = 1 << 20;
const LIFETIME_MAX: Duration = Duration::from_secs(24 * 3600);
/// For a token that does not say how long it lasts.
const LIFETIME_ASSUMED: Duration = Duration::from_secs(300);

pub(crate) struct Issuer {
    client: Client,
    url: Uri,
    authorization: String,
    scope: Option<String>,
    /// Keys and values in turn, which go to the broker with each token.
    pub(super) extensions: Vec<String>,
}

impl Issuer {
    /// Takes out the properties for OIDC, which librdkafka refuses when it is built without libcurl.
    pub(crate) fn take_from(properties: &mut NativeProperties) -> Result<Option<Issuer>> {
        if properties.get("sasl.mechanisms").is_none_or(|mechanism| mechanism != "OAUTHBEARER") {
            return Ok(None);
        }
        let client = Client::new(properties.remove("https.ca.location").as_deref().map(Path::new))?;
        let mut take = |name: &str| properties.remove(&format!("sasl.oauthbearer.{name}")).filter(|it| !it.is_empty());
        let wrong = |name: &str, what: &str| Error::Setting(format!("set `sasl.oauthbearer.{name}` to {what}"));
        for (name, only) in [("method", "oidc"), ("grant.type", "client_credentials")] {
            if take(name).is_some_and(|value| !value.eq_ignore_ascii_case(only)) {
                return Err(wrong(name, &format!("{only}, which is all that isoline supports")));
            }
        }
        let url = (take("token.endpoint.url").and_then(|url| url.parse::<Uri>().ok()))
            .filter(|url| matches!(url.scheme_str(), Some("https" | "http")))
            .filter(|url| url.authority().is_some_and(|authority| !authority.as_str().contains('@')))
            .ok_or_else(|| wrong("token.endpoint.url", "the provider's https:// address, without a password"))?;
        let id = take("client.id").ok_or_else(|| wrong("client.id", "the client's ID"))?;
        let secret = take("client.secret").ok_or_else(|| wrong("client.secret", "the client's secret"))?;
        let mut extensions = Vec::new();
        for pair in take("extensions").iter().flat_map(|list| list.split(',')) {
            let (key, value) = pair.split_once('=').ok_or_else(|| wrong("extensions", "KEY=VALUE,KEY=VALUE"))?;
            extensions.extend([key.trim().into(), value.trim().into()]);
        }
        let is_encoded = take("header.urlencode").map_or(Ok(false), |value| value.to_lowercase().parse());
        let [id, secret] = match is_encoded.map_err(|_| wrong("header.urlencode", "true or false"))? {
            true => [id, secret].map(|text| utf8_percent_encode(&text, ESCAPED_IN_FORMS).to_string()),
            false => [id, secret],
        };
        let authorization = format!("Basic {}", STANDARD.encode(format!("{id}:{secret}")));
        let issuer = Issuer { client, url, authorization, scope: take("scope"), extensions };
        match properties.keys().find(|key| key.contains("sasl.oauthbearer.")) {
            Some(key) => Err(Error::Setting(format!("isoline does not support `{key}`; leave it out"))),
            None => Ok(Some(issuer)),
        }
    }

    /// A new token, and how long it lasts.
    pub(super) async fn issue(&self) -> Result<(String, Duration)> {
        // The query is left out, since it may hold a key.
        let place = self.url.authority().map_or("", |authority| authority.as_str());
        let action = format!("get a token from {place}{}", self.url.path());
        let failed = |error| match error {
            CallError::Tls(_) => Error::denied(&action, format!("{error}; check `https.ca.location`")),
            _ => Error::failed(&action, error),
        };
        let scope = self.scope.as_ref().map(|scope| format!("&scope={}", utf8_percent_encode(scope, ESCAPED_IN_FORMS)));
        // A form spells a space as a plus sign.
        let form = format!("grant_type=client_credentials{}", scope.unwrap_or_default()).replace("%20", "+");
        let request = Request::post(&self.url)
            .header("authorization", &self.authorization)
            .header("accept", "application/json")
            .header("content-type", "application/x-www-form-urlencoded");
        let answer = self.client.call(request, form.into()).await.map_err(failed)?;
        let (status, body) = (answer.status(), answer.body(ANSWER_BYTES_MAX).await.map_err(failed)?);
        read_answer(&action, status.as_u16(), &body, (wall_clock() / isoline_language::SECOND) as f64)
    }
}

/// Only the standard's error codes are quoted, since a provider's own words may repeat the secret.
fn read_answer(action: &str, status: u16, body: &[u8], now_seconds: f64) -> Result<(String, Duration)> {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    if matches!(status, 408 | 429 | 500..) {
        return Err(Error::failed(action, format!("it answered with status {status}")));
    }
    let Some(token) = answer["access_token"].as_str().filter(|token| status == 200 && !token.is_empty()) else {
        let advice = match (answer["error"].as_str(), status) {
            (Some("invalid_scope"), _) => "invalid_scope; check `sasl.oauthbearer.scope`",
            (Some("unauthorized_client" | "unsupported_grant_type"), 400) => {
                "no token; allow this client the client credentials grant"
            }
            (_, 400 | 401 | 403) => "no token; check `sasl.oauthbearer.client.id` and `sasl.oauthbearer.client.secret`",
            _ => "no token; check `sasl.oauthbearer.token.endpoint.url`",
        };
        return Err(Error::denied(action, format!("it answered with status {status} and {advice}")));
    };
    let stated = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let lifetime = match stated.or_else(|| Some(expiry_of(token)? - now_seconds)) {
        None => LIFETIME_ASSUMED,
        Some(seconds) if seconds >= 1.0 => Duration::from_secs_f64(seconds.min(LIFETIME_MAX.as_secs_f64())),
        Some(_) => return Err(Error::failed(action, "the token has already expired; check this machine's clock")),
    };
    Ok((token.into(), lifetime))
}

fn expiry_of(jwt: &str) -> Option<f64> {
    let claims = URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_form_encoded_only_on_request() {
        for (switch, expected) in [("", "a-b:c+d/="), ("true", "a-b:c%2Bd%2F%3D")] {
            let url = ("token.endpoint.url", "http://127.0.0.1:1");
            let given = [url, ("client.id", "a-b"), ("client.secret", "c+d/="), ("header.urlencode", switch)];
            let mut properties =
                NativeProperties::from(given.map(|(key, it)| (format!("sasl.oauthbearer.{key}"), it.into())));
            properties.insert("sasl.mechanisms".into(), "OAUTHBEARER".into());
            let issuer = Issuer::take_from(&mut properties).unwrap().unwrap();
            assert_eq!(issuer.authorization, format!("Basic {}", STANDARD.encode(expected)));
        }
    }

    #[test]
    fn a_lifetime_comes_from_the_answer_or_else_from_the_token() {
        let jwt = format!("e30.{}.", URL_SAFE_NO_PAD.encode(r#"{"exp":1090}"#));
        for (token, rest, seconds) in [
            (jwt.as_str(), r#","expires_in":60"#, 60),
            (&jwt, r#","expires_in":"70""#, 70),
            (&jwt, r#","expires_in":1e300"#, 86_400),
            (&jwt, "", 90),
            ("opaque", "", 300),
        ] {
            let body = format!(r#"{{"access_token":"{token}"{rest}}}"#);
            let issued = read_answer("ask", 200, body.as_bytes(), 1000.0).unwrap();
            assert_eq!(issued, (token.into(), Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn a_refusal_is_told_from_an_outage_and_neither_is_quoted() {
        for (status, is_refusal) in [(200, true), (302, true), (401, true), (429, false), (503, false)] {
            let error = read_answer("ask", status, br#"{"error":"hunter2 is wrong"}"#, 0.0).unwrap_err();
            assert_eq!(matches!(error, Error::Denied { .. }), is_refusal, "{status}");
            assert!(!error.to_string().contains("hunter2"));
        }
    }
}
