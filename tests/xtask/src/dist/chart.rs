//! The Helm chart as a package, which is a gzipped tar of its folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::VERSION;
use super::release::Release;
use super::tarball::{Tarball, gzip};
use crate::workspace::Workspace;

const CHART: &str = "host/deploy/chart";
const NO_IMAGE: &str = r#"repository: """#;

pub fn file_name() -> String {
    format!("bailiff-{VERSION}.tgz")
}

pub fn package(workspace: &Workspace, release: &Release) -> Result<Vec<u8>> {
    let source = workspace.root().join(CHART);
    let read = |name: &str| {
        fs::read_to_string(source.join(name)).with_context(|| format!("cannot read {CHART}/{name}"))
    };
    let metadata = read("Chart.yaml")?;
    for field in ["version", "appVersion"] {
        let wanted = format!("{field}: {VERSION}");
        ensure!(metadata.lines().any(|line| line == wanted), "{CHART}/Chart.yaml must have `{wanted}`");
    }

    let mut tarball = Tarball::default();
    tarball.copy(Path::new("bailiff"), &source)?;
    tarball.copy(Path::new("bailiff/LICENSE"), &workspace.root().join("LICENSE"))?;
    if let Some(image) = &release.image {
        // As text, which keeps the comments that `helm show values` prints.
        let values = read("values.yaml")?;
        ensure!(values.matches(NO_IMAGE).count() == 1, "{CHART}/values.yaml must have `{NO_IMAGE}` once");
        tarball.add("bailiff/values.yaml", values.replace(NO_IMAGE, &format!("repository: {image}")));
    }
    Ok(gzip(&tarball.finish(release.time)?)?)
}
