//! Builds the kube client.

use http::HeaderValue;
use http::header::USER_AGENT;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::ExecConfig;
use kube::{Client, Config};

use super::api::{plugin_failure, root_cause};

/// The error says what is wrong with the configuration.
pub fn build(mut config: Config) -> Result<Client, String> {
    // kube would panic at the first request.
    if config.cluster_url.scheme().is_none() {
        return Err("the address has no scheme; begin it with https://".to_owned());
    }
    // It would hold a refused eviction for minutes, and repeat writes whose outcome is unknown.
    config.default_retry = false;
    if config.headers.iter().all(|(name, _)| name != USER_AGENT) {
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(concat!("bailiff/", env!("CARGO_PKG_VERSION")))));
    }
    let plugin = config.auth_info.exec.clone();
    assemble(config).map_err(|error| explain(&error, plugin))
}

fn explain(error: &kube::Error, plugin: Option<ExecConfig>) -> String {
    if let Some((what, plugin)) = plugin_failure(error).zip(plugin) {
        let hint = plugin
            .install_hint
            .filter(|_| matches!(error, kube::Error::Auth(kube::client::AuthError::AuthExecStart(_))));
        let advice = hint.as_deref().map_or("see that it works by itself, or log in again", str::trim);
        return format!("the credential plugin {} {what}; {advice}", plugin.command.unwrap_or_default());
    }
    match root_cause(error) {
        // rustls words this as if it were the server's.
        cause if cause.contains("UnsupportedCertVersion") => {
            "the client certificate is of X.509 version 1; have it issued again as version 3, or use a token"
                .to_owned()
        }
        cause => cause,
    }
}

fn assemble(mut config: Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }

    // kube's own stack leaves Nagle's algorithm on, which delays the first request of each connection by
    // 40 ms, and every watch takes a new connection.
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    // As kube does. It fails only if the program has chosen a provider already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let auth = config.auth_layer()?;
    // A plugin that has given a token would be run again, in search of a certificate.
    if auth.is_some() {
        config.auth_info.exec = None;
    }
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(auth)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
