//! An operator that makes a pod again whenever it goes, as OLM does with a catalog's.

use serde_json::{Value, json};

use super::StandIn;
use super::scope::Scope;
use crate::lab::Lab;
use crate::manifest::Workload;
use crate::object::Object;

/// When a pod is made again, and under what name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comeback {
    /// As soon as the old one is terminating, as `NAME-1` and so on.
    WhileTerminating,
    /// Once the old one is gone, as `NAME-1` and so on.
    OnceGone,
    /// Once the old one is gone, under its name.
    AsNamesake,
}

impl Comeback {
    fn waits_for(self, pod: &Object) -> bool {
        self != Self::WhileTerminating || !pod.is_terminating()
    }
}

impl Lab {
    /// Runs a bare pod, and makes it again from the same manifest each time that it goes.
    pub async fn recreator(&self, pod: Workload, comeback: Comeback) -> StandIn {
        let mut current = self.deploy(pod.clone()).await.remove(0);
        let (scope, name) = (Scope::new(self, current.namespace()), current.name().to_owned());
        let mut manifest = Value::from(pod);
        StandIn::spawn(None, async move {
            for number in 1_u32.. {
                scope
                    .until(|pods| {
                        !pods.iter().any(|pod| pod.uid() == current.uid() && comeback.waits_for(pod))
                    })
                    .await;
                if comeback != Comeback::AsNamesake {
                    manifest["metadata"]["name"] = json!(format!("{name}-{number}"));
                }
                current = scope.create(manifest.clone()).await.expect("another pod has taken the name");
            }
        })
    }
}
