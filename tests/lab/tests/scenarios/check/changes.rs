//! Manifests that are laid over a cluster, which already has a blocker.

use super::*;
use crate::plan::sketch::Sketch;

#[tokio::test]
async fn a_change_fails_only_for_what_it_brings_in() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    for (name, replicas) in [("legacy", 1), ("web", 2)] {
        lab.deploy(deployment(name, replicas)).await;
        protect(&lab, budget(name).min_available(1), replicas).await;
    }
    lab.write_file("cluster.json", &lab.bailiff("snapshot").await.assert_success().stdout);
    check_in(&lab, "--snapshot cluster.json").await.assert_is(FAILS, &[NEVER_OPENS]);

    for cluster in ["--live", "--snapshot cluster.json"] {
        let change = async |object: Value| {
            lab.write_file("change.yaml", documents(&[object]));
            check_in(&lab, &format!("-f change.yaml {cluster}")).await
        };

        for harmless in [deployment("web", 3), deployment("legacy", 1).label("release", "2")] {
            let checked = change(harmless.into()).await;
            assert_eq!(checked.only(PASSES, NEVER_OPENS)["new"], false);
        }

        let checked = change(deployment("web", 1).into()).await;
        let (old, new) = (checked.assert_is(FAILS, &[NEVER_OPENS; 2]).about("legacy"), checked.about("web"));
        assert_eq!([&old["new"], &old["fails"], &new["new"], &new["fails"]], [false, false, true, true]);
        assert_eq!(new["origin"], json!({"file": "change.yaml", "line": 2}));

        // Alone, it would only select nothing.
        let checked = change(budget("second").selecting("app", "web").max_unavailable(1).into()).await;
        assert_eq!(checked.assert_is(FAILS, &[NEVER_OPENS, "budgets-overlap"]).about("web")["new"], true);

        change(deployment("legacy", 2).into()).await.assert_is(PASSES, &[]);
    }

    lab.write_file("change.yaml", documents(&[deployment("web", 3).into()]));
    let text = lab.bailiff("check -f change.yaml --live").await;
    text.assert_success().assert_stdout("Passes: 1 already in the cluster.");
    assert_only_read(&lab, User::Bailiff).await;
}

#[tokio::test]
async fn an_unknown_that_a_change_brings_in_counts_in_whichever_namespace_it_lands() {
    let desk = Sketch::guarded(|web| web).on_desk();
    let web = deployment("web", 2).merge_pod(json!({"spec": {"schedulerName": "volcano"}}));
    desk.write("change.yaml", documents(&[web.into()]));

    let checked = check_at(&desk, "-f change.yaml --snapshot cluster.json -n elsewhere").await;

    checked.assert_is(CANNOT_TELL, &[]).assert_mentions("unknowns", "volcano");
}
