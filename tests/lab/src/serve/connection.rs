//! A client of `bailiff serve`. It never reconnects or retries, so no dropped request goes unnoticed.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use http::header::{CONTENT_TYPE, HOST};
use http::{Method, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::task::Task;
use crate::tls::Identity;
use crate::wait::PATIENCE;

/// Where a webhook listens, and which certificate it must present.
#[derive(Clone)]
pub struct Endpoint {
    address: SocketAddr,
    tls: TlsConnector,
}

impl Endpoint {
    pub(super) fn new(address: SocketAddr, identity: &Identity) -> Self {
        Self { address, tls: identity.connector() }
    }

    /// The same webhook, for a new client that trusts only this certificate.
    pub fn trusting(&self, identity: &Identity) -> Self {
        Self::new(self.address, identity)
    }

    /// The same webhook, for a new client that has this certificate and key, in PEM.
    pub fn presenting(&self, certificate: &str, key: &str) -> Self {
        let chain =
            vec![CertificateDer::from_pem_slice(certificate.as_bytes()).expect("it is a certificate")];
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).expect("it is a key");
        let certified = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider());
        let mut config = ClientConfig::clone(self.tls.config());
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified.expect("they match")));
        // A resumed session would go on under the certificate that began it.
        config.resumption = Resumption::disabled();
        Self { address: self.address, tls: Arc::new(config).into() }
    }

    /// Opens a connection for any number of requests.
    pub async fn connect(&self) -> io::Result<Connection> {
        Connection::over(self.open().await?).await
    }

    /// Opens a bare stream, for what an HTTP client would not send.
    pub async fn open(&self) -> io::Result<TlsStream<TcpStream>> {
        let stream = dial(self.address).await?;
        in_time(self.tls.connect(ServerName::from(self.address.ip()), stream)).await
    }
}

/// One HTTP/1.1 connection.
pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    _driver: Task,
}

/// An HTTP response.
#[derive(Clone, Debug)]
pub struct Reply {
    /// Its status.
    pub code: u16,
    /// Its body.
    pub body: String,
}

impl Connection {
    pub(super) async fn plain(address: SocketAddr) -> io::Result<Self> {
        Self::over(dial(address).await?).await
    }

    async fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> io::Result<Self> {
        let (sender, driver) =
            http1::handshake::<_, Full<Bytes>>(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let driver = Task::spawn(async move {
            // A failure reaches the request that it affects.
            let _ = driver.await;
        });
        Ok(Self { sender, _driver: driver })
    }

    /// Sends any request, with a body that claims to be JSON.
    pub async fn send(&mut self, method: Method, path: &str, body: &str) -> io::Result<Reply> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(HOST, "127.0.0.1")
            .header(CONTENT_TYPE, "application/json")
            .body(Full::new(Bytes::copy_from_slice(body.as_bytes())))
            .map_err(io::Error::other)?;
        in_time(self.exchange(request)).await
    }

    /// Asks about an eviction of the pod `key`. It is an error if the API server would not take the answer.
    pub async fn review(&mut self, key: &str) -> io::Result<Answer> {
        self.ask(&admission_review(key)).await
    }

    /// The same for any AdmissionReview.
    pub async fn ask(&mut self, question: &Value) -> io::Result<Answer> {
        // The API server adds the query.
        let reply = self.send(Method::POST, "/review?timeout=5s", &question.to_string()).await?;
        Answer::to(question, &reply).ok_or_else(|| io::Error::other(format!("{reply:?} is no answer")))
    }

    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> io::Result<Reply> {
        self.sender.ready().await.map_err(io::Error::other)?;
        let response = self.sender.send_request(request).await.map_err(io::Error::other)?;
        let code = response.status().as_u16();
        let body = response.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
        Ok(Reply { code, body: String::from_utf8_lossy(&body).into_owned() })
    }
}

/// What a webhook said of an eviction.
#[derive(Clone, Debug)]
pub struct Answer {
    /// Whether it may go on.
    pub allowed: bool,
    /// The HTTP status that a refusal has for the caller.
    pub code: Option<u64>,
    /// Why it was refused, or nothing.
    pub message: String,
    /// What the caller is warned of.
    pub warnings: Vec<String>,
}

impl Answer {
    /// Asserts that the eviction may go on.
    #[track_caller]
    pub fn assert_allowed(&self) -> &Self {
        assert!(self.allowed, "expected an approval, not {self:?}");
        self
    }

    /// Asserts a refusal with this status, and with `text` in its message.
    #[track_caller]
    pub fn assert_refused(&self, code: u64, text: &str) -> &Self {
        let is_so = !self.allowed && self.code == Some(code) && self.message.contains(text);
        assert!(is_so, "expected a {code} with {text:?}, not {self:?}");
        self
    }

    fn to(question: &Value, reply: &Reply) -> Option<Self> {
        let review: Value = serde_json::from_str(&reply.body).ok()?;
        let response = &review["response"];
        let is_the_answer = reply.code == 200
            && review["apiVersion"] == question["apiVersion"]
            && review["kind"] == question["kind"]
            && response["uid"] == question["request"]["uid"];
        is_the_answer.then(|| Self {
            allowed: response["allowed"] == true,
            code: response["status"]["code"].as_u64(),
            message: response["status"]["message"].as_str().unwrap_or_default().to_owned(),
            warnings: serde_json::from_value(response["warnings"].clone()).unwrap_or_default(),
        })
    }
}

/// The AdmissionReview that the API server sends when kubectl evicts the pod `key`.
pub fn admission_review(key: &str) -> Value {
    let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
    let kind = json!({"group": "policy", "version": "v1", "kind": "Eviction"});
    let resource = json!({"group": "", "version": "v1", "resource": "pods"});
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name, "namespace": namespace},
        "deleteOptions": {},
    });
    let request = json!({
        "uid": format!("{:032x}", fastrand::u128(..)),
        "kind": kind,
        "resource": resource,
        "subResource": "eviction",
        "requestKind": kind,
        "requestResource": resource,
        "requestSubResource": "eviction",
        "name": name,
        "namespace": namespace,
        "operation": "CREATE",
        "userInfo": {"username": "kubectl", "groups": ["system:masters", "system:authenticated"]},
        "object": eviction,
        "oldObject": null,
        "dryRun": false,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

async fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn in_time<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(PATIENCE, step).await.unwrap_or_else(|_| panic!("no reply after {PATIENCE:?}"))
}
