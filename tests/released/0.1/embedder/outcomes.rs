//! What comes back: events, reports, plans and errors.

use std::fmt::{Debug, Display};
use std::time::{Duration, SystemTime};

use bailiff_host::plan::{Action, Blocker, Loss, Moment, NodeForecast, Outlook, Pace, Plan, Unknown};
use bailiff_host::{
    Change, Conclusion, Error, Event, Grace, NodeState, NodeStatus, PolicyError, Reason, Report, State,
    Status, Subject,
};
use serde::Serialize;

implements!(
    Event, Change, NodeStatus, Status, Subject, Grace, Reason, Report,
    Plan, NodeForecast, Blocker, Loss, Moment, Pace, Unknown
    => Clone + Debug + Eq + Serialize + Send + Sync + 'static
);
implements!(
    NodeState, State, Conclusion, Outlook, Action
    => Copy + Debug + Eq + Serialize + Send + Sync + 'static
);
implements!(Subject, Reason => Display);
implements!(Conclusion => Ord);

fields!(Event { time: SystemTime, change: Change });
fields!(NodeStatus { node: String, state: NodeState, reason: Option<Reason> });
fields!(Status { object: Subject, state: State, reason: Option<Reason> });
fields!(Subject {
    api_version: String, kind: String, namespace: Option<String>, name: String, uid: String,
    node: Option<String>,
});
fields!(Grace { object: Subject, asked_seconds: Option<u32>, granted_seconds: u32, reason: Reason });
fields!(Reason { policy: Option<String>, code: String, message: String, remedy: Option<String> });
fields!(Report { conclusion: Conclusion, nodes: Vec<NodeStatus>, remaining: Vec<Status> });

variants!(Change { Node(NodeStatus), Object(Status), Grace(Grace), Finished(Report) });
variants!(NodeState {
    Cordoned,
    AlreadyCordoned,
    Uncordoned,
    AlreadyUncordoned,
    LeftCordoned,
    Draining,
    Waiting,
    Drained,
    Blocked,
    TimedOut,
    Failed,
    Interrupted,
});
variants!(State {
    Queued,
    Waiting,
    Evicting,
    Deleting,
    Terminating,
    Evicted,
    Deleted,
    Removed,
    Gone,
    Left,
    Blocked,
    Failed,
    Scaled,
    Restored,
});
variants!(Conclusion { Done, Blocked, TimedOut, Failed, Interrupted });

const _: fn(State) -> bool = State::is_settled;

fn warning(change: Change) -> Option<Reason> {
    if let Change::Warning { reason, .. } = change { Some(reason) } else { None }
}

fields!(Plan {
    outlook: Outlook, start: SystemTime, duration: Duration, nodes: Vec<NodeForecast>, blockers: Vec<Blocker>,
    losses: Vec<Loss>, timeline: Vec<Moment>, pace: Option<Pace>, unknowns: Vec<Unknown>,
    assumptions: Vec<Reason>, warnings: Vec<Reason>,
});
fields!(NodeForecast {
    node: String, state: NodeState, reason: Option<Reason>, from: Duration, to: Duration,
});
fields!(Blocker { reason: Reason, objects: Vec<Subject>, causes: Vec<Reason> });
fields!(Loss { object: Subject, reason: Reason });
fields!(Moment {
    at: Duration, action: Action, object: Subject, detail: String, grace_seconds: Option<u32>,
    replaces: Option<String>,
});
fields!(Pace { budget: Option<Subject>, policy: Option<String>, duration: Duration });
fields!(Unknown { reason: Reason, objects: Vec<Subject>, is_decisive: bool });

variants!(Outlook { Finishes, Sticks, CannotTell });
variants!(Action { Cordon, Scale, Evict, Delete, Budget, Gone, Schedule, Ready, Drained });

implements!(Error => std::error::Error + From<PolicyError> + Send + Sync + 'static);
variants!(Error { Policy(PolicyError), Invalid(String), NotFound(String), UnknownKind(String) });

fn details(error: Error) -> Option<(String, String)> {
    match error {
        Error::Unreadable { what, why, .. } | Error::Malformed { what, why, .. } => Some((what, why)),
        Error::Configuration { server, why, .. }
        | Error::Unauthorized { server, why, .. }
        | Error::Unreachable { server, why, .. } => Some((server, why)),
        _ => None,
    }
}
