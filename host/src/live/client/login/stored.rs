//! The tokens, passwords and certificates that a configuration holds, or names the files of.

use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};

use super::{Credential, given};
use crate::live::client::authorization::{basic, bearer};
use crate::live::client::tls::{ClientCertificate, pem_of};

/// A pod's token is replaced at least two minutes before it expires.
const READ_EVERY: SignedDuration = SignedDuration::from_secs(60);

pub fn has_authorization(user: &AuthInfo) -> bool {
    [exposed(&user.token), user.token_file.as_deref(), user.username.as_deref()]
        .into_iter()
        .any(|field| given(field).is_some())
}

pub fn has_certificate(user: &AuthInfo) -> bool {
    given(user.client_certificate_data.as_deref()).or(given(user.client_certificate.as_deref())).is_some()
}

pub fn read(user: &AuthInfo) -> Result<Credential, String> {
    let password = exposed(&user.password).unwrap_or_default();
    let authorization = match token(user)? {
        Some(token) => Some(bearer(&token)?),
        None => given(user.username.as_deref()).map(|name| basic(name, password)),
    };
    Ok(Credential { authorization, certificate: certificate(user)?, expiry: Timestamp::now() + READ_EVERY })
}

/// Files that have gone, or are half replaced, leave the last credential in use.
pub fn read_again(user: &AuthInfo, last: &Credential) -> Credential {
    read(user).unwrap_or_else(|_| Credential { expiry: Timestamp::now() + READ_EVERY, ..last.clone() })
}

/// As in client-go, `token` only stands in for a `tokenFile` that gives none.
fn token(user: &AuthInfo) -> Result<Option<String>, String> {
    let inline = given(exposed(&user.token)).map(str::to_owned);
    let Some(file) = given(user.token_file.as_deref()) else { return Ok(inline) };
    match std::fs::read_to_string(file) {
        Ok(text) if !text.trim().is_empty() => Ok(Some(text)),
        _ if inline.is_some() => Ok(inline),
        Ok(_) => Err(format!("the tokenFile {file} is empty")),
        Err(error) => Err(format!("cannot read the tokenFile {file}: {error}")),
    }
}

fn certificate(user: &AuthInfo) -> Result<Option<ClientCertificate>, String> {
    let (data, file) = (user.client_certificate_data.as_deref(), user.client_certificate.as_deref());
    let Some(chain) = pem_of("client-certificate", data, file)? else { return Ok(None) };
    let key = pem_of("client-key", exposed(&user.client_key_data), user.client_key.as_deref())?
        .ok_or("there is a client certificate, but no client key")?;
    Ok(Some(ClientCertificate::from_pem(&chain, &key)?))
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(|secret| secret.expose_secret())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_header_is_the_one_that_kubectl_would_send() {
        let folder = tempfile::tempdir().unwrap();
        let [full, blank, missing] = ["full", "blank", "missing"].map(|name| folder.path().join(name));
        std::fs::write(&full, "filed\n").unwrap();
        std::fs::write(&blank, "\n").unwrap();
        for (user, expected) in [
            (json!({"token": "inline", "username": "", "password": ""}), Ok(Some("Bearer inline"))),
            (json!({"token": "inline", "tokenFile": full}), Ok(Some("Bearer filed"))),
            (json!({"token": "inline", "tokenFile": missing}), Ok(Some("Bearer inline"))),
            (json!({"token": "", "tokenFile": "", "username": "me"}), Ok(Some("Basic bWU6"))),
            (json!({"token": "", "client-key": missing}), Ok(None)),
            (json!({"tokenFile": blank}), Err(())),
            (json!({"token": "two\nlines"}), Err(())),
        ] {
            let sent = read(&serde_json::from_value(user.clone()).unwrap()).map_err(drop);
            let expected = expected.map(|header| header.map(http::HeaderValue::from_static));
            assert_eq!(sent.map(|credential| credential.authorization), expected, "{user}");
        }
    }
}
