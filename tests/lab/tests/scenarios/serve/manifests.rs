//! The manifests of `host/deploy`. No container runs in the lab, so the server runs beside it, with the
//! arguments, files and token that its pod would have.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;

use k8s_openapi::ByteString;

use super::*;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../host/deploy");
const DEPLOYMENT: &str = "bailiff/bailiff";
const CONFIG_MAP: Kind = Kind::namespaced("v1", "configmaps");
const SECRET: Kind = Kind::namespaced("v1", "secrets");
const SERVICE: Kind = Kind::namespaced("v1", "services");
const REGISTRATION: &str = "ValidatingWebhookConfiguration";

/// What each add-on grants and the base does not, as `kubectl auth can-i` takes it.
const ADDED_RIGHTS: [(&str, &[&str]); 6] = [
    ("direct", &["delete pods", "patch poddisruptionbudgets --subresource status"]),
    ("sweep", &["delete pods", "patch pods --subresource status"]),
    ("scale", &["patch deployments", "patch statefulsets"]),
    ("handover", &["patch pods", "list services"]),
    ("check", &["list persistentvolumes", "list networkpolicies"]),
    ("webhook", &["get pods", "watch deployments"]),
];
/// What no add-on grants in every namespace.
const WITHHELD_RIGHTS: [&str; 5] =
    ["get secrets", "list secrets", "create pods", "delete nodes", "patch leases"];

#[tokio::test]
async fn the_manifests_give_the_server_the_rights_that_it_needs_and_no_others() {
    let lab = Lab::start().await;
    symlink(DEPLOY, lab.folder().join("deploy")).unwrap();
    lab.add_nodes(["home"]).await;
    lab.kubectl("apply -k deploy/base").await.assert_success();
    let issued = lab.kubectl("create token bailiff -n bailiff").await;
    let site = Site { lab: &lab, token: issued.assert_success().stdout.trim().to_owned() };

    the_base_drains_even_the_node_of_its_own_pods(&site).await;
    for &right in ADDED_RIGHTS.iter().flat_map(|(_, rights)| *rights) {
        assert!(!site.may(right).await, "the base may {right}");
    }
    // Each runs on the base alone, so that none leans on the rights of another.
    direct_drains_a_pod_under_two_budgets(&site).await;
    sweep_clears_a_leftover_away(&site).await;
    scale_lets_surge_add_a_replica(&site).await;
    handover_moves_an_only_replica(&site).await;
    check_exports_a_blocker(&site).await;
    the_webhook_guards_other_namespaces_and_fails_open(&site).await;
    failing_closed_locks_out_neither_bailiff_nor_kube_system(&site).await;
    all_add_ons_go_together(&site).await;
}

/// A cluster that has the base, and a token of its service account.
struct Site<'a> {
    lab: &'a Lab,
    token: String,
}

impl<'a> Site<'a> {
    async fn may(&self, right: &str) -> bool {
        let output = self.lab.kubectl(&format!("auth can-i {right} -A --token {}", self.token)).await;
        assert!(output.succeeded() || output.stdout.starts_with("no"), "{output}");
        output.succeeded()
    }

    /// Writes the folder `overlay`, as the manual has a user do.
    fn write_overlay(&self, add_ons: &[&str], policies: &[Value], patches: &[Value]) {
        let components: Vec<_> = add_ons.iter().map(|name| format!("../deploy/components/{name}")).collect();
        let patches: Vec<_> = patches.iter().map(|patch| json!({"patch": patch.to_string()})).collect();
        let kustomization = json!({
            "resources": ["../deploy/base"],
            "components": components,
            "patches": patches,
            "configMapGenerator": [
                {"name": "bailiff", "namespace": "bailiff", "behavior": "replace", "files": ["bailiff.yaml"]},
            ],
        });
        self.lab.write_file("overlay/kustomization.yaml", kustomization.to_string());
        self.lab.write_file("overlay/bailiff.yaml", configuration(policies));
    }

