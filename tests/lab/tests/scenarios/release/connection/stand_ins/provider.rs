//! An OpenID Connect provider whose refresh tokens, `refresh-0`, `refresh-1` and so on, each work once.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::header::{CONTENT_TYPE, HOST};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

pub const CLIENT_SECRET: &str = "lab-secret";

pub struct Provider {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    id_token: String,
    refreshes: AtomicUsize,
}

impl Provider {
    /// Every refresh gives `id_token`.
    pub async fn start(id_token: &str) -> Self {
        let state = Arc::new(State { id_token: id_token.to_owned(), refreshes: AtomicUsize::new(0) });
        let shared = state.clone();
        let address = super::listen(move |stream| serve(stream, shared.clone())).await;
        Self { address, state }
    }

    pub fn issuer(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn refreshes(&self) -> usize {
        self.state.refreshes.load(Ordering::SeqCst)
    }
}

async fn serve(stream: TcpStream, state: Arc<State>) -> io::Result<()> {
    let service = service_fn(move |request: Request<Incoming>| respond(state.clone(), request));
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

async fn respond(state: Arc<State>, request: Request<Incoming>) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let form = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let (status, answer) = match head.uri.path() {
        "/.well-known/openid-configuration" => {
            let endpoint = format!("http://{}/token", head.headers[HOST].to_str().unwrap());
            (StatusCode::OK, json!({"token_endpoint": endpoint}))
        }
        "/token" => state.refresh(&String::from_utf8_lossy(&form)),
        _ => (StatusCode::NOT_FOUND, Value::Null),
    };
    let response = Response::builder().status(status).header(CONTENT_TYPE, "application/json");
    response.body(Full::<Bytes>::from(answer.to_string())).map_err(io::Error::other)
}

impl State {
    /// Like some real ones, it takes the client's secret only in the form, and quotes what it refuses.
    fn refresh(&self, form: &str) -> (StatusCode, Value) {
        let has = |field: &str| form.split('&').any(|given| given == field);
        let current = self.refreshes.load(Ordering::SeqCst);
        if !has(&format!("client_secret={CLIENT_SECRET}")) {
            return (StatusCode::UNAUTHORIZED, json!({"error": "invalid_client"}));
        }
        if !has("grant_type=refresh_token") || !has(&format!("refresh_token=refresh-{current}")) {
            return (StatusCode::BAD_REQUEST, json!({"error": "invalid_grant", "error_description": form}));
        }
        self.refreshes.store(current + 1, Ordering::SeqCst);
        let next = format!("refresh-{}", current + 1);
        (StatusCode::OK, json!({"access_token": "unused", "id_token": self.id_token, "refresh_token": next}))
    }
}
