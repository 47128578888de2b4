//! What comes back: events, verdicts, plans, checks, explanations, the status and errors.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::time::{Duration, SystemTime};

use bailiff_host::check::{ACCEPT, Audit, CODES, Code, Edit, Finding, Fix, NodeCounts, Severity, Undecided};
use bailiff_host::plan::{Action, Assumption, Blocker, IfAssumed, Loss, Moves, Outlook, Pace, Plan, Unknown};
use bailiff_host::status::{Cordon, Leftover, Overview, Request, Roll, RollNode, RollState};
use bailiff_host::why::{Answer, Chain, Explanation};
use bailiff_host::{
    Ask, Change, Decision, Error, Evaluation, Interface, NodeState, Origin, Output, Proof, Reason,
    RequestState, RequestStatus, RollProgress, Subject, Verdict,
};
use serde::Serialize;
use serde_json::Value;

implements!(
    Output, RollProgress, RequestStatus, Ask, IfAssumed, Audit, Finding, Fix, Undecided,
    Answer, Explanation, Chain, Overview, Roll, RollNode, Cordon, Request, Leftover
    => Clone + Debug + Eq + Serialize + Send + Sync + 'static
);
implements!(
    RequestState, Moves, NodeCounts, Severity, Code, Edit, RollState
    => Copy + Debug + Eq + Serialize + Send + Sync + 'static
);
implements!(RequestState, Severity => Display + Hash);
implements!(Severity, Code => Ord);
implements!(NodeCounts => Default);

variants!(Change { Output(Output), Progress(RollProgress), Request(RequestStatus) });
variants!(NodeState { Queued, Acting, Recovering, Settling, Rolled, AlreadyRolled, Replaced, Gone });
variants!(RequestState {
    Withheld, Reported, Queued, Draining, Blocked, Failed, Drained, Acting, Recovering, Uncordoned, Ended,
});
fields!(Output { node: String, line: String });
fields!(RollProgress {
    name: String, done: usize, active: usize, waiting: usize, failed: usize, seconds_left: Option<u64>,
    placeholders: Vec<String>,
});
fields!(RequestStatus { node: String, state: RequestState, since: SystemTime, reason: Reason });

fn reason(message: impl Into<String>) -> Reason {
    Reason::new("code", message)
}

variants!(Interface { Selection });
variants!(Decision { Start });
fields!(Evaluation { order: Vec<String> });
fields!(Verdict { base_rank: Option<i32>, stage: Option<String>, ask: Option<Ask> });
fields!(Ask { reason: Reason, priority: i32, deadline: Option<SystemTime>, withheld: bool });

variants!(Action { Release, GiveBack, Act, Proven, Uncordon, Rolled });
fields!(Plan { if_assumed: Option<IfAssumed>, until: Option<Proof>, moves: Moves });
fields!(IfAssumed { assume: Vec<Assumption>, outlook: Outlook, duration: Duration });
fields!(Blocker { is_behind_refusal: bool });
fields!(Loss { is_lasting: bool });
fields!(Moves { evictions: usize, pods: usize });
fields!(Pace { remedy: Option<String> });

const _: fn(Moves) -> f64 = Moves::per_pod;

variants!(Severity { Blocker, Warning });
variants!(Edit { Set, Append, Delete, AddNode, Flag });
fields!(Audit {
    nodes: NodeCounts, is_made_up: bool, findings: Vec<Finding>, unknowns: Vec<Undecided>,
    assumptions: Vec<Reason>, warnings: Vec<Reason>,
});
fields!(NodeCounts { played: usize, drainable: usize, blocked: usize, unknown: usize });
fields!(Finding {
    code: &'static str, severity: Severity, message: String, namespace: Option<String>,
    workload: Option<Subject>, budgets: Vec<Subject>, nodes: Vec<String>, remedy: Option<String>,
    is_remedy_tried: bool, fixes: Vec<Fix>, accepted: Option<String>, is_new: Option<bool>,
    origin: Option<Origin>, labels: BTreeMap<String, String>,
});
fields!(Fix { text: String, action: Edit, object: Option<Subject>, field: Option<&'static str>, value: Value });
fields!(Undecided { reason: Reason, objects: Vec<Subject>, nodes: Vec<String> });
fields!(Code { severity: Severity, name: &'static str, summary: &'static str });

#[test]
fn every_finding_keeps_its_name_and_severity() {
    let blockers = [
        "budget-never-opens", "budget-uncountable", "budget-unready-pods", "budgets-overlap", "stays-pending",
        "policy-hold", "drain-sticks",
    ];
    let warnings = ["downtime", "budget-selects-nothing", "no-controller"];
    let severity = |name: &str| CODES.iter().find(|code| code.name == name).map(|code| code.severity);

    assert_eq!(blockers.map(severity), [Some(Severity::Blocker); 7]);
    assert_eq!(warnings.map(severity), [Some(Severity::Warning); 3]);
    assert_eq!(ACCEPT, "bailiff/accept");
}

fields!(Answer { outlook: Outlook, nodes: Vec<Explanation> });
fields!(Explanation {
    node: String, is_leaving: bool, outlook: Outlook, if_assumed: Option<IfAssumed>, duration: Duration,
    evictions: usize, chains: Vec<Chain>, unknowns: Vec<Unknown>, losses: Vec<Loss>, assumptions: Vec<Reason>,
});
fields!(Chain { objects: Vec<Subject>, reason: Reason, links: Vec<Subject>, root: Reason });

variants!(RollState { Running, Stopped, Finished });
fields!(Overview {
    rolls: Vec<Roll>, cordons: Vec<Cordon>, requests: Vec<Request>, leftovers: Vec<Leftover>,
    warnings: Vec<Reason>,
});
fields!(Roll {
    name: String, state: RollState, by: Option<String>, runner: Option<String>, began: SystemTime,
    updated: SystemTime, done: usize, active: usize, waiting: usize, failed: usize, nodes: Vec<RollNode>,
});
fields!(RollNode { node: String, step: NodeState, since: SystemTime, failure: Option<Reason> });
fields!(Cordon { node: String, command: String, by: String, since: SystemTime, was_cordoned: bool });
fields!(Request {
    node: String, state: Option<RequestState>, message: Option<String>, reason: Option<Reason>, priority: i32,
    deadline: Option<SystemTime>,
});
fields!(Leftover { object: Subject, reason: Reason });

variants!(Error { Kubeconfig(String) });

fn refusal(error: Error) -> Option<(String, String)> {
    if let Error::Refused { what, why, .. } = error { Some((what, why)) } else { None }
}