    /// Applies the base with these add-ons, and waits until their rights apply.
    ///
    /// It leaves the webhook's registration out, as the API server would dial a Service that the lab lacks.
    async fn install(&self, add_ons: &[&str], policies: &[Value]) {
        let unregistered = add_ons.contains(&"webhook").then(|| {
            json!({
                "$patch": "delete",
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": REGISTRATION,
                "metadata": {"name": "bailiff"},
            })
        });
        self.write_overlay(add_ons, policies, unregistered.as_slice());
        self.lab.kubectl("apply -k overlay").await.assert_success();
        let installed = ADDED_RIGHTS.iter().filter(|(name, _)| add_ons.contains(name));
        for &right in installed.flat_map(|(_, rights)| *rights) {
            wait_until(&format!("it may {right}"), async || self.may(right).await).await;
        }
    }

    /// Runs the Deployment's container, once its pods have passed the namespace's security standard.
    async fn start(&self) -> Serving<'a> {
        let lab = self.lab;
        lab.kubectl("rollout status deployment/bailiff -n bailiff").await.assert_success();
        let deployed = lab.get(Kind::DEPLOYMENT, DEPLOYMENT).await;
        let spec = &deployed["spec"]["template"]["spec"];
        let container = &spec["containers"][0];
        assert_eq!(spec["serviceAccountName"], "bailiff");
        for mount in items(&container["volumeMounts"]) {
            let files = self.files_of(named(&spec["volumes"], &mount["name"])).await;
            lab.volume(&format!("pod{}", text(&mount["mountPath"]))).publish(&files);
        }

