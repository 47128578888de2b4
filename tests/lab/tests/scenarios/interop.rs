//! What needs more than Rust: a policy and a host in Python, and a real OCI registry. Only
//! `cargo xtask interop` runs these.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use bailiff_host::{Evict, Interface, Job, Pick, Policies, Sandbox, Snapshot};
use bailiff_lab::*;

use crate::policies::desk::{self, Desk};
use crate::policies::{
    assert_about, assert_empty, assert_untouched, configure, drain, interrupt, place, told, unlabel,
    wait_until_gone,
};

/// The only user of the scenario's registry: `author`, with the password `open-sesame`.
const HTPASSWD: &str = "author:$2b$04$l9tS4RXlGfDxPhOOMGLW9.njrpPH2ekbGFdUSyduQT0HMeAD4PkVu\n";
/// `author:open-sesame` and `author:wrong`, in base64.
const RIGHT_LOGIN: &str = "YXV0aG9yOm9wZW4tc2VzYW1l";
const WRONG_LOGIN: &str = "YXV0aG9yOndyb25n";

const REPOSITORY: &str = "team/hold";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

#[tokio::test]
async fn a_policy_in_python_steers_a_drain_under_the_default_limits() {
    let built = env::var_os("BAILIFF_LAB_PYTHON_POLICY")
        .expect("BAILIFF_LAB_PYTHON_POLICY is not set: run `cargo xtask interop`, which builds it");
    let lab = Lab::bare().await;
    lab.write_file("busy.wasm", fs::read(built).unwrap());
    // No two builds have the same bytes, so each would stay in the shared cache for nothing.
    let cache = lab.folder().join("cache");

    // This compiles an interpreter, which takes a debug build minutes.
    let inspect = lab.bailiff("policy inspect busy.wasm -o json").env("BAILIFF_CACHE_DIR", &cache);
    let policy = inspect.timeout(secs(1800)).await.assert_success().json_lines().remove(0);
    assert_eq!(json!([policy["name"], policy["interfaces"]]), json!(["busy", ["eviction"]]));

    let backup = place(&lab, "a", pod("backup").label("copying", "true")).await;
    // As many as a node holds.
    lab.create_all((1..110).map(|number| pod(&format!("web-{number}")).on("a"))).await;
    lab.wait_for_ready("", 110).await;

    lab.write_file(
        "bad.yaml",
        "version: 1\npolicies:\n  - policy: busy.wasm\n    settings:\n      lable: x\n",
    );
    let refused = drain(&lab, "a --force --config bad.yaml").env("BAILIFF_CACHE_DIR", &cache).await;
    refused.assert_code(1).assert_stderr("bad.yaml:5:7:").assert_stderr("unknown key");
    assert!(lab.writes(User::Bailiff).await.is_empty());

    configure(&lab, "good.yaml", "busy.wasm", json!({"label": "copying"}));
    let mut run = drain(&lab, "a --force --config good.yaml").env("BAILIFF_CACHE_DIR", &cache).spawn();
    assert_about(&told(&mut run, "busy", "busy").await, "backup", "waiting", &["label copying"]);
    wait_until("only the busy pod remains", async || lab.pod_names_on("a").await == ["backup"]).await;
    assert_untouched(&lab, &backup).await;

    unlabel(&lab, "backup", "copying").await;
    run.wait().await.assert_success();
    assert_empty(&lab, "a").await;
}

