//! The client's side of TLS.

use std::error::Error;
use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::client::ConfigExt;
use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, ClientConfig, InconsistentKeys};

use super::trust::{Authorities, certificates_in};
use crate::live::api::root_cause;

/// Settings that trust whom `config` says to, and present no certificate.
pub fn configure(config: &Config) -> Result<ClientConfig, String> {
    // As kube does. It fails only if the program has chosen a provider already.
    let _ = aws_lc_rs::default_provider().install_default();
    let authorities = if config.accept_invalid_certs { None } else { Authorities::of(config)? };

    // kube is left the two plain cases: the system's authorities, and no check at all.
    let mut plain = Config::new(config.cluster_url.clone());
    plain.accept_invalid_certs = config.accept_invalid_certs;
    plain.root_cert = (config.accept_invalid_certs || authorities.is_some()).then(Vec::new);
    let mut tls = plain.rustls_client_config().map_err(|error| root_cause(&error))?;
    if let Some(authorities) = authorities {
        tls.dangerous().set_certificate_verifier(Arc::new(authorities));
    }
    Ok(tls)
}

pub fn presenting(mut tls: ClientConfig, certificate: Option<&ClientCertificate>) -> ClientConfig {
    // A resumed session would go on under the certificate that began it.
    tls.resumption = Resumption::default();
    if let Some(certificate) = certificate {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate.0.clone()));
    }
    tls
}

/// A certificate with its chain and its key.
#[derive(Clone)]
pub struct ClientCertificate(Arc<CertifiedKey>);

impl ClientCertificate {
    /// The parser's own errors are left out, since they quote the key.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, &'static str> {
        let chain = certificates_in(chain);
        if chain.is_empty() {
            return Err("the client certificate is not in PEM form");
        }
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| "the client key is not in PEM form, or is encrypted")?;
        let key = aws_lc_rs::default_provider()
            .key_provider
            .load_private_key(key)
            .map_err(|_| "the client key is not RSA of 2048 bits or more, ECDSA or Ed25519")?;
        let certified = CertifiedKey::new(chain, key);
        match certified.keys_match() {
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err("the client key does not belong to the client certificate")
            }
            // A certificate that rustls cannot read, such as one of X.509 version 1, is for the server to judge.
            _ => Ok(Self(Arc::new(certified))),
        }
    }
}

impl PartialEq for ClientCertificate {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

/// The PEM that a kubeconfig gives in the base64 of `FIELD-data`, or else in the file that `FIELD` names.
pub fn pem_of(field: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    let data: String = data.unwrap_or_default().split_ascii_whitespace().collect();
    if !data.is_empty() {
        return BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("{field}-data is not base64"));
    }
    let read =
        |file: &str| std::fs::read(file).map_err(|error| format!("cannot read the {field} {file}: {error}"));
    file.filter(|file| !file.is_empty()).map(read).transpose()
}

/// Whether the other side ended the handshake over the client's certificate. An API server answers 401 instead,
/// but a load balancer in front of it may do this.
pub fn refuses_certificate(error: &(dyn Error + 'static)) -> bool {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRevoked, CertificateUnknown, UnknownCA,
    };
    if let Some(rustls::Error::AlertReceived(alert)) = error.downcast_ref::<rustls::Error>() {
        return [BadCertificate, CertificateExpired, CertificateRevoked, CertificateUnknown, UnknownCA]
            .contains(alert);
    }
    // An I/O error's `source` skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().is_some_and(|wrapped| refuses_certificate(wrapped)),
        None => error.source().is_some_and(refuses_certificate),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_may_be_wrapped_or_empty_and_is_never_quoted() {
        assert_eq!(pem_of("client-key", Some("c2Vj\r\ncmV0\n"), None), Ok(Some(b"secret".to_vec())));
        assert_eq!(pem_of("client-key", Some(""), Some("")), Ok(None));
        assert_eq!(pem_of("client-key", Some("secret!"), None), Err("client-key-data is not base64".into()));
    }

    #[test]
    fn only_an_alert_about_the_certificate_is_a_refusal() {
        let wrapped = |alert| io::Error::other(io::Error::other(rustls::Error::AlertReceived(alert)));
        assert!(refuses_certificate(&wrapped(AlertDescription::CertificateExpired)));
        assert!(!refuses_certificate(&wrapped(AlertDescription::InternalError)));
    }
}
