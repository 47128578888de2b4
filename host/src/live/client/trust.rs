//! Checks a server's certificate against the configured authorities, as Go does.

use std::path::{Path, PathBuf};

use kube::Config;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub struct Authorities {
    /// Read for each connection, since a pod's is replaced when the cluster's authority is.
    file: Option<PathBuf>,
    /// Those that hold when there is no file, or it cannot be read.
    initial: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Authorities {
    /// None if `config` leaves it to the system's.
    pub fn of(config: &Config) -> Result<Option<Self>, String> {
        let initial = match (&config.root_cert, &config.root_cert_file) {
            (Some(given), _) => given.iter().cloned().map(CertificateDer::from).collect(),
            (None, Some(file)) => {
                read(file).ok_or_else(|| format!("cannot read any certificate from {}", file.display()))?
            }
            (None, None) => return Ok(None),
        };
        let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
        Ok(Some(Self { file: config.root_cert_file.clone(), initial, algorithms }))
    }
}

/// As in Go, whatever else the text holds is passed over.
pub fn certificates_in(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn read(file: &Path) -> Option<Vec<CertificateDer<'static>>> {
    Some(certificates_in(&std::fs::read(file).ok()?)).filter(|certificates| !certificates.is_empty())
}

/// Whether nothing is wrong with a certificate but who issued it, or that it may issue others. webpki checks the
/// dates before either.
fn is_about_issuing(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref::<webpki::Error>(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let trusted = self.file.as_deref().and_then(read).unwrap_or_else(|| self.initial.clone());
        let certificate = ParsedCertificate::try_from(presented)?;
        let (mut roots, algorithms) = (RootCertStore::empty(), self.algorithms.all);
        if trusted.iter().any(|authority| authority[..] == presented[..]) {
            // It is trusted in itself, so it needs no issuer.
            verify_server_cert_signed_by_trust_anchor(&certificate, &roots, &[], now, algorithms)
                .or_else(|error| if is_about_issuing(&error) { Ok(()) } else { Err(error) })?;
        } else {
            roots.add_parsable_certificates(trusted);
            verify_server_cert_signed_by_trust_anchor(&certificate, &roots, intermediates, now, algorithms)?;
        }
        verify_server_name(&certificate, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
