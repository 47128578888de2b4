//! The jobs that Bailiff does. Make one with `new`, then set the fields that differ.

mod check;
mod request;
mod roll;

use std::num::NonZeroUsize;
use std::time::Duration;

pub(crate) use request::{ON_REQUEST, after};
pub use roll::{AbortRoll, BadNodeCount, Maintenance, NodeCount, OnRequest, Proof, Roll};

/// Any job that policies decide.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Job<'a> {
    /// A drain.
    Drain(&'a Drain),
    /// Evictions.
    Evict(&'a Evict),
    /// Deletes.
    Delete(&'a Delete),
    /// A sweep.
    Sweep(&'a Sweep),
    /// An admission review.
    Review(&'a Review),
    /// A roll.
    Roll(&'a Roll),
    /// Drains on request.
    OnRequest(&'a OnRequest),
}

/// Which objects a job is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pick {
    /// Those with these names. Each must exist.
    Names(Vec<String>),
    /// Those that match this label selector when the job starts. The empty selector matches all.
    Selector(String),
}

impl Pick {
    /// Those with these names.
    pub fn names(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Names(names.into_iter().map(Into::into).collect())
    }
}

/// How a pod that may go is removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Via {
    /// Post an Eviction. It needs no more rights than kubectl, and eviction webhooks get their say.
    #[default]
    Api,
    /// Reserve in each budget's status, then mark and delete the pod. It handles pods under several budgets.
    Direct,
    /// Delete without regard to budgets, as `--disable-eviction` does. It grants
    /// [`BypassBudget`](crate::Grant::BypassBudget).
    Delete,
}

/// Whether a job really changes anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DryRun {
    /// It does.
    #[default]
    None,
    /// It only reads and decides.
    Client,
    /// It also sends each write once, marked as a dry run. A webhook may still act on that.
    Server,
}

/// Empties nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Drain {
    /// The nodes.
    pub nodes: Pick,
    /// Only pods that match this label selector.
    pub pod_selector: Option<String>,
    /// How pods are removed.
    pub via: Via,
    /// Accept pods that nothing would replace.
    pub force: bool,
    /// Leave DaemonSet pods, instead of being blocked by them.
    pub ignore_daemonsets: bool,
    /// Accept the loss of `emptyDir` data.
    pub delete_emptydir_data: bool,
    /// The grace for every pod. None means each pod's own; 0 removes pods at once, and grants
    /// [`ForceDelete`](crate::Grant::ForceDelete).
    pub grace_seconds: Option<u32>,
    /// Stop waiting for a pod this many seconds after its grace has run out.
    pub skip_wait_seconds: Option<u32>,
    /// The time that each node gets.
    pub timeout: Option<Duration>,
    /// The time that the whole job gets. With [`BypassBudget`](crate::Grant::BypassBudget), pods that a
    /// budget holds are deleted in time to get their grace.
    pub deadline: Option<Duration>,
    /// How many nodes are drained at once.
    pub max_nodes: NonZeroUsize,
    /// A node is done only when the volumes of its pods have been detached.
    pub wait_for_detach: bool,
    /// A node is done only when the workloads that it displaced have as many Ready pods as before, including
    /// those of an earlier such drain whose cordon still stands. A roll always waits for that.
    pub wait_ready: bool,
    /// Take each node out of load balancers with its cordon, and wait this long before evicting.
    pub load_balancer_hold: Option<Duration>,
    /// At the end, uncordon the nodes that were not drained, if the cordon is a drain's own.
    pub uncordon_on_failure: bool,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl Drain {
    /// A drain with kubectl's defaults.
    pub fn new(nodes: Pick) -> Self {
        Self {
            nodes,
            pod_selector: None,
            via: Via::Api,
            force: false,
            ignore_daemonsets: false,
            delete_emptydir_data: false,
            grace_seconds: None,
            skip_wait_seconds: None,
            timeout: None,
            deadline: None,
            max_nodes: NonZeroUsize::MIN,
            wait_for_detach: false,
            wait_ready: false,
            load_balancer_hold: None,
            uncordon_on_failure: false,
            dry_run: DryRun::None,
        }
    }
}

/// Marks nodes as unschedulable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cordon {
    /// The nodes.
    pub nodes: Pick,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl Cordon {
    /// Cordons these nodes.
    pub fn new(nodes: Pick) -> Self {
        Self { nodes, dry_run: DryRun::None }
    }
}

/// Marks nodes as schedulable, and puts those that a drain took out back into load balancers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uncordon {
    /// The nodes.
    pub nodes: Pick,
    /// Leave a cordon that was not made by a Bailiff drain.
    pub if_ours: bool,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl Uncordon {
    /// Uncordons these nodes, whoever cordoned them.
    pub fn new(nodes: Pick) -> Self {
        Self { nodes, if_ours: false, dry_run: DryRun::None }
    }
}

/// Evicts pods.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evict {
    /// The pods' namespace.
    pub namespace: String,
    /// The pods.
    pub pods: Pick,
    /// How they are removed.
    pub via: Via,
    /// The grace for every pod. None means each pod's own.
    pub grace_seconds: Option<u32>,
    /// Wait for budgets, and for the pods to go. Otherwise each pod gets one attempt.
    pub wait: bool,
    /// The time that the job gets. Without waiting, None means a minute.
    pub timeout: Option<Duration>,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl Evict {
    /// Evicts these pods, however long it takes.
    pub fn new(namespace: impl Into<String>, pods: Pick) -> Self {
        let namespace = namespace.into();
        Self {
            namespace,
            pods,
            via: Via::Api,
            grace_seconds: None,
            wait: true,
            timeout: None,
            dry_run: DryRun::None,
        }
    }
}

/// Objects of one type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Objects {
    /// In any of kubectl's spellings: `pods`, `po`, `Deployment`, `deployments.apps` or `Job.v1.batch`.
    pub r#type: String,
    /// A manifest's `apiVersion`, with its `kind` as the type. If the server lacks that kind, the objects that
    /// are named count as missing, and the rest of the job goes on.
    pub api_version: Option<String>,
    /// None for all namespaces. Ignored for a type that has none.
    pub namespace: Option<String>,
    /// Which of them.
    pub pick: Pick,
    /// Only those that also match this field selector, such as `status.phase=Failed`. Not with names.
    pub field_selector: Option<String>,
}

impl Objects {
    /// Objects of this type in this namespace.
    pub fn new(r#type: impl Into<String>, namespace: impl Into<String>, pick: Pick) -> Self {
        Self {
            r#type: r#type.into(),
            api_version: None,
            namespace: Some(namespace.into()),
            pick,
            field_selector: None,
        }
    }
}

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cascade {
    /// The garbage collector deletes them afterwards.
    #[default]
    Background,
    /// The garbage collector deletes them first.
    Foreground,
    /// They stay.
    Orphan,
    /// A workload is scaled to zero, and deleted once its pods are gone. It grants
    /// [`Scale`](crate::Grant::Scale).
    Reap,
}

/// Deletes objects of any kind, without regard to budgets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delete {
    /// The objects.
    pub objects: Vec<Objects>,
    /// An object that is named in another namespace than this fails, unless its kind has no namespaces.
    pub only_namespace: Option<String>,
    /// The grace for pods. None means each pod's own; 0 means 1 unless `force` is set.
    pub grace_seconds: Option<u32>,
    /// Remove pods at once. It grants [`ForceDelete`](crate::Grant::ForceDelete).
    pub force: bool,
    /// What becomes of dependents.
    pub cascade: Cascade,
    /// Finalizers to take off. It needs [`RemoveFinalizers`](crate::Grant::RemoveFinalizers).
    pub remove_finalizers: Vec<String>,
    /// A named object that does not exist is no failure.
    pub ignore_not_found: bool,
    /// Wait until the objects are gone.
    pub wait: bool,
    /// The time that the job gets.
    pub timeout: Option<Duration>,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl Delete {
    /// A delete with kubectl's defaults.
    pub fn new(objects: impl IntoIterator<Item = Objects>) -> Self {
        Self {
            objects: objects.into_iter().collect(),
            only_namespace: None,
            grace_seconds: None,
            force: false,
            cascade: Cascade::Background,
            remove_finalizers: Vec::new(),
            ignore_not_found: false,
            wait: true,
            timeout: None,
            dry_run: DryRun::None,
        }
    }
}

/// Clears away the pods that are left over when it starts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// Only pods of this namespace. None means all.
    pub namespace: Option<String>,
    /// Only pods of this node.
    pub node: Option<String>,
    /// How many finished pods are kept. None keeps them all.
    pub terminated_threshold: Option<u32>,
    /// On `node`, if it is not Ready, force out terminating pods after at most this long. It needs
    /// [`ForceDelete`](crate::Grant::ForceDelete).
    pub max_grace: Option<Duration>,
    /// The time that the job gets.
    pub timeout: Option<Duration>,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl Sweep {
    /// The threshold of Kubernetes' own pod garbage collector.
    pub const DEFAULT_THRESHOLD: u32 = 12_500;
}

impl Default for Sweep {
    fn default() -> Self {
        Self {
            namespace: None,
            node: None,
            terminated_threshold: Some(Self::DEFAULT_THRESHOLD),
            max_grace: None,
            timeout: None,
            dry_run: DryRun::None,
        }
    }
}

/// An eviction that someone has asked the API server for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Review {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
    /// The UID that the eviction is pinned to, if any.
    pub uid: Option<String>,
    /// The grace that it asks for. None means the pod's own.
    pub grace_seconds: Option<u32>,
    /// Whether nothing will really change, so that an approval holds no claims.
    pub dry_run: bool,
}

impl Review {
    /// A real eviction of this pod, with its own grace.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            uid: None,
            grace_seconds: None,
            dry_run: false,
        }
    }
}
