//! Credential plugins and token files, and their renewal.

use bailiff_lab::*;

use super::{Bench, LONG_AGO, plugin, plugin_in_turn, print_credential, read};

#[tokio::test]
async fn a_credential_plugin_is_run_once_and_its_failures_give_no_token_away() {
    let bench = Bench::start().await;
    let credential = print_credential(json!({"token": bench.token}));
    let with_plugin = |exec: Value| bench.bailiff(bench.with_user(json!({"exec": exec})));

    let counting = plugin(&format!("echo run >> runs; echo sign in at the desk >&2; {credential}"));
    bench.assert_acts_as(User::Bailiff, with_plugin(counting)).await.assert_stderr("sign in at the desk");
    assert_eq!(read(&bench.lab.folder().join("runs")), "run\n");

    let changed = |key: &str, value: &str| {
        let mut exec = plugin(&credential);
        exec["installHint"] = json!("get it from the cloud's SDK");
        exec[key] = json!(value);
        exec
    };
    for (exec, fragment) in [
        (changed("command", "/no/such/plugin"), "get it from the cloud's SDK"),
        (changed("interactiveMode", "Always"), "standard input is not a terminal"),
        (plugin(&format!("{credential}; echo the login is over >&2; exit 1")), "1): the login is over"),
        (plugin(&format!("echo {}", bench.token)), "printed no usable credential"),
        (plugin(&print_credential(json!({"token": ""}))), "printed no usable credential"),
    ] {
        let named = format!("the credential plugin {} ", exec["command"].as_str().unwrap());
        bench.assert_fails(with_plugin(exec)).await.assert_stderr(&named).assert_stderr(fragment);
    }
}

#[tokio::test]
async fn a_credential_plugin_is_told_what_kubectl_tells_it() {
    let bench = Bench::start().await;
    let credential = print_credential(json!({"token": bench.token}));
    let mut exec =
        plugin(&format!("printf %s \"$KUBERNETES_EXEC_INFO${{BLANK-unset}}\" > \"$TOLD\"; {credential}"));
    exec["interactiveMode"] = json!("IfAvailable");
    exec["provideClusterInfo"] = json!(true);
    exec["env"] = json!([{"name": "TOLD", "value": "told"}, {"name": "BLANK", "value": ""}]);
    let file = bench.write(|kubeconfig| {
        kubeconfig["users"][0]["user"] = json!({"exec": exec});
        kubeconfig["clusters"][0]["cluster"]["extensions"] =
            json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}]);
    });

    let mut told = Vec::new();
    for tool in bench.both(file) {
        bench.assert_acts_as(User::Bailiff, tool).await;
        told.push(serde_json::from_str::<Value>(&read(&bench.lab.folder().join("told"))).unwrap());
    }

    assert_eq!(told[1]["spec"]["interactive"], false);
    assert_eq!(told[1]["spec"]["cluster"]["config"], json!({"audience": "lab"}));
    assert_eq!(told[0], told[1]);
}

#[tokio::test]
async fn a_token_that_is_refused_is_fetched_again() {
    let bench = Bench::start().await;
    let lab = &bench.lab;

    let exec = plugin_in_turn("runs", json!({"token": "revoked"}), json!({"token": bench.token}));
    bench.assert_acts_as(User::Bailiff, bench.bailiff(bench.with_user(json!({"exec": exec})))).await;
    assert_eq!(read(&lab.folder().join("runs")), "run\nrun\n");

    let hopeless = plugin(&print_credential(json!({"token": "revoked"})));
    let refused = bench.assert_fails(bench.bailiff(bench.with_user(json!({"exec": hopeless})))).await;
    refused.assert_stderr("log in again");

    // The file is replaced while the first request is on its way.
    let (file, rotated) = (lab.write_file("token", "revoked\n"), format!("{}\n", bench.token));
    let mut rotation = Some((file.clone(), rotated));
    let proxy = lab
        .proxy(move |_| {
            if let Some((file, rotated)) = rotation.take() {
                std::fs::write(file, rotated).unwrap();
            }
            Fault::Pass
        })
        .await;
    let mut through: Value =
        serde_json::from_str(&read(&lab.kubeconfig_through(&proxy, User::Bailiff))).unwrap();
    through["users"][0]["user"] = json!({"tokenFile": file});
    bench.assert_acts_as(User::Bailiff, bench.bailiff(lab.write_file("through", through.to_string()))).await;
}

#[tokio::test]
async fn a_login_that_expires_ends_a_job_that_has_no_time_limit() {
    let bench = Bench::start().await;
    let lab = &bench.lab;
    lab.add_nodes(["a"]).await;
    lab.deploy(pod("web").on("a")).await;
    lab.create(budget("web").min_available(1)).await;
    lab.set_budget_status("web", 1, 1).await;
    // A token that has expired is fetched anew for each request.
    let credential = print_credential(json!({"token": bench.token, "expirationTimestamp": LONG_AGO}));
    let file = bench.with_user(json!({"exec": plugin(&format!("{credential}; [ ! -e logged-out ]"))}));

    let mut drain = lab.bailiff("drain a --force --request-timeout 10s").env("KUBECONFIG", file).spawn();
    drain.wait_for_line("waiting").await;
    lab.write_file("logged-out", "");

    let output = drain.wait().await;
    output.assert_code(1).assert_stderr("the credential plugin failed").assert_stderr("log in again");
    output.assert_never_says(&bench.token);
}
