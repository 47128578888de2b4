use super::*;
use crate::engine::testing::{Bench, node, second};
use crate::view::marks::{FinishedRoll, RollStep};
use crate::view::{Item, Kind, Query};

fn blank(pick: &Pick, until: Proof) -> Rolling {
    Rolling {
        selection: Some(Scope::new(pick).key()),
        ..Rolling::waiting("kernel", "me", "runner", until, second(0))
    }
}

fn marked<M: Mark>(name: &str, mark: &M) -> Arc<Node> {
    let mut node = node(name);
    Arc::make_mut(&mut node).record.meta.annotations.push((M::KEY.to_owned(), mark.encode()));
    node
}

/// One that has finished the roll of this pick.
fn finished(name: &str, pick: &Pick) -> Arc<Node> {
    let Rolling { name: roll, began, selection, at, .. } = blank(pick, Proof::Replaced);
    marked(name, &Rolled::after(&node(name).meta, FinishedRoll { name: roll, began, selection, at }))
}

/// Their names, or why there are none.
fn members(pick: &Pick, until: Proof, nodes: &[Arc<Node>]) -> Result<Vec<String>, Error> {
    let job = Roll { name: Some("kernel".to_owned()), ..Roll::new(pick.clone(), until) };
    let (mut bench, home) = (Bench::default(), Query::all(Kind::NODE));
    bench.list(&home, 0, nodes.iter().cloned().map(Item::Node));
    let nodes = bench.at(0).require(&home)?.unwrap();
    let members = Members::find(&job, &Scope::new(pick), nodes, blank(pick, until))?;
    Ok(members.nodes.iter().map(|node| node.meta.name.clone()).collect())
}

#[test]
fn a_node_that_no_longer_matches_belongs_to_the_selector_that_picked_it() {
    let [old, other] = ["kernel=old", "pool=b"].map(|text| Pick::Selector(text.to_owned()));
    let acting = |pick| Rolling { step: RollStep::Acting, ..blank(pick, Proof::Rebooted) };
    let nodes = [marked("a", &acting(&old)), marked("b", &acting(&other)), node("c")];

    assert_eq!(members(&old, Proof::Rebooted, &nodes).unwrap(), ["a"]);
}

#[test]
fn a_name_may_be_missing_only_if_a_run_with_the_same_names_has_replaced_it() {
    let nodes = [finished("a-new", &Pick::names(["a"])), node("b")];

    assert_eq!(members(&Pick::names(["a"]), Proof::Replaced, &nodes).unwrap(), ["a-new"]);
    assert_eq!(members(&Pick::names(["b"]), Proof::Replaced, &nodes).unwrap(), ["b"]);
    assert!(matches!(members(&Pick::names(["typo"]), Proof::Replaced, &nodes), Err(Error::NotFound(_))));
}

#[test]
fn only_a_fresh_node_of_the_same_role_proves_a_replacement() {
    let mut control_plane = node("old");
    let role = ("node-role.kubernetes.io/control-plane".to_owned(), String::new());
    Arc::make_mut(&mut control_plane).record.meta.labels.push(role);

    assert!(can_replace(&node("new"), Some(&*node("old"))));
    assert!(!can_replace(&node("new"), Some(&*control_plane)));
    assert!(can_replace(&node("old"), Some(&*control_plane)));
    assert!(!can_replace(&finished("new", &Pick::names(["other"])), None));
}
