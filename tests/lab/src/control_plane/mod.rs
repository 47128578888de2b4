//! etcd, the API server, the controllers and the scheduler: their files, flags and starting order.

mod component;

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use serde_json::{Value, json};

pub use self::component::{Component, PortTaken};
use crate::audit;
use crate::process::Folder;
use crate::tls::{self, Identity};
use crate::users::{Tokens, User};
use crate::wait::secs;

/// Below the kernel's ephemeral range, so that no outgoing connection takes the API server's port while
/// it restarts.
const PORTS: Range<u16> = 10_000..32_000;
const START_ATTEMPTS: usize = 5;
const WORKLOAD_CONTROLLERS: &str =
    "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,namespace,garbagecollector";
/// Every Kubernetes program logs this once it has accepted its configuration.
const CONFIGURED: &str = "Golang settings";
/// In the lab's folder. With a pod network, the API server sends an HTTP CONNECT here for each call to a pod.
const TUNNEL: &str = "tunnel.sock";

/// What runs beside the API server.
#[derive(Clone, Copy, PartialEq)]
pub enum Controllers {
    All,
    AllAndEndpointSlices,
    AllAndPodNetwork,
    AllButDisruption,
    None,
}

/// The running programs. Fields drop in order, so the folder outlasts them.
pub struct ControlPlane {
    controllers: Vec<Component>,
    api_server: Mutex<Option<Component>>,
    _etcd: Component,
    etcd_port: u16,
    has_pod_network: bool,
    pub port: u16,
    pub identity: Identity,
    tokens: Tokens,
    pub folder: Folder,
}

impl ControlPlane {
    pub async fn start(controllers: Controllers) -> Self {
        for _ in 0..START_ATTEMPTS {
            if let Ok(control_plane) = Self::try_start(controllers).await {
                return control_plane;
            }
        }
        panic!("other processes took the lab's ports {START_ATTEMPTS} times in a row");
    }

    async fn try_start(controllers: Controllers) -> Result<Self, PortTaken> {
        let folder = Folder::new();
        let etcd_port = free_port();
        let mut etcd = Component::spawn("etcd", &etcd_flags(etcd_port, free_port()), folder.path());
        // Only its own log proves that the etcd on this port is ours.
        etcd.logs("ready to serve client requests").await?;

        let has_pod_network = controllers == Controllers::AllAndPodNetwork;
        let names = ["127.0.0.1", tls::KUBERNETES_SERVICE];
        let mut this = Self {
            controllers: Vec::new(),
            api_server: Mutex::new(None),
            _etcd: etcd,
            etcd_port,
            has_pod_network,
            port: free_port(),
            identity: if has_pod_network { Identity::generate_for(&names) } else { Identity::generate() },
            tokens: Tokens::generate(),
            folder,
        };
        this.write_api_server_files();
        this.try_start_api_server().await?;
        if controllers != Controllers::None {
            this.controllers = vec![this.spawn_controller_manager(controllers), this.spawn_scheduler()];
        }
        for component in &mut this.controllers {
            component.logs(CONFIGURED).await?;
        }
        Ok(this)
    }

    pub fn client(&self, user: User) -> kube::Client {
        self.identity.client(self.port, Some(self.tokens.of(user)))
    }

    /// A kubeconfig file for `user` and the server on `port`.
    pub fn kubeconfig(&self, user: User, port: u16) -> PathBuf {
        let name = format!("{}-{port}.kubeconfig", user.name());
        let path = self.folder.path().join(&name);
        // Writing it again could truncate it under a reader.
        if path.exists() {
            return path;
        }
        let authority = self.folder.path().join("tls.crt");
        let cluster = json!({"server": tls::url(port), "certificate-authority": authority});
        self.folder.write(&name, self.kubeconfig_for(user, cluster))
    }

