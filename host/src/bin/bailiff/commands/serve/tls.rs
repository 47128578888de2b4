//! The webhook's certificate, and those that it takes from its callers.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use x509_parser::parse_x509_certificate;

use super::Watchers;
use super::files::Files;
use super::log::Log;

/// Callers that are turned away must not be able to flood the log.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// With this, each caller needs a certificate from one of its authorities.
    pub client_ca: Option<PathBuf>,
    /// The common names that such a certificate may have. None means any.
    pub client_names: Vec<String>,
}

/// Makes the handshake of each connection, with the files as they are by then.
pub struct Tls {
    current: watch::Receiver<TlsAcceptor>,
    client_names: Vec<String>,
    log: Log,
    warned: Mutex<Option<Instant>>,
}

impl Identity {
    /// Reads the files, and again whenever they change.
    pub fn keep_loading(self, watchers: Watchers) -> Result<Tls> {
        let mut files = self.look();
        let (latest, current) = watch::channel(self.load(&watchers)?);
        let (client_names, log) = (self.client_names.clone(), watchers.log.clone());
        tokio::spawn(async move {
            loop {
                files.changed().await;
                files = self.look();
                match self.load(&watchers) {
                    Ok(acceptor) => {
                        latest.send_replace(acceptor);
                        watchers.log.info("using a new certificate", json!({"event": "certificate"}));
                    }
                    Err(error) => watchers.log.error(&error.context("the certificate in use stays")),
                }
            }
        });
        Ok(Tls { current, client_names, log, warned: Mutex::default() })
    }

    fn look(&self) -> Files {
        Files::look([self.certificate.clone(), self.key.clone()].into_iter().chain(self.client_ca.clone()))
    }

    fn load(&self, watchers: &Watchers) -> Result<TlsAcceptor> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = certificates_in(&self.certificate)
            .with_context(|| format!("cannot read the certificate {certificate}"))?;
        let secret =
            PrivateKeyDer::from_pem_file(&self.key).with_context(|| format!("cannot read the key {key}"))?;
        let expiry = chain.first().and_then(|own| {
            parse_x509_certificate(own).ok().map(|(_, parsed)| parsed.validity().not_after.timestamp())
        });

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = match &self.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let authorities = authorities_in(file)
                    .with_context(|| format!("cannot use the client CA {}", file.display()))?;
                WebPkiClientVerifier::builder_with_provider(Arc::new(authorities), provider.clone())
                    .build()?
            }
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, secret)
            .with_context(|| format!("cannot use the certificate {certificate} with the key {key}"))?;
        watchers.metrics.certificate_expiry.set(expiry.unwrap_or_default());
        Ok(Arc::new(config).into())
    }
}

fn certificates_in(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(file)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "it holds no certificate in PEM");
    Ok(certificates)
}

fn authorities_in(file: &Path) -> Result<RootCertStore> {
    let mut authorities = RootCertStore::empty();
    for certificate in certificates_in(file)? {
        authorities.add(certificate)?;
    }
    Ok(authorities)
}

/// The last one, as in Kubernetes.
fn common_name(certificate: &CertificateDer<'_>) -> Option<String> {
    let (_, parsed) = parse_x509_certificate(certificate).ok()?;
    let name = parsed.subject().iter_common_name().last()?;
    name.as_str().ok().map(str::to_owned)
}

impl Tls {
    /// None if the caller breaks off, or is turned away.
    pub async fn accept(&self, stream: TcpStream) -> Option<TlsStream<TcpStream>> {
        let (acceptor, peer) = (self.current.borrow().clone(), stream.peer_addr().ok()?);
        let why = match acceptor.accept(stream).await {
            Ok(stream) if self.client_names.is_empty() => return Some(stream),
            Ok(stream) => {
                let presented = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let name = presented.and_then(common_name).unwrap_or_default();
                if self.client_names.contains(&name) {
                    return Some(stream);
                }
                format!("its certificate is for {name:?}, which no --client-name names")
            }
            Err(error) => match error.get_ref()?.downcast_ref::<rustls::Error>()? {
                rustls::Error::NoCertificatesPresented => "it has no client certificate".to_owned(),
                rustls::Error::InvalidCertificate(why) => format!("its certificate is not accepted: {why}"),
                _ => return None,
            },
        };
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        if warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            *warned = Some(Instant::now());
            self.log.warn("caller-refused", &format!("a caller from {peer} was turned away: {why}"));
        }
        None
    }
}
