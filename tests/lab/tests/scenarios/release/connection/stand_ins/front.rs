//! A load balancer that shows a certificate of its own in front of the API server.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::pki::Pair;

/// Returns its port.
pub async fn start(shown: &Pair, upstream_port: u16, upstream_certificate: &str) -> u16 {
    let (acceptor, connector) = (acceptor(shown), connector(upstream_certificate));
    let serve = move |client: TcpStream| {
        let (acceptor, connector) = (acceptor.clone(), connector.clone());
        async move {
            let mut client = acceptor.accept(client).await?;
            let upstream = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream_port)).await?;
            let name = ServerName::IpAddress(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST).into());
            let mut upstream = connector.connect(name, upstream).await?;
            tokio::io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
        }
    };
    super::listen(serve).await.port()
}

fn acceptor(shown: &Pair) -> TlsAcceptor {
    let chain = vec![CertificateDer::from_pem_slice(shown.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(shown.key.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    TlsAcceptor::from(Arc::new(builder.with_single_cert(chain, key).unwrap()))
}

fn connector(trusted: &str) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(trusted.as_bytes()).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    TlsConnector::from(Arc::new(builder.with_no_client_auth()))
}
