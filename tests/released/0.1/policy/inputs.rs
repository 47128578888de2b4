//! What a policy asks for, and what it is given.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{BitAnd, BitOr, BitOrAssign, Deref, Not, Sub};
use std::rc::Rc;

use bailiff_guest::objects::{
    Attachment, Budget, Controller, Meta, Node, Object, Pod, Taint, Termination, Timestamp, Toleration,
    Volume, VolumeClaim, VolumeSource, seconds,
};
use bailiff_guest::{
    Batch, Candidate, Cascade, History, Kind, Lookup, Lookups, Needs, Operation, Options, Peer, Reason,
    Refusal, Request, Route, Scope, Selector, SettingsError, Workload, log, wording,
};
use serde::de::DeserializeOwned;

use super::{Pairs, any};

record!(SettingsError { path: Vec<String>, message: String });
record!(Needs { lookups: Lookups, peer_labels: Vec<String>, kinds: Vec<Kind>, other: Vec<String> });
record!(Kind { api_version: String, kind: String });
implements!(SettingsError => std::error::Error);
implements!(Needs => Default + From<Lookups>);
implements!(Lookups => Copy + Debug + Ord + Hash + BitOrAssign + FromIterator<Lookups> + Send + Sync);
implements!(Lookups => BitOr<Output = Lookups> + BitAnd<Output = Lookups> + Sub<Output = Lookups> + Not);
implements!(Scope, Selector => Clone + Debug + Default + DeserializeOwned + Send + Sync + 'static);

const _: [Lookups; 4] = [Lookups::OBJECT_JSON, Lookups::NODE_JSON, Lookups::CONTROLLER, Lookups::OWNER_CHAIN];
const _: [Lookups; 4] = [Lookups::AUTOSCALERS, Lookups::VOLUMES, Lookups::ATTACHMENTS, Lookups::NAMESPACE];
const _: bool = Lookups::all().contains(Lookups::empty().union(Lookups::OWNER_PEERS));
const _: fn(&Scope) -> Lookups = Scope::lookups;
const _: fn(&Scope, Candidate<'_>) -> Result<bool, Reason> = Scope::covers;
const _: fn(&Selector, &Meta) -> bool = Selector::matches;

fn settings<S: Into<String>>(text: fn() -> S, path: impl IntoIterator<Item = impl ToString>) {
    let _: SettingsError = SettingsError::at(path, text());
    let _: Needs = Needs::default().peers_by_label(text()).kind(text(), text());
}

record!(Request {
    operation: Operation, route: Route, options: Options, deadline: Option<Timestamp>, dry_run: bool,
    grants: Vec<String>,
});
record!(Options {
    force: bool, ignore_daemonsets: bool, delete_emptydir_data: bool, grace_seconds: Option<u32>,
    skip_wait_seconds: Option<u32>, wait_for_detach: bool, load_balancer_hold_seconds: Option<u32>,
    cascade: Option<Cascade>, remove_finalizers: Vec<String>, terminated_threshold: Option<u32>,
    max_grace_seconds: Option<u32>, other: Pairs,
});
record!(History { refusal: Option<Refusal>, returns: u32, node_missing_since: Option<Timestamp> });
record!(Refusal { code: String, message: String, at: Timestamp });
variants!(Operation { Drain, Evict, Delete, Sweep, Review, Other(String) });
variants!(Route { Api, Direct, Delete, Other(String) });
variants!(Cascade { Background, Foreground, Orphan, Reap });
implements!(Options => Default);
implements!(Cascade => Copy + Ord);

const _: fn(&Request, &str) -> bool = Request::allows;

record!(Meta {
    namespace: String, name: String, uid: String, generation: i64, created: Timestamp, labels: Pairs,
    annotations: Pairs, controller: Option<Controller>, finalizers: Vec<String>,
    termination: Option<Termination>, json: Option<String>,
});
record!(Controller { api_version: String, kind: String, name: String, uid: String });
record!(Termination { deadline: Timestamp, grace_seconds: u32 });
record!(Object { api_version: String, kind: String, meta: Meta });
record!(Pod {
    meta: Meta, node_name: Option<String>, phase: String, status_reason: Option<String>,
    ready_since: Option<Timestamp>, started: Option<Timestamp>, running_containers: u32, priority: i32,
    grace_seconds: u32, volumes: Vec<Volume>, tolerations: Vec<Toleration>,
});
record!(Volume { name: String, source: VolumeSource });
record!(Toleration { key: String, effect: String, operator: String, value: String });
record!(Node {
    meta: Meta, unschedulable: bool, ready: bool, ready_changed: Option<Timestamp>, taints: Vec<Taint>,
});
record!(Taint { key: String, value: String, effect: String });
record!(Budget {
    meta: Meta, min_available: Option<String>, max_unavailable: Option<String>, unhealthy_policy: Option<String>,
    observed_generation: i64, disruptions_allowed: i32, current_healthy: i32, desired_healthy: i32,
    expected_pods: i32, disrupted_pods: Vec<(String, Timestamp)>, sync_error: Option<String>,
});
record!(VolumeClaim { meta: Meta, access_modes: Vec<String>, volume: Option<String> });
record!(Attachment { name: String, node_name: String, volume: Option<String> });
variants!(VolumeSource { EmptyDir, Memory, HostPath, Claim(String), Other(String) });
implements!(Meta, Object => Display);
implements!(Termination => Copy);

const _: Timestamp = seconds(1_u32) + 1_i64;
const _: [for<'a> fn(&'a Meta, &str) -> Option<&'a str>; 2] = [Meta::label, Meta::annotation];
const _: fn(&Meta) -> bool = Meta::is_terminating;
const _: fn(&Termination) -> Timestamp = Termination::began;
const _: fn(&Controller, &str) -> bool = Controller::is_apps;
const _: [fn(&Pod) -> bool; 6] =
    [Pod::is_ready, Pod::is_healthy, Pod::is_finished, Pod::is_active, Pod::is_mirror, Pod::tolerates_cordon];
const _: fn(&Pod, &str) -> bool = Pod::is_controlled_by;
const _: fn(&Node) -> bool = Node::is_out_of_service;
const _: fn(&Budget) -> bool = Budget::is_counted;

implements!(Batch => Debug + 'static);
implements!(Candidate<'static> => Copy + Debug + Display + Deref<Target = Pod>);
implements!(Workload<'static> => Copy + Debug + Display + Deref<Target = Object>);
implements!(Peer<'static> => Copy + Debug + Deref<Target = Pod>);
implements!(Lookup<'static, &'static Node> => Copy + Debug + Eq + Send + Sync);

const _: fn(&Batch) -> &Request = Batch::request;
const _: fn(&Batch) -> Timestamp = Batch::now;
const _: fn(&Batch, &Meta) -> u32 = Batch::running_pods_of;
const _: for<'a> fn(&'a Batch, &str, &str) -> Result<&'a [Object], &'a str> = Batch::listing;

fn pods(batch: &Batch) -> impl ExactSizeIterator<Item = Candidate<'_>> {
    batch.pods()
}

fn once<T: 'static>(batch: &Batch, compute: impl FnOnce() -> T) -> Rc<T> {
    batch.once("key", compute)
}

fn lookup<'a, T>(lookup: Lookup<'a, T>) -> Result<Option<T>, &'a str> {
    let _: fn(Lookup<'a, T>) -> Option<T> = Lookup::present;
    match lookup {
        Lookup::Present(found) => Ok(Some(found)),
        Lookup::Absent => Ok(None),
        Lookup::Unreadable(why) => Err(why),
    }
}

fn surroundings<'a>(pod: Candidate<'a>, owner: Workload<'a>, peer: Peer<'a>, label: &str) {
    fn peers<'a>(_: Lookup<'a, impl Iterator<Item = Peer<'a>> + Clone>) {}

    let _: (&'a Batch, &'a Request, &'a Options) = (pod.batch(), pod.request(), pod.options());
    let _: (Timestamp, &'a History) = (pod.now(), pod.history());
    let _: [Lookup<'a, &'a Node>; 2] = [pod.node(), peer.node()];
    let _: Result<Vec<&'a Budget>, &'a str> = pod.budgets();
    let _: [Lookup<'a, Workload<'a>>; 2] = [pod.controller(), owner.owner()];
    let _: Vec<Workload<'a>> = pod.owners().collect();
    let _: [Lookup<'a, &'a Meta>; 2] = [pod.namespace(), owner.autoscaler()];
    let _: Vec<(&'a str, Lookup<'a, &'a VolumeClaim>)> = pod.volume_claims().collect();
    let _: [Option<u32>; 2] = [owner.replicas(), owner.scaled_from()];
    peers(pod.owner_peers());
    peers(pod.label_peers(label));
}

const _: fn(&str) = log;

fn words(
    number: impl Into<i64>,
    names: impl IntoIterator<Item = impl Display>,
    time: Timestamp,
) -> [String; 3] {
    [wording::count(number, "pod"), wording::named("pod", names), wording::time(time).to_string()]
}
