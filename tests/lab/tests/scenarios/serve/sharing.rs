//! Claims that the replicas of the webhook share with each other, and with the leader's drains.

use futures::future::join_all;

use super::callers::deploy_with_spare;
use super::*;

const ZONES: [&str; 3] = ["east", "west", "north"];

#[tokio::test]
async fn kubectl_gets_no_two_pods_past_one_claim_of_two_replicas() {
    let lab = Lab::start().await;
    let paced = deploy_with_spare(&lab, "paced", 3).await;
    let zoned = join_all(ZONES.map(|zone| deploy_in_zone(&lab, zone))).await;
    let free = place(&lab, "free-node", pod("free")).await;
    let pace =
        json!({"policy": "pace", "settings": {"match": {"podSelector": {"matchLabels": {"app": "paced"}}}}});
    configure(&lab, &[pace, json!({"policy": "zones", "settings": {"groupLabel": "group"}})]);
    let args = format!("{CONFIG} --allow read=StatefulSet");
    let mut first = lab.serve_webhook(&args).ready().await;
    let mut second = lab.serve_webhook(&args).ready().await;
    let _service = first.register_with(&mut second).await;
    let witness = lab.witness().await;

    let mut replicas = [&mut first, &mut second];
    one_wins_a_race(&mut replicas, [&zoned[0], &zoned[1]], OTHER_ZONE).await;
    let [winner, loser] = one_wins_a_race(&mut replicas, [&paced[0], &paced[1]], TURN_TAKEN).await;
    only_a_new_claim_is_written(&lab, &mut replicas, [winner, loser, &free]).await;

    let nodes = ["paced-node", "east-node", "west-node", "north-node"];
    tokio::join!(join_all(nodes.map(|node| kubectl_drain(&lab, node))), async {
        wait_until("the first pods go", async || witness.history().await.terminations().len() >= 2).await;
        first.kill().await;
    });

    let history = witness.history().await;
    assert_eq!(history.terminations().len(), 6);
    assert_eq!((history.min_ready("app=paced"), history.min_ready("group=store")), (2, 2));
}

/// Runs the one pod that the group `store` has in this zone on `ZONE-node`, with room for its replacement.
async fn deploy_in_zone(lab: &Lab, zone: &str) -> Object {
    let add_node = async |suffix: &str| lab.create(node(&format!("{zone}-{suffix}")).zone(zone)).await;
    add_node("node").await;
    let set =
        stateful_set(zone, 1).label("group", "store").selecting_nodes("topology.kubernetes.io/zone", zone);
    let member = lab.deploy(set).await.remove(0);
    add_node("spare").await;
    member
}

/// Each replica is asked about one of the pods, at the same time. Returns the winner, and then the loser.
async fn one_wins_a_race<'a>(
    [first, second]: &mut [&mut Serving<'_>; 2],
    [one, other]: [&'a Object; 2],
    why: &str,
) -> [&'a Object; 2] {
    let keys = [one.key(), other.key()];
    let (for_one, for_other) = tokio::join!(first.review(&keys[0]), second.review(&keys[1]));
    let (order, approval, refusal) =
        if for_one.allowed { ([one, other], for_one, for_other) } else { ([other, one], for_other, for_one) };
    approval.assert_allowed();
    refusal.assert_refused(429, why);
    order
}

async fn only_a_new_claim_is_written(
    lab: &Lab,
    replicas: &mut [&mut Serving<'_>; 2],
    [holder, rival, free]: [&Object; 3],
) {
    let writes =
        async || lab.writes(User::Bailiff).await.iter().filter(|it| it.name == "bailiff-claims").count();
    let before = writes().await;

    for replica in replicas {
        replica.review(&free.key()).await.assert_allowed();
        replica.review(&holder.key()).await.assert_allowed();
        replica.review(&rival.key()).await.assert_refused(429, TURN_TAKEN);
    }
    evict_with(lab, &holder.key(), "?dryRun=All", json!({})).await.assert_allowed();

    assert!(before > 0, "the claims so far went elsewhere");
    assert_eq!(writes().await, before);
}

/// kubectl gives up on a pod whose review the killed replica was in the middle of, and a person would run it again.
async fn kubectl_drain(lab: &Lab, node: &str) {
    let mut output = lab.kubectl(&format!("drain {node}")).await;
    if output.says("failed calling webhook") {
        output = lab.kubectl(&format!("drain {node}")).await;
    }
    output.assert_success();
}

#[tokio::test]
async fn a_direct_drain_and_the_webhook_keep_to_each_others_claims() {
    let lab = Lab::start().await;
    let ([approved, waiting], [deleted, asked]) =
        (deploy_apart(&lab, "behind").await, deploy_apart(&lab, "ahead").await);
    // No delete arrives, so only the ledger can tell of it.
    let stall_deletes = |request: &ProxiedRequest| {
        if request.method == Method::DELETE { Fault::Stall } else { Fault::Pass }
    };
    let proxy = lab.proxy(stall_deletes).await;
    let args = "--policy pace --via direct --allow bypass-admission --max-nodes 2";
    let mut leading = lab.serve_webhook(args).through(&proxy).ready().await;
    leading.wait_for_events("leading", 1).await;
    let mut other = lab.serve_webhook(args).ready().await;
    other.register().await;

    other.review(&approved.key()).await.assert_allowed();
    request_drain(&lab, waiting.node()).await;
    leading.wait_for_event("object", |event| event["reason"]["code"] == "one-at-a-time").await;
    assert!(!proxy.has_stalled(), "the drain took a claim that the webhook had given away");

    request_drain(&lab, deleted.node()).await;
    wait_until("the drain deletes a pod", async || proxy.has_stalled()).await;
    lab.kubectl(&format!("drain {}", asked.node())).spawn().wait_for_line(TURN_TAKEN).await;
    assert!(lab.is_untouched(&asked).await);
}

/// Runs two replicas, each on a node of its own.
async fn deploy_apart(lab: &Lab, name: &str) -> [Object; 2] {
    lab.add_spare(name).await;
    let pods = lab.deploy_in_pool(name, deployment(name, 2).away_from(name, "kubernetes.io/hostname")).await;
    pods.try_into().expect("there are two")
}
