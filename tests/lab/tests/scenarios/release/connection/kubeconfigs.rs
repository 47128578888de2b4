//! Odd kubeconfigs and flags.

use bailiff_lab::*;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Bench, plugin, print_credential, read, token_of};

#[tokio::test]
async fn an_empty_namespace_is_the_default_one_and_never_all() {
    let bench = Bench::start().await;
    let lab = &bench.lab;
    lab.create(namespace("other")).await;
    let bystander = lab.create(pod("web").label("app", "web").namespace("other")).await;
    let delete = |namespace: Value| {
        let file = bench.write(|kubeconfig| kubeconfig["contexts"][0]["context"]["namespace"] = namespace);
        bench.bailiff(file).args(["delete", "pods", "-l", "app=web"])
    };

    for empty in [json!(""), json!(null)] {
        lab.create(pod("web").label("app", "web")).await;
        delete(empty).await.assert_success();
        assert!(lab.find(Kind::POD, "default/web").await.is_none());
    }
    for bad in [" ", ".."] {
        delete(json!(bad)).await.assert_code(1).assert_stderr("cannot be the name of a namespace");
    }
    delete(json!("default")).args(["-n", ""]).await.assert_code(2);

    assert!(lab.is_untouched(&bystander).await);
    assert!(lab.writes(User::Bailiff).await.iter().all(|write| write.namespace == "default"));
}

#[tokio::test]
async fn a_users_logins_rank_as_in_kubectl_and_empty_ones_do_not_count() {
    let bench = Bench::start().await;
    let (right, wrong) = (bench.token.as_str(), token_of(&bench.lab, User::Kubectl));
    bench.lab.write_file("changed/token", format!("{right}\n"));
    let giving = |token: &str| plugin(&print_credential(json!({"token": token})));
    let mut sparse = giving(right);
    sparse["env"] = Value::Null;
    sparse["provideClusterInfo"] = Value::Null;
    let oidc = json!({"name": "oidc", "config": {"idp-issuer-url": bench.server(), "client-id": "c"}});

    for user in [
        json!({"token": "", "tokenFile": "", "exec": giving(right)}),
        json!({"token": right, "username": "", "password": "", "as": "", "as-uid": "", "as-groups": []}),
        json!({"token": right, "client-certificate": "", "client-key-data": "", "exec": null}),
        json!({"token": null, "auth-provider": null, "exec": sparse}),
        json!({"tokenFile": "token"}),
        json!({"tokenFile": "token", "token": wrong}),
        json!({"tokenFile": "missing", "token": right}),
        json!({"token": right, "exec": giving(&wrong)}),
        json!({"token": right, "auth-provider": oidc}),
    ] {
        bench.assert_both_act_as(User::Bailiff, bench.with_user(user)).await;
    }

    let empty = ["kubeconfig", "context", "cluster", "user", "server", "token", "as", "as-uid", "client-key"];
    for tool in bench.both(bench.write(|_| ())) {
        bench.assert_acts_as(User::Bailiff, tool.args(empty.map(|flag| format!("--{flag}=")))).await;
    }

    let nobody = bench.write(|kubeconfig| kubeconfig["users"] = Value::Null);
    bench.assert_fails(bench.bailiff(nobody)).await.assert_stderr("has no user \"bailiff\"");
}

#[tokio::test]
async fn files_that_kubectl_reads_are_read() {
    let bench = Bench::start().await;
    let (lab, server, token) = (&bench.lab, bench.server(), bench.token.as_str());

    let encoded = BASE64_STANDARD.encode(read(&lab.folder().join("tls.crt")));
    let wrapped = format!("{}\r\n{}\n", &encoded[..64], &encoded[64..]);
    for cluster in [
        json!({"server": server, "certificate-authority-data": wrapped, "certificate-authority": ""}),
        json!({"server": server, "certificate-authority-data": "", "certificate-authority": "../tls.crt"}),
        json!({"server": server, "certificate-authority": "../tls.crt", "tls-server-name": ""}),
        json!({"server": format!("{server}/"), "insecure-skip-tls-verify": true, "proxy-url": ""}),
    ] {
        bench.assert_both_act_as(User::Bailiff, bench.with_cluster(cluster)).await;
    }

    let by_hand = [
        "\u{feff}current-context: other",
        "current-context: lab",
        "preferences:",
        "surplus: {a: 1}",
        "contexts: [{name: lab, context: {cluster: lab, user: me}}, {name: bare}]",
        format!("clusters: [{{name: lab, cluster: {{server: '{server}', insecure-skip-tls-verify: yes}}}}]")
            .as_str(),
        format!("users: [null, {{name: me, user: {{token: old, token: {token}}}}}]").as_str(),
    ]
    .join("\r\n");
    bench.assert_both_act_as(User::Bailiff, lab.write_file("by-hand", by_hand)).await;

    lab.write_file("empty", "");
    lab.write_file("comment", "# nothing\n");
    lab.write_file("no-context", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nusers: null\n");
    bench.assert_both_act_as(User::Bailiff, "empty::missing:comment:no-context:by-hand").await;

    for tool in bench.both("empty") {
        let flags = ["--server", server, "--token", token, "--insecure-skip-tls-verify"];
        bench.assert_acts_as(User::Bailiff, tool.args(flags)).await;
    }

    let misnamed = bench.lab.bailiff("--tls-server-name elsewhere.example");
    bench.assert_fails(misnamed).await.assert_stderr("--certificate-authority or --tls-server-name");
}

#[tokio::test]
async fn extra_attributes_are_impersonated_and_requests_can_be_shown() {
    let bench = Bench::start().await;
    let lab = &bench.lab;
    let file = bench.with_user(json!({
        "token": bench.token,
        "as": "carol",
        "as-groups": ["system:masters"],
        "as-user-extra": {"example.com/team": ["storage"], "reason": ["none"]},
    }));
    let flags = ["--as-user-extra", "reason=a=b", "--as-user-extra", "reason=c", "-v", "5"];

    let quiet = bench.assert_acts_as(User::Bailiff, bench.bailiff(file).args(flags)).await;

    let audit = read(&lab.folder().join("audit.log"));
    let mut events = audit.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let patch =
        events.find(|event| event["verb"] == "patch" && event["stage"] == "ResponseComplete").unwrap();
    assert_eq!(patch["impersonatedUser"]["username"], "carol");
    assert_eq!(
        patch["impersonatedUser"]["extra"],
        json!({"example.com/team": ["storage"], "reason": ["a=b", "c"]})
    );
    quiet.assert_never_says(bench.server());

    let shown = bench.assert_acts_as(User::Bailiff, lab.bailiff("--v=6")).await;
    let start = format!("PATCH {}/api/v1/nodes/node-1", bench.server());
    assert!(
        shown.stderr.lines().any(|line| line.starts_with(&start) && line.contains(" 200 in ")),
        "{shown}"
    );
    shown.assert_never_says(&bench.token);

    for flag in ["--as-group admins", "--as-user-extra reason=none"] {
        lab.bailiff(&format!("cordon node-0 {flag}")).await.assert_code(2).assert_stderr("add --as");
    }
    lab.bailiff("cordon node-0 --as carol --as-user-extra reason")
        .await
        .assert_code(2)
        .assert_stderr("KEY=VALUE");
}
