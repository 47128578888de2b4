//! A certificate authority, and the certificates that clusters are found with.

use bailiff_lab::User;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData, SigningKey,
};

const AUTHORITY_NAME: &str = "authority";
const ADMINISTRATORS: &str = "system:masters";

/// Both in PEM.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

pub fn server(name: &str) -> CertificateParams {
    CertificateParams::new(vec![name.to_owned()]).unwrap()
}

pub fn administrator(user: User) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, user.name());
    params.distinguished_name.push(DnType::OrganizationName, ADMINISTRATORS);
    params
}

pub fn expired(mut params: CertificateParams) -> CertificateParams {
    params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    params
}

/// Self-signed with `CA:TRUE`, as `openssl req -x509` makes it.
pub fn own_authority(mut params: CertificateParams) -> Pair {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    Pair { certificate: params.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, AUTHORITY_NAME);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, params: &CertificateParams) -> Pair {
        let key = KeyPair::generate().unwrap();
        Pair { certificate: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }

    /// An administrator's certificate as `openssl x509 -req` long made it. rcgen makes only version 3.
    pub fn issue_version_1(&self, user: User) -> Pair {
        let key = KeyPair::generate().unwrap();
        let ecdsa_with_sha384 = der(SEQUENCE, &der(OID, &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 3]));
        let fields = [
            der(INTEGER, &[1]),
            ecdsa_with_sha384.clone(),
            der(SEQUENCE, &attribute(COMMON_NAME, AUTHORITY_NAME)),
            der(SEQUENCE, &[der(UTC_TIME, b"200101000000Z"), der(UTC_TIME, b"491231235959Z")].concat()),
            der(
                SEQUENCE,
                &[attribute(COMMON_NAME, user.name()), attribute(ORGANIZATION, ADMINISTRATORS)].concat(),
            ),
            key.subject_public_key_info(),
        ];
        let signed = der(SEQUENCE, &fields.concat());
        let signature = der(BIT_STRING, &[vec![0], self.0.key().sign(&signed).unwrap()].concat());
        let encoded = BASE64_STANDARD.encode(der(SEQUENCE, &[signed, ecdsa_with_sha384, signature].concat()));
        let certificate = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
        Pair { certificate, key: key.serialize_pem() }
    }
}

const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const OID: u8 = 0x06;
const UTF8_STRING: u8 = 0x0c;
const UTC_TIME: u8 = 0x17;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const COMMON_NAME: [u8; 3] = [0x55, 4, 3];
const ORGANIZATION: [u8; 3] = [0x55, 4, 10];

fn attribute(oid: [u8; 3], value: &str) -> Vec<u8> {
    der(SET, &der(SEQUENCE, &[der(OID, &oid), der(UTF8_STRING, value.as_bytes())].concat()))
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let mut encoded = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ 0..0x80] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    encoded.extend(content);
    encoded
}
