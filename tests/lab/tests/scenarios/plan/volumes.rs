//! Where and when a volume lets a replacement run.

use super::*;

/// Gives the claim `data` a volume that `a` and `b` can both reach, in this access mode.
fn with_volume(sketch: Sketch, mode: &str) -> Sketch {
    sketch.with_all(bound_volume("default", "data", HOST, &["a", "b"]).map(|mut object| {
        object["spec"]["accessModes"] = json!([mode]);
        object
    }))
}

/// The second pod keeps the volume on `a` until the budget lets it go, and the budget waits for the first
/// replacement. Only a driver that attaches nothing, such as NFS, lets that one start.
#[tokio::test]
async fn a_plan_cannot_tell_whether_pods_that_share_a_read_write_once_volume_can_part() {
    let sharing = |mode: &str| with_volume(Sketch::guarded(|web| web.claiming("data")), mode);
    sharing("ReadWriteMany").plan("a").await.assert_verdict(FINISHES);

    let plan = sharing("ReadWriteOnce").plan("a").await;
    plan.assert_hangs_on("unmodelled-constraint").assert_mentions("blockers", "volume-attached");
}

#[tokio::test]
async fn a_replacement_starts_only_once_its_forerunner_has_let_go_of_a_read_write_once_volume() {
    // The slow pod keeps the timeline going until the replacement is Ready.
    let sketch = Sketch::of_nodes(&["a", "b"])
        .running(deployment("web", 1).claiming("data"), &["a"])
        .running(deployment("slow", 1).grace(300), &["a"]);
    for (mode, ready) in [("ReadWriteMany", 20), ("ReadWriteOnce", 50)] {
        let plan = with_volume(sketch.clone(), mode).plan("a").await;
        plan.assert_verdict(FINISHES).assert_times("ready", "web", &[ready]);
    }
}

/// The volume's node affinity allows `b` throughout.
#[tokio::test]
async fn a_replacement_keeps_to_the_zones_that_its_volume_names_in_a_label() {
    const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
    let sketch = with_volume(Sketch::guarded(|web| web.claiming("data")), "ReadWriteMany");
    for (of_volume, of_node, verdict) in [
        (json!({ZONE: "east"}), json!({ZONE: "west"}), STICKS),
        (json!({ZONE: "east__west"}), json!({ZONE: "west"}), FINISHES),
        (json!({OLD_ZONE: "east"}), json!({ZONE: "west"}), STICKS),
        (json!({OLD_ZONE: "east__west"}), json!({ZONE: "west"}), FINISHES),
        (json!({OLD_ZONE: "east"}), json!({OLD_ZONE: "east"}), FINISHES),
        (json!({ZONE: "east"}), json!({}), FINISHES),
    ] {
        let labelled = sketch
            .clone()
            .with_all([node("b").merge(json!({"metadata": {"labels": of_node}}))])
            .changing("PersistentVolume", "default-data", |volume| {
                volume["metadata"]["labels"] = of_volume.clone();
            });
        labelled.plan("a").await.assert_verdict(verdict);
    }
}
