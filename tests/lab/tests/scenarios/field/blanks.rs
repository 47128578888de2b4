//! Values that an unset shell variable leaves blank, and that Kubernetes would read as "all".

use super::*;

#[tokio::test]
async fn a_blank_value_never_widens_a_selection() {
    let lab = Lab::bare().await;
    let bystander = place(&lab, "bystander").await;

    for blank in ["", " ", "\t"] {
        for command in [
            "drain --force -l",
            "drain bystander-node --force --pod-selector",
            "plan -l",
            "cordon -l",
            "uncordon -l",
            "evict -l",
            "evict -l app -n",
            "delete pods -l",
            "delete pods --field-selector",
            "delete pods --all -n",
            "delete pods",
            "sweep -n",
            "sweep --node",
            "serve --listen 127.0.0.1:0 -l",
        ] {
            lab.bailiff(command).arg(blank).await.assert_code(2);
        }
    }
    for command in ["delete pods --field-selector ,", "delete pods -l ,", "drain --force -l ,"] {
        lab.bailiff(command).await.assert_code(2);
    }

    assert!(lab.writes(User::Bailiff).await.is_empty());
    assert!(lab.is_untouched(&bystander).await);

    let settings = json!({"match": {"namespaces": []}});
    crate::policies::configure(&lab, "empty.yaml", "pace", settings);
    let output = drain(&lab, "bystander-node --force --config empty.yaml --dry-run").await;
    output.assert_reason(WARNING, "empty-match", &["every namespace"]);

    crate::policies::configure(
        &lab,
        "rules.yaml",
        "order",
        json!({"rules": [{"name": "all", "match": {"namespaces": []}, "wave": 1}]}),
    );
    let output = lab.bailiff("delete pods --all --config rules.yaml --dry-run -o json").await;
    output.assert_reason(WARNING, "empty-match", &["every namespace"]);
}
