//! Reads kubeconfig files as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bailiff_host::kube::config::{Kubeconfig, KubeconfigError};

/// What `--server` and the other flags fill in when there is no context.
pub fn bare() -> Result<Kubeconfig> {
    let yaml = "{current-context: flags, contexts: [{name: flags, context: {cluster: flags}}], \
                clusters: [{name: flags, cluster: {}}]}";
    Ok(Kubeconfig::from_yaml(yaml)?)
}

/// The flag's file, or else the usual ones merged. None if there are none.
pub fn find(flag: Option<&Path>) -> Result<Option<Kubeconfig>> {
    if let Some(path) = flag {
        return read(path).map(Some);
    }
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => dirs::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    let mut files = paths.iter().filter(|path| path.exists()).map(|path| read(path));
    let Some(first) = files.next() else { return Ok(None) };
    files.try_fold(first?, |merged, next| Ok(merged.merge(next?)?)).map(Some)
}

fn read(path: &Path) -> Result<Kubeconfig> {
    let shown = path.display();
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => anyhow!("cannot read the kubeconfig {shown}: {cause}"),
        // The parser would quote the lines around the mistake, which may hold a token.
        _ => anyhow!("{shown} is not a valid kubeconfig; kubectl config view --kubeconfig says why"),
    })?;
    // kubectl writes an empty name for none, which in a merge must not hide a later file's.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}
