//! Starting a lab, and reaching it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::control_plane::{ControlPlane, Controllers};
use crate::kubelet::{self, Delays};
use crate::task::Task;
use crate::users::User;
use crate::wait::millis;

/// A cluster of one's own, with no nodes yet. Dropping it ends its processes and removes its files.
pub struct Lab {
    _kubelet: Task,
    pub(crate) admin: kube::Client,
    pub(crate) control_plane: ControlPlane,
}

/// The choices that are made before a [`Lab`] starts.
#[must_use]
pub struct LabBuilder {
    controllers: Controllers,
    delays: Delays,
}

impl Lab {
    /// Starts a lab with the scheduler, the workload controllers and the disruption controller.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// Starts a lab in which the scenario plays every controller.
    pub async fn bare() -> Self {
        Self::builder().without_controllers().start().await
    }

    /// Begins to describe a lab that differs from [`Lab::start`]'s.
    pub fn builder() -> LabBuilder {
        LabBuilder { controllers: Controllers::All, delays: Delays { start: millis(100), stop: millis(100) } }
    }

    /// A new client that acts as `user` and never retries.
    pub fn client(&self, user: User) -> kube::Client {
        self.control_plane.client(user)
    }

    /// A kubeconfig file for `user`.
    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.control_plane.kubeconfig(user, self.control_plane.port)
    }

    /// The lab's temporary folder. It holds the logs, and is the home and working folder of commands.
    pub fn folder(&self) -> &Path {
        self.control_plane.folder.path()
    }

    /// Writes a file that commands can name as `name`, and returns its full path.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        self.control_plane.folder.write(name, contents)
    }

    /// Kills the API server without warning. etcd and the controllers keep running.
    pub fn kill_api_server(&self) {
        self.control_plane.kill_api_server();
    }

    /// Starts a killed API server again on the same port, and waits until it is ready.
    pub async fn start_api_server(&self) {
        self.control_plane.start_api_server().await;
    }

    /// Kills the API server and starts it again.
    pub async fn restart_api_server(&self) {
        self.kill_api_server();
        self.start_api_server().await;
    }
}

impl LabBuilder {
    /// Leaves budgets' status to the scenario: see [`Lab::set_budget_status`].
    pub fn without_disruption_controller(self) -> Self {
        Self { controllers: Controllers::AllButDisruption, ..self }
    }

    /// Also runs the controller that lists a Service's pods, which only real nodes give addresses.
    pub fn with_endpoint_slices(self) -> Self {
        Self { controllers: Controllers::AllAndEndpointSlices, ..self }
    }

    /// Lets the pods of one real node reach the API server as their service accounts, and lets the API server
    /// reach them through their Services.
    pub fn with_pod_network(self) -> Self {
        Self { controllers: Controllers::AllAndPodNetwork, ..self }
    }

    /// Leaves out every controller and the scheduler. Pods that name their node still run.
    pub fn without_controllers(self) -> Self {
        Self { controllers: Controllers::None, ..self }
    }

    /// How long a bound pod takes to become Ready, unless it says otherwise. The default is 100 ms.
    pub fn start_delay(mut self, delay: Duration) -> Self {
        self.delays.start = delay;
        self
    }

    /// How long a terminating pod takes to go, unless it says otherwise. The default is 100 ms.
    pub fn stop_delay(mut self, delay: Duration) -> Self {
        self.delays.stop = delay;
        self
    }

    /// Starts the lab.
    pub async fn start(self) -> Lab {
        let control_plane = ControlPlane::start(self.controllers).await;
        let kubelet = Task::spawn(kubelet::run(control_plane.client(User::Admin), self.delays));
        Lab { _kubelet: kubelet, admin: control_plane.client(User::Admin), control_plane }
    }
}
