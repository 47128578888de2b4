//! Windows and freezes against the real clock. The policy's unit tests cover daylight saving.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::*;

/// Far from UTC, and with no daylight saving, so that these cases mean the same on any day.
const ZONE: &str = "Asia/Kolkata";
const ZONE_OFFSET_SECONDS: i32 = 5 * HOUR as i32 + 1800;
const HOUR: i64 = 3600;

#[tokio::test]
async fn windows_lets_pods_go_only_inside_a_window_and_outside_a_freeze() {
    let lab = Lab::bare().await;
    only_pods_outside_their_window_are_held(&lab).await;
    a_drain_goes_on_when_the_window_opens(&lab).await;
    a_freeze_beats_an_open_window(&lab).await;
}

fn local(time: Timestamp, format: &str) -> String {
    Offset::from_seconds(ZONE_OFFSET_SECONDS).unwrap().to_datetime(time).strftime(format).to_string()
}

/// A daily window of two hours for one app.
fn window(app: &str, opens: Timestamp) -> Value {
    json!({
        "start": local(opens, "%H:%M:%S"),
        "end": local(opens + secs(2 * 3600), "%H:%M:%S"),
        "match": {"podSelector": {"matchLabels": {"app": app}}},
    })
}

async fn only_pods_outside_their_window_are_held(lab: &Lab) {
    let closed = place(lab, "a", pod("closed")).await;
    lab.deploy(pod("open").on("a")).await;
    lab.deploy(pod("unmatched").on("a")).await;
    let opens = seconds_from_now(2 * HOUR);
    let windows = [window("closed", opens), window("open", seconds_from_now(-HOUR))];
    configure(lab, "a.yaml", "windows", json!({"timeZone": ZONE, "windows": windows}));

    let mut run = drain(lab, "a --force --config a.yaml").spawn();
    let event = told(&mut run, "windows", "outside-window").await;
    assert_about(&event, "closed", "waiting", &[&opens.to_string()]);
    wait_until_gone(lab, "open").await;
    wait_until_gone(lab, "unmatched").await;
    interrupt(run).await;
    assert_untouched(lab, &closed).await;
}

async fn a_drain_goes_on_when_the_window_opens(lab: &Lab) {
    place(lab, "b", pod("soon")).await;
    let opens = seconds_from_now(5);
    configure(lab, "b.yaml", "windows", json!({"timeZone": ZONE, "windows": [window("soon", opens)]}));

    drain(lab, "b --force --config b.yaml").await.assert_success();
    let evicted = writes_to(lab, "pods", "soon").await[0].time;
    assert!(evicted >= opens, "evicted at {evicted}, but the window opened at {opens}");
}

async fn a_freeze_beats_an_open_window(lab: &Lab) {
    let frozen = place(lab, "c", pod("frozen")).await;
    let [start, end] = [-HOUR, 48 * HOUR].map(|offset| local(seconds_from_now(offset), "%Y-%m-%dT%H:%M"));
    let settings = json!({
        "timeZone": ZONE,
        "windows": [window("frozen", seconds_from_now(-HOUR))],
        "freezes": [{"name": "launch", "start": start, "end": end}],
    });
    configure(lab, "c.yaml", "windows", settings);

    // Even a deadline that is above budgets overrides no added policy.
    let output = drain(lab, "c --force --config c.yaml --deadline 10s --allow bypass-budget").await;
    assert_about(&reason_in(output.assert_code(4), "windows", "frozen"), "frozen", "waiting", &["launch"]);
    assert_untouched(lab, &frozen).await;
}
