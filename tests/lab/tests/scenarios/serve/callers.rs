//! Those who evict through the API server, held to the policies by the webhook.

use jiff::Timestamp;

use super::*;

#[tokio::test]
async fn kubectl_and_every_other_caller_obey_the_webhook() {
    let lab = Lab::start().await;
    // Before the server starts, so that it cannot have an old view of who is Ready.
    let frozen = deploy_with_spare(&lab, "frozen", 1).await;
    deploy_with_spare(&lab, "paced", 3).await;
    let rehearsed = deploy_with_spare(&lab, "rehearsed", 2).await;
    let repeated = deploy_with_spare(&lab, "repeated", 2).await;
    configure(&lab, &[freeze("launch", "frozen")]);
    let mut server = lab.serve_webhook(CONFIG).ready().await;
    server.register().await;

    a_freeze_holds_kubectl_until_the_file_is_swapped(&lab, &mut server, &frozen[0]).await;
    swap(&lab, &mut server, &[shipped("pace")]).await;
    pace_keeps_kubectl_to_one_replica_at_a_time(&lab).await;
    a_dry_run_is_judged_but_holds_no_claim(&lab, &mut server, &rehearsed).await;
    approvals_of_one_pod_hold_one_claim(&lab, &mut server, &repeated).await;
    server.stop().await.assert_success();

    for via in ["api", "direct"] {
        its_own_drain_gets_past_its_own_webhook(&lab, via).await;
    }
}

/// The approval is given at some moment between `earliest` and `latest`. Each bound on time uses the end
/// that a slow machine cannot make it break.
#[tokio::test]
async fn an_approval_is_not_renewed_and_its_turn_passes_on_after_thirty_seconds() {
    let (usable, whole, pause) = (secs(30 - 12), secs(30), millis(500));
    // For how long the pod then yields, and the most that clocks and an old view add to its claim.
    let (yielding, leeway) = (secs(13), secs(2 + 15));
    let lab = Lab::start().await;
    let pods = deploy_with_spare(&lab, "web", 2).await;
    let (one, other) = (pods[0].key(), pods[1].key());
    let mut server = lab.serve_webhook("--policy pace").ready().await;
    server.register().await;
    let witness = lab.witness().await;

    // Asked directly, it approves an eviction that never lands, as if another webhook refused it.
    let earliest = Timestamp::now();
    wait_until("one pod is approved", async || server.review(&one).await.allowed).await;
    let mut latest = Timestamp::now();

    let turn_over = wait_for("its turn is over, though it keeps asking", async || {
        tokio::time::sleep(pause).await;
        let asked = Timestamp::now();
        let answer = server.review(&one).await;
        if answer.allowed && Timestamp::now() >= earliest + whole {
            // After a stall, this may be a new approval.
            latest = Timestamp::now();
        }
        assert!(!answer.allowed || asked <= latest + usable, "approved by {latest}, and still at {asked}");
        answer.message.contains("is running out").then_some(answer)
    })
    .await;
    turn_over.assert_refused(429, &one);
    assert!(Timestamp::now() >= earliest + usable, "the turn that began after {earliest} was cut short");

    wait_until("the other pod is evicted", async || {
        tokio::time::sleep(pause).await;
        // It asks first each time, and must not take the turn again.
        let is_taken_again = server.review(&one).await.allowed;
        assert!(!is_taken_again || Timestamp::now() >= earliest + whole + yielding, "it did not yield");
        if is_taken_again {
            latest = Timestamp::now();
        }
        let asked = Timestamp::now();
        let answer = evict(&lab, &other).await;
        let is_claimed = answer.message.contains(TURN_TAKEN);
        assert!(!is_claimed || asked <= latest + whole + leeway, "claimed by {latest}, and still at {asked}");
        answer.allowed
    })
    .await;

    let history = witness.history().await;
    let terminations = history.terminations();
    let [gone] = terminations.as_slice() else { panic!("{terminations:#?}") };
    assert_eq!(gone.uid, pods[1].uid());
    assert!(gone.time >= earliest + whole, "the claim made after {earliest} had lapsed by {}", gone.time);
}

/// Runs a Deployment on `NAME-node`, with room elsewhere for its replacements.
pub async fn deploy_with_spare(lab: &Lab, name: &str, replicas: u32) -> Vec<Object> {
    let pods = lab.deploy_in_pool(name, deployment(name, replicas)).await;
    lab.add_spare(name).await;
    pods
}

async fn a_freeze_holds_kubectl_until_the_file_is_swapped(
    lab: &Lab,
    server: &mut Serving<'_>,
    frozen: &Object,
) {
    let mut kubectl = lab.kubectl("drain frozen-node").spawn();

    let complaint = kubectl.wait_for_line("under freeze launch").await;
    assert!(complaint.contains("will retry"), "{complaint}");
    assert!(lab.is_untouched(frozen).await);

    swap(lab, server, &[]).await;

    kubectl.wait().await.assert_success();
    assert_empty(lab, "frozen-node").await;
}

async fn pace_keeps_kubectl_to_one_replica_at_a_time(lab: &Lab) {
    let witness = lab.witness().await;

    let output = lab.kubectl("drain paced-node").await;

    output.assert_success().assert_says("has no budget");
    assert_empty(lab, "paced-node").await;
    assert_eq!(witness.history().await.min_ready("app=paced"), 2, "{output}");
}

async fn a_dry_run_is_judged_but_holds_no_claim(lab: &Lab, server: &mut Serving<'_>, pods: &[Object]) {
    let (one, other) = (pods[0].key(), pods[1].key());
    // The API server marks a review as a dry run only for the first of these.
    let forms = [("?dryRun=All", json!({})), ("", json!({"dryRun": ["All"]}))];

    for (query, options) in &forms {
        evict_with(lab, &one, query, options.clone()).await.assert_allowed();
    }
    server.review(&other).await.assert_allowed();

    for (query, options) in &forms {
        evict_with(lab, &one, query, options.clone()).await.assert_refused(429, TURN_TAKEN);
    }
    assert!(lab.is_untouched(&pods[0]).await);
}

/// An approved eviction can still be refused by its budget or by another webhook, and its caller asks again.
async fn approvals_of_one_pod_hold_one_claim(lab: &Lab, server: &mut Serving<'_>, pods: &[Object]) {
    let (one, other) = (pods[0].key(), pods[1].key());
    let witness = lab.witness().await;

    for _ in 0..3 {
        server.review(&one).await.assert_allowed();
        evict(lab, &other).await.assert_refused(429, TURN_TAKEN);
    }
    evict(lab, &one).await.assert_allowed();

    wait_until("the turn has passed on", async || evict(lab, &other).await.allowed).await;
    assert_eq!(witness.history().await.min_ready("app=repeated"), 1);
}

/// With `pace`, the drain and the webhook both count a claim for the same pod.
async fn its_own_drain_gets_past_its_own_webhook(lab: &Lab, via: &str) {
    let pods = deploy_with_spare(lab, via, 2).await;
    let mut server =
        lab.serve_webhook(&format!("--policy pace --via {via} --allow bypass-admission")).ready().await;
    server.register().await;
    let witness = lab.witness().await;

    drain(lab, &format!("{via}-node")).await;

    assert_eq!(witness.history().await.min_ready(&format!("app={via}")), 1);
    let writes = lab.writes(User::Bailiff).await;
    for gone in &pods {
        let was_evicted = writes.iter().any(|write| write.name == gone.name() && write.is_eviction());
        assert_eq!(was_evicted, via == "api", "the route of {gone:?} under --via {via}");
    }
    server.stop().await.assert_success();
}
