//! A pod's release from its ReplicaSet, and its return.

use serde_json::{Value, json};

use super::{Executor, MERGE, STRATEGIC_MERGE, Written, pinned};
use crate::kubernetes::{DELETION_COST, TEMPLATE_HASH};
use crate::view::marks::{Mark, Owner, Released};
use crate::view::{Kind, Target};

/// One that is no controller's: it only has the pod deleted with its owner.
fn reference(kind: &Kind, owner: &Owner) -> Value {
    json!({"apiVersion": kind.api_version, "kind": kind.name, "name": owner.name, "uid": owner.uid})
}

fn without(owner: &Owner) -> Value {
    json!({"$patch": "delete", "uid": owner.uid})
}

impl Executor {
    /// The reference is to the Deployment, since its old ReplicaSets get pruned.
    pub(super) async fn release(&self, pod: &Target, mark: &Released) -> Written {
        let mut metadata = pinned(pod);
        metadata["labels"] = json!({TEMPLATE_HASH: null, Released::KEY: "true"});
        metadata["annotations"] = json!({Released::KEY: mark.encode()});
        metadata["ownerReferences"] =
            json!([without(&mark.replica_set), reference(&Kind::DEPLOYMENT, &mark.deployment)]);
        self.patch(pod, "", STRATEGIC_MERGE, &json!({"metadata": metadata})).await.map(|_| 0)
    }

    /// The pod is never without a controller, or a drain could take it for a bare pod. `blockOwnerDeletion` is left
    /// out, as it takes a right that the user may lack.
    pub(super) async fn give_back(&self, pod: &Target, mark: &Released) -> Written {
        let mut metadata = pinned(pod);
        metadata["labels"] = json!({TEMPLATE_HASH: mark.hash, Released::KEY: null});
        metadata["annotations"] = json!({Released::KEY: null});
        let mut controller = reference(&Kind::REPLICA_SET, &mark.replica_set);
        controller["controller"] = true.into();
        metadata["ownerReferences"] = json!([without(&mark.deployment), controller]);
        self.patch(pod, "", STRATEGIC_MERGE, &json!({"metadata": metadata})).await.map(|_| 0)
    }

    pub(super) async fn delete_first(&self, pod: &Target) -> Written {
        let patch =
            json!({"metadata": {"uid": pod.uid, "annotations": {DELETION_COST: i32::MIN.to_string()}}});
        self.patch(pod, "", MERGE, &patch).await.map(|_| 0)
    }
}
