//! The container image, as a tar of an OCI image layout. It holds the program and the CA roots, and no more.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::VERSION;
use super::archive::Archive;
use super::release::Release;
use super::tarball::{Tarball, gzip};
use crate::cache::sha256;
use crate::fetch::fetch;
use crate::tools::CA_ROOTS;

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// The manifests name no user, so this must be a number, which the kubelet can check against `runAsNonRoot`.
/// Nothing in the image belongs to it, so any other does as well.
const USER: &str = "65532:65532";

pub fn file_name() -> String {
    format!("bailiff-{VERSION}.oci.tar")
}

/// One image for all the archives that are for Linux, if any is.
pub fn layout(release: &Release, archives: &[Archive]) -> Result<Option<Vec<u8>>> {
    let mut layout = Layout::default();
    let linux = archives.iter().filter(|archive| archive.platform.is_linux());
    let manifests = linux.map(|archive| layout.add_image(release, archive)).collect::<Result<Vec<_>>>()?;
    if manifests.is_empty() {
        return Ok(None);
    }

    let mut image = layout.add_blob(INDEX, index(&manifests));
    let name = release.image.as_deref().unwrap_or("localhost/bailiff");
    image["annotations"] = json!({
        "io.containerd.image.name": format!("{name}:{VERSION}"),
        "org.opencontainers.image.ref.name": VERSION,
    });
    layout.0.add("index.json", index(&[image]));
    layout.0.add("oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string());
    Ok(Some(layout.0.finish(release.time)?))
}

#[derive(Default)]
struct Layout(Tarball);

impl Layout {
    /// Returns the descriptor of its manifest.
    fn add_image(&mut self, release: &Release, archive: &Archive) -> Result<Value> {
        let (os, architecture) = (archive.platform.os, archive.platform.architecture);
        let layer = root(archive)?.finish(release.time)?;
        let config = json!({
            "os": os,
            "architecture": architecture,
            "config": {
                "User": USER,
                "Env": ["PATH=/usr/local/bin"],
                "Entrypoint": ["/usr/local/bin/bailiff"],
                "Cmd": ["serve"],
                "Labels": labels(release),
            },
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer))]},
        });
        let config = self.add_blob(CONFIG, config.to_string());
        let layer = self.add_blob(LAYER, gzip(&layer)?);
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        let mut descriptor = self.add_blob(MANIFEST, manifest.to_string());
        descriptor["platform"] = json!({"os": os, "architecture": architecture});
        Ok(descriptor)
    }

    /// Returns its descriptor.
    fn add_blob(&mut self, media_type: &str, contents: impl Into<Vec<u8>>) -> Value {
        let contents: Vec<u8> = contents.into();
        let (digest, size) = (sha256(&contents), contents.len());
        self.0.add(format!("blobs/sha256/{digest}"), contents);
        json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": size})
    }
}

/// The container's files. The roots are for pulling `oci://` policies.
fn root(archive: &Archive) -> Result<Tarball> {
    let mut root = Tarball::default();
    let program =
        archive.program().with_context(|| format!("cannot use {}", archive.platform.archive_name()))?;
    root.add_program("usr/local/bin/bailiff", program);
    root.copy(Path::new("etc/ssl/certs/ca-certificates.crt"), &fetch(&CA_ROOTS)?.join("ssl/cacert.pem"))?;
    Ok(root)
}

fn labels(release: &Release) -> Value {
    let mut labels = json!({
        "org.opencontainers.image.description": release.description,
        "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
        "org.opencontainers.image.revision": release.commit,
        "org.opencontainers.image.version": VERSION,
    });
    if let Some(repository) = &release.repository {
        labels["org.opencontainers.image.source"] = json!(repository);
    }
    labels
}

fn index(manifests: &[Value]) -> String {
    json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string()
}
