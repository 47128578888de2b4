//! A release's life on a real control plane. Nothing is evicted, as the lab has no network for the Service.

use std::sync::Arc;

use bailiff_lab::*;
use k8s_openapi::ByteString;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::ServerCertVerifier;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};

use super::deploy;

const PODS: &str = "app.kubernetes.io/name=bailiff";
const CONFIG_MAP: Kind = Kind::namespaced("v1", "configmaps");
const SECRET: Kind = Kind::namespaced("v1", "secrets");
const REGISTRATION: Kind =
    Kind::cluster_scoped("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations");
/// Every kind that the chart makes, where no CRD is installed.
const KINDS: &str = "namespaces,serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings,configmaps,\
    secrets,deployments,poddisruptionbudgets,services,networkpolicies,validatingwebhookconfigurations";

#[tokio::test]
async fn a_release_is_installed_upgraded_and_uninstalled() {
    let lab = Lab::start().await;
    lab.add_nodes(["home"]).await;
    lab.kubectl("create namespace ops").await.assert_success();
    lab.kubectl("label namespace ops pod-security.kubernetes.io/enforce=restricted").await.assert_success();

    helm(&lab, "install --set image.repository=localhost/bailiff,webhook.enabled=true").await;

    let pods = lab.wait_for_ready(PODS, 2).await;
    let certificate = trusted_certificate(&lab).await;
    assert!(may(&lab, "patch nodes").await);
    assert!(!may(&lab, "patch pods").await);

    new_policies_restart_no_pod(&lab, &pods).await;
    add_ons_come_and_go_with_their_rights(&lab).await;
    assert_eq!(trusted_certificate(&lab).await, certificate, "an upgrade changed the certificate");

    lab.delete(SECRET, "ops/bailiff-tls").await;
    helm(&lab, "upgrade --reuse-values").await;
    assert_ne!(trusted_certificate(&lab).await, certificate, "the certificate was not renewed");

    lab.program(&helm_path(), "uninstall bailiff -n ops").user(User::Kubectl).await.assert_success();
    wait_until("nothing of the release is left", async || {
        let left = lab.kubectl(&format!("get {KINDS},pods -A -l {PODS} -o name")).await;
        left.assert_success().stdout.is_empty()
    })
    .await;
}

async fn new_policies_restart_no_pod(lab: &Lab, pods: &[Object]) {
    helm(lab, "upgrade --reuse-values --set config.policies[0].policy=pace").await;

    let stored = lab.get(CONFIG_MAP, "ops/bailiff").await;
    let config: Value = serde_saphyr::from_str(stored["data"]["bailiff.yaml"].as_str().unwrap()).unwrap();
    assert_eq!(config, json!({"version": 1, "policies": [{"policy": "pace"}]}));
    for pod in pods {
        assert!(lab.is_untouched(pod).await, "{pod:?} was restarted");
    }
}

async fn add_ons_come_and_go_with_their_rights(lab: &Lab) {
    helm(
        lab,
        "upgrade --reuse-values --set handover.enabled=true,runPod.enabled=true,webhook.failClosed=true",
    )
    .await;

    wait_until("it may patch pods", async || may(lab, "patch pods").await).await;
    for pod in lab.wait_for_ready(PODS, 2).await {
        let args = pod["spec"]["containers"][0]["args"].as_array().unwrap();
        assert!(args.contains(&json!("--handover")), "{pod:?} has {args:?}");
    }

    helm(lab, "upgrade --reuse-values --set handover.enabled=false").await;

    wait_until("it may not patch pods", async || !may(lab, "patch pods").await).await;
}

/// Installs or upgrades, and waits for the pods.
async fn helm(lab: &Lab, args: &str) {
    let helm = lab.program(&helm_path(), &format!("{args} -n ops --wait bailiff")).user(User::Kubectl);
    helm.arg(deploy().join("chart")).await.assert_success();
}

async fn may(lab: &Lab, right: &str) -> bool {
    let output = lab.kubectl(&format!("auth can-i {right} -A --as system:serviceaccount:ops:bailiff")).await;
    assert!(output.succeeded() || output.stdout.starts_with("no"), "{output}");
    output.succeeded()
}

/// The Secret's certificate, which each webhook's `caBundle` must vouch for under the name of its Service.
async fn trusted_certificate(lab: &Lab) -> CertificateDer<'static> {
    let certificate = decode(&lab.get(SECRET, "ops/bailiff-tls").await["data"]["tls.crt"]);
    let registration = lab.get(REGISTRATION, "bailiff").await;
    for webhook in registration["webhooks"].as_array().unwrap() {
        let client = &webhook["clientConfig"];
        let [name, namespace] = ["name", "namespace"].map(|field| client["service"][field].as_str().unwrap());
        let host = ServerName::try_from(format!("{name}.{namespace}.svc")).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(decode(&client["caBundle"])).unwrap();
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build().unwrap();
        verifier.verify_server_cert(&certificate, &[], &host, &[], UnixTime::now()).unwrap();
    }
    certificate
}

fn decode(field: &Value) -> CertificateDer<'static> {
    let ByteString(pem) = serde_json::from_value(field.clone()).unwrap();
    CertificateDer::from_pem_slice(&pem).unwrap()
}
