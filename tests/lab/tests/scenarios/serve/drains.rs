//! Drains on request, as `kubectl describe node` shows them.

use super::*;

#[tokio::test]
async fn annotated_nodes_are_drained_and_say_where_they_stand() {
    let lab = Lab::bare().await;
    configure(&lab, &[holding()]);
    let args = format!("{CONFIG} --force --max-nodes 2");
    let mut server = lab.serve(&args).ready().await;
    strand(&lab, "stranded").await;

    let spared = a_drain_stops_when_someone_uncordons(&lab).await;
    a_blocked_node_says_why_and_is_left_untouched(&lab).await;
    // This needs both places, so neither of those two nodes can have kept one.
    only_so_many_nodes_are_drained_at_once(&lab).await;
    // The blocked node's next try is some seconds away, in which the other cases run.
    tokio::join!(the_blocked_node_is_drained_once_it_is_fixed(&lab), async {
        progress_shows_in_conditions_and_events(&lab).await;
        calling_off_undoes_our_own_cordon(&lab).await;
        calling_off_leaves_the_cordon_of_another(&lab).await;
        a_node_can_be_drained_again(&lab).await;
    });

    // Only the node itself can tell a new server that it is to be left alone.
    server.stop().await.assert_success();
    let _server = lab.serve(&args).ready().await;
    lab.add_nodes(["later"]).await;
    drain(&lab, "later").await;
    an_uncordoned_node_waits_for_a_new_request(&lab, &spared).await;
    assert!(lab.find(Kind::POD, "stranded").await.is_some(), "it swept without --sweep");
}

#[tokio::test]
async fn a_node_that_stops_matching_the_selector_is_called_off() {
    let lab = Lab::bare().await;
    let move_to = async |pool: &str| {
        lab.patch(Kind::NODE, "moved", json!({"metadata": {"labels": {"pool": pool}}})).await;
    };
    for name in ["moved", "stays"] {
        lab.add_to_pool("blue", name).await;
    }
    let held = lab.deploy(pod("held").label("hold", "true").on("moved")).await.remove(0);
    lab.deploy(pod("free").on("stays")).await;
    configure(&lab, &[holding()]);
    let _server = lab.serve(&format!("{CONFIG} --force -l pool=blue")).ready().await;
    request_drain(&lab, "moved").await;
    assert!(reaches(&lab, "moved", "Draining", HELD).await.is_cordoned());

    move_to("green").await;

    back_in_service(&lab, "moved").await;
    unlabel(&lab, "held", "hold").await;
    // This needs the only place, and gives a drain that had gone on the time to show itself.
    drain(&lab, "stays").await;
    assert_untouched(&lab, &held).await;
    let moved = reaches(&lab, "moved", "CalledOff", "").await;
    assert!(!moved.is_cordoned());
    assert_eq!(moved.annotation("bailiff/cordoned"), None);

    // The request itself still stands.
    move_to("blue").await;
    drained(&lab, "moved").await;
}

/// Waits until the object `name` has an Event with this reason, and `text` in its message.
pub(super) async fn event_about(lab: &Lab, name: &str, reason: &str, text: &str) -> Object {
    wait_for(&format!("{name} has the Event {reason}, with {text:?} in the message"), async || {
        lab.list(Kind::EVENT, "").await.into_iter().find(|event| {
            event["involvedObject"]["name"] == name
                && event["reason"] == reason
                && event["message"].as_str().is_some_and(|message| message.contains(text))
        })
    })
    .await
}

/// Waits for Events with these reasons, and returns `kubectl describe node`, which must show them.
async fn describe(lab: &Lab, node: &str, reasons: &[&str]) -> Output {
    for reason in reasons {
        event_about(lab, node, reason, "").await;
    }
    let output = lab.kubectl(&format!("describe node {node}")).await;
    output.assert_success();
    let events = output.stdout.split_once("\nEvents:").map_or("", |(_, events)| events);
    let shown: Vec<_> = events.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert!(reasons.iter().all(|reason| shown.contains(reason)), "expected {reasons:?} in {output}");
    output
}

#[track_caller]
fn assert_shows_true(description: &Output, condition: &str) {
    let is_its_row = |line: &str| line.split_whitespace().take(2).eq([condition, "True"]);
    assert!(description.stdout.lines().any(is_its_row), "expected {condition} to be True in {description}");
}

