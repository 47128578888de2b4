//! `selection`, from the policies' answers to the rulings.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::view::{Item, Kind};
use crate::wit::selection::Decision::{Start, Wait};
use crate::wit::selection::{self, Ask, Claim, Extent, Fleet, Share, Stage, Usage};
use crate::{Drain, Job, Pick, Policies, Policy, Sandbox};

/// Of the one waiting node `a`.
fn fleet() -> Fleet {
    let item = Item::from_json(&Kind::NODE, &json!({"metadata": {"name": "a", "uid": "a"}})).unwrap();
    let candidate = selection::Candidate {
        node: item.node().unwrap().record.clone(),
        conditions: Vec::new(),
        kubelet_version: String::new(),
        stage: Stage::Waiting,
        drain_request: None,
        budgets: Ok(Vec::new()),
        other: Vec::new(),
    };
    Fleet {
        request: Job::Drain(&Drain::new(Pick::names(["a"]))).request(Timestamp::UNIX_EPOCH),
        now: 0,
        acts: true,
        size: 1,
        extent: Extent::All,
        nodes: vec![candidate],
        budgets: Vec::new(),
        other: Vec::new(),
    }
}

fn reason(code: &str) -> wit::Reason {
    wit::Reason { code: code.into(), message: "test".into(), remedy: None }
}

fn verdict(decision: selection::Decision) -> selection::Verdict {
    selection::Verdict {
        uid: "a".into(),
        decision,
        reason: reason("test"),
        overrides_base: false,
        until: None,
        rank: None,
        claims: Vec::new(),
        ask: None,
        other: Vec::new(),
    }
}

fn claiming(decision: selection::Decision, code: &str) -> selection::Verdict {
    let usage = Usage::Units(Share { key: "k".into(), capacity: 1 });
    selection::Verdict { claims: vec![Claim { usage, when_full: reason(code) }], ..verdict(decision) }
}

fn asking(code: &str, priority: i32, deadline: Option<i64>, withheld: bool) -> selection::Verdict {
    let ask = Ask { reason: reason(code), priority, deadline, withheld };
    selection::Verdict { ask: Some(ask), ..verdict(Start) }
}

/// The first verdict is the base's. Each policy is named by its place.
fn rule(verdicts: impl IntoIterator<Item = selection::Verdict>) -> Result<SelectionRuling, PolicyError> {
    let mut answers = verdicts.into_iter().enumerate().map(|(place, verdict)| Attributed {
        by: Author { name: place.to_string(), digest: "sha256:0".into() },
        value: vec![verdict],
    });
    let answers = Opinions { base: answers.next().unwrap(), added: answers.collect() };
    PickNodes { fleet: &fleet() }.rule(answers).map(|mut rulings| rulings.remove(0))
}

/// It has no `selection`, and does not need idle nodes.
fn pace() -> Policy {
    Sandbox::with_cache(None).load("pace").unwrap()
}

#[test]
fn a_node_waits_for_any_policy_but_a_base_that_is_overridden() {
    let overriding = || selection::Verdict { overrides_base: true, ..claiming(Start, "full") };
    let decided = |verdicts: &[selection::Verdict]| {
        let SelectionRuling { ruling, claims, .. } = rule(verdicts.iter().cloned()).unwrap();
        (*ruling.decision, ruling.reason.policy.unwrap(), claims.len())
    };
    assert_eq!(decided(&[claiming(Wait, "full"), verdict(Start)]), (Wait, "0".into(), 1));
    assert_eq!(decided(&[claiming(Wait, "full"), overriding()]), (Start, "1".into(), 2));
    assert_eq!(decided(&[verdict(Start), overriding(), claiming(Wait, "full")]), (Wait, "2".into(), 2));
}

#[test]
fn the_highest_added_rank_comes_before_that_of_the_base() {
    let rank = |ranks: &[Option<i32>]| {
        rule(ranks.iter().map(|&rank| selection::Verdict { rank, ..verdict(Start) })).unwrap().rank
    };
    assert_eq!(rank(&[None]), (0, 0));
    assert_eq!(rank(&[Some(7), None]), (0, 7));
    assert_eq!(rank(&[Some(7), Some(-3), None, Some(-1)]), (-1, 7));
}

#[test]
fn the_most_urgent_real_ask_wins_in_any_order() {
    let from_the_weakest = [
        asking("withheld", 9, Some(1), true),
        asking("routine", 0, None, false),
        asking("important", 5, None, false),
        asking("due", 0, Some(20), false),
        asking("due-sooner", -1, Some(10), false),
    ];
    for strongest in 0..from_the_weakest.len() {
        let asks = &from_the_weakest[..=strongest];
        for ruling in [rule(asks.iter().cloned()), rule(asks.iter().rev().cloned())] {
            assert_eq!(ruling.unwrap().ask.map(|ask| ask.value), asks[strongest].ask);
        }
    }
}

#[test]
fn a_verdict_that_breaks_the_contract_is_blamed_on_its_policy() {
    let wishing = selection::Verdict { other: vec![("warn".into(), String::new())], ..verdict(Start) };
    for (broken, words) in [
        (claiming(Start, ""), "without a reason"),
        (asking("", 0, None, false), "without a reason"),
        (wishing, "asks for warn"),
        (selection::Verdict { uid: "b".into(), ..verdict(Start) }, "was not shown"),
    ] {
        let error = rule([verdict(Start), broken]).unwrap_err();
        assert!(error.policy() == "1" && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_base_without_the_interface_lets_every_node_start_and_is_not_called() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let kept = seen.clone();
    let policies = Policies::new(pace()).observed_by(move |each| kept.lock().unwrap().push(each.clone()));

    let ruling = policies.pick(&fleet()).unwrap().remove(0);

    assert_eq!((*ruling.ruling.decision, ruling.rank), (Start, (0, 0)));
    let evaluation = seen.lock().unwrap().remove(0);
    assert_eq!((evaluation.verdicts.len(), evaluation.costs.len()), (1, 0));
}

#[test]
fn the_ask_of_a_policy_that_does_not_need_idle_nodes_is_not_read() {
    let mut answer = vec![asking("sick", 0, None, false)];
    PickNodes { fleet: &fleet() }.discard_unread(&pace(), &mut answer).unwrap();
    assert_eq!(answer, [verdict(Start)]);
}
