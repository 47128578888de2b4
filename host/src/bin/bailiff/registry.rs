//! Policies in OCI registries, in the layout of the CNCF's wasm artifacts.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bailiff_host::{Policy, Sandbox};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use sha2::{Digest, Sha256};

pub const SCHEME: &str = "oci://";

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const TIMEOUT: Duration = Duration::from_secs(30);

pub fn reference(text: &str) -> Result<Reference> {
    let name = text
        .strip_prefix(SCHEME)
        .ok_or_else(|| anyhow!("expected {SCHEME}REGISTRY/NAME:TAG or {SCHEME}REGISTRY/NAME@sha256:…"))?;
    name.parse().with_context(|| format!("{text} is not a valid reference"))
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The reference that names this manifest for ever.
fn pinned(reference: &Reference, manifest: &[u8]) -> String {
    format!("{SCHEME}{}/{}@{}", reference.registry(), reference.repository(), digest(manifest))
}

/// Returns the pinned reference of what was pushed.
pub async fn push(reference: &Reference, component: Vec<u8>, policy: &Policy) -> Result<String> {
    ensure!(reference.digest().is_none(), "push takes a tag; the digest follows from what is pushed");
    // No time of its own, so that the same component always gets the same digest.
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [policy.digest()],
        "component": {"exports": policy.exports(), "imports": policy.imports()},
    });
    let config = config.to_string().into_bytes();
    let describe = |media_type, bytes: &[u8]| json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()});
    let mut layer = describe(LAYER_TYPE, &component);
    layer["annotations"] = json!({"org.opencontainers.image.title": format!("{}.wasm", policy.name())});
    let manifest = json!({"schemaVersion": 2, "mediaType": OCI_IMAGE_MEDIA_TYPE, "config": describe(CONFIG_TYPE, &config), "layers": [layer]});
    let manifest = manifest.to_string().into_bytes();

    let (client, _) = log_in(reference, RegistryOperation::Push).await?;
    for blob in [component, config] {
        let digest = digest(&blob);
        client.push_blob(reference, blob, &digest).await?;
    }
    client.push_manifest_raw(reference, manifest.clone(), OCI_IMAGE_MEDIA_TYPE.parse()?).await?;
    Ok(pinned(reference, &manifest))
}

pub struct Pulled {
    pub component: Vec<u8>,
    pub pinned: String,
}

/// Everything is checked against its digest, from the cache too. Only a tag needs the registry each time.
pub async fn pull(reference: &Reference, cache: Option<PathBuf>) -> Result<Pulled> {
    let cache = Cache(cache.map(|folder| folder.join("oci")));
    let manifest = match reference.digest().and_then(|digest| cache.get(digest)) {
        Some(manifest) => manifest,
        None => {
            let (client, auth) = log_in(reference, RegistryOperation::Pull).await?;
            client.pull_manifest_raw(reference, &auth, &[OCI_IMAGE_MEDIA_TYPE]).await?.0.into()
        }
    };
    ensure!(
        reference.digest().is_none_or(|wanted| wanted == digest(&manifest)),
        "the registry sent a manifest with another digest"
    );
    let layers =
        serde_json::from_slice::<OciImageManifest>(&manifest).context("it is not a wasm artifact")?.layers;
    let layer = match layers.as_slice() {
        [layer] if layer.media_type == LAYER_TYPE => layer,
        _ => bail!("it is not a wasm artifact, which has one layer of type {LAYER_TYPE}"),
    };
    let component = match cache.get(&layer.digest) {
        Some(component) => component,
        None => download(reference, layer).await?,
    };
    // Without the cache, the next start only needs the registry.
    let _ = cache.put(&component).and_then(|()| cache.put(&manifest));
    Ok(Pulled { component, pinned: pinned(reference, &manifest) })
}

async fn download(reference: &Reference, layer: &OciDescriptor) -> Result<Vec<u8>> {
    let size = usize::try_from(layer.size).ok().filter(|&size| size <= Sandbox::MAX_COMPONENT_SIZE);
    let size = size.with_context(|| {
        format!("it is larger than the limit of {} MiB", Sandbox::MAX_COMPONENT_SIZE >> 20)
    })?;
    let (client, _) = log_in(reference, RegistryOperation::Pull).await?;
    let (mut chunks, mut component) = (client.pull_blob_stream(reference, layer).await?, Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        component.extend_from_slice(&chunk);
        ensure!(component.len() <= size, "the registry sent more than the manifest declares");
    }
    ensure!(digest(&component) == layer.digest, "the registry sent a component with another digest");
    Ok(component)
}

/// Adds what to do about a registry that wants a login.
pub fn explain(error: anyhow::Error, reference: &Reference) -> anyhow::Error {
    use OciDistributionError::{AuthenticationFailure, RegistryError, ServerError, UnauthorizedError};
    let is_refusal = match error.downcast_ref() {
        Some(AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. }) => {
            true
        }
        Some(RegistryError { envelope, .. }) => envelope
            .errors
            .iter()
            .any(|error| matches!(error.code, OciErrorCode::Denied | OciErrorCode::Unauthorized)),
        _ => false,
    };
    if is_refusal {
        anyhow!("not authorized; log in with: docker login {}", reference.registry())
    } else {
        error
    }
}

/// The client would log in by itself, but would hide why that failed.
async fn log_in(reference: &Reference, operation: RegistryOperation) -> Result<(Client, RegistryAuth)> {
    // As for Docker, only a registry on this machine may go without TLS.
    let host = reference.registry().rsplit_once(':').map_or(reference.registry(), |(host, _)| host);
    let is_local =
        host == "localhost" || host.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback());
    let client = Client::try_from(ClientConfig {
        protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
        connect_timeout: Some(TIMEOUT),
        // An upload counts as time spent waiting for the answer.
        read_timeout: Some(if matches!(operation, RegistryOperation::Push) { 20 * TIMEOUT } else { TIMEOUT }),
        // Some registries take no chunks.
        use_monolithic_push: true,
        user_agent: concat!("bailiff/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?;
    let auth = credentials(reference)?;
    client.auth(reference, &auth, operation).await?;
    Ok((client, auth))
}

fn credentials(reference: &Reference) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperCommunicationError, HelperFailure, NoCredentialConfigured,
    };
    let key = match reference.resolve_registry() {
        "index.docker.io" => "https://index.docker.io/v1/",
        host => host,
    };
    match docker_credential::get_credential(key) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(_)) => {
            bail!("Docker has an identity token for it; log in with a password or an access token")
        }
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured) => Ok(RegistryAuth::Anonymous),
        // The helper is not installed, or has the empty name, by which Docker means none.
        Err(HelperCommunicationError) => Ok(RegistryAuth::Anonymous),
        // This is how the helper protocol says that it has none.
        Err(HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(error) => Err(error).context("cannot get Docker's credentials"),
    }
}

/// Blobs by their digests.
struct Cache(Option<PathBuf>);

impl Cache {
    fn path(folder: &Path, digest: &str) -> Option<PathBuf> {
        let hash = digest
            .strip_prefix("sha256:")
            .filter(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        Some(folder.join(hash))
    }

    fn get(&self, wanted: &str) -> Option<Vec<u8>> {
        fs::read(Self::path(self.0.as_ref()?, wanted)?).ok().filter(|bytes| digest(bytes) == wanted)
    }

    fn put(&self, bytes: &[u8]) -> std::io::Result<()> {
        let digest = digest(bytes);
        let Some(folder) = self.0.as_ref().filter(|_| self.get(&digest).is_none()) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        Self::path(folder, &digest).map(|path| file.persist(path)).transpose()?;
        Ok(())
    }
}
