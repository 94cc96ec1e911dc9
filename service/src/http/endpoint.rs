//! The address of another service.

use std::fmt;

use http::Uri;

use crate::{Error, Result};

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
