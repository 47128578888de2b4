use serde_json::{Value, json};

use super::*;
use crate::engine::fleet::requests::testing::{node, rolling, triggered};
use crate::engine::testing::{Bench, second};
use crate::engine::write::Write;
use crate::view::Kind;

fn first_seen(bench: &mut Bench, node: &Arc<Node>) -> Requested {
    let mut request = Requested::new(&mut bench.at(0), node, node.drain_request().unwrap());
    request.refresh(&mut bench.at(0), node);
    request
}

/// Its request is urgent from second 100.
fn due(mut annotations: Value) -> Value {
    annotations["bailiff/drain"] = json!("spot");
    annotations["bailiff/drain-deadline"] = json!(second(1000));
    annotations
}

#[test]
fn an_uncordon_overrules_only_what_had_been_asked_for() {
    let mut with_deadline = triggered();
    with_deadline["deadline"] = json!(second(60));
    let later = [
        (json!({"bailiff/triggered": triggered()}), Phase::Uncordoned),
        (json!({"bailiff/triggered": triggered(), "bailiff/drain": ""}), Phase::Queued),
        (json!({"bailiff/triggered": with_deadline}), Phase::Queued),
    ];
    for (annotations, phase) in later {
        let mut bench = Bench::default();
        let uncordoned = node(&json!({"bailiff/triggered": triggered()}), Some("Drained"), false);
        let mut request = first_seen(&mut bench, &uncordoned);
        assert_eq!(request.phase(), Some(Phase::Uncordoned));

        for at in [1, 2] {
            request.refresh(&mut bench.at(at), &node(&annotations, Some("Uncordoned"), false));
        }

        assert_eq!(request.phase(), Some(phase), "{annotations}");
        assert_eq!(request.is_due(&bench.at(2), false), phase == Phase::Queued);
    }
}

#[test]
fn another_persons_cordon_comes_and_goes_while_a_request_waits() {
    let (mut bench, asked) = (Bench::default(), json!({"bailiff/drain": ""}));
    let mut request = first_seen(&mut bench, &node(&asked, Some("Queued"), true));

    request.refresh(&mut bench.at(1), &node(&asked, Some("Queued"), false));

    assert_eq!(request.phase(), Some(Phase::Queued));
}

#[test]
fn an_urgent_drain_passes_a_roll_that_has_not_come_to_the_node() {
    let waits = |step: &str, phase: &str, at: u64| {
        let annotations = due(json!({"bailiff/rolling": rolling("kernel", step, false)}));
        let mut bench = Bench::default();
        let request = first_seen(&mut bench, &node(&annotations, Some(phase), true));
        request.roll_ahead(&bench.at(at)).is_some()
    };
    assert!(!waits("waiting", "Queued", 100));
    assert!(waits("waiting", "Queued", 99));
    assert!(waits("acting", "Queued", 100));
    assert!(waits("waiting", "Drained", 100), "its action would write over the roll's mark");
}

#[test]
fn a_near_deadline_cuts_a_long_rest_short() {
    let mut bench = Bench::default();
    let mut request = first_seen(&mut bench, &node(&due(json!({})), Some("TimedOut"), true));
    request.tries = 5;

    request.rest(&mut bench.at(0));

    assert_eq!([99, 100].map(|at| request.is_due(&bench.at(at), false)), [false, true]);
}

#[test]
fn a_drain_that_has_failed_needs_a_new_turn() {
    let is_under_way = |step: &str, phase: &str| {
        let annotations =
            json!({"bailiff/drain": "", "bailiff/rolling": rolling(Rolling::ON_REQUEST, step, false)});
        first_seen(&mut Bench::default(), &node(&annotations, Some(phase), true)).is_under_way(true)
    };
    assert!(!is_under_way("draining", "TimedOut"));
    assert!(is_under_way("draining", "Draining"));
    assert!(is_under_way("acting", "TimedOut"));
}

#[test]
fn a_mark_with_no_cordon_comes_off_before_the_node_gets_a_turn() {
    for (step, is_cordoned, goes_on) in
        [("draining", false, false), ("draining", true, true), ("settling", false, true)]
    {
        let marked =
            json!({"bailiff/drain": "", "bailiff/rolling": rolling(Rolling::ON_REQUEST, step, false)});
        let mut bench = Bench::default();
        let mut request = first_seen(&mut bench, &node(&marked, Some("CalledOff"), is_cordoned));
        let mut tick = bench.at(1);

        request.report(&mut tick, &Query::all(Kind::NODE));

        let unmarks = |write: &Write| matches!(write, Write::Mark(it) if it.annotations.contains(&(Rolling::KEY, None)));
        assert_eq!(tick.writes.iter().any(unmarks), !goes_on, "{step}, {is_cordoned}");
        assert_eq!(request.is_due(&tick, true), goes_on, "{step}, {is_cordoned}");
        assert!(request.is_out());

        request.refresh(&mut tick, &node(&json!({"bailiff/drain": ""}), Some("CalledOff"), false));

        assert!(request.is_due(&tick, true) && !request.is_under_way(true) && !request.is_out());
    }
}

#[test]
fn a_blocked_node_that_is_queued_again_says_what_it_waits_for() {
    let mut bench = Bench::default();
    let mut request = first_seen(&mut bench, &node(&json!({"bailiff/drain": ""}), Some("Blocked"), false));
    assert!(request.is_blocked_in_service());

    request.requeue(&Reason::new("too-many-out", "another node is out"));

    assert_eq!(request.phase(), Some(Phase::Queued));
    assert!(request.is_due(&bench.at(0), false));
    assert!(request.status.unwrap().message.contains("another node is out"));
}

#[test]
fn a_request_that_is_called_off_keeps_its_room_if_its_cordon_may_be_unseen() {
    let marked = json!({"bailiff/rolling": rolling(Rolling::ON_REQUEST, "draining", false)});
    for (phase, annotations, keeps_room) in
        [("Draining", json!({}), true), ("Queued", json!({}), false), ("Draining", marked, false)]
    {
        let asked = node(&json!({"bailiff/drain": ""}), Some(phase), phase == "Draining");
        let request = first_seen(&mut Bench::default(), &asked);

        let doubt = request.parting_doubt(&node(&annotations, None, false));

        assert_eq!(doubt.is_some(), keeps_room, "{phase} {annotations}");
    }
}

#[test]
fn a_policy_sees_its_own_request_beside_an_annotation() {
    let both = node(&json!({"bailiff/triggered": triggered(), "bailiff/drain": ""}), None, false);
    let request = first_seen(&mut Bench::default(), &both);

    let askers = [request.shown_in_survey(), request.shown_in_lineup()].map(|it| it.request.unwrap().policy);

    assert_eq!(askers, [Some("test".to_owned()), None]);
}
