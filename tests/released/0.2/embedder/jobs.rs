//! What can be asked for, and of policies with no cluster.

use std::fmt::{Debug, Display};
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use bailiff_host::check::{Audit, Check};
use bailiff_host::plan::{Assumption, Options, Plan};
use bailiff_host::why::{Answer, Question};
use bailiff_host::{
    AbortRoll, BadNodeCount, Delete, Drain, DryRun, Error, Grant, Job, Maintenance, Manifests, NodeCount,
    Objects, OnRequest, Origin, Pick, Policies, Policy, Proof, Roll, Snapshot,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

implements!(
    Roll, Maintenance, AbortRoll, OnRequest, Check, Question, Options, Manifests, Origin
    => Clone + Debug + Send + Sync + 'static
);
implements!(Proof, NodeCount, Assumption => Copy + Debug + Eq + Send + Sync + 'static);
implements!(Question, Options => Default);
implements!(Proof => Serialize + DeserializeOwned);
implements!(NodeCount => Display + FromStr<Err = BadNodeCount>);
implements!(BadNodeCount => std::error::Error + Send + Sync + 'static);
implements!(Assumption => Display + FromStr<Err = Error> + Ord + Serialize);
implements!(Origin => Display + Eq + Serialize);

variants!(Job { Roll(&Roll), OnRequest(&OnRequest) });
variants!(Proof { Rebooted, Replaced, Exit });
variants!(NodeCount { Nodes(NonZeroUsize), Percent(u8) });
variants!(Grant { Release });

fields!(Drain { wait_ready: bool });
fields!(Objects { api_version: Option<String> });
fields!(Delete { only_namespace: Option<String> });
fields!(Roll { drain: Drain, name: Option<String>, max_nodes: Option<NodeCount>, maintenance: Maintenance });
fields!(Maintenance {
    pod: Option<Value>, until: Proof, return_timeout: Duration, soak: Duration, max_failures: usize,
});
fields!(AbortRoll { nodes: Pick, name: Option<String>, dry_run: DryRun });
fields!(OnRequest {
    drain: Drain, max_out_of_service: Option<NodeCount>, maintenance: Option<Maintenance>, only_reports: bool,
});
fields!(Check { drain: Drain, assume: Vec<Assumption>, namespace: Option<String> });
fields!(Question { nodes: Vec<String>, assume: Vec<Assumption>, for_karpenter: Option<Policy> });
fields!(Options { assume: Vec<Assumption> });
fields!(Origin { file: String, line: usize });

const _: fn(Pick, Proof) -> Roll = Roll::new;
const _: fn(Proof) -> Maintenance = Maintenance::new;
const _: fn(Pick) -> AbortRoll = AbortRoll::new;
const _: fn(Drain) -> OnRequest = OnRequest::new;
const _: fn(Pick) -> Check = Check::new;
const _: Assumption = Assumption::EVICTION_WEBHOOK;
const _: fn(Assumption) -> &'static str = Assumption::code;
const _: fn(&mut Manifests, Value, Origin) -> Result<(), Error> = Manifests::add;
const _: fn(&Question, &Policies) -> Result<Snapshot, Error> = Question::empty_snapshot;

fn constructors<S: Into<String>>(text: fn() -> S, assumptions: impl IntoIterator<Item = Assumption>) {
    let _: Manifests = Manifests::new(text());
    let _: Origin = Origin::new(text(), 1_usize);
    let _: Options = Options::assuming(assumptions);
    let _: Vec<Assumption> = Assumption::all().collect();
}

const _: fn(&Policies, &Drain, &Snapshot, SystemTime, &Options) -> Result<Plan, Error> = Policies::plan_with;
const _: fn(&Policies, &Roll, &Snapshot, SystemTime) -> Result<Plan, Error> = Policies::plan_roll;
const _: fn(&Policies, &Roll, &Snapshot, SystemTime, &Options) -> Result<Plan, Error> =
    Policies::plan_roll_with;
const _: fn(&Policies, &Question, &Snapshot, SystemTime) -> Result<Answer, Error> = Policies::why;
const _: fn(&Policies, &Check, Option<&Snapshot>, Option<&Manifests>, SystemTime) -> Result<Audit, Error> =
    Policies::check_drains;