async fn progress_shows_in_conditions_and_events(lab: &Lab) {
    let held = place(lab, "shown", pod("slow").label("hold", "true")).await;
    lab.deploy(pod("quick").on("shown")).await;

    lab.kubectl("annotate node shown").arg("bailiff/drain=kernel update").await.assert_success();

    assert!(reaches(lab, "shown", "Draining", HELD).await.is_cordoned());
    wait_until_gone(lab, "quick").await;
    let description = describe(lab, "shown", &["DrainStarted", "DrainWaiting"]).await;
    assert_shows_true(description.assert_stdout(HELD), "DrainInProgress");
    assert_untouched(lab, &held).await;

    unlabel(lab, "slow", "hold").await;

    drained(lab, "shown").await;
    assert_shows_true(&describe(lab, "shown", &["Drained"]).await, "Drained");
    assert!(lab.get(Kind::NODE, "shown").await.is_ready(), "the kubelet's condition was lost");
}

async fn only_so_many_nodes_are_drained_at_once(lab: &Lab) {
    drain_half_way(lab, "first").await;
    drain_half_way(lab, "second").await;
    let waiting = place(lab, "third", pod("third")).await;

    request_drain(lab, "third").await;

    reaches(lab, "third", "Queued", "").await;
    describe(lab, "third", &["DrainQueued"]).await;
    assert!(!lab.get(Kind::NODE, "third").await.is_cordoned());
    assert_untouched(lab, &waiting).await;

    unlabel(lab, "first", "hold").await;
    drained(lab, "first").await;
    drained(lab, "third").await;
    unlabel(lab, "second", "hold").await;
    drained(lab, "second").await;
}

async fn a_blocked_node_says_why_and_is_left_untouched(lab: &Lab) {
    let blocker = place(lab, "blocked", pod("hoarder").empty_dir()).await;
    let bystander = lab.deploy(pod("bystander").on("blocked")).await.remove(0);

    request_drain(lab, "blocked").await;

    assert!(!reaches(lab, "blocked", "Blocked", "default/hoarder").await.is_cordoned());
    describe(lab, "blocked", &["DrainBlocked"]).await.assert_stdout("emptyDir");
    assert_untouched(lab, &blocker).await;
    assert_untouched(lab, &bystander).await;
}

async fn the_blocked_node_is_drained_once_it_is_fixed(lab: &Lab) {
    lab.force_delete(Kind::POD, "hoarder").await;
    drained(lab, "blocked").await;
}

/// Takes the request back, and waits until the node is in service again.
pub(super) async fn bring_back(lab: &Lab, node: &str) {
    call_off(lab, node).await;
    back_in_service(lab, node).await;
}

pub(super) async fn back_in_service(lab: &Lab, node: &str) {
    reaches(lab, node, "CalledOff", "").await;
    wait_until(&format!("{node} is uncordoned"), async || !lab.get(Kind::NODE, node).await.is_cordoned())
        .await;
}

async fn calling_off_undoes_our_own_cordon(lab: &Lab) {
    let held = drain_half_way(lab, "ours").await;

    bring_back(lab, "ours").await;

    unlabel(lab, "ours", "hold").await;
    describe(lab, "ours", &["DrainCalledOff"]).await;
    assert_eq!(lab.get(Kind::NODE, "ours").await.annotation("bailiff/cordoned"), None);
    assert_untouched(lab, &held).await;
}

async fn calling_off_leaves_the_cordon_of_another(lab: &Lab) {
    lab.add_nodes(["by-hand", "by-command"]).await;
    lab.set_cordoned("by-hand", true).await;
    // This one has Bailiff's mark, but is not the server's to undo.
    lab.bailiff("cordon by-command").await.assert_success();

    for name in ["by-hand", "by-command"] {
        drain(lab, name).await;
        call_off(lab, name).await;
        reaches(lab, name, "CalledOff", "").await;
        describe(lab, name, &["DrainCalledOff"]).await;
        assert!(lab.get(Kind::NODE, name).await.is_cordoned(), "{name} was uncordoned");
    }
}

async fn a_node_can_be_drained_again(lab: &Lab) {
    lab.add_nodes(["again"]).await;
    for name in ["before", "after"] {
        lab.deploy(pod(name).on("again")).await;
        drain(lab, "again").await;
        bring_back(lab, "again").await;
    }
}

/// Returns the node's pod, which nothing holds any more.
async fn a_drain_stops_when_someone_uncordons(lab: &Lab) -> Object {
    let spared = drain_half_way(lab, "reopened").await;

    lab.kubectl("uncordon reopened").await.assert_success();

    reaches(lab, "reopened", "Uncordoned", "").await;
    unlabel(lab, "reopened", "hold").await;
    spared
}

async fn an_uncordoned_node_waits_for_a_new_request(lab: &Lab, spared: &Object) {
    assert!(!reaches(lab, "reopened", "Uncordoned", "").await.is_cordoned());
    assert_untouched(lab, spared).await;

    bring_back(lab, "reopened").await;
    drain(lab, "reopened").await;
}
