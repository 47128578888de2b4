//! Kubeconfigs, credential plugins and proxies as kubectl takes them, and what is said when they fail.

use std::path::PathBuf;

use bailiff_lab::*;

use super::{BASH, ClosedPort, read};

/// A change to the lab's kubeconfig, and a node whose cordon shows whether that reached the server.
struct Bench {
    lab: Lab,
    kubeconfig: Value,
    token: String,
}

impl Bench {
    async fn start() -> Self {
        let lab = Lab::bare().await;
        lab.add_nodes(["a"]).await;
        let kubeconfig: Value = serde_saphyr::from_str(&read(&lab.kubeconfig(User::Bailiff))).unwrap();
        let token =
            kubeconfig["users"][0]["user"]["token"].as_str().expect("the user has a token").to_owned();
        Self { lab, kubeconfig, token }
    }

    fn write(&self, change: impl FnOnce(&mut Value)) -> PathBuf {
        let mut kubeconfig = self.kubeconfig.clone();
        change(&mut kubeconfig);
        self.lab.write_file("changed.kubeconfig", kubeconfig.to_string())
    }

    fn cordon(&self, change: impl FnOnce(&mut Value)) -> Invocation<'_> {
        self.lab.bailiff("cordon a").env("KUBECONFIG", self.write(change))
    }

    fn with_plugin(&self, args: &str, command: &str, script: &str) -> Invocation<'_> {
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1",
            "interactiveMode": "Never",
            "command": command,
            "args": ["-c", script],
            "installHint": "get it from the cloud's SDK",
        });
        let file = self.write(|kubeconfig| kubeconfig["users"][0]["user"] = json!({"exec": exec}));
        self.lab.bailiff(args).env("KUBECONFIG", file)
    }

    /// A shell command that prints the token as a plugin does.
    fn print_credential(&self, expiry: &str) -> String {
        let status = json!({"token": self.token, "expirationTimestamp": expiry});
        let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
        format!("echo '{credential}'")
    }

    async fn assert_cordons(&self, cordon: Invocation<'_>) {
        let output = cordon.await;
        output.assert_success();
        assert!(self.lab.get(Kind::NODE, "a").await.is_cordoned(), "{output}");
        self.lab.set_cordoned("a", false).await;
    }
}

const FAR_OFF: &str = "2999-01-01T00:00:00Z";

#[tokio::test]
async fn kubeconfigs_that_kubectl_takes_are_taken() {
    let bench = Bench::start().await;
    let lab = &bench.lab;

    let file = lab.write_file("token", format!("{}\n", bench.token));
    bench
        .assert_cordons(bench.cordon(|config| config["users"][0]["user"] = json!({"tokenFile": file})))
        .await;

    let empty = lab.write_file("empty.kubeconfig", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\n");
    let list = std::env::join_paths([empty.clone(), lab.kubeconfig(User::Bailiff)]).unwrap();
    bench.assert_cordons(lab.bailiff("cordon a").env("KUBECONFIG", list)).await;

    let server = bench.kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let flags = format!("cordon a --server {server} --token {} --insecure-skip-tls-verify", bench.token);
    bench.assert_cordons(lab.bailiff(&flags).env("KUBECONFIG", &empty)).await;

    let schemeless = lab.bailiff("cordon a --server").arg(server.trim_start_matches("https://")).await;
    schemeless.assert_code(1).assert_stderr("begin it with https://");
    let misnamed = lab.bailiff("cordon a --tls-server-name elsewhere.example").await;
    misnamed.assert_code(1).assert_stderr("--certificate-authority or --tls-server-name");
    lab.bailiff("cordon a --as-group admins").await.assert_code(2).assert_stderr("add --as");
}

#[tokio::test]
async fn loopback_skips_the_proxy_of_the_environment_but_not_that_of_the_kubeconfig() {
    let (bench, closed) = (Bench::start().await, ClosedPort::reserve());

    let ambient =
        bench.cordon(|_| ()).env("HTTPS_PROXY", closed.address()).env("NO_PROXY", ",other.example,");
    bench.assert_cordons(ambient).await;

    let url = format!("http://{}", closed.address());
    let configured = bench.cordon(|config| config["clusters"][0]["cluster"]["proxy-url"] = json!(url));
    configured.env("NO_PROXY", "127.0.0.1").await.assert_code(1).assert_stderr("refused");
}

#[tokio::test]
async fn a_credential_plugin_is_run_once_and_its_failures_give_no_token_away() {
    let bench = Bench::start().await;
    let credential = bench.print_credential(FAR_OFF);

    bench
        .assert_cordons(bench.with_plugin("cordon a", BASH, &format!("echo run >> runs; {credential}")))
        .await;
    assert_eq!(read(&bench.lab.folder().join("runs")), "run\n");

    for (command, script, fragment) in [
        ("/no/such/plugin", String::new(), "get it from the cloud's SDK"),
        (BASH, format!("{credential}; echo the session is over >&2; exit 1"), "the session is over"),
        (BASH, format!("echo {}", bench.token), "printed no usable credential"),
    ] {
        let output = bench.with_plugin("cordon a", command, &script).await;
        output
            .assert_code(1)
            .assert_stderr(&format!("the credential plugin {command} "))
            .assert_stderr(fragment);
        output.assert_never_says(&bench.token);
    }
}

#[tokio::test]
async fn a_login_that_expires_ends_a_job_that_has_no_time_limit() {
    let bench = Bench::start().await;
    let lab = &bench.lab;
    lab.deploy(pod("web").on("a")).await;
    lab.create(budget("web").min_available(1)).await;
    lab.set_budget_status("web", 1, 1).await;
    // A token that has expired is fetched anew for each request.
    let credential = bench.print_credential("2020-01-01T00:00:00Z");
    let script = format!("{credential}; [ ! -e logged-out ]");

    let mut drain = bench.with_plugin("drain a --force --request-timeout 10s", BASH, &script).spawn();
    drain.wait_for_line("waiting").await;
    lab.write_file("logged-out", "");

    let output = drain.wait().await;
    output.assert_code(1).assert_stderr("the credential plugin failed").assert_stderr("log in again");
    output.assert_never_says(&bench.token);
}
