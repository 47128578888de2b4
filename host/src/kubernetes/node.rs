//! Predicates of nodes.

use crate::wit::Node;

impl Node {
    pub fn is_out_of_service(&self) -> bool {
        !self.ready && self.taints.iter().any(|taint| taint.key == "node.kubernetes.io/out-of-service")
    }
}
