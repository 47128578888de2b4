//! Addresses of servers and proxies, which may hold a password.

use http::Uri;
use percent_encoding::percent_decode_str;

/// To kubectl, an address with no scheme is plain HTTP. Errors do not quote it, since it may hold a password.
pub fn parse_address(what: &str, address: &str) -> Result<Uri, String> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{address}").parse::<Uri>();
    let url = url.map_err(|error| format!("the {what}'s address is no URL: {error}"))?;
    // A slash in a password makes a path of the rest, and paths are shown.
    let is_sound = url.authority().is_some_and(|it| it.as_str().ends_with(it.host())) || url.port().is_some();
    if !is_sound {
        return Err(format!("the port in the {what}'s address is no number; in a password, write / as %2F"));
    }
    Ok(url)
}

/// A URL as it may be shown: with no login, query or closing slash.
pub fn address_of(url: &Uri) -> String {
    let scheme = url.scheme_str().map(|scheme| format!("{scheme}://")).unwrap_or_default();
    let port = url.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{scheme}{}{port}{}", url.host().unwrap_or_default(), url.path().trim_end_matches('/'))
}

/// The user and password before a URL's `@`.
pub fn login_in(url: &Uri) -> Option<(String, String)> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_taken_out_of_an_address() {
        let url = Uri::from_static("https://me:p%40ss:word@[::1]:6443/k8s/");
        assert_eq!(login_in(&url), Some(("me".to_owned(), "p@ss:word".to_owned())));
        assert_eq!(address_of(&url), "https://[::1]:6443/k8s");
        assert_eq!(login_in(&Uri::from_static("https://api.example/a@b")), None);
    }
}
