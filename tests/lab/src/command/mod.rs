//! Running Bailiff and kubectl against a lab.

mod output;
mod running;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures::future::BoxFuture;

pub use self::output::Output;
pub use self::running::Running;
use crate::environment::{bailiff_path, kubectl_path};
use crate::lab::Lab;
use crate::proxy::Proxy;
use crate::users::User;
use crate::wait::secs;

const DEFAULT_TIMEOUT: Duration = secs(120);

/// A command that has not started. Await it to run it to its end, or [`spawn`](Self::spawn) it.
///
/// It inherits no variable. Its home and working folder is [`Lab::folder`].
#[must_use = "a command does nothing until it is awaited or spawned"]
pub struct Invocation<'a> {
    pub(crate) lab: &'a Lab,
    command: Command,
    user: User,
    port: u16,
    timeout: Duration,
}

impl Lab {
    /// Bailiff as [`User::Bailiff`], with `args` split at spaces.
    pub fn bailiff(&self, args: &str) -> Invocation<'_> {
        self.program(&bailiff_path(), args)
    }

    /// kubectl as [`User::Kubectl`], with `args` split at spaces.
    pub fn kubectl(&self, args: &str) -> Invocation<'_> {
        self.program(&kubectl_path(), args).user(User::Kubectl)
    }

    /// One of the host's examples as [`User::Bailiff`], with `args` split at spaces.
    pub fn example(&self, name: &str, args: &str) -> Invocation<'_> {
        self.program(&bailiff_path().with_file_name("examples").join(name), args)
    }

    /// Any program as [`User::Bailiff`], with `args` split at spaces.
    pub fn program(&self, program: &Path, args: &str) -> Invocation<'_> {
        let mut command = Command::new(program);
        command
            .args(args.split_whitespace())
            .current_dir(self.folder())
            .env_clear()
            .env("HOME", self.folder())
            .env("PATH", "/usr/bin:/bin")
            // Shared between labs, so that each policy is compiled once.
            .env("BAILIFF_CACHE_DIR", bailiff_path().with_file_name("bailiff-cache"));
        Invocation {
            lab: self,
            command,
            user: User::Bailiff,
            port: self.control_plane.port,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

impl Invocation<'_> {
    /// Adds one argument as it is, such as a path.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    /// Adds arguments as they are.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets a variable, in place of the lab's if it has one.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Uses this user's token.
    pub fn user(self, user: User) -> Self {
        Self { user, ..self }
    }

    /// Reaches the API server through `proxy`.
    pub fn through(self, proxy: &Proxy) -> Self {
        Self { port: proxy.port(), ..self }
    }

    /// How long after the start any wait for the command fails. The default is two minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Starts the command and returns at once.
    pub fn spawn(self) -> Running {
        let (lab, timeout) = (self.lab, self.timeout);
        Running::start(self.into_command(), lab.folder(), timeout)
    }

    /// The bare command, for a caller that wants its own streams. The lab does not watch over it.
    pub fn into_command(mut self) -> Command {
        if !self.command.get_envs().any(|(name, _)| name == "KUBECONFIG") {
            self.command.env("KUBECONFIG", self.lab.control_plane.kubeconfig(self.user, self.port));
        }
        self.command
    }
}

impl IntoFuture for Invocation<'_> {
    type Output = Output;
    type IntoFuture = BoxFuture<'static, Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.spawn().wait())
    }
}
