//! Rules as CEL expressions.

use super::*;

const RULES: &str = "\
version: 1
policies:
  - policy: cel
    settings:
      rules:
        - name: primary
          when: has(pod.metadata.labels.role) && pod.metadata.labels.role == 'primary'
          action: hold
          remedy: switch over first
        - name: accelerated
          when: has(node.metadata.labels.gpu) && operation == 'drain'
          action: deny
          message: its node has a GPU
        - name: agent
          when: pod.spec.containers.exists(each, each.image.startsWith('agents/'))
          action: leave
";

#[tokio::test]
async fn cel_rules_hold_deny_and_leave_pods() {
    let lab = Lab::bare().await;
    lab.write_file("rules.yaml", RULES);
    rules_follow_the_pods_json(&lab).await;
    rules_see_the_node_and_the_operation(&lab).await;
    a_rule_that_fails_keeps_the_pod(&lab).await;
}

async fn rules_follow_the_pods_json(lab: &Lab) {
    let primary = place(lab, "a", pod("db-0").label("role", "primary")).await;
    lab.deploy(pod("db-1").on("a").label("role", "standby")).await;
    let sidecar = json!({"spec": {"containers": [{"name": "probe", "image": "agents/probe"}]}});
    let agent = lab.deploy(pod("monitor").on("a").merge_pod(sidecar)).await.remove(0);

    let mut run = drain(lab, "a --force --config rules.yaml").spawn();
    assert_about(&told(&mut run, "cel", "primary").await, "db-0", "waiting", &["switch over first"]);
    wait_until_gone(lab, "db-1").await;
    assert_untouched(lab, &primary).await;

    unlabel(lab, "db-0", "role").await;
    let output = run.wait().await;
    assert_about(&reason_in(output.assert_success(), "cel", "agent"), "monitor", "left", &[]);
    assert_eq!(lab.pod_names_on("a").await, ["monitor"]);
    assert_untouched(lab, &agent).await;
}

async fn rules_see_the_node_and_the_operation(lab: &Lab) {
    lab.create(node("b").label("gpu", "true")).await;
    let training = lab.deploy(pod("training").on("b")).await.remove(0);

    let output = drain(lab, "b --force --config rules.yaml").await;
    assert_about(&reason_in(output.assert_code(3), "cel", "accelerated"), "training", "blocked", &["GPU"]);
    assert_untouched(lab, &training).await;

    lab.bailiff("evict training --config rules.yaml").await.assert_success();
    assert_empty(lab, "b").await;
}

async fn a_rule_that_fails_keeps_the_pod(lab: &Lab) {
    let unlabelled = place(lab, "c", pod("unlabelled")).await;
    let rule = json!({"name": "careless", "when": "pod.metadata.labels.tier == 'gold'", "action": "hold"});
    configure(lab, "careless.yaml", "cel", json!({"rules": [rule]}));

    let mut run = drain(lab, "c --force --config careless.yaml").spawn();
    assert_about(&told(&mut run, "cel", "rule-failed").await, "unlabelled", "waiting", &["careless", "tier"]);
    interrupt(run).await;
    assert_untouched(lab, &unlabelled).await;
}
