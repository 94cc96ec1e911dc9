//! The proxy that the environment names.

use reqwest::Url;

/// The first of these that is set serves every call, whatever its scheme.
const PROXY_VARIABLES: [&str; 6] = ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const EXEMPTION_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// The proxy for calls to `host`. Only HTTP proxies are supported, so there is none if the variable names another kind.
pub(super) fn proxy_for(host: &str, variable: impl Fn(&str) -> Option<String>) -> Option<Url> {
    let exemptions = EXEMPTION_VARIABLES.into_iter().find_map(&variable).unwrap_or_default().to_ascii_lowercase();
    if exemptions.split(',').any(|pattern| covers(pattern.trim(), host)) {
        return None;
    }
    let parse = |text: String| Url::parse(&if text.contains("://") { text } else { format!("http://{text}") }).ok();
    let proxy = PROXY_VARIABLES.into_iter().filter_map(variable).find_map(parse)?;
    matches!(proxy.scheme(), "http" | "https").then_some(proxy)
}

/// A star or a dot at either end leaves that end open, as in `*.example.org` and `10.0.`. reqwest's own list has no such
/// patterns, and would send those hosts' calls to the proxy.
fn covers(pattern: &str, host: &str) -> bool {
    if pattern.starts_with(['*', '.']) {
        host.ends_with(pattern.trim_start_matches('*'))
    } else if pattern.ends_with(['*', '.']) {
        host.starts_with(pattern.trim_end_matches('*'))
    } else {
        host == pattern
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(host: &str, variables: &[(&str, &str)]) -> Option<String> {
        proxy_for(host, |name| variables.iter().find(|it| it.0 == name).map(|it| it.1.into())).map(String::from)
    }

    #[test]
    fn the_first_variable_that_holds_a_proxy_counts() {
        let variables = [("http_proxy", "http://c"), ("HTTPS_PROXY", "b:3128"), ("ALL_PROXY", "")];
        assert_eq!(proxy("h", &variables).as_deref(), Some("http://b:3128/"));
        assert_eq!([proxy("h", &[]), proxy("h", &[("ALL_PROXY", "socks5://a")])], [None, None]);
    }

    #[test]
    fn exempt_hosts_are_called_directly() {
        let is_direct = |host, list| proxy(host, &[("HTTP_PROXY", "p"), ("no_proxy", list)]).is_none();
        for list in ["*", "x, A.example.org", ".example.org", "*.example.org", "a.*", "a.example."] {
            assert!(is_direct("a.example.org", list), "{list}");
        }
        for list in ["", "example.org", ".a.example.org", "b.*"] {
            assert!(!is_direct("a.example.org", list), "{list}");
        }
    }
}
