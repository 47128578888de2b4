//! The library in the scenario's own process.

use std::path::Path;

use bailiff_host::Cluster;
use kube::config::{KubeConfigOptions, Kubeconfig};

/// The cluster that one of a lab's kubeconfigs leads to.
pub async fn cluster(kubeconfig: &Path) -> Cluster {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    // Unlike a command, this process has the developer's environment.
    config.proxy_url = None;
    Cluster::new(config).unwrap()
}
