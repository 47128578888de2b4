//! The webhook's certificate.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::files::Files;
use super::log::Log;

pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Identity {
    /// Reads the files, and again whenever they change.
    pub fn keep_loading(self, log: Log) -> Result<watch::Receiver<TlsAcceptor>> {
        let mut files = self.look();
        let (current, receiver) = watch::channel(self.load()?);
        tokio::spawn(async move {
            loop {
                files.changed().await;
                files = self.look();
                match self.load() {
                    Ok(acceptor) => {
                        current.send_replace(acceptor);
                        log.info("using a new certificate", json!({"event": "certificate"}));
                    }
                    Err(error) => log.error(&error.context("the certificate in use stays")),
                }
            }
        });
        Ok(receiver)
    }

    fn look(&self) -> Files {
        Files::look([self.certificate.clone(), self.key.clone()])
    }

    fn load(&self) -> Result<TlsAcceptor> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain = chain.with_context(|| format!("cannot read the certificate {certificate}"))?;
        let secret =
            PrivateKeyDer::from_pem_file(&self.key).with_context(|| format!("cannot read the key {key}"))?;
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, secret);
        Ok(Arc::new(
            config.with_context(|| format!("cannot use the certificate {certificate} with the key {key}"))?,
        )
        .into())
    }
}
