//! Gives new pods the volumes that a provisioner would.

use serde_json::{Value, json};

use super::overlay::Overlay;
use super::{pods, text};
use crate::Error;
use crate::view::demands::entries;
use crate::view::{Kind, Pod};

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
}
