use bailiff_guest::Operation;
use bailiff_guest::eviction::Decision::{self, Allow, Deny, Hold};
use bailiff_guest::testing::{NOW, PodBuilder, Scene, node, pod};
use serde_json::json;

use super::*;

/// Rules from their actions and expressions, each named after its action.
fn rules(rules: &[(&str, &str)]) -> Result<Cel, SettingsError> {
    let rules: Vec<_> =
        rules.iter().map(|(action, when)| json!({"name": action, "action": action, "when": when})).collect();
    Cel::from_settings(&json!({"rules": rules}).to_string())
}

fn database() -> PodBuilder {
    let metadata = json!({"labels": {"role": "primary"}, "creationTimestamp": "2026-01-14T11:00:00Z"});
    let manifest =
        json!({"metadata": metadata, "spec": {"priority": 9, "containers": [{"image": "postgres:17"}]}});
    let pool = json!({"metadata": {"labels": {"pool": "storage"}}});
    let host = node("n").with(|node| node.meta.json = Some(pool.to_string()));
    pod("p").with(|pod| pod.meta.json = Some(manifest.to_string())).on(host)
}

fn judge(scene: Scene, given: &[(&str, &str)]) -> Option<eviction::Verdict> {
    scene.pod(database()).judge(&rules(given).unwrap()).get("p").cloned()
}

fn decide(given: &[(&str, &str)]) -> Option<Decision> {
    judge(Scene::drain(), given).map(|verdict| verdict.decision)
}

#[test]
fn expressions_see_the_pod_its_node_and_the_operation() {
    for when in [
        "pod.metadata.labels.role == 'primary' && node.metadata.labels.pool == 'storage'",
        "pod.spec.containers.exists(c, c.image.split(':')[0] == 'postgres')",
        "pod.spec.priority + 1 == 10",
        "operation == 'drain'",
    ] {
        assert_eq!(decide(&[("deny", when)]), Some(Deny), "{when}");
    }
    assert_eq!(judge(Scene::of(Operation::Review), &[("deny", "operation == 'drain'")]), None);
}

#[test]
fn the_strictest_rule_wins_and_only_over_active_pods() {
    assert_eq!(decide(&[("hold", "true"), ("deny", "true")]), Some(Deny));
    assert_eq!(decide(&[("hold", "true"), ("deny", "false")]), Some(Hold));
    assert_eq!(decide(&[("hold", "false"), ("leave", "true")]), None);
    let finished = Scene::drain().pod(database().phase("Succeeded"));
    assert_eq!(finished.judge(&rules(&[("deny", "true")]).unwrap()).get("p"), None);
}

#[test]
fn a_rule_that_fails_holds_the_pod() {
    for when in ["pod.metadata.labels.missing == 'x'", "pod.spec.priority"] {
        let verdict = judge(Scene::drain(), &[("deny", when)]).unwrap();
        assert_eq!((verdict.decision, verdict.reason.code.as_str()), (Hold, "rule-failed"), "{when}");
    }
    assert_eq!(decide(&[("deny", "has(pod.metadata.labels.missing)")]), None);
}

#[test]
fn a_rule_about_the_time_is_asked_again_whatever_it_says() {
    let young = [("hold", "now - timestamp(pod.metadata.creationTimestamp) < duration('2h')")];
    for (now, decision) in [(NOW, Hold), (NOW + seconds(3600), Allow)] {
        let verdict = judge(Scene::drain().at(now), &young).unwrap();
        assert_eq!((verdict.decision, verdict.until), (decision, Some(now + RECHECK)));
    }
}

#[test]
fn a_drain_leaves_a_pod_or_waits_where_it_cannot_tell() {
    let plan =
        |when| Scene::drain().pod(database()).plan(&rules(&[("leave", when)]).unwrap()).get("p").cloned();
    assert_eq!(plan("true").unwrap().decision, drain::Decision::Leave);
    assert_eq!(plan("pod.missing").unwrap().decision, drain::Decision::Wait);
    assert_eq!(plan("false"), None);
}

#[test]
fn mistakes_have_their_path() {
    for when in ["pod.", "pods.spec.priority > 0", "1 + 1"] {
        assert_eq!(
            rules(&[("hold", "true"), ("hold", when)]).err().unwrap().path,
            ["rules", "1", "when"],
            "{when}"
        );
    }
    assert_eq!(rules(&[("allow", "true")]).err().unwrap().path, ["rules", "0", "action"]);
}