        let args = items(&container["args"]).iter().map(|arg| outside_the_pod(text(arg)));
        // Alice has no rights of her own to fall back on. A pod has its namespace from its token's folder.
        let command = lab.bailiff("").user(User::Alice).args(args);
        let mut server = command.args(["-n", "bailiff", "--token", self.token.as_str()]).ready().await;

        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let request = &container[probe]["httpGet"];
            assert_listens(container, "--listen", &request["port"]);
            assert_eq!(server.get(text(&request["path"])).await.code, 200, "{probe}");
        }
        server
    }

    async fn files_of(&self, volume: &Value) -> Vec<(String, Vec<u8>)> {
        if let Some(name) = volume["secret"]["secretName"].as_str() {
            let data = self.lab.get(SECRET, &format!("bailiff/{name}")).await["data"].clone();
            let files: BTreeMap<String, ByteString> = serde_json::from_value(data).unwrap();
            return files.into_iter().map(|(name, contents)| (name, contents.0)).collect();
        }
        let key = format!("bailiff/{}", text(&volume["configMap"]["name"]));
        let data = self.lab.get(CONFIG_MAP, &key).await["data"].clone();
        let files: BTreeMap<String, String> = serde_json::from_value(data).unwrap();
        files.into_iter().map(|(name, contents)| (name, contents.into_bytes())).collect()
    }

    /// Stops the server, which must never have been refused anything.
    async fn stop(&self, server: &mut Serving<'_>) {
        server.stop().await.assert_success();
        let requests = self.lab.requests(User::Deployed).await;
        assert!(requests.iter().any(|request| request.resource == "leases"), "it ran as someone else");
        let forbidden: Vec<_> = requests.iter().filter(|request| request.code == Some(403)).collect();
        assert!(forbidden.is_empty(), "it lacks rights: {forbidden:#?}");
    }

    async fn revoke(&self, add_on: &str) {
        self.lab.kubectl(&format!("delete clusterrolebinding bailiff-{add_on}")).await.assert_success();
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn named<'a>(list: &'a Value, name: &Value) -> &'a Value {
    items(list).iter().find(|item| item["name"] == *name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// Moves an argument's path into the lab's folder, and its address to a free port on loopback.
fn outside_the_pod(arg: &str) -> String {
    match arg.split_once('=') {
        Some((flag, path)) if path.starts_with('/') => format!("{flag}=pod{path}"),
        Some((flag, address)) if address.parse::<SocketAddr>().is_ok() => format!("{flag}=127.0.0.1:0"),
        _ => arg.to_owned(),
    }
}

/// Asserts that a flag of the container opens its port of this name to the cluster.
#[track_caller]
fn assert_listens(container: &Value, flag: &str, port: &Value) {
    let arg = json!(format!("{flag}=[::]:{}", named(&container["ports"], port)["containerPort"]));
    assert!(items(&container["args"]).contains(&arg), "expected {arg} in {container}");
}

async fn the_base_drains_even_the_node_of_its_own_pods(site: &Site<'_>) {
    let lab = site.lab;
    lab.deploy(deployment("web", 2)).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let mut server = site.start().await;
    lab.add_nodes(["spare"]).await;
    let witness = lab.witness().await;

    drain(lab, "home").await;

    let history = witness.history().await;
    assert_eq!(history.min_ready("app=web"), 1);
    assert_eq!(history.min_ready("app.kubernetes.io/name=bailiff"), 1);
    site.stop(&mut server).await;
}

async fn direct_drains_a_pod_under_two_budgets(site: &Site<'_>) {
    let lab = site.lab;
    site.install(&["direct"], &[]).await;
    let mut server = site.start().await;
    lab.deploy_in_pool("twice", deployment("twice", 1)).await;
    for name in ["one", "other"] {
        lab.protect(budget(name).selecting("app", "twice").max_unavailable(1)).await;
    }

    drain(lab, "twice-node").await;

    site.stop(&mut server).await;
    site.revoke("direct").await;
}

async fn sweep_clears_a_leftover_away(site: &Site<'_>) {
    site.install(&["sweep"], &[]).await;
    let mut server = site.start().await;

    strand(site.lab, "stranded").await;

    wait_until_gone(site.lab, "stranded").await;
    site.stop(&mut server).await;
    site.revoke("sweep").await;
}

async fn scale_lets_surge_add_a_replica(site: &Site<'_>) {
    let lab = site.lab;
    site.install(&["scale"], &[shipped("surge")]).await;
    let mut server = site.start().await;
    lab.deploy_in_pool("solo", deployment("solo", 1)).await;
    lab.protect(budget("solo").min_available(1)).await;
    lab.add_spare("solo").await;

    drain(lab, "solo-node").await;

    site.stop(&mut server).await;
    assert_eq!(lab.get(Kind::DEPLOYMENT, "solo").await["spec"]["replicas"], 1);
    site.revoke("scale").await;
}

async fn handover_moves_an_only_replica(site: &Site<'_>) {
    let lab = site.lab;
    site.install(&["handover"], &[]).await;
    let mut server = site.start().await;
    lab.deploy_in_pool("single", deployment("single", 1)).await;
    lab.add_spare("single").await;
    let witness = lab.witness().await;

    drain(lab, "single-node").await;

    site.stop(&mut server).await;
    assert_eq!(witness.history().await.min_ready("app=single"), 1);
    site.revoke("handover").await;
}

async fn check_exports_a_blocker(site: &Site<'_>) {
    let lab = site.lab;
    lab.deploy(deployment("shut", 1)).await;
    lab.protect(budget("shut").min_available(1)).await;
    site.install(&["check"], &[]).await;
    let mut server = site.start().await;

    server.wait_for_events("checked", 1).await;

    // The other is that of `solo`, which an earlier step has left.
    assert_eq!(server.metric("bailiff_findings", &[("code", "budget-never-opens")]).await, 2.0);
    site.stop(&mut server).await;
    site.revoke("check").await;
}

async fn the_webhook_guards_other_namespaces_and_fails_open(site: &Site<'_>) {
    let lab = site.lab;
    let frozen = lab.deploy(deployment("frozen", 1)).await.remove(0).key();
    let paced = lab.deploy(deployment("paced", 2)).await;
    let secret = "create secret tls bailiff-tls -n bailiff --cert tls.crt --key tls.key";
    lab.kubectl(secret).await.assert_success();
    site.install(&["webhook"], &[freeze("launch", "frozen"), shipped("pace")]).await;
    let mut server = site.start().await;
    let registration = shipped_registration(site, &["webhook"]).await;
    assert_leads_to_the_container(lab, &registration["webhooks"][0]["clientConfig"]["service"]).await;
    server.register_as(registration).await;

    evict(lab, &frozen).await.assert_refused(429, "under freeze launch");
    server.review(&paced[0].key()).await.assert_allowed();
    evict(lab, &paced[1].key()).await.assert_refused(429, "has no budget");

    let own = lab.wait_for_ready("app.kubernetes.io/name=bailiff", 2).await.remove(0).key();
    let reviews = server.metric("bailiff_reviews_total", &[]).await;
    // Whatever its budget says by now, the webhook is not asked.
    evict_with(lab, &own, "?dryRun=All", json!({})).await;
    assert_eq!(server.metric("bailiff_reviews_total", &[]).await, reviews);

    site.stop(&mut server).await;
    evict(lab, &frozen).await.assert_allowed();
}

/// It goes on from the installation of the case before.
async fn failing_closed_locks_out_neither_bailiff_nor_kube_system(site: &Site<'_>) {
    let lab = site.lab;
    lab.kubectl("delete validatingwebhookconfiguration bailiff").await.assert_success();
    let system = lab.deploy(pod("frozen").namespace("kube-system")).await.remove(0).key();
    let ordinary = lab.deploy(pod("ordinary")).await.remove(0).key();
    let own = lab.wait_for_ready("app.kubernetes.io/name=bailiff", 2).await.remove(0).key();
    let mut server = site.start().await;
    server.register_as(shipped_registration(site, &["webhook", "fail-closed"]).await).await;
    evict(lab, &system).await.assert_refused(429, "under freeze launch");

    site.stop(&mut server).await;

    evict(lab, &ordinary).await.assert_refused(500, "failed calling webhook");
    evict(lab, &system).await.assert_allowed();
    wait_until("its budget lets its own pod go", async || evict(lab, &own).await.allowed).await;
}

/// The ValidatingWebhookConfiguration of these add-ons, as the API server would store it.
async fn shipped_registration(site: &Site<'_>, add_ons: &[&str]) -> Value {
    site.write_overlay(add_ons, &[], &[]);
    let output = site.lab.kubectl("apply -k overlay --dry-run=server -o json").await;
    let list: Value = serde_json::from_str(&output.assert_success().stdout).unwrap();
    items(&list["items"]).iter().find(|item| item["kind"] == REGISTRATION).expect("it is registered").clone()
}

async fn assert_leads_to_the_container(lab: &Lab, reference: &Value) {
    let key = format!("{}/{}", text(&reference["namespace"]), text(&reference["name"]));
    let service = lab.get(SERVICE, &key).await;
    let deployed = lab.get(Kind::DEPLOYMENT, DEPLOYMENT).await;
    let (port, template) = (&service["spec"]["ports"][0], &deployed["spec"]["template"]);

    assert_eq!(reference["path"], "/review");
    assert_eq!(reference["port"], port["port"]);
    assert_eq!(service["spec"]["selector"], template["metadata"]["labels"]);
    assert_listens(&template["spec"]["containers"][0], "--webhook", &port["targetPort"]);
}

async fn all_add_ons_go_together(site: &Site<'_>) {
    let authority = "create configmap bailiff-client-ca -n bailiff --from-file ca.crt=tls.crt";
    site.lab.kubectl(authority).await.assert_success();
    let mut add_ons = ADDED_RIGHTS.map(|(name, _)| name).to_vec();
    add_ons.extend(["client-ca", "api-server-only"]);
    site.install(&add_ons, &[]).await;
    site.stop(&mut site.start().await).await;
    for right in WITHHELD_RIGHTS {
        assert!(!site.may(right).await, "it may {right}");
    }

    // The lab has no cert-manager, so this is only rendered.
    site.write_overlay(&["webhook", "cert-manager"], &[], &[]);
    let rendered = site.lab.kubectl("kustomize overlay").await;
    rendered.assert_success().assert_stdout("cert-manager.io/inject-ca-from: bailiff/bailiff");
}
