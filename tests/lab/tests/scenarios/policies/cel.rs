//! Rules as CEL expressions.

use super::desk::Desk;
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
    rules_see_the_namespace_and_the_requests(&lab).await;
    the_check_knows_every_field_of_the_server(&lab).await;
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
    let advice = "write pod.metadata.labels[?'tier'].orValue('')";
    assert_about(&told(&mut run, "cel", "rule-failed").await, "unlabelled", "waiting", &["careless", advice]);
    interrupt(run).await;
    assert_untouched(lab, &unlabelled).await;
}

async fn rules_see_the_namespace_and_the_requests(lab: &Lab) {
    let mut shop = namespace("shop");
    shop["metadata"]["labels"] = json!({"tier": "gold"});
    lab.create(shop).await;
    let large = place(lab, "d", pod("large").namespace("shop").requesting("memory", "1536Mi")).await;
    place(lab, "e", pod("small").namespace("shop")).await;
    lab.deploy(pod("elsewhere").on("e").requesting("memory", "1536Mi")).await;
    let when = "namespaceObject.metadata.labels[?'tier'].orValue('') == 'gold' && pod.spec.containers.exists(c, \
                quantity(c.resources.requests[?'memory'].orValue('0')).isGreaterThan(quantity('1Gi')))";
    configure(lab, "gold.yaml", "cel", json!({"rules": [{"name": "gold", "when": when, "action": "deny"}]}));

    let snapshot = lab.bailiff("snapshot").await;
    lab.write_file("snapshot.json", &snapshot.assert_success().stdout);
    for source in ["", "-f snapshot.json"] {
        let plan =
            lab.bailiff(&format!("plan d --force --config gold.yaml {source}")).timeout(PATIENCE).await;
        assert!(plan.assert_code(3).stdout.contains("rule gold applies to pod shop/large"), "{plan}");
    }
    let output = drain(lab, "d --force --config gold.yaml").await;
    assert_about(&reason_in(output.assert_code(3), "cel", "gold"), "large", "blocked", &[]);
    lab.bailiff("evict small -n shop --config gold.yaml").await.assert_success();

    let rights = [("get list watch", "pods nodes poddisruptionbudgets"), ("create", "pods/eviction")];
    lab.grant(User::Alice, &rights).await;
    let evict =
        || lab.bailiff("evict elsewhere --config gold.yaml -o json").user(User::Alice).timeout(PATIENCE);
    let mut run = evict().spawn();
    let held = told(&mut run, "cel", "rule-failed").await;
    assert_about(
        &held,
        "elsewhere",
        "waiting",
        &["the namespace cannot be read", "right to read namespaces"],
    );
    interrupt(run).await;

    lab.grant(User::Alice, &[("get", "namespaces")]).await;
    evict().await.assert_success();
    assert_empty(lab, "e").await;
    assert_untouched(lab, &large).await;
}

/// A field that the policy's description lacks would make it refuse a sound rule.
async fn the_check_knows_every_field_of_the_server(lab: &Lab) {
    let records = include_str!("../../../../../policies/cel/src/records.txt");
    let output = lab.kubectl("get --raw /openapi/v3/api/v1").await;
    let api: Value = output.assert_success().stdout.parse().unwrap();
    let mut compared = Vec::new();
    for (name, schema) in api["components"]["schemas"].as_object().unwrap() {
        let record = name.rsplit('.').next().unwrap();
        let start = format!("{record} =");
        let Some(fields) = records.split(';').find_map(|entry| entry.trim().strip_prefix(&start)) else {
            continue;
        };
        let known: Vec<_> = fields.split_whitespace().filter_map(|field| field.split(':').next()).collect();
        for field in schema["properties"].as_object().unwrap().keys() {
            assert!(known.contains(&field.as_str()), "records.txt lacks {record}.{field}");
        }
        compared.push(record);
    }
    assert!(["Pod", "Node", "ObjectMeta"].iter().all(|record| compared.contains(record)), "{compared:?}");
}

const CASE: &str = "\
apiVersion: bailiff/v1
kind: Case
command: evict db -n shop
expect: {pod/shop/db: {eviction: {decision: hold, code: gold}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: gold}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: shop}, status: {phase: Running}}
";

fn write_rule(desk: &Desk, when: &str) {
    let rule = format!("        - name: gold\n          when: {when}\n          action: hold\n");
    desk.write(
        "rules.yaml",
        format!("version: 1\npolicies:\n  - policy: cel\n    settings:\n      rules:\n{rule}"),
    );
}

#[tokio::test]
async fn cases_test_the_rules_of_a_configuration() {
    let desk = Desk::new();
    desk.write("case.yaml", CASE);
    let test =
        async |more: &str| desk.bailiff(&format!("policy test case.yaml --config rules.yaml {more}")).await;

    write_rule(&desk, "namespaceObject.metadata.labels[?'tier'].orValue('') == 'silver'");
    test("").await.assert_code(1).assert_says("decision: expected hold, got allow");
    write_rule(&desk, "namespaceObject.metadata.labels[?'tier'].orValue('') == 'gold'");
    test("").await.assert_code(0).assert_says("1 passed").assert_says("cel eviction: fuel");
    // Named again, a policy keeps its configured settings, and another is added.
    test("--policy cel").await.assert_code(0);
    test("--policy annotations").await.assert_code(0).assert_says("annotations eviction: fuel");

    // A case's own settings replace the configured ones, of the policy that is named.
    let own = CASE.replace("expect:", "settings: {rules: []}\nexpect:");
    desk.write("case.yaml", own.replace("decision: hold, code: gold", "decision: allow"));
    test("").await.assert_code(1).assert_says("name that with --policy");
    test("--policy cel").await.assert_code(0);
    desk.write("case.yaml", CASE.replace("expect:", "base: true\nexpect:"));
    test("--policy standard").await.assert_code(0);
    test("--policy cel").await.assert_code(1).assert_says("the configuration has another");

    for (when, mistake) in [
        ("operation = 'drain'", "at column 11 of the expression, = is not an operator; write =="),
        ("has(pod.metadata.lables.tier)", "pod.metadata has no field lables; write pod.metadata.labels"),
        (r#""true \e[2J""#, r"at column 6 of the expression, \u{1b}[2J is not expected"),
    ] {
        write_rule(&desk, when);
        let place = "rules.yaml:7:11: policy cel refuses its settings at rules.0.when";
        assert_eq!(test("").await.assert_code(1).stderr, format!("error: {place}: rule gold: {mistake}\n"));
    }
}
