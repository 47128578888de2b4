//! Builds the kube client.

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};

pub fn build(mut config: Config) -> kube::Result<Client> {
    // It would hold a refused eviction for minutes, and repeat writes whose outcome is unknown.
    config.default_retry = false;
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
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
