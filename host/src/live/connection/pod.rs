//! What Kubernetes tells a process that runs in a pod.

use std::path::Path;

use super::kubeconfig::{Cluster, Text};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Pod {
    pub cluster: Cluster,
    pub token_file: Text,
    pub namespace: Text,
}

impl Pod {
    /// None outside a pod, and in one that has no service account token.
    pub fn find() -> Option<Self> {
        Self::from_parts(Path::new(SERVICE_ACCOUNT), |name| std::env::var(name).ok())
    }

    pub fn from_parts(account: &Path, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let file = |name: &str| {
            Some(account.join(name)).filter(|path| path.is_file()).map(|path| path.display().to_string())
        };
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let cluster = Cluster {
            server: Some(format!("https://{host}:{port}")).into(),
            certificate_authority: file("ca.crt").into(),
            ..Cluster::default()
        };
        let namespace = variable("POD_NAMESPACE")
            .or_else(|| Some(std::fs::read_to_string(account.join("namespace")).ok()?.trim().to_owned()));
        Some(Self { cluster, token_file: Some(file("token")?).into(), namespace: namespace.into() })
    }
}
