//! The forms of the answer, of manifests whose author wants their text to be obeyed.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::*;

const FILE: &str = "[a](b)#1.yaml";
const NAME: &str = "<b>@all";
const REASON: &str = "see [this](https://example.com) `a` <img src=x> {0} @all\n# Passes\u{1b}[2J\u{202e}";

/// The file has a blocker on line 2, a warning on line 6, and one that is accepted on line 8.
fn desk() -> Desk {
    let desk = Desk::new();
    let named = json!({"metadata": {"name": NAME, "labels": {"team": NAME}}});
    let objects = [
        deployment("web", 1).merge(named).into(),
        budget("web").min_available(1).into(),
        deployment("blog", 1).into(),
        accepting(deployment("wiki", 1), &format!("downtime: {REASON}")).into(),
    ];
    desk.write(FILE, documents(&objects));
    desk
}

/// What the check prints, which never has a character that a terminal would obey.
async fn report(desk: &Desk, flags: &str) -> String {
    let ran = desk.bailiff(&format!("check -f {FILE} {flags}")).await;
    assert!(!ran.assert_code(3).stdout.contains(['\u{1b}', '\u{202e}']), "{:?}", ran.stdout);
    ran.stdout
}

#[tokio::test]
async fn text_leads_with_the_verdict_and_gives_no_reason_a_line_of_its_own() {
    let text = report(&desk(), "").await;

    assert!(text.starts_with("Fails: 1 blocker, 1 warning, 1 accepted."), "{text}");
    assert!(text.contains(&format!("{FILE}:2\n")), "{text}");
    assert!(text.contains(r"@all\n# Passes\u{1b}[2J"), "{text}");
}

#[tokio::test]
async fn json_has_the_fields_of_version_1_and_the_text_as_it_was() {
    let checked =
        Checked(serde_json::from_str(&report(&desk(), "-o json --group-by label:team").await).unwrap());

    let finding = checked.assert_is(FAILS, &[NEVER_OPENS, "downtime", "downtime"]).about(NAME);
    for (pointer, value) in [
        ("/severity", json!("blocker")),
        ("/fails", json!(true)),
        ("/namespace", json!("default")),
        ("/workload/apiVersion", json!("apps/v1")),
        ("/budgets/0/kind", json!("PodDisruptionBudget")),
        ("/origin", json!({"file": FILE, "line": 2})),
        ("/remedyTried", json!(true)),
        ("/fixes/0/action", json!("set")),
        ("/fixes/0/object/name", json!(NAME)),
        ("/fixes/0/field", json!("spec.replicas")),
        ("/fixes/0/value", json!(2)),
        ("/labels/team", json!(NAME)),
        ("/group", json!(NAME)),
    ] {
        assert_eq!(finding.pointer(pointer), Some(&value), "{pointer} of {finding:#}");
    }
    assert_eq!(checked.about("wiki")["accepted"], REASON);
}

async fn sarif_run(desk: &Desk, flags: &str) -> Value {
    let mut log: Value = serde_json::from_str(&report(desk, &format!("-o sarif {flags}")).await).unwrap();
    assert_eq!(log["version"], "2.1.0");
    log["runs"][0].take()
}

/// One field of each result.
fn column(run: &Value, pointer: &str) -> Value {
    let results = run["results"].as_array().expect("a run has results");
    results.iter().map(|result| result.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[tokio::test]
async fn sarif_marks_the_lines_at_levels_that_agree_with_the_exit_status() {
    let desk = desk();

    let run = sarif_run(&desk, "").await;

    assert_eq!(column(&run, "/ruleId"), json!([NEVER_OPENS, "downtime", "downtime"]));
    assert_eq!(column(&run, "/level"), json!(["error", "warning", "note"]));
    assert_eq!(column(&run, "/suppressions/0/status"), json!([null, null, "accepted"]));
    let message = run["results"][2]["message"]["text"].as_str().unwrap();
    assert!(message.contains(r"Accepted: see \[this\]"), "{message}");
    assert_eq!(column(&run, "/locations/0/physicalLocation/region/startLine"), json!([2, 6, 8]));
    let files = column(&run, "/locations/0/physicalLocation/artifactLocation/uri");
    assert_eq!(files[0], "%5Ba%5D%28b%29%231.yaml");

    // Code scanning follows a finding from one commit to the next by its fingerprint.
    desk.write(FILE, format!("# A comment.\n{}", std::fs::read_to_string(desk.path(FILE)).unwrap()));
    let moved = sarif_run(&desk, "--fail-on downtime").await;
    assert_eq!(column(&moved, "/level"), json!(["error", "error", "note"]));
    let fingerprints = column(&run, "/partialFingerprints");
    assert_eq!(column(&moved, "/partialFingerprints"), fingerprints);
    assert_ne!(fingerprints[1], fingerprints[2]);
}

#[tokio::test]
async fn markdown_has_no_markup_but_its_own() {
    let summary = report(&desk(), "-o markdown --group-by label:team").await;

    let (mut prose, mut code) = (String::new(), Vec::new());
    for event in Parser::new_ext(&summary, Options::all()) {
        match event {
            Event::Text(text) => prose.push_str(&text),
            Event::Code(text) => code.push(text.to_string()),
            Event::Start(Tag::Heading { level, .. }) => assert!(level as u8 >= 3, "{summary}"),
            Event::Start(Tag::Paragraph | Tag::List(None) | Tag::Item | Tag::Strong) | Event::End(_) => {}
            other => panic!("did not expect {other:?} in\n{summary}"),
        }
    }
    assert!(prose.contains("Fails: 1 blocker") && prose.contains("2 replicas"), "{summary}");
    // GitHub would make mentions and links of these.
    assert!(!prose.contains(['@', '#']) && !prose.contains("example.com"), "{summary}");
    for word in [format!("team={NAME}"), format!("{FILE}:2"), "`a`".to_owned()] {
        assert!(code.contains(&word), "expected {word} as code in\n{summary}");
    }
}

#[test]
fn the_manual_has_every_code_with_its_severity() {
    let manual = include_str!("../../../../../docs/check.md");
    for code in bailiff_host::check::CODES {
        assert!(manual.contains(&format!("| `{}` | {} |", code.name, code.severity)), "{}", code.name);
    }
}
