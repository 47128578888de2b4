//! Which proxy leads to the API server. kube's rules differ from Go's, and so from kubectl's.

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// Takes the empty entries out of `NO_PROXY`, such as `NO_PROXY=$NO_PROXY,host` leaves. kube refuses to load a
/// kubeconfig beside them.
///
/// # Safety
/// No other thread may be running.
#[expect(unsafe_code, reason = "kube reads the environment itself")]
pub unsafe fn tidy_no_proxy() {
    for name in NO_PROXY {
        if let Ok(list) = std::env::var(name) {
            let entries: Vec<_> = list.split(',').filter(|entry| !entry.trim().is_empty()).collect();
            // SAFETY: the caller has no other thread that could read the environment meanwhile.
            unsafe { std::env::set_var(name, entries.join(",")) };
        }
    }
}

pub fn no_proxy() -> String {
    NO_PROXY
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|list| !list.is_empty()))
        .unwrap_or_default()
}

/// `configured` is the kubeconfig's `proxy-url`, to which `NO_PROXY` does not apply. `ambient` is kube's choice.
pub fn choose(
    server: &Uri,
    configured: Option<String>,
    ambient: Option<Uri>,
    no_proxy: &str,
) -> Result<Option<Uri>> {
    // Unlike kube's, this takes a domain to cover its subdomains.
    let rules =
        Matcher::builder().all("http://any").no(format!("{no_proxy},localhost,127.0.0.0/8,::1")).build();
    let ambient = ambient.filter(|_| rules.intercept(server).is_some()).map(|url| url.to_string());
    let Some(url) = configured.filter(|url| !url.is_empty()).or(ambient) else { return Ok(None) };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    Ok(Some(url.parse().context("the proxy's address is no URL")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_the_one_that_kubectl_would_use() {
        let ambient = Some("http://corp:3128/");
        for (server, configured, no_proxy, expected) in [
            ("https://api.example.com", None, "", ambient),
            ("https://api.example.com", None, "ample.com", ambient),
            ("https://api.example.com", None, "other, example.com", None),
            ("https://10.1.2.3:6443", None, "10.0.0.0/8", None),
            ("https://127.0.0.1:6443", None, "", None),
            ("https://localhost:6443", None, "", None),
            ("https://[::1]:6443", None, "", None),
            ("https://localhost:6443", Some("socks5://own:1080"), "localhost", Some("socks5://own:1080/")),
        ] {
            let (server, from_kube) = (Uri::from_static(server), Uri::from_static("corp:3128"));
            let chosen = choose(&server, configured.map(str::to_owned), Some(from_kube), no_proxy).unwrap();
            assert_eq!(chosen.map(|url| url.to_string()).as_deref(), expected, "{server}, {no_proxy:?}");
        }
    }
}
