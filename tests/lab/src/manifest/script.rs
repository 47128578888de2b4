//! What a pod does on a real node.

use serde_json::json;

use super::Workload;
use crate::machine::IMAGE;

impl Workload {
    /// Runs a script in busybox's shell. As its container's first process, it gets only the signals that it
    /// traps.
    pub fn running(self, script: &str) -> Self {
        self.merge_container(
            json!({"image": IMAGE, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}),
        )
    }

    /// Runs a script in the container before that is sent SIGTERM.
    pub fn pre_stop(self, script: &str) -> Self {
        self.merge_container(json!({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", script]}}}}))
    }
}
