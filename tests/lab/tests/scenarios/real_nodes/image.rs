//! The image of `cargo xtask dist`, run from the manifests of `host/deploy`.

use std::os::unix::fs::symlink;

use k8s_openapi::ByteString;

use super::*;
use crate::serve::{configuration, drain, evict_with, freeze};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../host/deploy");

#[tokio::test]
async fn the_image_drains_on_request_and_reviews_through_its_service() {
    let lab = Lab::builder().with_pod_network().start().await;
    let _machine = lab.boot("node-1").image(image_path()).await;

    install(&lab).await;

    let standard = lab.get(Kind::NAMESPACE, "bailiff").await;
    assert_eq!(standard.label("pod-security.kubernetes.io/enforce"), Some("restricted"));
    let server = lab.wait_for_ready("app.kubernetes.io/name=bailiff", 1).await.remove(0);
    assert_eq!(server.node(), "node-1");

    a_review_reaches_it_through_its_service(&lab).await;
    it_drains_a_node_on_request(&lab).await;

    assert_eq!(container(&lab.get(Kind::POD, &server.key()).await)["restartCount"], 0);
    let requests = lab.requests(User::Deployed).await;
    let forbidden: Vec<_> = requests.iter().filter(|request| request.code == Some(403)).collect();
    assert!(forbidden.is_empty(), "it lacks rights: {forbidden:#?}");
}

/// As the manual has a user without cert-manager do. One replica is all that an emulated machine can bear.
async fn install(lab: &Lab) {
    symlink(DEPLOY, lab.folder().join("deploy")).unwrap();
    let kustomization = json!({
        "resources": ["../deploy/base"],
        "components": ["../deploy/components/webhook"],
        "images": [{"name": "bailiff", "newName": "localhost/bailiff", "newTag": env!("CARGO_PKG_VERSION")}],
        "replicas": [{"name": "bailiff", "count": 1}],
        "configMapGenerator": [
            {"name": "bailiff", "namespace": "bailiff", "behavior": "replace", "files": ["bailiff.yaml"]},
        ],
    });
    lab.write_file("overlay/kustomization.yaml", kustomization.to_string());
    lab.write_file("overlay/bailiff.yaml", configuration(&[freeze("launch", "frozen")]));
    lab.kubectl("apply -k overlay").await.assert_success();

    let identity = Identity::generate_for(&["bailiff.bailiff.svc"]);
    lab.write_file("webhook.crt", identity.certificate_pem());
    lab.write_file("webhook.key", identity.private_key_pem());
    let secret = "create secret tls bailiff-tls -n bailiff --cert webhook.crt --key webhook.key";
    lab.kubectl(secret).await.assert_success();
    let client = json!({"caBundle": ByteString(identity.certificate_pem().into_bytes())});
    let patch = json!({"webhooks": [{"name": "evictions.bailiff.svc", "clientConfig": client}]});
    lab.kubectl("patch validatingwebhookconfiguration bailiff -p")
        .arg(patch.to_string())
        .await
        .assert_success();

    let rollout = lab.kubectl("rollout status deployment/bailiff -n bailiff --timeout 280s");
    let output = rollout.timeout(DRAIN_TIMEOUT).await;
    assert!(output.succeeded(), "{output}\n{}", lab.kubectl("describe pods -n bailiff").await);
}

async fn a_review_reaches_it_through_its_service(lab: &Lab) {
    let frozen = lab.deploy_in_pool("frozen", deployment("frozen", 1)).await.remove(0);
    let key = frozen.key();
    // The webhook fails open, so a real eviction must not be the first to try the way.
    wait_until("the webhook answers", async || {
        evict_with(lab, &key, "?dryRun=All", json!({})).await.message.contains("under freeze launch")
    })
    .await;

    evict_with(lab, &key, "", json!({})).await.assert_refused(429, "under freeze launch");

    assert!(lab.is_untouched(&frozen).await);
}

async fn it_drains_a_node_on_request(lab: &Lab) {
    lab.deploy_in_pool("web", deployment("web", 2)).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    lab.add_spare("web").await;
    let witness = lab.witness().await;

    drain(lab, "web-node").await;

    assert_eq!(witness.history().await.min_ready("app=web"), 1);
    let writes = lab.writes(User::Deployed).await;
    assert_eq!(writes.iter().filter(|write| write.is_eviction() && write.succeeded()).count(), 2);
}
