//! The one certificate that every server of a lab presents.

use std::sync::Arc;

use kube::config::AuthInfo;
use rcgen::{CertifiedKey, KeyPair};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// Where pods reach the API server: the first address of the lab's Services.
pub(crate) const KUBERNETES_SERVICE: &str = "10.96.0.1";

/// A self-signed certificate, and its key.
///
/// It is new for each lab, so a client that meets another lab's server on a port gets no further.
pub struct Identity(CertifiedKey<KeyPair>);

impl Identity {
    /// A new one for 127.0.0.1, which nobody trusts yet.
    pub fn generate() -> Self {
        Self::generate_for(&["127.0.0.1"])
    }

    /// A new one for these names and addresses.
    pub fn generate_for(names: &[&str]) -> Self {
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        Self(rcgen::generate_simple_self_signed(names).expect("cannot generate a certificate"))
    }

    /// The contents of a `tls.crt`.
    pub fn certificate_pem(&self) -> String {
        self.0.cert.pem()
    }

    /// The contents of a `tls.key`.
    pub fn private_key_pem(&self) -> String {
        self.0.signing_key.serialize_pem()
    }

    pub(crate) fn public_key_pem(&self) -> String {
        self.0.signing_key.public_key_pem()
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let key = PrivateKeyDer::Pkcs8(self.0.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(vec![self.0.cert.der().clone()], key)
            })
            .expect("cannot configure TLS");
        TlsAcceptor::from(Arc::new(config))
    }

    /// A TLS client that trusts this certificate alone.
    pub(crate) fn connector(&self) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.cert.der().clone()).expect("a generated certificate is valid");
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .expect("cannot configure TLS")
            .with_root_certificates(roots)
            .with_no_client_auth();
        TlsConnector::from(Arc::new(config))
    }

    /// A client of the server on `port`. It reads no kubeconfig and no proxy variable, and never retries.
    pub(crate) fn client(&self, port: u16, token: Option<String>) -> kube::Client {
        let mut config = kube::Config::new(url(port).parse().expect("a loopback URL is valid"));
        config.root_cert = Some(vec![self.0.cert.der().to_vec()]);
        config.auth_info = AuthInfo { token: token.map(Into::into), ..AuthInfo::default() };
        config.default_retry = false;
        kube::Client::try_from(config).expect("cannot build a client")
    }
}

/// The address of a lab's server on `port`.
pub(crate) fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}
