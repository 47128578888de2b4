use bailiff_guest::Lookups;
use bailiff_guest::eviction::Decision::{self, Allow, Hold};
use bailiff_guest::objects::seconds;
use bailiff_guest::selection::Decision::{Start, Wait};
use bailiff_guest::selection::Stage;
use bailiff_guest::testing::{FleetScene, NOW, NodeCandidateBuilder, PodBuilder, Scene, node, pod};

use super::*;

const FREEZE: &str = r#"{"freezes": [{"name": "sale", "start": "2026-01-14", "end": "2026-01-15T06:00"}]}"#;

fn judge(scene: Scene, settings: &str, given: PodBuilder) -> Option<Verdict> {
    scene.pod(given).judge(&Windows::from_settings(settings).unwrap()).get("p").cloned()
}

/// Checks the decision at a time, and until when it stands. Both times are in UTC.
#[track_caller]
fn check(settings: &str, now: &str, decision: Decision, until: &str) {
    let moment = |text: &str| format!("{text}:00Z").parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let verdict = judge(Scene::drain().at(moment(now)), settings, pod("p")).unwrap();
    assert_eq!((verdict.decision, verdict.until), (decision, Some(moment(until))));
}

fn in_berlin(day: &str, start: &str, end: &str) -> String {
    let window = format!(r#"{{"days": ["{day}"], "start": "{start}", "end": "{end}"}}"#);
    format!(r#"{{"timeZone": "Europe/Berlin", "windows": [{window}]}}"#)
}

#[test]
fn a_window_runs_past_midnight_and_excludes_its_end() {
    let night = in_berlin("Sat", "22:00", "04:00");
    check(&night, "2026-01-14T12:00", Hold, "2026-01-17T21:00");
    check(&night, "2026-01-17T21:00", Allow, "2026-01-18T03:00");
    check(&night, "2026-01-18T02:59", Allow, "2026-01-18T03:00");
    check(&night, "2026-01-18T03:00", Hold, "2026-01-24T21:00");
    check(&in_berlin("Wed", "00:00", "00:00"), "2026-01-14T12:00", Allow, "2026-01-14T23:00");
}

#[test]
fn a_window_follows_the_clocks_when_they_change() {
    let night = in_berlin("Sat", "22:00", "04:00");
    check(&night, "2026-03-28T21:00", Allow, "2026-03-29T02:00");
    check(&night, "2026-10-24T20:00", Allow, "2026-10-25T03:00");
}

#[test]
fn a_skipped_time_is_reached_at_the_jump_and_a_repeated_one_the_first_time() {
    check(&in_berlin("Sun", "02:30", "04:00"), "2026-03-29T00:00", Hold, "2026-03-29T01:00");
    check(&in_berlin("Sun", "01:00", "02:30"), "2026-03-29T00:00", Allow, "2026-03-29T01:00");
    check(&in_berlin("Sun", "02:00", "03:00"), "2026-03-22T02:00", Hold, "2026-04-05T00:00");
    check(&in_berlin("Sun", "02:30", "04:00"), "2026-10-25T00:00", Hold, "2026-10-25T00:30");
}

#[test]
fn a_freeze_beats_a_window() {
    let both = r#"{
        "windows": [{"start": "10:00", "end": "14:00"}],
        "freezes": [{"name": "sale", "timeZone": "Asia/Tokyo",
                     "start": "2026-01-14T22:00", "end": "2026-01-17"}]
    }"#;
    check(both, "2026-01-14T12:00", Allow, "2026-01-14T13:00");
    check(both, "2026-01-14T13:00", Hold, "2026-01-17T10:00");
}

#[test]
fn a_freeze_keeps_only_active_pods_and_only_while_it_lasts() {
    assert_eq!(
        judge(Scene::drain(), FREEZE, pod("p")).unwrap().reason.message,
        "pod default/p is under freeze sale, and may go at 2026-01-15T06:00:00Z"
    );
    assert_eq!(judge(Scene::drain(), FREEZE, pod("p").phase("Succeeded")), None);
    assert_eq!(judge(Scene::drain(), FREEZE, pod("p").terminating_since(NOW)), None);
    assert_eq!(judge(Scene::drain().at(NOW + 86_400_000), FREEZE, pod("p")), None);
    let endless = FREEZE.replace("2026-01-15", "9999-12-31");
    assert_eq!(judge(Scene::drain(), &endless, pod("p")).unwrap().decision, Hold);
}

#[test]
fn a_window_binds_only_the_pods_that_it_matches() {
    let settings = r#"{"windows": [
        {"match": {"namespaceSelector": {"matchLabels": {"tier": "data"}}}, "start": "01:00", "end": "02:00"}
    ]}"#;
    let code = |scene, given| judge(scene, settings, given).map(|verdict| verdict.reason.code);
    assert_eq!(code(Scene::drain(), pod("p")), None);
    assert_eq!(
        code(Scene::drain(), pod("p").in_namespace("db", &[("tier", "data")])).unwrap(),
        "outside-window"
    );
    assert_eq!(code(Scene::drain().unreadable(Lookups::NAMESPACE), pod("p")).unwrap(), "match-unreadable");
}

