//! One cluster that several teams share: whose finding is whose, accepting one, and the rights of an auditor.

use super::*;

const ROLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/roles.yaml");
const ALL: [&str; 3] = [NEVER_OPENS, NEVER_OPENS, "downtime"];

#[tokio::test]
async fn each_team_gets_its_findings_and_may_accept_them() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.create_all([namespace("shop"), namespace("blog")]).await;
    lab.patch(Kind::NAMESPACE, "shop", json!({"metadata": {"labels": {"team": "retail"}}})).await;
    let payments = json!({"metadata": {"labels": {"team": "payments"}}});
    for (name, workload) in [("cart", deployment("cart", 1)), ("till", deployment("till", 1).merge(payments))]
    {
        lab.deploy(workload.namespace("shop")).await;
        protect(&lab, budget(name).namespace("shop").min_available(1), 1).await;
    }
    lab.deploy(deployment("posts", 1).namespace("blog")).await;

    a_workloads_label_comes_before_its_namespaces(&lab).await;
    a_namespace_is_judged_by_its_own_findings(&lab).await;
    the_shipped_role_is_enough(&lab).await;
    budgets_that_may_not_be_listed_never_pass(&lab).await;
    an_acceptance_needs_the_code_and_a_reason(&lab).await;

    assert_only_read(&lab, User::Bailiff).await;
}

async fn a_workloads_label_comes_before_its_namespaces(lab: &Lab) {
    for (grouping, groups, titles) in [
        ("label:team", json!(["retail", "payments", null]), ["Label team=payments", "No label team"]),
        ("namespace", json!(["shop", "shop", "blog"]), ["Namespace shop", "Namespace blog"]),
    ] {
        let checked = check_in(lab, &format!("--group-by {grouping}")).await;
        checked.assert_is(FAILS, &ALL);
        assert_eq!(json!(["cart", "till", "posts"].map(|name| &checked.about(name)["group"])), groups);

        let text = lab.bailiff(&format!("check --group-by {grouping}")).await;
        let places = [titles[0], "deployment shop/till", titles[1], "deployment blog/posts"]
            .map(|part| text.assert_stdout(part).stdout.find(part));
        assert!(places.is_sorted(), "expected each finding under its title, and blockers first, in {text}");
    }
}

async fn a_namespace_is_judged_by_its_own_findings(lab: &Lab) {
    check_in(lab, "-n shop").await.assert_is(FAILS, &[NEVER_OPENS; 2]);
    check_in(lab, "-n blog").await.assert_is(PASSES, &["downtime"]);
    check_in(lab, "-n shpo").await.assert_mentions("warnings", "namespace shpo was not found");
}

async fn the_shipped_role_is_enough(lab: &Lab) {
    lab.kubectl("apply -f").arg(ROLES).await.assert_success();
    let binding = "create clusterrolebinding auditors --clusterrole=bailiff-plan --user=alice";
    lab.kubectl(binding).await.assert_success();
    let may_list = async || lab.kubectl("auth can-i list pods -A").user(User::Alice).await.succeeded();
    wait_until("the role applies", may_list).await;

    let hers = Checked::of(&lab.bailiff("check -o json").user(User::Alice).await);

    assert_eq!(hers.assert_is(FAILS, &ALL).findings(), check_in(lab, "").await.findings());
    let mut refused = lab.requests(User::Alice).await;
    refused.retain(|request| request.code == Some(403));
    assert!(refused.is_empty(), "the role lacks rights: {refused:#?}");
    assert_only_read(lab, User::Alice).await;
}

async fn budgets_that_may_not_be_listed_never_pass(lab: &Lab) {
    lab.grant(User::Bob, &[("list", "nodes pods namespaces deployments replicasets")]).await;

    let his = Checked::of(&lab.bailiff("check -o json").user(User::Bob).await);

    assert_eq!(his.assert_mentions("unknowns", "no-budgets").0["verdict"], CANNOT_TELL);
}

async fn an_acceptance_needs_the_code_and_a_reason(lab: &Lab) {
    let annotate = async |kind: Kind, key: &str, text: &str| {
        lab.patch(kind, key, json!({"metadata": {"annotations": {ACCEPT: text}}})).await;
        check_in(lab, "").await
    };

    let checked = annotate(Kind::BUDGET, "shop/till", "budget-never-opens: moved by hand").await;
    assert_eq!(checked.assert_is(FAILS, &ALL).about("till")["accepted"], "moved by hand");
    annotate(Kind::DEPLOYMENT, "shop/cart", "downtime: another code").await.assert_is(FAILS, &ALL);
    let checked = annotate(Kind::DEPLOYMENT, "shop/cart", NEVER_OPENS).await;
    checked.assert_is(FAILS, &ALL).assert_mentions("warnings", "gives no reason");

    let checked = annotate(Kind::DEPLOYMENT, "shop/cart", "downtime, budget-never-opens: one licence").await;

    assert_eq!(checked.assert_is(PASSES, &ALL).about("cart")["accepted"], "one licence");
    assert_ne!(checked.0["nodes"]["blocked"], 0, "an accepted blocker still blocks");
}
