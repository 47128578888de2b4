//! Gives new pods the volumes that a provisioner would.

use serde_json::{Value, json};

use super::overlay::Overlay;
use super::{Manifest, pods, text};
use crate::view::demands::entries;
use crate::view::{Kind, Pod};
use crate::{Error, Reason};

impl Overlay<'_> {
    /// Binds those of the pod's claims that the cluster lacks. `workload` is the spec of what makes the pod.
    pub(super) fn provision(&mut self, pod: &Pod, workload: &Value) -> Result<(), Error> {
        let (manifests, namespace) = (self.manifests, pod.meta.namespace.as_str());
        for (_, name) in pod.claims() {
            if self.snapshot.store.get(&Kind::VOLUME_CLAIM, namespace, name).is_some() {
                continue;
            }
            let mut templates = entries(&workload["volumeClaimTemplates"]);
            let written = manifests.get(Kind::VOLUME_CLAIM, namespace, name).map(|claim| &claim.json);
            let written =
                written.or_else(|| templates.find(|it| pods::claim_name(it, &pod.meta.name) == name));
            let spec = written.map_or(&Value::Null, |claim| &claim["spec"]);
            // A claim that is written nowhere is taken to suit its workload.
            let suitable =
                if workload["replicas"].as_u64() > Some(1) { "ReadWriteMany" } else { "ReadWriteOnce" };
            let modes = spec.get("accessModes").cloned().unwrap_or_else(|| json!([suitable]));

            let mut volume = text(&spec["volumeName"]).to_owned();
            if self.snapshot.store.get(&Kind::VOLUME, "", &volume).is_none() {
                volume = format!("made-up.{namespace}.{name}");
                let metadata = json!({"name": volume});
                self.snapshot
                    .add(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata}))?;
                self.has_new_volumes = true;
            }
            self.snapshot.add(json!({
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"namespace": namespace, "name": name},
                "spec": {"accessModes": modes, "storageClassName": spec["storageClassName"], "volumeName": volume},
            }))?;
        }
        Ok(())
    }

    /// For a workload of several replicas. Whether a replacement can mount a claim that another replica has on
    /// another node depends on the driver, and new pods are taken to become Ready, so it is not played.
    pub(super) fn unchecked_sharing(&self, workload: &Manifest) -> Option<Reason> {
        let volumes = entries(&workload.json["spec"]["template"]["spec"]["volumes"]);
        let names = volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
        let mut claims =
            names.filter_map(|name| self.manifests.get(Kind::VOLUME_CLAIM, workload.namespace(), name));
        let claim = claims.find(|claim| claim.json["spec"]["accessModes"] == json!(["ReadWriteOnce"]))?;
        let message = format!(
            "the replicas of {workload} at {} share the ReadWriteOnce claim {}, so a replacement may not start \
             on another node",
            workload.origin,
            claim.name()
        );
        let remedy = "give each replica its own claim with a StatefulSet, or use ReadWriteMany";
        Some(Reason::new("shared-claim", message).remedy(remedy))
    }
}
