//! Pods as the API server returns them, less what `bailiff snapshot` drops.

use bailiff_lab::{Value, json};

use super::fleet::{App, Constraint, Controller};
use super::node::{self, Disk, HOST_LABEL, ZONE_LABEL};
use super::object::{ago, hex, nodes_with};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub fn app_labels(app: &App, revision: u32) -> Value {
    json!({
        "app.kubernetes.io/name": app.name,
        "app.kubernetes.io/version": version(revision),
        "app.kubernetes.io/managed-by": "Helm",
        "team": app.namespace,
        "env": "production",
    })
}

fn version(revision: u32) -> String {
    format!("1.{revision}.0")
}

pub fn template(app: &App, revision: u32) -> Value {
    let annotations = json!({
        "checksum/config": hex((&app.name, revision), 64),
        "prometheus.io/port": "8080",
        "prometheus.io/scrape": "true",
    });
    let mut spec = json!({
        "containers": containers(app, revision),
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "serviceAccountName": app.name,
        "terminationGracePeriodSeconds": app.grace_seconds,
    });
    if app.has_empty_dir {
        append(&mut spec["volumes"], json!({"name": "tmp", "emptyDir": {}}));
        append(&mut spec["containers"][0]["volumeMounts"], json!({"name": "tmp", "mountPath": "/tmp"}));
    }
    if app.controller == Controller::DaemonSet {
        spec["priorityClassName"] = "system-node-critical".into();
        spec["tolerations"] = json!([{"operator": "Exists"}]);
    }
    match app.constraint {
        Some(Constraint::OnePerNode) => {
            let term = json!({"topologyKey": HOST_LABEL, "labelSelector": app.selector()});
            spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([term]);
        }
        Some(Constraint::EvenOverZones) => {
            spec["topologySpreadConstraints"] = json!([{
                "maxSkew": 1,
                "topologyKey": ZONE_LABEL,
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": app.selector(),
            }]);
        }
        None => {}
    }
    json!({"metadata": {"labels": app_labels(app, revision), "annotations": annotations}, "spec": spec})
}

fn containers(app: &App, revision: u32) -> Vec<Value> {
    let mut main = container("app", &format!("{}:{}", app.name, version(revision)), 8080, app.millicores);
    let password = json!({"secretKeyRef": {"name": app.name, "key": "password"}});
    append(&mut main["env"], json!({"name": "DATABASE_URL"}));
    append(&mut main["env"], json!({"name": "DATABASE_PASSWORD", "valueFrom": password}));
    main["livenessProbe"] = probe("/healthz");
    main["readinessProbe"] = probe("/ready");
    let sidecar =
        app.sidecar_millicores.map(|millicores| container("proxy", "proxy:2.8.1", 9901, millicores));
    std::iter::once(main).chain(sidecar).collect()
}

fn container(name: &str, image: &str, port: u16, millicores: u32) -> Value {
    let (cpu, memory) = (format!("{millicores}m"), format!("{}Mi", millicores * 2));
    json!({
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
        "ports": [{"name": name, "containerPort": port, "protocol": "TCP"}],
        "env": [{"name": "LOG_LEVEL"}, {"name": "OTEL_SERVICE_NAME"}],
        "name": name,
        "image": format!("registry.example.com/{image}"),
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    })
}

fn probe(path: &str) -> Value {
    json!({
        "httpGet": {"path": path, "port": 8080, "scheme": "HTTP"},
        "timeoutSeconds": 1,
        "periodSeconds": 10,
        "successThreshold": 1,
        "failureThreshold": 3,
    })
}

