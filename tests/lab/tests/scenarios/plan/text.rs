//! The answer as a person reads it.

use super::*;

/// About two screens.
const MAX_LINES: usize = 120;
const MAX_WIDTH: usize = 300;

#[tokio::test]
async fn a_plans_text_leads_with_the_verdict_and_says_what_to_do() {
    let open = Sketch::guarded(|web| web);
    let closed = open.clone().protected(budget("web").min_available(2));
    let unknown = Sketch::guarded(|web| web.finalizer("example.com/backup"));
    for (sketch, code, lead, detail) in [
        (open, 0, "Finishes", "estimate"),
        (closed, 3, "Sticks", "loosen"),
        (unknown, 5, "Cannot tell", "example.com/backup"),
    ] {
        let ran = sketch.plan_as_text("a").await;
        ran.assert_code(code).assert_says(detail);
        assert!(ran.stdout.starts_with(lead), "expected {lead:?} at the start of\n{}", ran.stdout);
    }
}

/// Seventy nodes are just enough for the text to exceed [`MAX_LINES`] if its lists were not cut short.
#[tokio::test]
async fn a_plan_for_many_nodes_stays_readable_and_its_json_has_them_all() {
    let mut sketch = Sketch::of_nodes(&["spare"]);
    for index in 0..70 {
        let (home, app) = (format!("node-{index:03}"), format!("app-{index:03}"));
        sketch =
            sketch.with(node(&home).label("pool", "old")).running(replica_set(&app, 1), &[home.as_str()]);
        if index % 5 == 0 {
            sketch = sketch.protected(budget(&app).min_available(1));
        }
    }
    let args = "-l pool=old --max-nodes 14";

    for (flags, code) in [("", 3), ("--disable-eviction", 0)] {
        let ran = sketch.plan_as_text(&format!("{args} {flags}")).await;
        let text = &ran.assert_code(code).stdout;
        assert!(text.lines().count() <= MAX_LINES, "too long:\n{text}");
        assert!(text.lines().all(|line| line.chars().count() <= MAX_WIDTH), "too wide:\n{text}");
    }
    let plan = sketch.plan(args).await;
    assert_eq!((plan.list("nodes").len(), plan.blocked_pods().len()), (70, 14));
}

#[tokio::test]
async fn control_characters_in_a_files_names_stay_text() {
    let name = "odd\u{1b}[2J\u{7}\u{9b}\r\nFinishes\u{202e}";
    let is_unsafe =
        |character: char| character != '\n' && (character.is_control() || character == '\u{202e}');
    let sketch = Sketch::of_nodes(&["a"]).running(pod(name).label("app", "odd"), &["a"]);

    // As a blocker, and then as a loss and in the timeline.
    for (args, code) in [("a", 3), ("a --force", 0)] {
        let ran = sketch.plan_as_text(args).await;
        ran.assert_code(code).assert_says("odd");
        let text = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!text.contains(is_unsafe) && !text.contains("\nFinishes"), "{text:?}");
    }
    let json = sketch.plan_as_text("a -o json").await;
    assert!(!json.stdout.contains(is_unsafe), "{:?}", json.stdout);
    assert!(Plan::of_files(&json).blocked_pods().contains(name), "{:?}", json.stdout);
}

#[tokio::test]
async fn a_plans_text_leads_with_the_worst_that_happens() {
    let with_spare = Sketch::of_nodes(&["a", "b"]).running(deployment("api", 1), &["a"]);
    let stranded = deployment("web", 2).selecting_nodes("pool", "web");
    let pool = |name: &str| with_room(node(name).label("pool", "web"), json!({"pods": "1"}));
    let for_good = with_spare.clone().running(stranded.clone(), &["a", "a"]);
    let halved = with_spare.clone().with(pool("c")).running(stranded, &["a", "c"]);
    for (sketch, lead) in [
        (with_spare, "Goes down: Deployment default/api has no Ready replica for about"),
        (for_good, "Goes down: Deployment default/web loses every Ready replica, and gets none back"),
        (halved, "Stays Pending: the replacement of pod default/web-0"),
    ] {
        let ran = sketch.plan_as_text("a").await;
        ran.assert_code(0).assert_says("The drain finishes in about");
        assert!(ran.stdout.starts_with(lead), "expected {lead:?} at the start of\n{}", ran.stdout);
    }
}
