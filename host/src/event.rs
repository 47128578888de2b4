//! What a job tells its caller: events as it runs, and a report at the end.

use std::fmt;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

/// One thing that happened. Serialised, it is a line of `-o json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// When the job noticed.
    #[serde(serialize_with = "rfc3339")]
    pub time: SystemTime,
    /// What happened.
    #[serde(flatten)]
    pub change: Change,
}

pub(crate) fn rfc3339<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    let time = jiff::Timestamp::try_from(*time).map_err(serde::ser::Error::custom)?;
    to.collect_str(&format_args!("{time:.3}"))
}

/// What happened. A state is reported again only when it or its reason changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Change {
    /// A node has a new state.
    Node(NodeStatus),
    /// A pod or another object has a new state.
    Object(Status),
    /// The server has answered a delete.
    Grace(Grace),
    /// Something that the user should know. The job goes on.
    #[non_exhaustive]
    Warning {
        /// What, and what to do about it.
        reason: Reason,
    },
    /// The job has ended. Always the last event, unless the job ends in an error.
    Finished(Report),
    /// A node's action or health check has printed a line.
    Output(Output),
    /// A roll has started or finished a node.
    Progress(RollProgress),
    /// A drain on request has a new state.
    Request(RequestStatus),
}

/// A line that a node's action or health check printed. Escape it for display.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// The node's name.
    pub node: String,
    /// The line, without its end.
    pub line: String,
}

/// How far a roll has come, in nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RollProgress {
    /// The roll's name, which is made up if it was given none.
    pub name: String,
    /// Those that have finished it, in an earlier run too.
    pub done: usize,
    /// Those that are being worked on.
    pub active: usize,
    /// Those whose turn has not come.
    pub waiting: usize,
    /// Those that have failed.
    pub failed: usize,
    /// An estimate from the nodes of this run. None until one has finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_left: Option<u64>,
    /// The names that stand for nodes which were deleted before this run, and had no replacement when it began.
    /// Their own names went with their marks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placeholders: Vec<String>,
}

/// Where a node's requested drain stands. Each is told once more when a process takes over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RequestStatus {
    /// The node's name.
    pub node: String,
    /// Its state.
    pub state: RequestState,
    /// Since when it has had that state.
    #[serde(serialize_with = "rfc3339")]
    pub since: SystemTime,
    /// Why the drain was asked for, and by which policy.
    pub reason: Reason,
}

/// The states of a requested drain. It displays as it is serialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RequestState {
    /// A policy has cause to ask for it and holds back, as when too many nodes are sick.
    Withheld,
    /// A policy asks for it, and that is only reported.
    Reported,
    /// The node waits for its turn, and is still in service.
    Queued,
    /// Its pods are being moved.
    Draining,
    /// A policy or the cluster refused. It will be tried again.
    Blocked,
    /// It failed or ran out of time. It will be tried again.
    Failed,
    /// The node is empty, and stays out of service.
    Drained,
    /// Its action is not proven yet.
    Acting,
    /// It, or a pod that it displaced, is not well yet.
    Recovering,
    /// Someone uncordoned it.
    Uncordoned,
    /// There is no request any more.
    Ended,
}

impl fmt::Display for RequestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where a node stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NodeStatus {
    /// The node's name.
    pub node: String,
    /// Its state.
    pub state: NodeState,
    /// Why, for a node that waits or was not drained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

/// The states of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NodeState {
    /// This job cordoned it.
    Cordoned,
    /// It was cordoned before.
    AlreadyCordoned,
    /// This job uncordoned it.
    Uncordoned,
    /// It was not cordoned.
    AlreadyUncordoned,
    /// Its cordon is someone else's, and stays.
    LeftCordoned,
    /// Its turn has come.
    Draining,
    /// Its pods are gone, but a policy says that it is not done.
    Waiting,
    /// It is empty, confirmed by a consistent read.
    Drained,
    /// A policy or the cluster refused.
    Blocked,
    /// Its time ran out.
    TimedOut,
    /// A request failed for good.
    Failed,
    /// The job was stopped first.
    Interrupted,
    /// It waits for its turn in a roll, and is still in service.
    Queued,
    /// Its action has begun, and is not proven yet.
    Acting,
    /// Its action is proven, and it is not healthy yet, or has not been for long enough.
    Recovering,
    /// It is back in service, and some pods that it displaced are not Ready yet.
    Settling,
    /// It has finished the roll.
    Rolled,
    /// It had finished the roll before.
    AlreadyRolled,
    /// A new node has taken its place in the roll.
    Replaced,
    /// It was deleted or left the selection, and the roll goes on without it.
    Gone,
}

