//! The library in the scenario's own process.

use bailiff_host::Cluster;
use bailiff_lab::{Lab, User};
use kube::config::{KubeConfigOptions, Kubeconfig};

/// The lab, as `user` reaches it.
pub async fn cluster(lab: &Lab, user: User) -> Cluster {
    let kubeconfig = Kubeconfig::read_from(lab.kubeconfig(user)).unwrap();
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    // Unlike a command, this process has the developer's environment.
    config.proxy_url = None;
    Cluster::new(config).unwrap()
}
