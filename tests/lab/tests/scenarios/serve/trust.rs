//! Whom and what the webhook believes: its callers, its view and its ledger.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

#[tokio::test]
async fn the_webhook_believes_only_what_it_can_check() {
    let lab = Lab::bare().await;
    for zone in ["east", "west"] {
        lab.create(node(zone).zone(zone)).await;
        lab.deploy(pod(zone).label("group", "store").on(zone)).await;
    }
    lab.deploy(pod("free").on("east")).await;
    lab.deploy(pod("own").label("app.kubernetes.io/name", "bailiff").on("east")).await;
    let settings = json!({"groupLabel": "group", "readStatefulSets": false});
    configure(&lab, &[json!({"policy": "zones", "settings": settings})]);

    tokio::join!(a_view_that_has_stalled_allows_only_its_own_pods(&lab), async {
        a_user_who_may_not_evict_holds_no_claim(&lab).await;
        a_deleted_ledger_is_not_taken_for_an_empty_one(&lab).await;
        without_the_rights_to_check_and_share_it_counts_in_memory(&lab).await;
        only_the_named_client_of_the_authority_is_answered(&lab).await;
    });
}

/// A server with a Lease, and so a ledger, of its own.
fn webhook<'a>(lab: &'a Lab, lease: &str) -> Invocation<'a> {
    lab.serve_webhook(&format!("{CONFIG} --lease {lease}"))
}

fn warnings(server: &mut Serving<'_>, code: &str) -> usize {
    server.events("warning").iter().filter(|event| event["reason"]["code"] == code).count()
}

async fn a_view_that_has_stalled_allows_only_its_own_pods(lab: &Lab) {
    let proxy = lab.proxy(|_| Fault::Pass).await;
    let mut server = webhook(lab, "stalled").through(&proxy).ready().await;
    server.review("free").await.assert_allowed();

    // The watches stay open, and the pods cannot be listed again.
    proxy.set_rule(|request| if request.path == "/api/v1/pods" { Fault::Stall } else { Fault::Pass });
    proxy.stall_connections();

    let refusal = wait_for("it has noticed", async || {
        tokio::time::sleep(millis(250)).await;
        Some(server.review("free").await).filter(|answer| !answer.allowed)
    })
    .await;
    refusal.assert_refused(429, "is out of date");
    server.review("own").await.assert_allowed();

    proxy.set_rule(|_| Fault::Pass);
    proxy.cut_connections();
    wait_until("it has listed again", async || server.review("free").await.allowed).await;
}

async fn a_user_who_may_not_evict_holds_no_claim(lab: &Lab) {
    let mut server = webhook(lab, "checked").ready().await;
    let mut connection = server.webhook().await.connect().await.expect("cannot connect");

    for user in [json!({"username": User::Bob.name()}), json!({})] {
        let mut question = admission_review("east");
        question["request"]["userInfo"] = user;
        connection.ask(&question).await.expect("it answers").assert_refused(429, "may not evict");
    }

    server.review("west").await.assert_allowed();
    server.review("east").await.assert_refused(429, OTHER_ZONE);
}

async fn a_deleted_ledger_is_not_taken_for_an_empty_one(lab: &Lab) {
    let mut server = webhook(lab, "deleted").ready().await;
    // It reads the ledger for a dry run, and so has seen one.
    let mut rehearsal = admission_review("east");
    rehearsal["request"]["dryRun"] = json!(true);
    let mut connection = server.webhook().await.connect().await.expect("cannot connect");
    connection.ask(&rehearsal).await.expect("it answers").assert_allowed();

    lab.delete(LEASE, "deleted-claims").await;

    server.review("east").await.assert_refused(429, "was lost");
    server.review("free").await.assert_allowed();
    assert!(lab.find(LEASE, "deleted-claims").await.is_some());
}

async fn without_the_rights_to_check_and_share_it_counts_in_memory(lab: &Lab) {
    let role = "create role leader --verb get,patch --resource leases --resource-name alone";
    lab.kubectl(role).await.assert_success();
    lab.kubectl("create rolebinding leader --role leader --user alice").await.assert_success();
    let reads = "pods nodes namespaces poddisruptionbudgets";
    lab.grant(User::Alice, &[("get list watch", reads), ("create", "leases")]).await;
    let mut server = webhook(lab, "alone").user(User::Alice).ready().await;

    server.review("east").await.assert_allowed();
    server.review("west").await.assert_refused(429, OTHER_ZONE);

    // The warnings come before this line of the log.
    server.wait_for_events("review", 1).await;
    for code in ["claims-not-shared", "callers-unchecked"] {
        assert_eq!(warnings(&mut server, code), 1, "{code}");
    }
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// Makes one, and has it replace the last in `client-ca/ca.crt`.
    fn install(lab: &Lab) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        lab.volume("client-ca").publish(&[("ca.crt", issuer.pem())]);
        Self(issuer)
    }

    fn client(&self, webhook: &Endpoint, name: &str) -> Endpoint {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        webhook.presenting(&params.signed_by(&key, &self.0).unwrap().pem(), &key.serialize_pem())
    }
}

/// With TLS 1.3 a client learns of a refusal only once it has sent something.
async fn is_answered(client: &Endpoint, key: &str) -> bool {
    let Ok(mut connection) = client.connect().await else { return false };
    connection.review(key).await.is_ok()
}

async fn only_the_named_client_of_the_authority_is_answered(lab: &Lab) {
    let old = Authority::install(lab);
    let flags = ["--client-ca", "client-ca/ca.crt", "--client-name", "kube-apiserver"];
    let mut server = webhook(lab, "verified").args(flags).ready().await;
    let anonymous = server.webhook().await;
    let api_server = old.client(&anonymous, "kube-apiserver");

    assert!(!is_answered(&anonymous, "east").await);
    assert!(!is_answered(&old.client(&anonymous, "system:node:east"), "east").await);
    // So neither holds the claim of the other zone.
    let mut connection = api_server.connect().await.expect("cannot connect");
    connection.review("west").await.expect("it answers").assert_allowed();
    server.wait_for_event("warning", |event| event["reason"]["code"] == "caller-refused").await;

    let renewed = Authority::install(lab).client(&anonymous, "kube-apiserver");

    wait_until("it takes the new authority", async || is_answered(&renewed, "free").await).await;
    assert!(!is_answered(&api_server, "free").await, "it still takes the old authority");
}
