//! A shell and all that it starts.

use std::io;
use std::process::ExitStatus;

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};

/// A process group of its own. The terminal's Ctrl-C does not reach it, so a command that is stopped is never taken
/// for one that has failed.
pub struct Group {
    shell: Child,
    #[cfg(unix)]
    id: Pid,
}

impl Group {
    pub async fn shell_ended(&mut self) -> io::Result<ExitStatus> {
        self.shell.wait().await
    }
}

#[cfg(unix)]
impl Group {
    /// It takes the command, which would otherwise hold the pipe of the output open.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let shell = command.process_group(0).spawn()?;
        let id = shell.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { shell, id: id.ok_or_else(|| io::Error::other("it has no process ID"))? })
    }

    pub fn terminate(&mut self) {
        let _ = kill_process_group(self.id, Signal::TERM);
    }

    pub fn kill(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }

    /// Only the shell is a child of this process, so the others can only be looked for.
    pub async fn all_ended(&mut self) {
        let _ = self.shell_ended().await;
        while test_kill_process_group(self.id).is_ok() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }
}

/// With no process groups, only the shell can be stopped.
#[cfg(not(unix))]
impl Group {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        Ok(Self { shell: command.spawn()? })
    }

    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        let _ = self.shell.start_kill();
    }

    pub async fn all_ended(&mut self) {
        let _ = self.shell_ended().await;
    }
}
