//! Which webhooks and admission policies have a say in each way of removing a pod.

use super::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn rule(operation: &str, resource: &str) -> Value {
    json!({"operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]})
}

fn with_webhook(operation: &str, resource: &str) -> Sketch {
    Sketch::guarded(|web| web).with(json!({
        "apiVersion": ADMISSION,
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "guard"},
        "webhooks": [{"name": "guard.example.com", "rules": [rule(operation, resource)]}],
    }))
}

fn with_policy(operation: &str, resource: &str) -> Sketch {
    Sketch::guarded(|web| web).with(json!({
        "apiVersion": ADMISSION,
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": "guard"},
        "spec": {"matchConstraints": {"resourceRules": [rule(operation, resource)]}},
    }))
}

#[tokio::test]
async fn a_plan_cannot_tell_what_an_eviction_webhook_will_say() {
    let guarded = with_webhook("CREATE", "pods/eviction");
    guarded.plan("a").await.assert_hangs_on("eviction-webhook");
    guarded.plan("a --disable-eviction").await.assert_verdict(FINISHES);
    with_webhook("CREATE", "pods").plan("a").await.assert_verdict(FINISHES).assert_no("unknowns");
    with_policy("CREATE", "pods/eviction").plan("a").await.assert_hangs_on("eviction-webhook");
}

/// The Eviction API deletes a pod without admitting that delete, and a bare `*` matches no subresource.
#[tokio::test]
async fn a_hook_on_deletes_has_a_say_only_where_the_drain_deletes_pods_itself() {
    for guarded in [with_webhook("DELETE", "pods"), with_webhook("*", "*"), with_policy("DELETE", "pods")] {
        guarded.plan("a").await.assert_verdict(FINISHES).assert_no("unknowns");
        for args in ["a --via direct", "a --disable-eviction"] {
            guarded.plan(args).await.assert_hangs_on("eviction-webhook");
        }
    }
    with_webhook("DELETE", "services").plan("a --disable-eviction").await.assert_verdict(FINISHES);
}
