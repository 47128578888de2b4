//! Replacements that need something else of a node than their pods' requests show.

use super::*;

/// Both pods of `web` ask for `own`, and their template for `template`. The other node has three processors.
fn resized(template: &str, own: &str, generation: Value) -> Sketch {
    let sketch = Sketch::guarded(|web| web.requesting("cpu", template))
        .with(with_room(node("b"), json!({"cpu": "3"})));
    ["web-0", "web-1"].into_iter().fold(sketch, |sketch, name| {
        sketch.changing("Pod", name, |pod| {
            pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": own}});
            pod["metadata"]["generation"] = generation.clone();
        })
    })
}

#[tokio::test]
async fn a_pod_that_was_resized_in_place_is_replaced_at_its_templates_size() {
    resized("4", "1", json!(2))
        .plan("a")
        .await
        .assert_verdict(STICKS)
        .assert_mentions("losses", "short of cpu");
    resized("1", "4", json!(2)).plan("a").await.assert_verdict(FINISHES).assert_no("losses");
    resized("4", "1", json!(0)).plan("a").await.assert_verdict(STICKS);
}

#[tokio::test]
async fn a_pod_that_admission_has_sized_is_replaced_at_that_size() {
    resized("4", "1", json!(1)).plan("a").await.assert_verdict(FINISHES).assert_no("losses");
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_there_are_devices_for_an_extended_resource() {
    const GPU: &str = "example.com/gpu";
    let plain = Sketch::guarded(|web| web.requesting(GPU, "1"));
    plain.plan("a").await.assert_verdict(STICKS);

    let claimed = plain.clone().changing("Pod", "web-0", |pod| {
        let mapping = json!({"containerName": "main", "resourceName": GPU, "requestName": "gpu"});
        pod["status"]["extendedResourceClaimStatus"] =
            json!({"resourceClaimName": "gpu", "requestMappings": [mapping]});
    });
    let classed = plain.with(json!({
        "apiVersion": "resource.k8s.io/v1",
        "kind": "DeviceClass",
        "metadata": {"name": "gpu"},
        "spec": {"extendedResourceName": GPU},
    }));
    let implicit = Sketch::guarded(|web| web.requesting("deviceclass.resource.kubernetes.io/gpu", "1"));
    for sketch in [&claimed, &classed, &implicit] {
        let plan = sketch.plan("a").await;
        plan.assert_hangs_on("unmodelled-constraint")
            .assert_mentions("unknowns", "dynamic resource allocation");
    }
    // A node that offers the resource itself is counted as ever.
    claimed.with(with_room(node("b"), json!({GPU: "2"}))).plan("a").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_gang_or_a_pod_that_needs_node_features_is_scheduled() {
    const FEATURES: &str = "features that a node must declare";
    let starting = |container: Value| json!({"initContainers": [container]});
    for (spec, what) in [
        (json!({"workloadRef": {"name": "train", "podGroup": "workers"}}), "gang scheduling"),
        (json!({"schedulingGroup": {"podGroupName": "workers"}}), "gang scheduling"),
        (json!({"hostNetwork": true, "hostUsers": false}), FEATURES),
        (starting(json!({"restartPolicyRules": [{"action": "RestartAllContainers"}]})), FEATURES),
        (starting(json!({"volumeMounts": [{"name": "data", "bindMountOptions": ["noexec"]}]})), FEATURES),
    ] {
        let plan = Sketch::guarded(|web| web.merge_pod(json!({"spec": spec}))).plan("a").await;
        plan.assert_hangs_on("unmodelled-constraint").assert_mentions("unknowns", what);
    }
}
