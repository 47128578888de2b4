//! `auth-provider: oidc`: an ID token, which a refresh token renews.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use jiff::Timestamp;
use kube::Config;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::Mutex;

use super::given;
use crate::live::api::root_cause;
use crate::live::client::authorization::basic;
use crate::live::client::tls::pem_of;
use crate::live::client::transport::Connector;
use crate::live::client::trust::certificates_in;
use crate::live::client::{OidcTokens, TokenStore, address_of, environment_proxy};
use crate::live::task::off_thread;

pub const NAME: &str = "oidc";

/// A token is renewed this many seconds early, as client-go does.
const MARGIN_SECONDS: i64 = 10;
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const ESCAPED_IN_FORMS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct Oidc {
    settings: HashMap<String, String>,
    /// Locked during a refresh, since a refresh token may work only once.
    tokens: Mutex<OidcTokens>,
}

impl Oidc {
    pub fn new(mut settings: HashMap<String, String>) -> Self {
        let mut take = |key: &str| settings.remove(key).unwrap_or_default();
        let tokens = OidcTokens { id_token: take("id-token"), refresh_token: take("refresh-token") };
        Self { settings, tokens: Mutex::new(tokens) }
    }

    /// A token that has not expired, and when to ask again.
    pub async fn id_token(
        self: Arc<Self>,
        store: Option<Arc<dyn TokenStore>>,
    ) -> Result<(String, Timestamp), String> {
        let mut tokens = self.tokens.lock().await;
        if is_due(&tokens.id_token)
            && let Some(store) = store.clone()
        {
            let loaded = off_thread(move || store.load()).await;
            *tokens = loaded.map_err(|error| {
                format!("the ID token has expired, and new tokens could not be saved: {error}")
            })?;
        }
        if is_due(&tokens.id_token) {
            let granted = self.refresh(&tokens.refresh_token).await?;
            let field = |name: &str| given(granted[name].as_str()).map(str::to_owned);
            if let Some(refresh_token) = field("refresh_token") {
                tokens.refresh_token = refresh_token;
            }
            tokens.id_token = field("id_token").unwrap_or_default();
            if let Some(store) = store {
                let renewed = OidcTokens::clone(&tokens);
                let saved = off_thread(move || store.save(&renewed)).await;
                saved.map_err(|error| format!("the renewed tokens could not be saved: {error}"))?;
            }
        }
        if tokens.id_token.is_empty() {
            return Err("the identity provider gave no ID token; the login needs the scope openid".to_owned());
        }
        Ok((tokens.id_token.clone(), due_time(&tokens.id_token).unwrap_or(Timestamp::MIN)))
    }

    /// The provider's answer to a refresh token.
    async fn refresh(&self, refresh_token: &str) -> Result<Value, String> {
        if refresh_token.is_empty() {
            return Err("the ID token has expired, and there is no refresh-token".to_owned());
        }
        let client = escape(self.setting("client-id").ok_or("the oidc auth-provider has no client-id")?);
        let secret = escape(self.setting("client-secret").unwrap_or_default());
        let endpoint = self.token_endpoint().await?;
        let post = || {
            http::Request::post(endpoint.as_str()).header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        };
        let form = format!("grant_type=refresh_token&refresh_token={}", escape(refresh_token));
        let secret_field = if secret.is_empty() { String::new() } else { format!("&client_secret={secret}") };

        // Some providers want the client named in a header and some in the form. Go tries them in this order.
        let ways = [
            post().header(AUTHORIZATION, basic(&client, &secret)).body(Full::<Bytes>::from(form.clone())),
            post().body(Full::<Bytes>::from(format!("{form}&client_id={client}{secret_field}"))),
        ];
        let mut refusals = Vec::new();
        for request in ways {
            let (status, answer) = self.ask(request).await?;
            match answer["error"].as_str().filter(|code| !code.is_empty()) {
                // The description beside the code may quote the token.
                Some(code) => refusals.push(format!("{code:.40}")),
                None if status.is_success() => return Ok(answer),
                None => refusals.push(status.to_string()),
            }
        }
        refusals.dedup();
        Err(format!("the identity provider refused the refresh-token: {}", refusals.join(", ")))
    }

    async fn token_endpoint(&self) -> Result<String, String> {
        let issuer = self.setting("idp-issuer-url").ok_or("the oidc auth-provider has no idp-issuer-url")?;
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let (status, metadata) = self.ask(http::Request::get(url).body(Full::default())).await?;
        let endpoint = metadata["token_endpoint"].as_str().map(str::to_owned);
        endpoint.ok_or_else(|| format!("the identity provider names no token_endpoint ({status})"))
    }

    /// An answer that is not JSON is null.
    async fn ask(
        &self,
        request: http::Result<http::Request<Full<Bytes>>>,
    ) -> Result<(StatusCode, Value), String> {
        let request = request.map_err(|_| "the identity provider's address is no URL")?;
        let address = address_of(request.uri());
        let unreachable = |why: String| format!("cannot reach the identity provider at {address}: {why}");
        let sent = self.connector_to(request.uri())?.open(None).send(request);
        let exchange = async {
            let (head, body) = sent.await.map_err(|error| root_cause(&error))?.into_parts();
            Ok::<_, String>((head.status, json_of(body).await?))
        };
        let answer = tokio::time::timeout(PROVIDER_TIMEOUT, exchange).await;
        answer.unwrap_or_else(|_| Err(format!("no answer within {PROVIDER_TIMEOUT:?}"))).map_err(unreachable)
    }

    fn connector_to(&self, url: &Uri) -> Result<Connector, String> {
        const AUTHORITY: &str = "idp-certificate-authority";
        let authority =
            pem_of(AUTHORITY, self.setting("idp-certificate-authority-data"), self.setting(AUTHORITY))?;
        let mut config = Config::new(url.clone());
        config.root_cert =
            authority.map(|pem| certificates_in(&pem).iter().map(|der| der.to_vec()).collect());
        config.proxy_url = environment_proxy(url)?;
        Connector::of(&config)
    }

    fn setting(&self, key: &str) -> Option<&str> {
        given(self.settings.get(key).map(String::as_str))
    }
}

async fn json_of(body: Incoming) -> Result<Value, String> {
    let collected =
        Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| root_cause(&*error))?;
    Ok(serde_json::from_slice(&collected.to_bytes()).unwrap_or_default())
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED_IN_FORMS).to_string()
}

fn is_due(id_token: &str) -> bool {
    due_time(id_token).is_none_or(|due| due <= Timestamp::now())
}

/// When to renew an ID token. Its signature is the API server's business.
fn due_time(id_token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?).ok()?;
    let expiry = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second((expiry as i64).saturating_sub(MARGIN_SECONDS).min(Timestamp::MAX.as_second()))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_due_shortly_before_it_expires_or_if_it_does_not_say_when() {
        let token = |claims: &str| format!("head.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(claims));
        assert_eq!(due_time(&token(r#"{"exp": 1000.5}"#)), Timestamp::from_second(990).ok());
        assert!(!is_due(&token(r#"{"exp": 1e18}"#)));
        for unreadable in [String::new(), "opaque".to_owned(), token("{}")] {
            assert!(is_due(&unreadable), "{unreadable}");
        }
    }
}