    /// The text of a kubeconfig for `user`, who reaches the API server as `cluster` says.
    pub fn kubeconfig_for(&self, user: User, cluster: Value) -> String {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user.name(), "user": {"token": self.tokens.of(user)}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user.name()}}],
            "current-context": "lab",
        });
        format!("{config:#}")
    }

    /// The socket through which the API server calls pods, if it does.
    pub fn tunnel(&self) -> Option<PathBuf> {
        self.has_pod_network.then(|| self.folder.path().join(TUNNEL))
    }

    pub fn kill_api_server(&self) {
        assert!(self.api_server.lock().unwrap().take().is_some(), "the API server is not running");
    }

    pub async fn start_api_server(&self) {
        assert!(self.api_server.lock().unwrap().is_none(), "the API server is already running");
        self.try_start_api_server().await.expect("another process took the API server's port");
    }

    async fn try_start_api_server(&self) -> Result<(), PortTaken> {
        let mut server = Component::spawn("kube-apiserver", &self.api_server_flags(), self.folder.path());
        let client = self.client(User::Admin);
        let since = Instant::now();
        // The namespace is created in the background, and readiness does not wait for it.
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            while !answers(&client, path).await {
                server.allow_more_time(since).await?;
            }
        }
        *self.api_server.lock().unwrap() = Some(server);
        Ok(())
    }

    fn write_api_server_files(&self) {
        self.folder.write("tls.crt", self.identity.certificate_pem());
        self.folder.write("tls.key", self.identity.private_key_pem());
        self.folder.write("tls.pub", self.identity.public_key_pem());
        // It vouches for nobody, until a scenario puts an authority of its own there.
        self.folder.write("client-ca.crt", self.identity.certificate_pem());
        self.folder.write("tokens.csv", self.tokens.file());
        self.folder.write("audit-policy.json", audit::policy().to_string());
        if self.has_pod_network {
            let connection =
                json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": TUNNEL}}});
            let egress = json!({
                "apiVersion": "apiserver.k8s.io/v1beta1",
                "kind": "EgressSelectorConfiguration",
                "egressSelections": [{"name": "cluster", "connection": connection}],
            });
            self.folder.write("egress.json", egress.to_string());
        }
    }

    /// Compaction is off because a witness reads old revisions to see across a restart.
    fn api_server_flags(&self) -> String {
        // With no kube-proxy, the API server itself picks one of a Service's endpoints.
        let pods = if self.has_pod_network {
            "--enable-aggregator-routing --egress-selector-config-file=egress.json"
        } else {
            "--disable-admission-plugins=ServiceAccount"
        };
        format!(
            "--etcd-servers=http://127.0.0.1:{etcd_port} --etcd-compaction-interval=0
             --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
             --tls-cert-file=tls.crt --tls-private-key-file=tls.key
             --token-auth-file=tokens.csv --client-ca-file=client-ca.crt --authorization-mode=RBAC
             --service-account-key-file=tls.pub --service-account-signing-key-file=tls.key
             --service-account-issuer=https://127.0.0.1
             --disable-admission-plugins=TaintNodesByCondition {pods} --allow-privileged
             --audit-policy-file=audit-policy.json --audit-log-path={audit_log}",
            etcd_port = self.etcd_port,
            port = self.port,
            audit_log = audit::LOG,
        )
    }

    fn spawn_controller_manager(&self, controllers: Controllers) -> Component {
        let kubeconfig = self.kubeconfig(User::Admin, self.port);
        // Relative, because flags are split at spaces and the folder's path may have some.
        let kubeconfig = kubeconfig.file_name().unwrap_or_default().to_string_lossy();
        let others = match controllers {
            Controllers::All => ",disruption",
            Controllers::AllAndEndpointSlices => ",disruption,endpointslice",
            Controllers::AllAndPodNetwork => {
                ",disruption,endpointslice,serviceaccount,root-ca-cert-publisher"
            }
            Controllers::AllButDisruption | Controllers::None => "",
        };
        let flags = format!(
            "--kubeconfig={kubeconfig} --leader-elect=false --secure-port=0 --root-ca-file=tls.crt
             --kube-api-qps=1000 --kube-api-burst=2000 --controllers={WORKLOAD_CONTROLLERS}{others}"
        );
        Component::spawn("kube-controller-manager", &flags, self.folder.path())
    }

    fn spawn_scheduler(&self) -> Component {
        let kubeconfig = self.kubeconfig(User::Admin, self.port);
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": kubeconfig, "qps": 1000, "burst": 2000},
            "leaderElection": {"leaderElect": false},
            // A preferred node outweighs all other scores together, which `Workload::on` relies on.
            "profiles": [{"plugins": {"score": {"enabled": [{"name": "NodeAffinity", "weight": 100}]}}}],
        });
        self.folder.write("scheduler.json", config.to_string());
        Component::spawn("kube-scheduler", "--config=scheduler.json --secure-port=0", self.folder.path())
    }
}

/// The short election timeout saves a lone member a second's wait before it elects itself.
fn etcd_flags(client_port: u16, peer_port: u16) -> String {
    let client = format!("http://127.0.0.1:{client_port}");
    let peer = format!("http://127.0.0.1:{peer_port}");
    format!(
        "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=10 --election-timeout=100
         --listen-client-urls={client} --advertise-client-urls={client}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    )
}

pub fn free_port() -> u16 {
    PORTS
        .map(|_| fastrand::u16(PORTS))
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("there is no free port on loopback")
}

async fn answers(client: &kube::Client, path: &str) -> bool {
    let request = http::Request::get(path).body(Vec::new()).expect("the path is valid");
    matches!(tokio::time::timeout(secs(5), client.request_text(request)).await, Ok(Ok(_)))
}