#[tokio::test]
async fn a_host_in_python_gets_the_same_verdicts_from_a_shipped_policy() {
    let python = env::var_os("BAILIFF_LAB_PYTHON")
        .expect("BAILIFF_LAB_PYTHON is not set: run `cargo xtask interop`, which installs its packages");
    let host = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../host");
    let (example, pods) = (host.join("examples/python/judge.py"), host.join("examples/python/pods.json"));
    let desk = Desk::new();
    let judge = async |policy: &str| {
        let mut command = desk.program(Path::new(&python));
        desk::run(command.arg(&example).arg(host.join("policies").join(policy)).arg(&pods)).await
    };

    let verdicts = judge("annotations.wasm").await.assert_code(0).json_lines();

    assert_eq!(verdicts, bailiffs_verdicts("annotations", &pods));
    let decisions: Value =
        verdicts.iter().map(|verdict| json!([verdict["pod"], verdict["decision"]])).collect();
    assert_eq!(
        decisions,
        json!([["archive", "hold"], ["backup", "hold"], ["database", "deny"], ["training", "hold"]])
    );
    judge("order.wasm").await.assert_code(1).assert_says("needs settings");
    judge("pace.wasm").await.assert_code(1).assert_says("needs to see more than pods");
}

/// The eviction verdicts that this policy decides, in the form and order in which the Python host prints them.
fn bailiffs_verdicts(policy: &str, pods: &Path) -> Vec<Value> {
    let list: Value = serde_json::from_slice(&fs::read(pods).unwrap()).unwrap();
    let pods = list["items"].as_array().unwrap();
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}});
    let snapshot = Snapshot::new(pods.iter().cloned().chain([node])).unwrap();
    let sandbox = Sandbox::with_cache(Some(desk::shared_cache().join("compiled")));
    let policies = Policies::new(sandbox.load("standard").unwrap()).with(sandbox.load(policy).unwrap());

    let names = pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap());
    let job = Evict::new("default", Pick::names(names));
    let mut verdicts = policies.evaluate(Job::Evict(&job), &snapshot, SystemTime::now()).unwrap().verdicts;
    verdicts.retain(|it| it.interface == Interface::Eviction && it.reason.policy.as_deref() == Some(policy));
    verdicts.sort_by_key(|verdict| verdict.object.name.clone());
    let printed = verdicts.iter().map(|verdict| {
        json!({
            "pod": verdict.object.name,
            "decision": verdict.decision,
            "code": verdict.reason.code,
            "message": verdict.reason.message,
            "remedy": verdict.reason.remedy,
        })
    });
    printed.collect()
}

#[tokio::test]
async fn a_policy_is_shared_through_a_registry_and_outlives_it() {
    let program = registry_program();
    let lab = Lab::bare().await;
    let (server, address) = start_registry(&lab, &program).await;
    let component = fs::read(guest("hold")).unwrap();
    lab.write_file("hold.wasm", &component);
    for (folder, login) in [("docker", RIGHT_LOGIN), ("wrong", WRONG_LOGIN)] {
        let config = json!({"auths": {address.as_str(): {"auth": login}}});
        lab.write_file(&format!("{folder}/config.json"), config.to_string());
    }
    let scene = Scene { lab, address, component };

    let pinned = scene.push_needs_dockers_credentials().await;
    scene.the_registry_holds_a_standard_wasm_artifact(&pinned);
    scene.pull_gives_the_same_bytes(&pinned).await;
    scene.what_is_not_there_is_an_error().await;
    scene.a_corrupt_cache_entry_is_fetched_again(&pinned).await;
    scene.a_pinned_reference_stays_when_its_tag_moves(&pinned).await;

    server.kill();
    assert_eq!(server.wait().await.code(), None);
    scene.a_pinned_reference_works_with_the_registry_down(&pinned).await;
    scene.what_cannot_be_verified_is_never_run(&pinned).await;
}

fn registry_program() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&path).map(|folder| folder.join("docker-registry")).find(|file| file.is_file());
    found.expect("docker-registry is not on PATH; install it with: sudo apt-get install docker-registry")
}

/// Returns the server and its address.
async fn start_registry(lab: &Lab, program: &Path) -> (Running, String) {
    let config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": lab.folder().join("registry")}},
        "http": {"addr": "127.0.0.1:0"},
        "auth": {"htpasswd": {"realm": "lab", "path": lab.write_file("htpasswd", HTPASSWD)}},
    });
    lab.write_file("registry.yaml", config.to_string());
    let mut server = lab.program(program, "serve registry.yaml").timeout(secs(1800)).spawn();
    let line = server.wait_for_line("listening on ").await;
    let address = line.split([' ', '"']).find(|word| word.starts_with("127.0.0.1:"));
    (server, address.expect("the registry listens on loopback").to_owned())
}

