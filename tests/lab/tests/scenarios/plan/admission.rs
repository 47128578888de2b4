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

#[tokio::test]
async fn a_plan_says_what_it_would_be_if_a_webhook_were_assumed_to_agree() {
    let open = with_webhook("CREATE", "pods/eviction");
    let closed = open.clone().protected(budget("web").min_available(2));
    for (sketch, verdict, course) in [(open, FINISHES, "finishes"), (closed, STICKS, "sticks")] {
        let doubtful = sketch.plan("a").await;
        let if_assumed = &doubtful.assert_hangs_on("eviction-webhook")["ifAssumed"];
        assert_eq!(if_assumed["assume"], json!(["eviction-webhook"]));
        assert_eq!(if_assumed["verdict"], verdict);
        sketch.plan_as_text("a").await.assert_says(&format!("With --assume eviction-webhook, it {course}"));

        let args = "a --assume eviction-webhook";
        let assumed = sketch.plan(args).await;
        assumed
            .assert_verdict(verdict)
            .assert_no("unknowns")
            .assert_mentions("assumptions", "guard.example.com");
        sketch.plan_as_text(args).await.assert_says("That rests on --assume eviction-webhook.");
    }
}

#[tokio::test]
async fn a_plan_says_that_admission_in_the_servers_files_cannot_be_seen() {
    Sketch::guarded(|web| web).plan("a").await.assert_mentions("assumptions", "admission-files");
}
