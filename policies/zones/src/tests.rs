use bailiff_guest::eviction::Decision::{self, Allow, Hold};
use bailiff_guest::eviction::{Exclusive, Usage};
use bailiff_guest::objects::Object;
use bailiff_guest::testing::{NOW, PodBuilder, Scene, Verdicts, node, object, pod, workload};
use serde_json::{Value, json};

use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";

fn member(name: &str, zone: &str) -> PodBuilder {
    pod(name)
        .label("group", "ingester")
        .owned_by(workload("StatefulSet", zone))
        .on(node(zone).label(ZONE, zone))
}

/// The StatefulSet of zone `a`, which wants two pods.
fn stateful_set(placement: Value) -> Object {
    let template = json!({"metadata": {"labels": {"group": "ingester"}}, "spec": placement});
    let mut set = object("apps/v1", "StatefulSet", "a");
    set.meta.json = Some(json!({"spec": {"replicas": 2, "template": template}}).to_string());
    set
}

fn affinity(zones: &[&str]) -> Value {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones}]});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    json!({"affinity": {"nodeAffinity": required}})
}

fn judge(scene: Scene) -> Verdicts<Verdict> {
    scene.judge(&Zones::from_settings(r#"{"groupLabel": "group"}"#).unwrap())
}

/// The decisions for a healthy pod of zone `a` and one of zone `b`.
fn decide(scene: Scene) -> [Decision; 2] {
    let verdicts = judge(scene.pod(member("a-0", "a")).pod(member("b-0", "b")));
    ["a-0", "b-0"].map(|name| verdicts[name].decision)
}

#[test]
fn healthy_and_terminating_pods_claim_their_group_for_their_zone() {
    let verdicts =
        judge(Scene::drain().pod(member("a-0", "a")).pod(member("a-1", "a").terminating_since(NOW)));
    let key = "zones/group=ingester in namespace default".to_owned();
    let turn = Usage::Exclusive(Exclusive { key, value: "a".into() });
    assert_eq!([&verdicts["a-0"].claims[0].usage, &verdicts["a-1"].claims[0].usage], [&turn; 2]);
    assert_eq!(decide(Scene::drain()), [Allow, Allow]);
}

#[test]
fn a_disrupted_zone_holds_the_others() {
    assert_eq!(decide(Scene::drain().peer(member("a-1", "a").unready())), [Allow, Hold]);
    assert_eq!(decide(Scene::drain().peer(member("b-1", "b").terminating_since(NOW))), [Hold, Allow]);
    assert_eq!(decide(Scene::drain().peer(member("c-0", "c").unready())), [Hold, Hold]);
    assert_eq!(decide(Scene::drain().peer(member("c-0", "c").phase("Succeeded"))), [Allow, Allow]);
    assert_eq!(
        decide(Scene::drain().peer(member("c-0", "c").unready().label("group", "store"))),
        [Allow, Allow]
    );
}

#[test]
fn a_missing_or_unscheduled_pod_counts_in_every_zone_unless_it_is_pinned_to_one() {
    for scene in [Scene::drain(), Scene::drain().peer(member("a-1", "a").unscheduled())] {
        let placed = |placement| decide(scene.clone().object(stateful_set(placement)));
        assert_eq!(placed(json!({"nodeSelector": {ZONE: "a"}})), [Allow, Hold]);
        assert_eq!(placed(affinity(&["a"])), [Allow, Hold]);
        assert_eq!(placed(affinity(&["a", "b"])), [Hold, Hold]);
        assert_eq!(placed(json!({})), [Hold, Hold]);
    }
    assert_eq!(
        decide(Scene::drain().peer(member("a-1", "a")).object(stateful_set(json!({})))),
        [Allow, Allow]
    );
}

#[test]
fn pods_that_are_down_or_in_no_group_are_not_held() {
    let scene =
        Scene::drain().pod(member("a-0", "a").unready()).pod(member("b-0", "b").unready()).pod(pod("web"));
    let verdicts = judge(scene);
    assert_eq!(["a-0", "b-0", "web"].map(|name| verdicts.get(name)), [None; 3]);
}

#[test]
fn what_is_not_known_holds() {
    let code = |scene: Scene, given| judge(scene.pod(given))["p"].reason.code.clone();
    assert_eq!(code(Scene::drain(), member("p", "a").on(node("unlabelled"))), "zone-unknown");
    let without_json = object("apps/v1", "StatefulSet", "a");
    assert_eq!(code(Scene::drain().object(without_json), member("p", "a")), "group-unreadable");
}

#[test]
fn the_group_label_is_required_unless_only_nodes_are_ordered() {
    for settings in ["{}", r#"{"nodesOnly": true, "groupLabel": "group"}"#] {
        assert_eq!(Zones::from_settings(settings).err().unwrap().path, ["groupLabel"]);
    }
    let nodes_only = Zones::from_settings(r#"{"nodesOnly": true}"#).unwrap();
    assert_eq!(Scene::drain().pod(member("a-0", "a")).judge(&nodes_only).get("a-0"), None);
}
