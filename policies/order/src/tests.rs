use bailiff_guest::Lookups;
use bailiff_guest::drain::Decision::{Block, Evict, Leave, Wait};
use bailiff_guest::testing::{PodBuilder, Scene, pod, workload};

use super::*;

const RULES: &str = r#"{"rules": [
    {"name": "agent", "match": {"podSelector": {"matchLabels": {"app": "agent"}}}, "action": "leave"},
    {"name": "jobs", "match": {"namespaces": ["jobs"]}, "action": "wait"},
    {"name": "web", "match": {"podSelector": {"matchLabels": {"app": "web"}}},
     "wave": -10, "graceSeconds": 5},
    {"name": "data", "match": {"namespaceSelector": {"matchLabels": {"tier": "data"}}},
     "wave": 50, "graceSeconds": 600},
    {"name": "daemons", "daemonSets": true}
]}"#;

fn order() -> Order {
    Order::from_settings(RULES).unwrap()
}

fn evict() -> Verdict {
    Verdict::evict(Reason::new("on-node", "base")).in_wave(0)
}

fn block(code: &str) -> Verdict {
    Verdict::block(Reason::new(code, "base")).otherwise(evict())
}

/// The decision, the wave, and whether they override the base.
fn plan(base: &Verdict, given: PodBuilder) -> Option<(Decision, Option<i32>, bool)> {
    let verdicts = Scene::drain().pod(given).plan_after(base, &order());
    verdicts.get("p").map(|verdict| (verdict.decision, verdict.wave, verdict.overrides_base))
}

fn prescribe(scene: Scene, given: PodBuilder) -> Option<deletion::Verdict> {
    scene.pod(given).prescribe(&order()).get("p").cloned()
}

fn web() -> PodBuilder {
    pod("p").label("app", "web")
}

fn database() -> PodBuilder {
    pod("p").in_namespace("db", &[("tier", "data")])
}

fn daemon() -> PodBuilder {
    pod("p").owned_by(workload("DaemonSet", "logs"))
}

#[test]
fn the_first_matching_rule_applies() {
    assert_eq!(plan(&evict(), database()), Some((Evict, Some(50), false)));
    assert_eq!(plan(&evict(), database().label("app", "agent")), Some((Leave, None, false)));
    assert_eq!(plan(&evict(), pod("p")), None);
}

#[test]
fn an_earlier_wave_never_lifts_a_block() {
    assert_eq!(plan(&evict(), web()), Some((Evict, Some(-10), true)));
    assert_eq!(plan(&block("no-controller"), web()), Some((Evict, Some(-10), false)));
}

#[test]
fn a_pod_is_waited_for_until_it_has_finished() {
    let job = || pod("p").in_namespace("jobs", &[]);
    assert_eq!(plan(&block("no-controller"), job()), Some((Wait, None, true)));
    assert_eq!(plan(&evict(), job().phase("Failed")), None);
    assert_eq!(plan(&evict(), job().annotation("kubernetes.io/config.mirror", "x")), None);
}

#[test]
fn a_daemon_set_pod_goes_last_and_its_replacement_stays() {
    assert_eq!(plan(&block("daemonset"), daemon().label("app", "web")), Some((Evict, Some(200), true)));
    let replacement = daemon().history(|history| history.returns = 1);
    assert_eq!(plan(&block("daemonset"), replacement), Some((Leave, Some(200), true)));
}

#[test]
fn a_daemon_set_pod_still_answers_to_the_other_filters() {
    let with_data = Verdict::leave(Reason::new("daemonset", "base")).otherwise(block("local-data"));
    assert_eq!(plan(&with_data, daemon()), Some((Block, Some(200), true)));
    assert_eq!(plan(&block("daemonset-gone"), daemon().orphaned()), Some((Evict, Some(200), false)));
}

#[test]
fn an_unreadable_namespace_is_not_taken_for_no_match() {
    let blind = || Scene::drain().unreadable(Lookups::NAMESPACE);
    assert_eq!(blind().pod(database()).plan(&order())["p"].decision, Wait);
    assert!(prescribe(blind(), database()).unwrap().refuse);
}

#[test]
fn a_shorter_grace_needs_the_grant_and_the_users_flag_wins() {
    let grace = |verdict: deletion::Verdict| (verdict.grace_seconds, verdict.overrides_base);
    assert_eq!(prescribe(Scene::drain(), database()).map(grace), Some((Some(600), false)));
    assert!(prescribe(Scene::drain(), web()).unwrap().refuse);
    assert_eq!(prescribe(Scene::drain().granting("shorten-grace"), web()).map(grace), Some((Some(5), true)));
    assert_eq!(
        prescribe(Scene::drain().options(|options| options.grace_seconds = Some(9)), database()),
        None
    );
    assert_eq!(prescribe(Scene::of(Operation::Delete), database()), None);
}

#[test]
fn mistakes_have_their_path() {
    let path = |keys: &str| {
        let settings = format!(r#"{{"rules": [{{"name": "a", {keys}}}]}}"#);
        Order::from_settings(&settings).err().unwrap().path.join(".")
    };
    assert_eq!(path(r#""action": "leave", "wave": 1"#), "rules.0.wave");
    assert_eq!(path(r#""action": "wait", "daemonSets": true"#), "rules.0.action");
    assert_eq!(path(r#""graceSeconds": 0"#), "rules.0.graceSeconds");
    assert_eq!(path(r#""match": {"pods": {}}"#), "rules.0.match.pods");
}