pub fn pod(app: &App, replica: usize) -> Value {
    let (owner, home) = (app.pod_owner(), app.homes[replica]);
    let name = match app.controller {
        Controller::StatefulSet => format!("{}-{replica}", owner.name),
        // An odd factor gives each replica digits of its own.
        _ => format!("{}-{:05x}", owner.name, (replica + 1) * 648_391 % 0x10_0000),
    };
    let mut pod = template(app, app.revision);
    pod["metadata"]["generateName"] = format!("{}-", owner.name).into();
    pod["metadata"]["ownerReferences"] = owner.as_owner();
    pod["spec"]["nodeName"] = node::name(home).into();
    admit(&mut pod["spec"], &name);

    let hash_label = match app.controller {
        Controller::Deployment => "pod-template-hash",
        Controller::StatefulSet => {
            let claim = json!({"claimName": (Disk { app, replica }).claim_name()});
            append(&mut pod["spec"]["volumes"], json!({"name": "data", "persistentVolumeClaim": claim}));
            pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = name.as_str().into();
            pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"] = replica.to_string().into();
            "controller-revision-hash"
        }
        Controller::DaemonSet => {
            let only_here = nodes_with("matchFields", "metadata.name", &node::name(home));
            pod["spec"]["affinity"]["nodeAffinity"][REQUIRED] = only_here;
            pod["spec"]["priority"] = json!(2_000_001_000);
            "controller-revision-hash"
        }
    };
    pod["metadata"]["labels"][hash_label] = app.template_hash(app.revision).into();
    pod["status"] = status(app, replica, &pod["spec"]);
    app.identity("v1", "Pod", name).object(app.age_seconds, pod)
}

/// Adds what the server and its admission plugins add to every pod.
fn admit(spec: &mut Value, pod: &str) {
    spec["enableServiceLinks"] = true.into();
    spec["preemptionPolicy"] = "PreemptLowerPriority".into();
    spec["priority"] = json!(0);
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let toleration =
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
        append(&mut spec["tolerations"], toleration);
    }

    let token = format!("kube-api-access-{}", hex(pod, 5));
    let namespace = json!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
    ]);
    append(
        &mut spec["volumes"],
        json!({"name": token, "projected": {"defaultMode": 420, "sources": sources}}),
    );
    for container in spec["containers"].as_array_mut().into_iter().flatten() {
        append(
            &mut container["volumeMounts"],
            json!({"name": token, "mountPath": TOKEN_PATH, "readOnly": true}),
        );
    }
}

fn status(app: &App, replica: usize, spec: &Value) -> Value {
    let (scheduled, started) = (ago(app.age_seconds), ago(app.age_seconds - 2));
    let ready = ago(app.age_seconds - app.start_seconds - (replica % 3) as i64);
    let conditions = [
        ("PodReadyToStartContainers", &started),
        ("Initialized", &scheduled),
        ("Ready", &ready),
        ("ContainersReady", &ready),
        ("PodScheduled", &scheduled),
    ];
    let conditions = conditions.map(|(kind, time)| {
        json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": time})
    });
    let running = |container: &Value| {
        let image = container["image"].as_str().unwrap_or_default();
        json!({
            "state": {"running": {"startedAt": started}},
            "lastState": {},
            "name": container["name"],
            "ready": true,
            "started": true,
            "restartCount": 0,
            "image": image,
            "imageID": format!("{image}@sha256:{}", hex(image, 64)),
            "containerID": format!("containerd://{}", hex((&app.name, replica, image), 64)),
        })
    };
    let containers: Vec<_> = spec["containers"].as_array().into_iter().flatten().map(running).collect();
    let home = app.homes[replica];
    let (host, own) =
        (node::address(home), format!("10.{}.{}.{}", 64 + home / 256, home % 256, replica % 250 + 2));
    json!({
        "hostIPs": [{"ip": host}],
        "podIPs": [{"ip": own}],
        "hostIP": host,
        "podIP": own,
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": scheduled,
        "conditions": conditions,
        "containerStatuses": containers,
    })
}

/// Adds to a list, which need not exist yet.
fn append(list: &mut Value, entry: Value) {
    match list {
        Value::Array(entries) => entries.push(entry),
        absent => *absent = Value::Array(vec![entry]),
    }
}
