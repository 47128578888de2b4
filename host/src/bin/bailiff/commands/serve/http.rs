//! A small HTTP server, with or without TLS.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, StatusCode};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::tls::Tls;

/// How long a handshake, and then a body, gets to arrive.
pub const ARRIVAL_TIME: Duration = Duration::from_secs(5);

/// How long a connection may be silent between requests. The API server gives one up after 90 s, and must be
/// the first to, or it could lose a request.
const IDLE_TIME: Duration = Duration::from_secs(120);

/// For each port, so that a flood on one leaves files to open for the watches. More wait to be accepted.
const MAX_CONNECTIONS: u32 = 512;

pub type Response = http::Response<Full<Bytes>>;

pub fn respond(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub fn plain(status: StatusCode, text: impl std::fmt::Display) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

pub trait Routes: Send + Sync + 'static {
    fn answer(&self, request: Request<Incoming>) -> impl Future<Output = Response> + Send;
}

pub async fn listen(server: &str, address: SocketAddr, flag: &str, log: &Log) -> Result<TcpListener> {
    let listener = bind(address).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {address}, which {flag} can change"))?;
    let address = listener.local_addr()?;
    log.info(
        &format!("{server} on {address}"),
        json!({"event": "listening", "server": server, "address": address}),
    );
    Ok(listener)
}

/// `[::]` stands for every address of both families, whatever the machine's default, and on one without IPv6 too.
async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip() != Ipv6Addr::UNSPECIFIED {
        return TcpListener::bind(address).await;
    }
    let Ok(socket) = TcpSocket::new_v6() else {
        return TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await;
    };
    SockRef::from(&socket).set_only_v6(false)?;
    // As `TcpListener::bind` does. On Windows it would let others take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS)
}

/// Once `stop` is cancelled, it ends the requests under way and returns.
pub async fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    routes: impl Routes,
    stop: CancellationToken,
) {
    let (routes, places) = (Arc::new(routes), Arc::new(Semaphore::new(MAX_CONNECTIONS as usize)));
    let accept = async || (places.clone().acquire_owned().await, listener.accept().await);
    while let Some((place, accepted)) = stop.run_until_cancelled(accept()).await {
        let Ok((stream, _)) = accepted else {
            // As when no more files can be opened.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        // Without it an answer is only later.
        let _ = stream.set_nodelay(true);
        let tls = tls.clone();
        let routes = routes.clone();
        let stop = stop.clone();
        tokio::spawn(async move {
            let _place = place;
            match tls {
                None => converse(stream, &*routes, &stop).await,
                Some(tls) => {
                    if let Ok(Some(stream)) = timeout(ARRIVAL_TIME, tls.accept(stream)).await {
                        converse(stream, &*routes, &stop).await;
                    }
                }
            }
        });
    }
    drop(listener);
    let _ = timeout(2 * ARRIVAL_TIME, places.acquire_many(MAX_CONNECTIONS)).await;
}

/// A client that breaks off is its own concern.
async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: &impl Routes,
    stop: &CancellationToken,
) {
    let service =
        hyper::service::service_fn(|request| async { Ok::<_, Infallible>(routes.answer(request).await) });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
