//! Calling other services over HTTP.

use std::path::Path;
use std::time::Duration;
use std::{fmt, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderValue, Request, Response, Uri};
use ureq::middleware::MiddlewareNext;
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::{Agent, Body, SendBody};

use crate::{Error, Result};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// It trusts the certificates in `ca_file`, or else the system's. Any status is an answer, and no redirect is followed,
/// since that would take credentials elsewhere.
pub fn agent(ca_file: Option<&Path>) -> Result<Agent> {
    let roots = ca_file.map_or(Ok(RootCerts::PlatformVerifier), read_certificates)?;
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build())
        .middleware(with_url_credentials)
        .http_status_as_error(false)
        .max_redirects(0)
        .max_redirects_will_error(false)
        .timeout_global(Some(CALL_TIMEOUT))
        .user_agent(concat!("isoline/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().into())
}

/// The client would send them still percent-encoded.
fn with_url_credentials(mut request: Request<SendBody>, next: MiddlewareNext) -> Result<Response<Body>, ureq::Error> {
    if let Some((given, _)) = request.uri().authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        let (user, password) = given.split_once(':').unwrap_or((given, ""));
        let decoded = [user, password].map(|part| Vec::from_iter(percent_decode_str(part))).join(&b':');
        let value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(decoded)));
        let mut value = value.expect("Base64 is ASCII");
        value.set_sensitive(true);
        request.headers_mut().entry(AUTHORIZATION).or_insert(value);
    }
    next.handle(request)
}

fn read_certificates(path: &Path) -> Result<RootCerts> {
    let unusable = |why: &dyn fmt::Display| Error::Setting(format!("cannot use {} as a CA: {why}", path.display()));
    let pem = fs::read(path).map_err(|error| unusable(&error))?;
    let mut certificates = Vec::new();
    for item in parse_pem(&pem) {
        if let PemItem::Certificate(certificate) = item.map_err(|error| unusable(&error))? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(unusable(&"it holds no certificate in PEM form"));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

/// Some of the client's errors quote the URL or the answer.
pub fn without_secrets(error: &ureq::Error) -> String {
    use ureq::Error::*;
    match error {
        Io(_) | Timeout(_) | HostNotFound | ConnectionFailed | Tls(_) | NativeTls(_) => error.to_string(),
        _ => "the exchange was not valid HTTP; check the URL's scheme and port, and any proxy".into(),
    }
}

/// A service's URL. It shows only its scheme, host and port, since the rest may hold a secret.
#[derive(Clone)]
pub struct Endpoint(Uri);

impl Endpoint {
    /// `service` names it in the error.
    pub fn parse(url: &str, service: &str) -> Result<Endpoint> {
        let is_usable = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|host| !host.is_empty())
        };
        let uri = url.trim().parse().ok().filter(is_usable);
        uri.map(Endpoint).ok_or_else(|| {
            Error::Setting(format!("the URL of {service} must be http://HOST[:PORT][/PATH], or the same with https"))
        })
    }

    pub fn uri(&self) -> &Uri {
        &self.0
    }

    /// The URL of `path`, which starts with a slash, below this one.
    pub fn join(&self, path: &str) -> String {
        let (scheme, authority) = (self.0.scheme_str().unwrap_or_default(), self.0.authority());
        format!("{scheme}://{}{}{path}", authority.map_or("", |it| it.as_str()), self.0.path().trim_end_matches('/'))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.0.scheme_str().unwrap_or_default(), self.0.host().unwrap_or_default())?;
        self.0.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_never_shown_whole() {
        let endpoint = Endpoint::parse(" https://me:hunter2@example.org:81/hunter2/ ", "it").unwrap();
        assert_eq!(endpoint.to_string(), "https://example.org:81");
        assert_eq!(endpoint.join("/a"), "https://me:hunter2@example.org:81/hunter2/a");
        for url in ["me:hunter2@example.org", "ftp://hunter2", "http://", "http://a b/hunter2", ""] {
            let message = Endpoint::parse(url, "it").err().unwrap().to_string();
            assert!(message.contains("http://HOST") && !message.contains("hunter2"), "{message}");
        }
    }
}
