//! Values of the Authorization header, which are kept out of logs.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;

pub fn bearer(token: &str) -> Result<HeaderValue, &'static str> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    header.map(sensitive).map_err(|_| "the token holds a line break or another control character")
}

pub fn basic(user: &str, password: &str) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    sensitive(HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is fit for a header"))
}

fn sensitive(mut header: HeaderValue) -> HeaderValue {
    header.set_sensitive(true);
    header
}
