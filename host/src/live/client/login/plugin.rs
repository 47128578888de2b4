//! Runs a credential plugin.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::{ChildStderr, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{Credential, given};
use crate::live::client::authorization::bearer;
use crate::live::client::tls::ClientCertificate;
use crate::live::task::joined;

/// How many characters of a plugin's standard error a message quotes.
const LONGEST_COMPLAINT: usize = 500;

/// A run that has taken this long may never end, and another is tried.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a plugin did. Its standard output is never quoted, since that may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum PluginFailure {
    #[error("cannot be run: {0}")]
    NotStarted(io::Error),
    #[error("has interactiveMode Always, but standard input is not a terminal")]
    NoTerminal,
    #[error("failed ({0})")]
    Failed(ExitStatus),
    #[error("failed ({0}): {1}")]
    Complained(ExitStatus, String),
    #[error("printed no usable credential: {0}")]
    Unusable(&'static str),
}

impl PluginFailure {
    pub fn with_advice(&self, plugin: &ExecConfig) -> String {
        let hint = given(plugin.install_hint.as_deref()).filter(|_| matches!(self, Self::NotStarted(_)));
        let advice = hint.map_or("see that it works by itself, or log in again", str::trim);
        format!("the credential plugin {} {self}; {advice}", plugin.command.as_deref().unwrap_or_default())
    }
}

/// A run that outlasts the request that began it. The next request takes it over, or each that had waited would
/// start a process, and perhaps a sign-in, of its own.
#[derive(Default)]
pub struct Renewal(Option<(Instant, JoinHandle<Result<Credential, PluginFailure>>)>);

impl Renewal {
    pub async fn run(&mut self, plugin: &Arc<ExecConfig>) -> Result<Credential, PluginFailure> {
        self.0.take_if(|(began, _)| began.elapsed() > PATIENCE);
        let plugin = plugin.clone();
        let (_, task) = self.0.get_or_insert_with(|| (Instant::now(), spawn_blocking(move || run(&plugin))));
        let fetched = joined(task).await;
        self.0 = None;
        fetched
    }
}

pub fn run(plugin: &ExecConfig) -> Result<Credential, PluginFailure> {
    let is_interactive = match (&plugin.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Never), _) => false,
        (Some(ExecInteractiveMode::Always), false) => return Err(PluginFailure::NoTerminal),
        (_, has_terminal) => has_terminal,
    };
    let mut child = command(plugin, is_interactive).spawn().map_err(PluginFailure::NotStarted)?;
    let relaying = child.stderr.take().map(|stderr| std::thread::spawn(move || relay(stderr)));
    let output = child.wait_with_output().map_err(PluginFailure::NotStarted)?;
    if output.status.success() {
        return parse(&output.stdout).map_err(PluginFailure::Unusable);
    }
    Err(match relaying.and_then(|thread| thread.join().ok()).filter(|complaint| !complaint.is_empty()) {
        Some(complaint) => PluginFailure::Complained(output.status, complaint),
        None => PluginFailure::Failed(output.status),
    })
}

fn command(plugin: &ExecConfig, is_interactive: bool) -> Command {
    let mut info = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if plugin.provide_cluster_info {
        info["spec"]["cluster"] = json!(plugin.cluster);
    }
    let mut command = Command::new(plugin.command.as_deref().unwrap_or_default());
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let Some(name) = given(variable.get("name").map(String::as_str)) {
            command.env(name, variable.get("value").map_or("", String::as_str));
        }
    }
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    for name in plugin.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    // One that may prompt writes to standard error itself, as a prompt need not end its line.
    let may_prompt = plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    command
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(if may_prompt { Stdio::inherit() } else { Stdio::piped() });
    command
}

/// Passes each line on at once, since it may say where to sign in, and returns how they began.
fn relay(stderr: ChildStderr) -> String {
    let mut beginning = String::new();
    for mut line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        line.push(b'\n');
        let _ = io::stderr().write_all(&line);
        let room = LONGEST_COMPLAINT - beginning.chars().count();
        beginning.extend(String::from_utf8_lossy(&line).chars().take(room));
    }
    beginning.trim().to_owned()
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// client-go takes YAML as well as JSON.
fn parse(stdout: &[u8]) -> Result<Credential, &'static str> {
    let printed: ExecCredential =
        serde_saphyr::from_slice(stdout).map_err(|_| "it is no ExecCredential with a status")?;
    let status = printed.status;
    let authorization = given(status.token.as_deref()).map(bearer).transpose()?;
    let pair = (given(status.client_certificate_data.as_deref()), given(status.client_key_data.as_deref()));
    let certificate = match pair {
        (Some(chain), Some(key)) => Some(ClientCertificate::from_pem(chain.as_bytes(), key.as_bytes())?),
        (None, None) if authorization.is_some() => None,
        _ => return Err("it needs a token, or a certificate and its key"),
    };
    let expiry = match given(status.expiration_timestamp.as_deref()) {
        // Go's zero time, which client-go takes for none.
        None | Some("0001-01-01T00:00:00Z") => Timestamp::MAX,
        // A time beyond the last that a `Timestamp` holds is a way to say never.
        Some(time) if time.starts_with("9999-") => Timestamp::MAX,
        Some(time) => time.parse().map_err(|_| "its expirationTimestamp is no time")?,
    };
    Ok(Credential { authorization, certificate, expiry })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_fields_are_absent_but_something_must_be_given() {
        let printed = |status: serde_json::Value| parse(json!({"status": status}).to_string().as_bytes());

        let padded = json!({"token": "t", "clientCertificateData": "", "expirationTimestamp": null});
        let credential = printed(padded).unwrap();
        assert_eq!(credential.authorization.unwrap(), "Bearer t");
        assert_eq!(credential.expiry, Timestamp::MAX);

        for status in [json!(null), json!({"token": ""}), json!({"token": "t", "clientKeyData": "k"})] {
            assert!(printed(status.clone()).is_err(), "{status}");
        }
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn requests_that_give_up_share_one_run() {
        let folder = tempfile::tempdir().unwrap();
        let script = r#"cd "$0"; echo run >> runs; until [ -e signed-in ]; do sleep 0.01; done
            echo '{"status": {"token": "t"}}'"#;
        let plugin =
            json!({"command": "sh", "args": ["-c", script, folder.path()], "interactiveMode": "Never"});
        let (plugin, mut renewal) = (Arc::new(serde_json::from_value(plugin).unwrap()), Renewal::default());
        let runs = || std::fs::read_to_string(folder.path().join("runs")).unwrap().lines().count();

        for _ in 0..3 {
            assert!(futures::FutureExt::now_or_never(renewal.run(&plugin)).is_none());
        }
        std::fs::write(folder.path().join("signed-in"), "").unwrap();
        for expected in [1, 2] {
            renewal.run(&plugin).await.unwrap();
            assert_eq!(runs(), expected);
        }
    }
}
