use serde_json::json;

use super::*;
use crate::engine::fleet::requests::testing::{node, rolling, triggered};
use crate::engine::testing::{Bench, by_policy};
use crate::engine::write::Write;
use crate::view::Kind;
use crate::view::marks::Rolling;

/// The policies have answered, with an ask for this reason if any.
fn answered(code: Option<&str>, only_reports: bool) -> Triggers {
    let ask = code.map(|code| {
        let reason = wit::Reason { code: code.to_owned(), message: "it is sick".to_owned(), remedy: None };
        ("a".to_owned(), by_policy(Ask { reason, priority: 0, deadline: None, withheld: false }))
    });
    Triggers { asks: Some(ask.into_iter().collect()), only_reports, ..Triggers::default() }
}

/// What becomes of the node's mark at this second.
fn fate(mut triggers: Triggers, node: &Arc<Node>, at: u64) -> &'static str {
    let mut bench = Bench::default();
    let mut tick = bench.at(at);
    triggers.mark(&mut tick, &Query::all(Kind::NODE), std::iter::once(node), None);
    let written = tick.writes.iter().find_map(|write| match write {
        Write::Mark(marking) => Some(marking.annotations[0].1.is_some()),
        _ => None,
    });
    written.map_or("unchanged", |is_set| if is_set { "written" } else { "removed" })
}

#[test]
fn a_server_that_only_reports_goes_on_only_with_what_is_begun() {
    let marked = json!({"bailiff/triggered": triggered()});
    let (waiting, begun) = (node(&marked, Some("Queued"), false), node(&marked, Some("Draining"), true));
    let triggers = || answered(Some("sick"), true);

    assert_eq!([fate(triggers(), &waiting, 0), fate(triggers(), &begun, 0)], ["removed", "unchanged"]);
    assert_eq!([triggers().asks_for(&waiting), triggers().asks_for(&begun)], [false, true]);
}

#[test]
fn an_ask_that_is_only_reported_keeps_no_node_from_being_well() {
    let annotated =
        json!({"bailiff/drain": "", "bailiff/rolling": rolling(Rolling::ON_REQUEST, "recovering", false)});
    let rebooted = node(&annotated, Some("Recovering"), true);
    let objects = |only_reports| answered(Some("sick"), only_reports).objection(&rebooted).is_some();
    assert_eq!([objects(true), objects(false)], [false, true]);
}

#[test]
fn with_its_cause_gone_a_node_is_let_go_only_if_its_action_came_to_nothing() {
    let cases = [
        ("acting", true, "removed"),
        ("acting", false, "unchanged"),
        ("recovering", true, "unchanged"),
        ("settling", true, "unchanged"),
    ];
    for (step, has_failed, expected) in cases {
        let visit = rolling(Rolling::ON_REQUEST, step, has_failed);
        let visited = node(&json!({"bailiff/triggered": triggered(), "bailiff/rolling": visit}), None, true);
        assert_eq!(fate(answered(None, false), &visited, 0), expected, "{step}, {has_failed}");
    }
}

#[test]
fn a_node_is_not_taken_again_within_an_hour_of_its_action() {
    let fate_at = |phase, at| fate(answered(Some("sick"), false), &node(&json!({}), Some(phase), false), at);
    assert_eq!([fate_at("Completed", 3599), fate_at("Completed", 3600)], ["unchanged", "written"]);
    assert_eq!(fate_at("CalledOff", 1), "written");
}

#[test]
fn an_action_at_the_end_of_time_is_one_within_the_hour() {
    let mut completed = node(&json!({}), Some("Completed"), false);
    Arc::make_mut(&mut completed).drain_status_at = Some(Timestamp::MAX);

    assert_eq!(fate(answered(Some("sick"), false), &completed, 0), "unchanged");
}

#[test]
fn a_mark_follows_its_policy_to_another_code() {
    let marked = node(&json!({"bailiff/triggered": triggered()}), None, false);
    let fates = ["sick", "old"].map(|code| fate(answered(Some(code), false), &marked, 0));
    assert_eq!(fates, ["unchanged", "written"]);
}
