//! Controllers and their budgets, with the statuses that they have when every pod is Ready.

use bailiff_lab::{Value, json};

use super::fleet::{App, Controller};
use super::object::{Identity, ago, hex};
use super::pod;

impl App {
    /// Of an object in its namespace.
    pub fn identity(&self, api_version: &'static str, kind: &'static str, name: String) -> Identity<'_> {
        Identity { api_version, kind, namespace: Some(self.namespace.as_str()), name }
    }

    pub fn selector(&self) -> Value {
        json!({"matchLabels": {"app.kubernetes.io/name": self.name}})
    }

    pub fn template_hash(&self, revision: u32) -> String {
        hex((&self.name, revision), 10)
    }

    /// What controls its pods.
    pub fn pod_owner(&self) -> Identity<'_> {
        match self.controller {
            Controller::Deployment => self.replica_set_identity(self.revision),
            Controller::StatefulSet | Controller::DaemonSet => self.own_identity(),
        }
    }

    fn own_identity(&self) -> Identity<'_> {
        let kind = match self.controller {
            Controller::Deployment => "Deployment",
            Controller::StatefulSet => "StatefulSet",
            Controller::DaemonSet => "DaemonSet",
        };
        self.identity("apps/v1", kind, self.name.clone())
    }

    fn replica_set_identity(&self, revision: u32) -> Identity<'_> {
        self.identity("apps/v1", "ReplicaSet", format!("{}-{}", self.name, self.template_hash(revision)))
    }
}

/// The app's Deployment, StatefulSet or DaemonSet.
pub fn controller(app: &App) -> Value {
    let replicas = app.homes.len();
    let (mut spec, mut status) = match app.controller {
        Controller::Deployment => {
            let pace = json!({"maxSurge": "25%", "maxUnavailable": "25%"});
            let strategy = json!({"type": "RollingUpdate", "rollingUpdate": pace});
            (json!({"replicas": replicas, "strategy": strategy}), all_ready(replicas))
        }
        Controller::StatefulSet => {
            let spec =
                json!({"replicas": replicas, "serviceName": app.name, "podManagementPolicy": "OrderedReady"});
            (spec, all_ready(replicas))
        }
        Controller::DaemonSet => {
            let status = json!({"desiredNumberScheduled": replicas, "numberReady": replicas});
            (json!({"updateStrategy": {"type": "RollingUpdate"}}), status)
        }
    };
    spec["selector"] = app.selector();
    spec["template"] = pod::template(app, app.revision);
    status["observedGeneration"] = app.revision.into();
    let metadata = json!({"generation": app.revision, "labels": pod::app_labels(app, app.revision)});
    app.own_identity().object(app.age_seconds, json!({"metadata": metadata, "spec": spec, "status": status}))
}

/// Those of earlier revisions have no pods.
pub fn replica_set(app: &App, revision: u32) -> Value {
    let replicas = if revision == app.revision { app.homes.len() } else { 0 };
    let (mut selector, mut template) = (app.selector(), pod::template(app, revision));
    selector["matchLabels"]["pod-template-hash"] = app.template_hash(revision).into();
    template["metadata"]["labels"]["pod-template-hash"] = app.template_hash(revision).into();
    let metadata = json!({
        "generation": 1,
        "labels": template["metadata"]["labels"],
        "annotations": {"deployment.kubernetes.io/revision": revision.to_string()},
        "ownerReferences": app.own_identity().as_owner(),
    });
    let spec = json!({"replicas": replicas, "selector": selector, "template": template});
    let fields = json!({"metadata": metadata, "spec": spec, "status": all_ready(replicas)});
    app.replica_set_identity(revision).object(app.age_seconds, fields)
}

fn all_ready(replicas: usize) -> Value {
    json!({
        "observedGeneration": 1,
        "replicas": replicas,
        "readyReplicas": replicas,
        "availableReplicas": replicas,
    })
}

pub fn budget(app: &App) -> Value {
    let replicas = app.homes.len();
    let (limit, room) = if replicas > 10 { (json!("10%"), replicas.div_ceil(10)) } else { (json!(1), 1) };
    let condition = json!({
        "type": "DisruptionAllowed",
        "status": "True",
        "reason": "SufficientPods",
        "message": "",
        "observedGeneration": 1,
        "lastTransitionTime": ago(app.age_seconds - app.start_seconds),
    });
    let status = json!({
        "observedGeneration": 1,
        "expectedPods": replicas,
        "currentHealthy": replicas,
        "desiredHealthy": replicas - room,
        "disruptionsAllowed": room,
        "conditions": [condition],
    });
    let spec = json!({"maxUnavailable": limit, "selector": app.selector()});
    let fields = json!({"metadata": {"generation": 1}, "spec": spec, "status": status});
    app.identity("policy/v1", "PodDisruptionBudget", app.name.clone()).object(app.age_seconds, fields)
}
