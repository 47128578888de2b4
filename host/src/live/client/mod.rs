//! Builds the kube client. kube's own stack cannot renew a login that is refused, and differs from client-go in
//! which logins, certificates and proxies it takes.

mod address;
mod authorization;
mod environment;
mod exchange;
mod hooks;
mod login;
mod tls;
mod transport;
mod trust;

use std::sync::Arc;

use address::login_in;
pub use address::{address_of, parse_address};
pub use environment::environment_proxy;
pub use hooks::{Hooks, OidcTokens, RequestRecord, TokenStore};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use login::Login;
pub use tls::pem_of;
use transport::Connector;
pub use trust::certificates_in;

use super::api::{login_failure, root_cause};

/// The error says what is wrong with the configuration.
pub fn build(mut config: Config, hooks: Arc<Hooks>) -> Result<Client, String> {
    // kube would panic at the first request.
    if config.cluster_url.scheme().is_none() {
        return Err("the address has no scheme; begin it with https://".to_owned());
    }
    // In Go, a login in the address comes before any other.
    if let Some((username, password)) = login_in(&config.cluster_url) {
        config.cluster_url = address_of(&config.cluster_url).parse().map_err(|_| "the address is no URL")?;
        let user = &mut config.auth_info;
        (user.username, user.password) = (Some(username), Some(password.into()));
        (user.token, user.token_file) = (None, None);
    }
    if config.headers.iter().all(|(name, _)| name != USER_AGENT) {
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(concat!("bailiff/", env!("CARGO_PKG_VERSION")))));
    }
    let explain = |error: kube::Error| login_failure(&error).unwrap_or_else(|| root_cause(&error));
    let headers = config.extra_headers_layer().map_err(explain)?;
    let provider =
        if login::is_left_to_kube(&config.auth_info) { config.auth_layer().map_err(explain)? } else { None };
    let login = Arc::new(Login::begin(&config.auth_info, Connector::of(&config)?, hooks.clone())?);
    // kube's retry is left out: it would hold a refused eviction for minutes, and repeat writes whose outcome is
    // unknown.
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(provider)
        .layer(headers)
        .service(tower::service_fn(move |request: http::Request<Body>| {
            exchange::send(login.clone(), hooks.clone(), request)
        }));
    Ok(Client::new(service, config.default_namespace))
}
