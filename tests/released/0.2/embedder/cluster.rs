//! Connecting to a cluster, acting on its nodes, and serving it.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bailiff_host::check::{Audit, Check};
use bailiff_host::plan::{Options, Plan};
use bailiff_host::status::Overview;
use bailiff_host::why::{Answer, Question};
use bailiff_host::{
    AbortRoll, Actions, Admission, Caller, Cluster, Connection, Drain, DrainedNode, Error, Lease, Manifests,
    NodeAction, OidcTokens, OnRequest, Policies, Reason, RequestRecord, Review, Reviewer, Roll, Run,
    TokenStore,
};
use tokio::sync::watch::Receiver;

use super::any;

implements!(
    Connection, OidcTokens, RequestRecord, Actions, DrainedNode, Caller
    => Clone + Debug + Send + Sync + 'static
);
implements!(Connection, OidcTokens, Actions, Caller => Default);
implements!(Lease => Debug + Display + Send + Sync + 'static);

fields!(Connection {
    kubeconfig: Option<PathBuf>, context: Option<String>, cluster: Option<String>, user: Option<String>,
    namespace: Option<String>, server: Option<String>, certificate_authority: Option<PathBuf>,
    tls_server_name: Option<String>, insecure_skip_tls_verify: bool, token: Option<String>,
    client_certificate: Option<PathBuf>, client_key: Option<PathBuf>, as_user: Option<String>,
    as_uid: Option<String>, as_groups: Vec<String>, as_user_extra: Vec<(String, String)>,
});
fields!(OidcTokens { id_token: String, refresh_token: String });
fields!(RequestRecord { method: String, url: String, status: Option<u16>, elapsed: Duration });
fields!(Caller { user: String, uid: String, groups: Vec<String>, extra: BTreeMap<String, Vec<String>> });

const _: fn(&Connection) -> Result<Cluster, Error> = Cluster::connect;
const _: fn(&Cluster) -> &str = Cluster::namespace;
const _: fn(&Cluster, Roll, &Policies, Actions) -> Run = Cluster::roll;
const _: fn(&Cluster, AbortRoll) -> Run = Cluster::abort_roll;
const _: fn(&Cluster, OnRequest, Receiver<Policies>) -> Run = Cluster::keep_draining;
const _: fn(&Cluster, &str, &str, &str, Duration) -> Lease = Cluster::lease;
const _: [fn(&DrainedNode) -> &str; 4] =
    [DrainedNode::name, DrainedNode::roll, DrainedNode::boot_id, DrainedNode::provider_id];
const _: fn(&DrainedNode) -> Vec<(&'static str, String)> = DrainedNode::variables;

/// It has only the items that the traits require.
struct Mine;

impl TokenStore for Mine {
    fn load(&self) -> io::Result<OidcTokens> {
        any()
    }

    fn save(&self, _: &OidcTokens) -> io::Result<()> {
        any()
    }
}

impl NodeAction for Mine {
    async fn run(&self, node: &DrainedNode) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let _: Vec<(&str, &str)> = node.addresses().collect();
        Ok(())
    }
}

fn actions(action: impl NodeAction, check: impl NodeAction) -> Actions {
    Actions::default().with_action(action).with_check(check)
}

fn print(node: &DrainedNode, line: impl Into<String>) {
    node.print(line);
}

fn hooks(
    cluster: Cluster,
    store: impl TokenStore + 'static,
    log: impl Fn(&RequestRecord) + Send + Sync + 'static,
    warn: impl Fn(&Reason) + Send + Sync + 'static,
) -> Cluster {
    cluster.token_store(store).log_requests(log).sharing_claims("namespace", "lease", warn)
}

/// The future gives a `T`, and may move between threads.
fn sends<T>(_: impl Future<Output = T> + Send) {}

fn futures(cluster: &Cluster, policies: &Policies, reviewer: &Reviewer, review: &Review, mut lease: Lease) {
    let now = SystemTime::now();
    sends::<Result<Plan, Error>>(cluster.plan_with(any::<Drain>(), policies, now, any::<Options>()));
    sends::<Result<Plan, Error>>(cluster.plan_roll(any::<Roll>(), policies, now));
    sends::<Result<Plan, Error>>(cluster.plan_roll_with(any::<Roll>(), policies, now, any::<Options>()));
    sends::<Result<Audit, Error>>(cluster.check(any::<Check>(), policies, any::<Option<Manifests>>()));
    sends::<Result<Answer, Error>>(cluster.why(any::<Question>(), policies));
    sends::<Result<Overview, Error>>(cluster.status());
    sends::<Result<Admission, Error>>(reviewer.review_unverified(review, &any::<Caller>()));
    sends::<Result<(), Error>>(lease.check());
    sends::<Result<(), Error>>(lease.acquire());
    sends::<Result<(), Error>>(lease.keep());
    sends::<Result<(), Error>>(lease.release());
}
