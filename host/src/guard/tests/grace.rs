use super::Objection::Needs;
use super::*;
use crate::Grant::{ForceDelete, ShortenGrace};
use crate::guard::grace::Terms::{Forced, NodeLost, Plain, Unchanged};
use crate::guard::grace::{self, Terms};

fn check(batch: &Batch, seconds: Option<u32>) -> Result<Terms, Objection> {
    outcome(grace::check(batch, &batch.pods[0], seconds, &author()))
}

#[test]
fn less_grace_than_is_due_needs_a_grant() {
    for (flag, given, grant, expected) in [
        (None, None, None, Ok(Plain)),
        (None, Some(30), None, Ok(Plain)),
        (None, Some(60), None, Ok(Plain)),
        (None, Some(29), None, Err(Needs(ShortenGrace))),
        (None, Some(29), Some(ForceDelete), Err(Needs(ShortenGrace))),
        (None, Some(1), Some(ShortenGrace), Ok(Plain)),
        (None, Some(0), Some(ShortenGrace), Err(Needs(ForceDelete))),
        (None, Some(0), Some(ForceDelete), Ok(Forced)),
        (Some(10), Some(10), None, Ok(Plain)),
        (Some(10), Some(9), None, Err(Needs(ShortenGrace))),
        (Some(60), None, None, Err(Needs(ShortenGrace))),
        (Some(0), Some(0), None, Err(Needs(ForceDelete))),
    ] {
        let mut batch = batch(request(Route::Api, grant.as_slice()), pod());
        batch.request.options.grace_seconds = flag;
        assert_eq!(check(&batch, given), expected, "{given:?} with --grace-period {flag:?} and {grant:?}");
    }
}

#[test]
fn no_grace_needs_no_grant_where_it_stops_nothing() {
    let mut mirror = pod();
    mirror.meta.annotations.push(("kubernetes.io/config.mirror".into(), "hash".into()));
    let unscheduled = || wit::Pod { node_name: None, ..in_phase("Pending") };
    for (case, pod, expected) in [
        ("asks for none", wit::Pod { grace_seconds: 0, ..pod() }, Ok(Plain)),
        ("succeeded", in_phase("Succeeded"), Ok(Plain)),
        ("failed", in_phase("Failed"), Ok(Plain)),
        ("mirror", mirror, Ok(Plain)),
        ("unscheduled", unscheduled(), Ok(Unchanged)),
        ("unscheduled for good", terminating(unscheduled()), Ok(Plain)),
        ("pending on a node", in_phase("Pending"), Err(Needs(ForceDelete))),
        ("terminating", terminating(pod()), Err(Needs(ForceDelete))),
    ] {
        assert_eq!(check(&batch(request(Route::Api, &[]), pod), Some(0)), expected, "{case}");
    }
}

#[test]
fn a_node_is_lost_only_if_it_is_gone_or_out_of_service() {
    let taint = wit::Taint {
        key: "node.kubernetes.io/out-of-service".into(),
        value: "nodeshutdown".into(),
        effect: "NoExecute".into(),
    };
    let unready = || wit::Node { ready: false, ..node() };
    let tainted = |node: wit::Node| wit::Node { taints: vec![taint.clone()], ..node };
    for (case, lookup, node, expected) in [
        ("gone", Lookup::Absent, node(), Ok(NodeLost("a".into()))),
        ("out of service", Lookup::Present(0), tainted(unready()), Ok(NodeLost("a".into()))),
        ("tainted, but ready", Lookup::Present(0), tainted(node()), Err(Needs(ForceDelete))),
        ("only unready", Lookup::Present(0), unready(), Err(Needs(ForceDelete))),
        ("unreadable", Lookup::Unreadable("forbidden".into()), node(), Err(Needs(ForceDelete))),
        ("not read", Lookup::NotAsked, node(), Err(Needs(ForceDelete))),
    ] {
        let mut batch = batch(request(Route::Api, &[]), pod());
        batch.pods[0].node = lookup;
        batch.facts.nodes = vec![node];
        assert_eq!(check(&batch, Some(0)), expected, "{case}");
    }
}

#[test]
fn a_sweep_confirms_a_lost_node_even_for_a_pod_that_asks_for_no_grace() {
    for (operation, expected) in [(Operation::Drain, Plain), (Operation::Sweep, NodeLost("a".into()))] {
        let request = Request { operation, ..request(Route::Delete, &[]) };
        let mut batch = batch(request, wit::Pod { grace_seconds: 0, ..pod() });
        batch.pods[0].node = Lookup::Absent;
        assert_eq!(check(&batch, Some(0)), Ok(expected));
    }
}
