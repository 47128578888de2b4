//! Which proxy the environment names for a server, by the rules of Go's `httpproxy`.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::address::parse_address;

/// The proxy through which kubectl would reach `url`: that of `HTTPS_PROXY` or `HTTP_PROXY`, unless the host is
/// on loopback or in `NO_PROXY`.
pub fn environment_proxy(url: &Uri) -> Result<Option<Uri>, String> {
    choose(url, |name| std::env::var(name).ok())
}

fn choose(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>, String> {
    let setting = |name: &str| {
        let given = |name: &str| variable(name).filter(|value| !value.is_empty());
        given(name).or_else(|| given(&name.to_lowercase()))
    };
    let (name, usual_port) =
        if url.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = url.port_u16().unwrap_or(usual_port);
    let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    let exempt = setting("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_loopback || exempt.split(',').any(|entry| covers(entry.trim(), &host, port)) {
        return Ok(None);
    }
    setting(name).map(|proxy| parse_address("proxy", &proxy)).transpose()
}

/// Whether one entry of `NO_PROXY` applies.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    // With any other port left on it, an entry matches no host.
    let names = [entry, entry.strip_suffix(&format!(":{port}")).unwrap_or(entry)];
    names.into_iter().filter(|name| !name.is_empty()).any(|name| match address {
        Some(_) => name.trim_matches(['[', ']']).parse::<IpAddr>().ok() == address,
        None => match name.strip_prefix("*.").or(name.strip_prefix('.')) {
            Some(parent) => host.ends_with(&format!(".{parent}")),
            None => host == name || host.ends_with(&format!(".{name}")),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_the_one_that_kubectl_would_use() {
        let corporate = Some("http://corp:3128");
        for (server, no_proxy, expected) in [
            ("https://api.example.com", "", corporate),
            ("https://api.example.com", ",ample.com,", corporate),
            ("https://api.example.com", "other, Example.com", None),
            ("https://api.example.com", "*.example.com", None),
            ("https://example.com", ".example.com", corporate),
            ("https://api.example.com", "example.com:443", None),
            ("https://api.example.com:6443", "example.com:443", corporate),
            ("https://10.1.2.3:6443", "10.0.0.0/8", None),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", None),
            ("https://10.1.2.3:6443", "2.3", corporate),
            ("https://10.1.2.3:6443", "*", None),
            ("https://[fd00::1]:6443", "fd00::1", None),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", None),
            ("https://127.0.0.1:6443", "", None),
            ("https://localhost:6443", "", None),
            ("https://[::1]:6443", "", None),
            ("http://api.example.com", "", Some("socks5://plain:1080")),
        ] {
            let variable = |name: &str| match name {
                "HTTPS_PROXY" => Some(String::new()),
                "https_proxy" => Some("corp:3128".to_owned()),
                "HTTP_PROXY" => Some("socks5://plain:1080".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            let chosen = choose(&Uri::from_static(server), variable).unwrap();
            assert_eq!(chosen, expected.map(Uri::from_static), "{server}, {no_proxy:?}");
        }
    }

    #[test]
    fn a_password_that_would_be_shown_as_a_path_is_refused() {
        let variable = |name: &str| (name == "HTTPS_PROXY").then(|| "me:a/hunter2@corp:3128".to_owned());
        let error = choose(&Uri::from_static("https://login.example.com"), variable).unwrap_err();
        assert!(error.contains("%2F") && !error.contains("hunter2"), "{error}");
    }
}