struct Scene {
    lab: Lab,
    address: String,
    component: Vec<u8>,
}

impl Scene {
    fn tag(&self) -> String {
        format!("oci://{}/{REPOSITORY}:v1", self.address)
    }

    /// With the right login, and a cache that starts empty.
    fn as_user<'a>(&self, command: Invocation<'a>) -> Invocation<'a> {
        let folder = self.lab.folder();
        command.env("DOCKER_CONFIG", folder.join("docker")).env("BAILIFF_CACHE_DIR", folder.join("cache"))
    }

    fn policy(&self, args: &str) -> Invocation<'_> {
        self.as_user(self.lab.bailiff(&format!("policy {args}")))
    }

    /// Asks the registry itself, and returns the headers and the body of its reply.
    fn fetch(&self, path: &str) -> (String, Vec<u8>) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(secs(90))).unwrap();
        let request = format!(
            "GET /v2/{REPOSITORY}/{path} HTTP/1.0\r\nAuthorization: Basic {RIGHT_LOGIN}\r\n\
             Accept: {MANIFEST_TYPE}\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        let end = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("a reply has headers");
        let headers = String::from_utf8_lossy(&reply[..end]).into_owned();
        assert!(headers.starts_with("HTTP/1.0 200"), "GET {path}: {}", String::from_utf8_lossy(&reply));
        (headers, reply.split_off(end + 4))
    }

    fn blob(&self, descriptor: &Value) -> Vec<u8> {
        let (_, blob) = self.fetch(&format!("blobs/{}", descriptor["digest"].as_str().unwrap()));
        assert_eq!(descriptor["size"], blob.len());
        blob
    }

    /// The cache's copy of the component.
    fn cached(&self) -> PathBuf {
        let mut files =
            fs::read_dir(self.lab.folder().join("cache/oci")).unwrap().map(|file| file.unwrap().path());
        files.find(|file| fs::read(file).unwrap() == self.component).expect("the component is in the cache")
    }

    /// With another valid policy, so that only the digest can tell.
    fn corrupt_the_cache(&self) {
        fs::copy(guest("misbehaving"), self.cached()).unwrap();
    }

    /// Returns the pinned reference.
    async fn push_needs_dockers_credentials(&self) -> String {
        let push = format!("push hold.wasm {}", self.tag());
        for folder in ["wrong", "absent"] {
            let refused = self.policy(&push).env("DOCKER_CONFIG", self.lab.folder().join(folder)).await;
            refused.assert_code(1).assert_stderr(&self.address).assert_never_says(WRONG_LOGIN);
        }
        self.policy(&format!("push htpasswd {}", self.tag()))
            .await
            .assert_code(1)
            .assert_stderr("WebAssembly");
        assert!(!self.lab.folder().join("registry/docker").exists(), "a refused push stored something");

        let pushed = self.policy(&push).await;
        pushed.assert_success().assert_never_says(RIGHT_LOGIN).assert_never_says("open-sesame");
        self.policy(&push).await.assert_success().assert_stdout(&pushed.stdout);
        pushed.stdout.trim().to_owned()
    }

    fn the_registry_holds_a_standard_wasm_artifact(&self, pinned: &str) {
        let (headers, manifest) = self.fetch("manifests/v1");
        let digest = headers.lines().find_map(|line| line.strip_prefix("Docker-Content-Digest: ")).unwrap();
        assert_eq!(pinned, format!("oci://{}/{REPOSITORY}@{digest}", self.address));

        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        assert_eq!(manifest["schemaVersion"], 2);
        assert_eq!(manifest["mediaType"], MANIFEST_TYPE);
        assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
        let [layer] = manifest["layers"].as_array().unwrap().as_slice() else {
            panic!("expected one layer in {manifest}")
        };
        assert_eq!(layer["mediaType"], "application/wasm");
        assert!(self.blob(layer) == self.component, "the layer is not the component as it is");

        let config: Value = serde_json::from_slice(&self.blob(&manifest["config"])).unwrap();
        assert_eq!(config["architecture"], "wasm");
        assert_eq!(config["os"], "wasip2");
        assert_eq!(config["layerDigests"], json!([layer["digest"]]));
        let exports = config["component"]["exports"].as_array().unwrap();
        assert!(exports.contains(&json!("bailiff:policy/eviction@0.1.0")), "{config}");
    }

    async fn pull_gives_the_same_bytes(&self, pinned: &str) {
        let anonymous =
            self.policy(&format!("pull {pinned}")).env("DOCKER_CONFIG", self.lab.folder().join("absent"));
        anonymous.await.assert_code(1).assert_stderr(&self.address);

        // Docker takes the empty name for no helper, so the registry is still asked.
        self.lab.write_file("config.json", r#"{"credsStore": ""}"#);
        let helperless = self.policy(&format!("pull {pinned}")).env("DOCKER_CONFIG", self.lab.folder());
        helperless.await.assert_code(1).assert_stderr("log in with: docker login");

        self.policy(&format!("pull {} pulled.wasm", self.tag())).await.assert_success().assert_stdout(pinned);
        assert!(fs::read(self.lab.folder().join("pulled.wasm")).unwrap() == self.component);
    }

    async fn what_is_not_there_is_an_error(&self) {
        for version in [":v2".to_owned(), format!("@sha256:{}", "0".repeat(64))] {
            let pull = format!("pull oci://{}/{REPOSITORY}{version} nothing.wasm", self.address);
            self.policy(&pull).await.assert_code(1).assert_stderr(&version);
        }
        assert!(!self.lab.folder().join("nothing.wasm").exists());
    }

    async fn a_corrupt_cache_entry_is_fetched_again(&self, pinned: &str) {
        let entry = self.cached();
        self.corrupt_the_cache();
        assert_eq!(self.name_of(pinned).await, "hold");
        assert_eq!(self.cached(), entry);
    }

    async fn a_pinned_reference_stays_when_its_tag_moves(&self, pinned: &str) {
        let pace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../host/policies/pace.wasm");
        self.policy("push").arg(pace).arg(self.tag()).await.assert_success().assert_never_says(pinned);
        assert_eq!(self.name_of(&self.tag()).await, "pace");
        assert_eq!(self.name_of(pinned).await, "hold");
    }

    async fn name_of(&self, reference: &str) -> Value {
        let output = self.policy(&format!("inspect {reference} -o json")).await;
        output.assert_success().json_lines()[0]["name"].clone()
    }

    async fn a_pinned_reference_works_with_the_registry_down(&self, pinned: &str) {
        let lab = &self.lab;
        let held = place(lab, "a", pod("held").label("hold", "true")).await;
        lab.deploy(pod("free").on("a")).await;
        configure(lab, "shared/bailiff.yaml", pinned, json!({}));

        for flag in [format!("--policy {pinned}"), "--config shared/bailiff.yaml".to_owned()] {
            let mut run = self.as_user(drain(lab, &format!("a --force {flag}"))).spawn();
            assert_about(&told(&mut run, "hold", "held").await, "held", "waiting", &[]);
            wait_until_gone(lab, "free").await;
            interrupt(run).await;
        }
        assert_untouched(lab, &held).await;
    }

    /// Neither a tag, which may have moved, nor a damaged copy.
    async fn what_cannot_be_verified_is_never_run(&self, pinned: &str) {
        let writes = self.lab.writes(User::Bailiff).await.len();
        self.corrupt_the_cache();
        for reference in [self.tag().as_str(), pinned] {
            let output = self.as_user(drain(&self.lab, &format!("a --force --policy {reference}"))).await;
            output.assert_code(1).assert_stderr("cannot pull").assert_stderr(reference);
        }
        assert_eq!(self.lab.writes(User::Bailiff).await.len(), writes);
    }
}
