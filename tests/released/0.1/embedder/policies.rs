//! Loading policies, asking them with no cluster, and recording and replaying what they say.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use bailiff_host::plan::Plan;
use bailiff_host::{
    Cost, Decision, Difference, Drain, Error, Evaluation, Fault, Grant, Interface, Job, Limit, Policies,
    Policy, PolicyError, Reason, RecordedPolicy, Recorder, Recording, RecordingError, Replay, Sandbox,
    Snapshot, Subject, UnknownGrant, Verdict,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

implements!(
    Sandbox, Policy, Policies, Grant, Snapshot, Evaluation, Verdict, Cost,
    Recorder, RecordedPolicy, Replay, Difference
    => Clone + Debug + Send + Sync + 'static
);
implements!(
    PolicyError, Fault, Limit, UnknownGrant, RecordingError
    => std::error::Error + Send + Sync + 'static
);
implements!(Sandbox, Snapshot, Evaluation, Replay => Default);
implements!(Interface, Decision => Copy + Debug + Display + Eq + Hash + Serialize + Send + Sync + 'static);
implements!(Interface => Ord + DeserializeOwned);
implements!(Grant => Display + Eq + Hash + FromStr<Err = UnknownGrant>);
implements!(Limit => Copy + Eq);
implements!(Verdict => Eq + Serialize);
implements!(Difference => Eq);
implements!(RecordedPolicy => Serialize + DeserializeOwned);
implements!(RecordingError => From<Error>);
implements!(Recording<io::Empty> => Debug + Send + Sync + 'static);

const _: usize = Sandbox::MAX_COMPONENT_SIZE;
const _: fn(Option<PathBuf>) -> Sandbox = Sandbox::with_cache;
const _: fn(&Path) -> bool = Sandbox::is_name;
const _: fn(&Sandbox, &str, &[u8]) -> Result<Policy, PolicyError> = Sandbox::load_bytes;

fn load(sandbox: &Sandbox, path: impl AsRef<Path>) -> Result<Policy, PolicyError> {
    let _: Vec<&'static str> = Sandbox::shipped().collect();
    sandbox.load(path)
}

const _: fn(&Policy, &Value) -> Result<Policy, PolicyError> = Policy::with_settings;
const _: [fn(&Policy) -> &str; 5] =
    [Policy::name, Policy::version, Policy::summary, Policy::settings_help, Policy::digest];
const _: [fn(&Policy) -> Vec<String>; 2] = [Policy::exports, Policy::imports];
const _: fn(&Policy) -> Vec<Interface> = Policy::interfaces;
const _: fn(&Policy, Job<'_>) -> Result<Vec<String>, PolicyError> = Policy::needs;

const _: fn(Policy) -> Policies = Policies::new;
const _: fn() -> Result<Policies, PolicyError> = Policies::standard;
const _: fn(Policies, Policy) -> Policies = Policies::with;
const _: fn(Policies, Grant) -> Policies = Policies::allow;
const _: fn(Policies, Recorder) -> Policies = Policies::recorded_by;
const _: fn(&Policies, Job<'_>) -> Result<(), Error> = Policies::check;
const _: fn(&Policies, Job<'_>, &Snapshot, SystemTime) -> Result<Evaluation, Error> = Policies::evaluate;
const _: fn(&Policies, &Drain, &Snapshot, SystemTime) -> Result<Plan, Error> = Policies::plan;

fn observe(policies: Policies, observer: impl Fn(&Evaluation) + Send + Sync + 'static) -> Policies {
    let _: Vec<&Policy> = policies.iter().collect();
    policies.observed_by(observer)
}

variants!(Grant {
    BypassBudget, BypassAdmission, ShortenGrace, ForceDelete, Scale, RemoveFinalizers, Read(String),
});

const _: fn(Job<'_>, &Policies) -> Result<Snapshot, Error> = Snapshot::only_for;
const _: fn(&mut Snapshot, Value) -> Result<(), Error> = Snapshot::add;

fn snapshot(objects: impl IntoIterator<Item = Value>) -> Result<Snapshot, Error> {
    Snapshot::new(objects)
}

fields!(Evaluation { verdicts: Vec<Verdict>, costs: Vec<Cost> });
fields!(Verdict {
    object: Subject, interface: Interface, decision: Decision, reason: Reason, until: Option<SystemTime>,
    start_by: Option<SystemTime>, wave: Option<i32>, warnings: Vec<String>, rank: Option<i32>,
    claims: Vec<String>, grace_seconds: Option<u32>, steps: Vec<String>,
});
fields!(Cost {
    policy: String, interface: Interface, time: Duration, fuel: u64, fuel_limit: u64, memory: usize,
    memory_limit: usize, log: Vec<String>,
});
variants!(Interface { Drain, Eviction, Deletion, Sweep });
variants!(Decision { Allow, Hold, Deny, Proceed, Refuse, Evict, Leave, Wait, Block, Done, Remove, Keep });

const _: fn(&PolicyError) -> &str = PolicyError::policy;
const _: fn(&PolicyError) -> &Fault = PolicyError::fault;

variants!(Fault {
    Unknown, NotAComponent(String), Import(String), Version(String), NotAPolicy, Lacks(Interface), Limit(Limit),
    Crashed(String), Nonsense(String),
});
variants!(Limit {
    ComponentSize(usize), Time(Duration), Fuel(u64), Memory(usize), Stack(usize), ResultSize(usize), Log(usize),
});

fn details(fault: Fault) {
    match fault {
        Fault::Unreadable { path, cause, .. } => drop::<(PathBuf, io::Error)>((path, cause)),
        Fault::Settings { path, message, .. } => drop::<(Vec<String>, String)>((path, message)),
        Fault::NotGranted { action, grant, .. } => drop::<(String, Grant)>((action, grant)),
        _ => {}
    }
}

fn record(to: impl Write + Send + 'static) -> io::Result<()> {
    Recorder::check(&Recorder::new(to))
}

fn replay<R: BufRead>(from: R, policies: &Policies) -> Result<Replay, RecordingError> {
    let recording: Recording<R> = Recording::open(from)?;
    let _: &[RecordedPolicy] = recording.policies();
    recording.replay(policies)
}

fields!(RecordedPolicy { name: String, source: String, digest: String, settings: Value });
fields!(Replay {
    calls: usize, verdicts: usize, differences: Vec<Difference>, unrecorded_needs: Vec<String>,
    is_cut_short: bool,
});
fields!(Difference { recorded: Option<Verdict>, replayed: Verdict });
variants!(RecordingError { Replay(Error) });

fn damage(error: RecordingError) -> Option<(usize, String)> {
    if let RecordingError::Damaged { line, why, .. } = error { Some((line, why)) } else { None }
}