/// Where an object stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The object.
    pub object: Subject,
    /// Its state.
    pub state: State,
    /// Why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

/// The states of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum State {
    /// Its turn has not come.
    Queued,
    /// Something holds it.
    Waiting,
    /// Its eviction has been sent.
    Evicting,
    /// Its delete has been sent.
    Deleting,
    /// It has started to go.
    Terminating,
    /// This job evicted it and it is gone or, where the job does not wait, on its way.
    Evicted,
    /// This job deleted it and it is gone or, where the job does not wait, on its way.
    Deleted,
    /// This job removed it from the API, but nothing confirms that its containers have stopped.
    Removed,
    /// It went, or left the selection, without this job's doing.
    Gone,
    /// It may stay.
    Left,
    /// A policy or the cluster refused.
    Blocked,
    /// A request failed for good.
    Failed,
    /// This job changed its number of replicas.
    Scaled,
    /// This job undid that.
    Restored,
}

impl State {
    /// Whether the job has nothing more to do about an object in this state.
    pub fn is_settled(self) -> bool {
        matches!(
            self,
            Self::Evicted | Self::Deleted | Self::Removed | Self::Gone | Self::Left | Self::Restored
        )
    }

    /// What an object in this state makes of a job. None while there is more to come.
    pub(crate) fn conclusion(self) -> Option<Conclusion> {
        match self {
            Self::Blocked => Some(Conclusion::Blocked),
            Self::Failed => Some(Conclusion::Failed),
            _ => self.is_settled().then_some(Conclusion::Done),
        }
    }
}

/// An object that an event is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subject {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Pod`.
    pub kind: String,
    /// None for a kind that has no namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// Empty for an object that was asked for by name and does not exist.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// A pod's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

/// `NAMESPACE/NAME`, or the name alone.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The grace of a delete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Grace {
    /// The object.
    pub object: Subject,
    /// What the user asked for. None means the object's own.
    pub asked_seconds: Option<u32>,
    /// What the server granted.
    pub granted_seconds: u32,
    /// Why.
    pub reason: Reason,
}

/// Why something is as it is. The text may come from a policy or the cluster: escape it for display.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// The policy that gave it. None if it is the host's own or the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// A stable code, such as `budget-exhausted`.
    pub code: String,
    /// A sentence that names the objects involved.
    pub message: String,
    /// What the user can do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Reason {
    /// A reason with no policy and no remedy.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { policy: None, code: code.to_owned(), message: message.into(), remedy: None }
    }

    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

/// `MESSAGE (REMEDY) [POLICY]`.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(remedy) = &self.remedy {
            write!(f, " ({remedy})")?;
        }
        self.policy.iter().try_for_each(|policy| write!(f, " [{policy}]"))
    }
}

/// How a job ended, and where things stand.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use = "a job that returns a report may still have been blocked or timed out"]
#[non_exhaustive]
pub struct Report {
    /// The worst ending of any node or object.
    pub conclusion: Conclusion,
    /// Each node's last state, by name.
    pub nodes: Vec<NodeStatus>,
    /// The objects that the job did not finish with.
    pub remaining: Vec<Status>,
}

/// How a job ended, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Conclusion {
    /// All that was asked for is done.
    Done,
    /// A policy or the cluster refused some of it.
    Blocked,
    /// The time ran out.
    TimedOut,
    /// A request failed for good.
    Failed,
    /// The job was cancelled.
    Interrupted,
}

impl Conclusion {
    /// The state of a node whose drain has ended so.
    pub(crate) fn of_node(self) -> NodeState {
        match self {
            Self::Done => NodeState::Drained,
            Self::Blocked => NodeState::Blocked,
            Self::TimedOut => NodeState::TimedOut,
            Self::Failed => NodeState::Failed,
            Self::Interrupted => NodeState::Interrupted,
        }
    }
}