fn pick(scene: FleetScene, settings: &str, given: NodeCandidateBuilder) -> Option<selection::Verdict> {
    scene.node(given).pick(&Windows::from_settings(settings).unwrap()).get("n").cloned()
}

#[test]
fn a_node_starts_only_in_its_window() {
    let settings = r#"{"windows": [{"start": "13:00", "end": "14:00"}]}"#;
    let hours = |hours: u32| NOW + seconds(3600 * hours);
    for (now, decision, until) in [(NOW, Wait, hours(1)), (hours(1), Start, hours(2))] {
        let verdict = pick(FleetScene::roll().at(now), settings, node("n").at_stage(Stage::Waiting)).unwrap();
        assert_eq!((verdict.decision, verdict.until), (decision, Some(until)));
    }
    assert_eq!(pick(FleetScene::roll(), settings, node("n").at_stage(Stage::Draining)), None);
}

#[test]
fn only_a_window_for_all_its_pods_binds_a_node() {
    let is_held = |scope: &str| {
        let settings = format!(r#"{{"windows": [{{"match": {scope}, "start": "01:00", "end": "02:00"}}]}}"#);
        pick(FleetScene::roll(), &settings, node("n").label("pool", "a").at_stage(Stage::Waiting)).is_some()
    };
    assert!(is_held(r#"{"nodeSelector": {"matchLabels": {"pool": "a"}}}"#));
    assert!(!is_held(r#"{"nodeSelector": {"matchLabels": {"pool": "b"}}}"#));
    assert!(!is_held(r#"{"namespaces": ["db"]}"#));
    assert!(!is_held(r#"{"podSelector": {"matchLabels": {"pool": "a"}}}"#));
}

#[test]
fn a_request_that_cannot_wait_is_not_held_but_a_drain_with_a_deadline_is() {
    let in_time = NOW + seconds(18 * 3600 + 15 * 60);
    for (deadline, for_node, for_pod) in [(in_time - 1, Start, Allow), (in_time, Wait, Hold)] {
        let requested = node("n").at_stage(Stage::Waiting).annotated(0, Some(deadline));
        assert_eq!(pick(FleetScene::on_request(), FREEZE, requested).unwrap().decision, for_node);

        let drain = Scene::drain().request(|request| request.deadline = Some(deadline));
        assert_eq!(judge(drain.clone().on_request(), FREEZE, pod("p")).unwrap().decision, for_pod);
        assert_eq!(judge(drain, FREEZE, pod("p")).unwrap().decision, Hold);
    }
}

#[test]
fn mistakes_have_their_path() {
    let path = |settings: &str| Windows::from_settings(settings).err().unwrap().path.join(".");
    assert_eq!(path("{}"), "");
    assert_eq!(path(r#"{"timeZone": "Europe/Atlantis", "windows": []}"#), "timeZone");
    assert_eq!(path(&in_berlin("Caturday", "01:00", "02:00")), "windows.0.days.0");
    assert_eq!(path(&in_berlin("Sat", "25:00", "02:00")), "windows.0.start");
    assert_eq!(path(r#"{"windows": [{"days": [], "start": "01:00", "end": "02:00"}]}"#), "windows.0.days");
    assert_eq!(path(&FREEZE.replace("06:00", "06:00+02:00")), "freezes.0.end");
    assert_eq!(path(&FREEZE.replace("01-15", "01-13")), "freezes.0.end");
}

#[test]
fn no_part_of_a_time_is_ignored() {
    let path = |settings: &str| Windows::from_settings(settings).err().map(|mistake| mistake.path.join("."));
    for start in ["2026-01-17T22:00", "22-04", "22+02", "22:00-04:00"] {
        assert_eq!(path(&in_berlin("Sat", start, "04:00")).as_deref(), Some("windows.0.start"), "{start}");
    }
    for end in ["2026-01-15[Asia/Tokyo]", "2026-01-15T06+02:00", "2026-01-15 06-05"] {
        assert_eq!(path(&FREEZE.replace("2026-01-15T06:00", end)).as_deref(), Some("freezes.0.end"), "{end}");
    }
}
