//! What the chart renders. It is held to the kustomize manifests, whose rights `serve::manifests` tries.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use bailiff_lab::*;

use super::deploy;
use crate::policies::desk::{Desk, Ran, run};
use crate::release::entries;

/// Each component, and the values that stand for it. Those after `webhook` are its add-ons.
const COMPONENTS: [(&str, &str); 12] = [
    ("check", "check.enabled=true"),
    ("direct", "direct.enabled=true"),
    ("handover", "handover.enabled=true"),
    ("monitoring", "monitoring.enabled=true"),
    ("run-pod", "runPod.enabled=true"),
    ("scale", "scale.enabled=true"),
    ("sweep", "sweep.enabled=true"),
    ("webhook", "webhook.enabled=true"),
    ("api-server-only", "webhook.apiServerOnly.enabled=true"),
    ("cert-manager", "webhook.certificate.source=cert-manager"),
    ("client-ca", "webhook.clientCA.enabled=true"),
    ("fail-closed", "webhook.failClosed=true"),
];
const WEBHOOK: usize = 7;

/// What only one of the two has: the release's labels, and the certificate that the chart makes.
const CHARTS_FIELDS: [&str; 4] =
    ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "app.kubernetes.io/version", "caBundle"];
const UNSHARED_OBJECTS: [&str; 2] = ["Namespace/bailiff", "Secret/bailiff-tls"];

/// Objects by `KIND/NAME`.
type Objects = BTreeMap<String, Value>;

#[tokio::test]
async fn the_chart_and_kustomize_give_the_same_rights_and_objects() {
    let folders = entries(&deploy().join("components"));
    let is_covered = |name: &str| COMPONENTS.iter().any(|(known, _)| *known == name);
    for folder in folders {
        assert!(is_covered(folder.file_name().unwrap().to_str().unwrap()), "the chart lacks {folder:?}");
    }

    assert_agree(&[]).await;
    for (index, &component) in COMPONENTS.iter().enumerate() {
        let needed = (index > WEBHOOK).then_some(COMPONENTS[WEBHOOK]);
        assert_agree(&needed.into_iter().chain([component]).collect::<Vec<_>>()).await;
    }
    assert_agree(&COMPONENTS).await;
}

#[tokio::test]
async fn in_another_namespace_nothing_names_the_usual_one() {
    let values = COMPONENTS.map(|(_, values)| values).join(",");

    let output = template(&format!("-n ops --set {values}")).await;

    output.assert_code(0).assert_says("inject-ca-from: ops/bailiff").assert_says("- bailiff.ops.svc");
    for usual in ["namespace: bailiff\n", "bailiff.bailiff.svc", "- bailiff\n      - kube-system"] {
        assert!(!output.stdout.contains(usual), "{usual:?} is in {}", output.stdout);
    }
}

#[tokio::test]
async fn cert_manager_is_used_where_it_is_installed() {
    let output = template("--set webhook.enabled=true --api-versions cert-manager.io/v1").await;

    output.assert_code(0).assert_says("kind: Certificate");
    assert!(!output.stdout.contains("kind: Secret"));
}

#[tokio::test]
async fn the_image_is_that_of_this_version() {
    let image = format!("localhost/bailiff:{}", env!("CARGO_PKG_VERSION"));
    template("").await.assert_code(0).assert_says(&image);
}

#[tokio::test]
async fn bad_values_are_refused_by_name() {
    for (values, complaint) in [
        ("image.repository=", "set image.repository"),
        ("handover=true", "/handover"),
        ("webhook.failclosed=true", "failclosed"),
        ("check.every=often", "/check/every"),
        ("webhook.certificate.source=vault", "/webhook/certificate/source"),
        ("webhook.enabled=true,webhook.certificate.source=secret", "set webhook.certificate.caBundle"),
    ] {
        template(&format!("--set {values}")).await.assert_code(1).assert_says(complaint);
    }
}

async fn assert_agree(components: &[(&str, &str)]) {
    let settings: Vec<_> = components.iter().map(|(_, values)| format!("--set={values}")).collect();
    let charted = objects(&template(&format!("-n bailiff --set image.tag=v1 {}", settings.join(" "))).await);
    let kustomized = objects(&kustomize(components).await);

    assert_eq!(Vec::from_iter(charted.keys()), Vec::from_iter(kustomized.keys()), "with {components:?}");
    for (name, object) in &charted {
        assert_eq!(*object, kustomized[name], "{name} differs with {components:?}");
    }
}

async fn template(args: &str) -> Ran {
    let desk = Desk::new();
    let mut helm = desk.program(&helm_path());
    helm.args(["template", "bailiff", "--set=image.repository=localhost/bailiff"])
        .arg(deploy().join("chart"));
    run(helm.args(args.split_whitespace())).await
}

async fn kustomize(components: &[(&str, &str)]) -> Ran {
    let desk = Desk::new();
    symlink(deploy(), desk.path("deploy")).unwrap();
    let components: Vec<_> = components.iter().map(|(name, _)| format!("deploy/components/{name}")).collect();
    let image = json!({"name": "bailiff", "newName": "localhost/bailiff", "newTag": "v1"});
    let kustomization = json!({"resources": ["deploy/base"], "components": components, "images": [image]});
    desk.write("kustomization.yaml", kustomization.to_string());
    run(desk.program(&kubectl_path()).arg("kustomize")).await
}

fn objects(rendered: &Ran) -> Objects {
    let documents: Vec<Value> = serde_saphyr::from_multiple(&rendered.assert_code(0).stdout).unwrap();
    let named = documents.into_iter().map(comparable).map(|object| {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
        (format!("{kind}/{name}"), object)
    });
    named.filter(|(name, _)| !UNSHARED_OBJECTS.contains(&name.as_str())).collect()
}

/// Takes out what may differ: the order of lists, the layout of embedded YAML, and the hash in a name.
fn comparable(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let shared = fields.into_iter().filter(|(name, _)| !CHARTS_FIELDS.contains(&name.as_str()));
            let mut fields: Vec<_> = shared.collect();
            fields.sort_by(|one, other| one.0.cmp(&other.0));
            let parsed = fields.into_iter().map(|(name, field)| match field {
                Value::String(text) if name.ends_with(".yaml") => {
                    (name, serde_saphyr::from_str::<Value>(&text).unwrap())
                }
                other => (name, comparable(other)),
            });
            Value::Object(parsed.collect())
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(comparable).collect();
            items.sort_by_cached_key(Value::to_string);
            Value::Array(items)
        }
        Value::String(name) if name.starts_with("bailiff-action-") => json!("bailiff-action"),
        other => other,
    }
}
