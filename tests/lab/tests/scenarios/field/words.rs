//! What a drain says must not mislead.

use super::*;

#[tokio::test]
async fn what_a_drain_says_is_so() {
    let lab = Lab::bare().await;
    tokio::join!(
        a_closed_budget_is_told_before_the_cordon_with_a_remedy_that_works(&lab),
        a_dry_run_does_not_call_a_node_drained_while_a_pod_would_wait(&lab),
        a_pod_that_another_removes_is_not_called_evicted(&lab, "overtaken", Fault::Delay(secs(2))),
        a_pod_that_another_removes_is_not_called_evicted(&lab, "unanswered", Fault::Stall),
    );
}

#[track_caller]
fn assert_in_order(text: &str, earlier: &str, later: &str) {
    let place = |part| text.find(part).unwrap_or_else(|| panic!("expected {part:?} in {text}"));
    assert!(place(earlier) < place(later), "expected {earlier:?} before {later:?} in {text}");
}

async fn a_closed_budget_is_told_before_the_cordon_with_a_remedy_that_works(lab: &Lab) {
    place(lab, "fixed").await;
    lab.create(budget("fixed").max_unavailable(0)).await;
    lab.set_budget_status("fixed", 1, 1).await;

    let mut run = drain(lab, "fixed-node --force").spawn();
    told(&mut run, "fixed", "budget-never-opens", &["maxUnavailable: 0"]).await;
    run.interrupt();
    let output = run.wait().await;
    output.assert_reason(WARNING, "budget-never-opens", &["default/fixed"]).assert_never_says("replica");
    assert_in_order(&output.stdout, "budget-never-opens", r#""state":"cordoned""#);

    let mut run = lab.bailiff("drain fixed-node --force").spawn();
    run.wait_for_line("pod default/fixed waiting").await;
    run.interrupt();
    run.wait()
        .await
        .assert_stderr("Mend what holds them first")
        .assert_never_says("Run the same command again");
}

async fn a_dry_run_does_not_call_a_node_drained_while_a_pod_would_wait(lab: &Lab) {
    place(lab, "rehearsed").await;
    guard(lab, "rehearsed").await;

    let output = lab.bailiff("drain rehearsed-node --force --dry-run").await;

    output.assert_success().assert_never_says("drained");
    assert_in_order(&output.stdout, "pod default/rehearsed waiting", "node/rehearsed-node would wait: 1 pod");
}

async fn a_pod_that_another_removes_is_not_called_evicted(lab: &Lab, name: &str, fault: Fault) {
    place(lab, name).await;
    let proxy = lab.proxy(move |request| if request.is_eviction() { fault } else { Fault::Pass }).await;
    let run = drain(lab, &format!("{name}-node --force")).through(&proxy).spawn();
    wait_until("its eviction is under way", async || proxy.requests().iter().any(|(it, _)| it.is_eviction()))
        .await;

    lab.force_delete(Kind::POD, name).await;

    assert_eq!(run.wait().await.assert_success().standing(name), "gone");
}
