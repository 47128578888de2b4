//! Connections to a server: TCP, then a proxy if there is one, then TLS.

use std::error::Error;
use std::sync::Arc;

use http::{HeaderValue, Uri};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream, ResolveServerName,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::util::{BoxCloneSyncService, MapErr, MapResponse};
use tower::{BoxError, Service};

use super::address::{address_of, login_in};
use super::authorization::basic;
use super::tls::{self, ClientCertificate};
use crate::live::api::root_cause;

/// What leads to the server. It is encrypted already if a proxy is reached by `https`.
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type Dialer = BoxCloneSyncService<Uri, Stream, BoxError>;

/// How to reach a server, whoever is logged in.
pub struct Connector {
    tcp: HttpConnector,
    proxy: Option<Proxy>,
    tls: ClientConfig,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
}

/// A pool of connections, all made with the same client certificate.
#[derive(Clone)]
pub struct Transport(Client<HttpsConnector<Dialer>, Full<Bytes>>);

impl Connector {
    pub fn of(config: &Config) -> Result<Self, String> {
        let mut tcp = HttpConnector::new();
        // Nagle's algorithm delays the first request of each connection by 40 ms, and every watch takes a new
        // connection.
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        tcp.set_connect_timeout(config.connect_timeout);
        let server_name: Arc<dyn ResolveServerName + Send + Sync> =
            match config.tls_server_name.as_deref().filter(|name| !name.is_empty()) {
                Some(name) => Arc::new(FixedServerNameResolver::new(
                    ServerName::try_from(name.to_owned())
                        .map_err(|_| format!("the TLS server name {name:?} is no host name or IP address"))?,
                )),
                None => Arc::new(DefaultServerNameResolver::default()),
            };
        let proxy = config.proxy_url.as_ref().map(Proxy::at).transpose()?;
        Ok(Self { tcp, proxy, tls: tls::configure(config)?, server_name })
    }

    pub fn open(&self, certificate: Option<&ClientCertificate>) -> Transport {
        let tls = Arc::new(tls::presenting(self.tls.clone(), certificate));
        let dialer = match &self.proxy {
            // As in Go, a proxy is trusted by the same authorities as the server.
            Some(proxy) => proxy.dialer(HttpsConnector::from((self.tcp.clone(), tls.clone()))),
            None => {
                Dialer::new(MapResponse::new(MapErr::new(self.tcp.clone(), BoxError::from), Stream::Http))
            }
        };
        let connector = HttpsConnector::new(dialer, tls, false, self.server_name.clone());
        Transport(Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector))
    }
}

impl Transport {
    pub fn send(&self, request: http::Request<Full<Bytes>>) -> ResponseFuture {
        self.0.request(request)
    }
}

struct Proxy {
    /// Where to connect. Its scheme says only whether to use TLS.
    endpoint: Uri,
    /// What errors call it.
    name: String,
    protocol: Protocol,
}

/// Each with its login, if there is one.
enum Protocol {
    Connect(Option<HeaderValue>),
    Socks(Option<(String, String)>),
}

impl Proxy {
    fn at(url: &Uri) -> Result<Self, String> {
        let (name, login) = (address_of(url), login_in(url));
        let header = login.as_ref().map(|(user, password)| basic(user, password));
        let (scheme, usual_port, protocol) = match url.scheme_str().unwrap_or("http") {
            "http" => ("http", 80, Protocol::Connect(header)),
            "https" => ("https", 443, Protocol::Connect(header)),
            "socks5" | "socks5h" => ("http", 1080, Protocol::Socks(login)),
            _ => return Err(format!("the proxy {name} must begin with http://, https:// or socks5://")),
        };
        let (host, port) = (url.host().unwrap_or_default(), url.port_u16().unwrap_or(usual_port));
        let endpoint =
            format!("{scheme}://{host}:{port}").parse().map_err(|_| format!("the proxy {name} is no URL"))?;
        Ok(Self { endpoint, name, protocol })
    }

    fn dialer(&self, to_proxy: HttpsConnector<HttpConnector>) -> Dialer {
        let endpoint = self.endpoint.clone();
        match &self.protocol {
            Protocol::Connect(None) => self.named(Tunnel::new(endpoint, to_proxy)),
            Protocol::Connect(Some(login)) => {
                self.named(Tunnel::new(endpoint, to_proxy).with_auth(login.clone()))
            }
            Protocol::Socks(None) => self.named(SocksV5::new(endpoint, to_proxy)),
            Protocol::Socks(Some((user, password))) => {
                self.named(SocksV5::new(endpoint, to_proxy).with_auth(user.clone(), password.clone()))
            }
        }
    }

    /// Has errors name the proxy, or they would pass for the server's.
    fn named<C>(&self, connector: C) -> Dialer
    where
        C: Service<Uri, Response = Stream> + Clone + Send + Sync + 'static,
        C::Error: Error + 'static,
        C::Future: Send + 'static,
    {
        let name = self.name.clone();
        Dialer::new(MapErr::new(connector, move |error: C::Error| {
            BoxError::from(format!("the proxy {name} failed: {}", root_cause(&error)))
        }))
    }
}
