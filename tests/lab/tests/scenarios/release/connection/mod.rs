//! Kubeconfigs, logins, certificates and proxies as kubectl takes them, and what is said when they fail.

mod certificates;
mod kubeconfigs;
mod oidc;
mod plugins;
mod proxies;
mod stand_ins;

use std::cell::Cell;
use std::path::PathBuf;

use bailiff_lab::*;

use super::read;

/// A lab, and its kubeconfig for [`User::Bailiff`] to make changes to.
struct Bench {
    lab: Lab,
    kubeconfig: Value,
    token: String,
    nodes: Cell<usize>,
}

impl Bench {
    async fn start() -> Self {
        let lab = Lab::bare().await;
        let kubeconfig = serde_json::from_str(&read(&lab.kubeconfig(User::Bailiff))).unwrap();
        let token = token_of(&lab, User::Bailiff);
        Self { lab, kubeconfig, token, nodes: Cell::new(0) }
    }

    fn server(&self) -> &str {
        self.kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap()
    }

    fn port(&self) -> u16 {
        self.server().rsplit_once(':').unwrap().1.parse().unwrap()
    }

    fn write(&self, change: impl FnOnce(&mut Value)) -> PathBuf {
        let mut kubeconfig = self.kubeconfig.clone();
        change(&mut kubeconfig);
        self.lab.write_file("changed/kubeconfig", kubeconfig.to_string())
    }

    fn with_user(&self, user: Value) -> PathBuf {
        self.write(|kubeconfig| kubeconfig["users"][0]["user"] = user)
    }

    fn with_cluster(&self, cluster: Value) -> PathBuf {
        self.write(|kubeconfig| kubeconfig["clusters"][0]["cluster"] = cluster)
    }

    fn bailiff(&self, kubeconfig: impl Into<PathBuf>) -> Invocation<'_> {
        self.lab.bailiff("").env("KUBECONFIG", kubeconfig.into())
    }

    fn kubectl(&self, kubeconfig: impl Into<PathBuf>) -> Invocation<'_> {
        self.lab.kubectl("").env("KUBECONFIG", kubeconfig.into())
    }

    /// kubectl comes first, to show that what is expected of Bailiff is right.
    fn both(&self, kubeconfig: impl Into<PathBuf>) -> [Invocation<'_>; 2] {
        let kubeconfig: PathBuf = kubeconfig.into();
        [self.kubectl(&kubeconfig), self.bailiff(&kubeconfig)]
    }

    /// Has a tool cordon a new node, and returns that node's name.
    async fn cordon(&self, tool: Invocation<'_>) -> (String, Output) {
        let node = format!("node-{}", self.nodes.replace(self.nodes.get() + 1));
        self.lab.add_nodes([&node]).await;
        let output = tool.arg("cordon").arg(&node).await;
        (node, output)
    }

    async fn assert_acts_as(&self, user: User, tool: Invocation<'_>) -> Output {
        let (node, output) = self.cordon(tool).await;
        output.assert_success();
        let writes = self.lab.writes(user).await;
        assert!(
            writes.iter().any(|write| write.name == node && write.succeeded()),
            "not as {user:?}: {output}"
        );
        output
    }

    async fn assert_both_act_as(&self, user: User, kubeconfig: impl Into<PathBuf>) {
        for tool in self.both(kubeconfig) {
            self.assert_acts_as(user, tool).await;
        }
    }

    async fn assert_fails(&self, tool: Invocation<'_>) -> Output {
        let (node, output) = self.cordon(tool).await;
        output.assert_code(1).assert_never_says(&self.token);
        assert!(!self.lab.get(Kind::NODE, &node).await.is_cordoned(), "{output}");
        output
    }
}

fn token_of(lab: &Lab, user: User) -> String {
    let kubeconfig: Value = serde_json::from_str(&read(&lab.kubeconfig(user))).unwrap();
    kubeconfig["users"][0]["user"]["token"].as_str().expect("the user has a token").to_owned()
}

/// A credential plugin that runs a shell script.
fn plugin(script: &str) -> Value {
    json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Never",
        "command": super::BASH,
        "args": ["-c", script],
    })
}

/// A shell command that prints a credential as a plugin does.
fn print_credential(status: Value) -> String {
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!("printf %s '{credential}'")
}

/// A plugin that prints `first` once and `later` from then on. It adds a line to the file `log` at each run.
fn plugin_in_turn(log: &str, first: Value, later: Value) -> Value {
    let (first, later) = (print_credential(first), print_credential(later));
    plugin(&format!("if [ -e {log} ]; then {later}; else {first}; fi; echo run >> {log}"))
}

const LONG_AGO: &str = "2020-01-01T00:00:00Z";
