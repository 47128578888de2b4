//! An HTTPS server on loopback, whose connections can be disrupted.

use std::io;
use std::net::Ipv4Addr;
use std::pin::pin;
use std::sync::Arc;

use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::task::Task;
use crate::tls::Identity;

/// What a [`Server`] does with requests.
pub(crate) trait Handler: Send + Sync + 'static {
    /// Answers a request, or closes its connection by returning nothing.
    fn handle(&self, request: Request<Vec<u8>>) -> impl Future<Output = Option<Response<Body>>> + Send;
}

/// What can be done to the connections that are open.
#[derive(Clone, Copy)]
pub(crate) enum Disruption {
    Cut,
    Stall,
}

/// A listening server. Dropping it closes its port and its connections.
pub(crate) struct Server {
    pub port: u16,
    disruptions: broadcast::Sender<Disruption>,
    _listener: Task,
}

impl Server {
    pub async fn start<H: Handler>(identity: &Identity, handler: Arc<H>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("cannot listen on loopback");
        let port = listener.local_addr().expect("a listener has an address").port();
        let (disruptions, _) = broadcast::channel(16);
        let listener = Task::spawn(listen(listener, identity.acceptor(), handler, disruptions.clone()));
        Self { port, disruptions, _listener: listener }
    }

    pub fn disrupt(&self, disruption: Disruption) {
        // This fails only if no connection is open.
        let _ = self.disruptions.send(disruption);
    }
}

/// A complete response.
pub(crate) fn response(status: StatusCode, content_type: &str, body: String) -> Response<Body> {
    Response::builder()
        .status(status)
        .header(http::header::CONTENT_TYPE, content_type)
        .body(Body::from(body.into_bytes()))
        .expect("the content type is valid")
}

async fn listen<H: Handler>(
    listener: TcpListener,
    tls: TlsAcceptor,
    handler: Arc<H>,
    disruptions: broadcast::Sender<Disruption>,
) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await.expect("cannot accept a connection");
        let connection = serve(stream, tls.clone(), Arc::clone(&handler));
        connections.spawn(until_cut(connection, disruptions.subscribe()));
        while connections.try_join_next().is_some() {}
    }
}

async fn until_cut(connection: impl Future, mut disruptions: broadcast::Receiver<Disruption>) {
    let mut connection = pin!(connection);
    let mut disruption = tokio::select! {
        biased;
        disruption = disruptions.recv() => disruption,
        _ = &mut connection => return,
    };
    // A connection that is kept but no longer polled stays open and silent.
    while matches!(disruption, Ok(Disruption::Stall)) {
        disruption = disruptions.recv().await;
    }
}

async fn serve<H: Handler>(stream: TcpStream, tls: TlsAcceptor, handler: Arc<H>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = TokioIo::new(tls.accept(stream).await?);
    let service = service_fn(move |request: Request<Incoming>| respond(Arc::clone(&handler), request));
    http1::Builder::new().serve_connection(stream, service).await.map_err(io::Error::other)
}

/// On an error, hyper closes the connection without a response.
async fn respond<H: Handler>(handler: Arc<H>, request: Request<Incoming>) -> io::Result<Response<Body>> {
    let (parts, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes().to_vec();
    let response = handler.handle(Request::from_parts(parts, body)).await;
    response.ok_or_else(|| io::Error::from(io::ErrorKind::ConnectionAborted))
}
