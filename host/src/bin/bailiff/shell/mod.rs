//! The commands of `--run` and `--check`.

mod group;
mod relay;
#[cfg(all(test, unix))]
mod tests;

use std::error::Error;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use bailiff_host::{DrainedNode, NodeAction};
use group::Group;
use tokio::process::Command;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const SHELL: &str = if cfg!(unix) { "/bin/sh" } else { "sh" };

/// How long a command that is stopped gets between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// How long the end of the output is waited for. A child in the background may keep it open for good.
const LAST_LINES: Duration = Duration::from_millis(500);

/// The shells of one roll. Stopping one takes time, which a future that is dropped does not have, so each has a
/// task that looks after it.
#[derive(Clone, Default)]
pub struct Shells {
    supervisors: TaskTracker,
    stop: CancellationToken,
    kill: CancellationToken,
}

impl Shells {
    pub fn action(&self, script: &str) -> impl NodeAction + use<> {
        Script { text: script.to_owned(), shells: self.clone() }
    }

    /// Returns once none is left. They lose their grace when `haste` ends.
    pub async fn stop_all(&self, haste: impl Future<Output = ()>) {
        self.stop.cancel();
        self.supervisors.close();
        tokio::select! {
            () = self.supervisors.wait() => {}
            () = haste => self.kill.cancel(),
        }
        self.supervisors.wait().await;
    }

    /// Dropping the future stops the shell and its children.
    async fn run(
        &self,
        script: &str,
        variables: Vec<(&'static str, String)>,
        print: impl FnMut(String) + Send + 'static,
    ) -> io::Result<ExitStatus> {
        // One pipe keeps the two streams in the order in which they were written.
        let (output, writer) = io::pipe()?;
        let (relayed, is_relayed) = oneshot::channel();
        std::thread::Builder::new().spawn(move || {
            relay::lines(output, print);
            let _ = relayed.send(());
        })?;
        let mut command = Command::new(SHELL);
        command.args(["-c", script]).envs(variables);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let group = Group::spawn(command)?;

        let stop = self.stop.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        let status = self.supervisors.spawn(supervise(group, stop, self.kill.clone())).await??;
        let _ = tokio::time::timeout(LAST_LINES, is_relayed).await;
        Ok(status)
    }
}

/// A shell that ends by itself has meant to leave its children running, so they are left alone.
async fn supervise(
    mut group: Group,
    stop: CancellationToken,
    kill: CancellationToken,
) -> io::Result<ExitStatus> {
    if let Some(status) = stop.run_until_cancelled(group.shell_ended()).await {
        return status;
    }
    group.terminate();
    let ended = kill.run_until_cancelled(tokio::time::timeout(GRACE, group.all_ended())).await;
    if !matches!(ended, Some(Ok(()))) {
        group.kill();
    }
    Err(io::ErrorKind::Interrupted.into())
}

struct Script {
    text: String,
    shells: Shells,
}

impl NodeAction for Script {
    async fn run(&self, node: &DrainedNode) -> Result<(), Box<dyn Error + Send + Sync>> {
        let printer = node.clone();
        let why = match self.shells.run(&self.text, node.variables(), move |line| printer.print(line)).await {
            Ok(status) => match status.code() {
                Some(0) => return Ok(()),
                Some(code) => format!("it exited with status {code}"),
                None => format!("it was ended by {status}"),
            },
            Err(error) => format!("{SHELL} could not be run: {error}"),
        };
        Err(why.into())
    }
}
