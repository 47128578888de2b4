//! Predicates of nodes.

use crate::wit::Node;

impl Node {
    pub fn is_control_plane(&self) -> bool {
        let roles = ["control-plane", "master", "etcd"];
        roles.iter().any(|role| self.meta.label(&format!("node-role.kubernetes.io/{role}")).is_some())
    }

    pub fn is_out_of_service(&self) -> bool {
        !self.ready && self.taints.iter().any(|taint| taint.key == "node.kubernetes.io/out-of-service")
    }
}
