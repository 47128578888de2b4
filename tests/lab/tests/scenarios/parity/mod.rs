//! Bailiff beside the real kubectl, each on a node of its own with the same pods.

mod differences;
mod random;

use std::collections::BTreeMap;
use std::{fs, iter};

use bailiff_lab::*;
use futures::{StreamExt, stream};
use jiff::Timestamp;

const TOOLS: [&str; 2] = ["kubectl", "bailiff"];

/// How many pairs of drains run at once. Most of their time is spent waiting.
const AT_ONCE: usize = 4;

fn command<'a>(lab: &'a Lab, tool: &str, args: &str) -> Invocation<'a> {
    if tool == "kubectl" { lab.kubectl(args) } else { lab.bailiff(args) }
}

/// With no controllers, a pod can name any owner and nothing replaces it.
async fn start_lab() -> Lab {
    let lab = Lab::builder().without_controllers().start().await;
    lab.create(daemon_set("agent")).await;
    lab
}

fn owned(pod: Workload, kind: &str, name: &str, uid: &str) -> Workload {
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true});
    pod.merge(json!({"metadata": {"ownerReferences": [owner]}}))
}

/// Puts a pod called `NODE-ROLE` on the node. The role, less any `-back`, says what sort of pod it is.
async fn add_pod(lab: &Lab, node: &str, role: &str) {
    let name = format!("{node}-{role}");
    let (sort, tier) = role.split_once('-').unwrap_or((role, "front"));
    let bare = pod(&name).on(node).label("tier", tier);
    let managed = owned(bare.clone(), "ReplicaSet", &name, &name);
    let manifest = match sort {
        "web" | "guarded" | "twice" => managed,
        "bare" => bare,
        "mirror" => bare.mirror(),
        "finished" => bare.empty_dir(),
        "daemon" => owned(bare, "DaemonSet", "agent", lab.get(Kind::DAEMON_SET, "agent").await.uid()),
        "orphan" => owned(bare, "DaemonSet", "gone", "gone"),
        "scratch" => managed.empty_dir(),
        "sick" => managed.never_ready(),
        "stuck" | "slow" => managed.never_stops().grace(1),
        "held" => managed.finalizer("example.com/hold"),
        "critical" => managed.priority_class("system-cluster-critical"),
        other => panic!("there is no pod of the sort {other}"),
    };
    lab.deploy(manifest).await;

    let rooms: &[u32] = match sort {
        "guarded" | "sick" => &[0],
        "twice" => &[1, 1],
        _ => &[],
    };
    for (number, room) in rooms.iter().enumerate() {
        let key = format!("{name}-{number}");
        lab.create(budget(&key).selecting("app", &name).min_available(1)).await;
        lab.set_budget_status(&key, 1 + room, 1).await;
    }
    if sort == "finished" {
        lab.patch_status(Kind::POD, &name, json!({"phase": "Succeeded"})).await;
    }
    if sort == "stuck" {
        lab.delete(Kind::POD, &name).await;
        let stuck = lab.get(Kind::POD, &name).await;
        let deadline: Timestamp = stuck["metadata"]["deletionTimestamp"].as_str().unwrap().parse().unwrap();
        wait_until("the pod is overdue", async || Timestamp::now() > deadline + secs(2)).await;
    }
}

async fn add_node(lab: &Lab, node: &str, roles: &[&str]) {
    lab.add_nodes([node]).await;
    futures::future::join_all(roles.iter().map(|role| add_pod(lab, node, role))).await;
}

fn role_of(pod: &str, node: &str) -> String {
    pod[node.len() + 1..].to_owned()
}

#[derive(Debug, PartialEq)]
struct Outcome {
    succeeded: bool,
    /// The grace of each pod that began to leave, by role.
    graces: BTreeMap<String, Option<i64>>,
    left: Vec<String>,
    /// Only after a success, since a failure is one of the [`differences`].
    cordoned: bool,
}

/// Has each tool drain a twin, and asserts that the outcome is the same. `NODE` stands for its name.
async fn drain_twins(lab: &Lab, id: &str, roles: &[&str], args: &str) -> Outcome {
    let drain = async |tool: &str| {
        let node = format!("{tool}-{id}");
        add_node(lab, &node, roles).await;
        let witness = lab.witness().await;
        let output = command(lab, tool, &format!("drain {}", args.replace("NODE", &node))).await;
        let history = witness.history().await;
        let leaving = history.terminations().into_iter().filter(|pod| pod.node == node);
        let outcome = Outcome {
            succeeded: output.succeeded(),
            graces: leaving.map(|pod| (role_of(&pod.name, &node), pod.grace)).collect(),
            left: lab.pod_names_on(&node).await.iter().map(|pod| role_of(pod, &node)).collect(),
            cordoned: output.succeeded() && lab.get(Kind::NODE, &node).await.is_cordoned(),
        };
        (outcome, output)
    };
    let ((expected, kubectl), (actual, bailiff)) = tokio::join!(drain("kubectl"), drain("bailiff"));
    assert_eq!(actual, expected, "with the pods {roles:?}\n{bailiff}\n{kubectl}");
    actual
}

/// A case takes one value from each. The first is the dry run, and the last is a sort of pod.
const FACTORS: [&[&str]; 12] = [
    &["", "--dry-run=client", "--dry-run=server"],
    &["NODE", "-l kubernetes.io/hostname=NODE"],
    &["", "--force"],
    &["", "--ignore-daemonsets"],
    &["", "--delete-emptydir-data"],
    &["", "--grace-period=0", "--grace-period=5"],
    &["--timeout=0s", "--timeout=9s"],
    &["", "--pod-selector=tier=front"],
    &["", "--disable-eviction"],
    &["", "--skip-wait-for-delete-timeout=1"],
    &["", "--chunk-size=1"],
    &["bare", "daemon", "orphan", "scratch", "guarded", "sick", "stuck"],
];

/// What kubectl would never return from. The first is among the [`differences`].
const ENDLESS: [[&str; 2]; 3] =
    [["--dry-run=server", "--disable-eviction"], ["--timeout=0s", "guarded"], ["--timeout=0s", "stuck"]];

type Case = [&'static str; FACTORS.len()];

/// Values of two factors, each with the factor's place.
type Pair = [(usize, &'static str); 2];

fn pairs() -> Vec<Pair> {
    let values =
        || FACTORS.into_iter().enumerate().flat_map(|(place, all)| all.iter().map(move |&one| (place, one)));
    let all = values().flat_map(|first| values().map(move |second| [first, second]));
    all.filter(|[first, second]| first.0 < second.0 && !ENDLESS.contains(&[first.1, second.1])).collect()
}

/// A dry run hides most of what the other flags do, so it counts only for pairs that it is part of.
fn covers(case: &Case, pair: &Pair) -> bool {
    pair.iter().all(|&(place, value)| case[place] == value) && (pair[0].0 == 0 || case[0].is_empty())
}

/// Greedy: each case is the best of many random ones that cover the first pair still open.
fn pairwise(seed: u64) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut open, mut cases) = (pairs(), Vec::new());
    while let Some(&pair) = open.first() {
        let candidates = iter::repeat_with(|| {
            let mut case: Case = FACTORS.map(|values| values[random.usize(..values.len())]);
            for (place, value) in pair {
                case[place] = value;
            }
            case
        });
        let ends = |case: &Case| !ENDLESS.iter().any(|both| both.iter().all(|value| case.contains(value)));
        let gain = |case: &Case| open.iter().filter(|pair| covers(case, pair)).count();
        let best =
            candidates.filter(|case| ends(case) && covers(case, &pair)).take(200).max_by_key(gain).unwrap();
        open.retain(|pair| !covers(&best, pair));
        cases.push(best);
    }
    cases
}

#[tokio::test]
async fn over_every_pair_of_flags_the_same_pods_go_as_with_kubectl() {
    let lab = start_lab().await;
    let run = async |id: String, case: Case| {
        let [flags @ .., sort] = case;
        // One in each tier, so that the pod selector never hides the sort.
        let back = format!("{sort}-back");
        drain_twins(&lab, &id, &["web", "mirror", "finished", sort, &back], &flags.join(" ")).await
    };

    for seed in seeds(1) {
        let cases = pairwise(seed);
        for pair in pairs() {
            assert!(cases.iter().any(|case| covers(case, &pair)), "no case has {pair:?}");
        }

        let drains =
            cases.into_iter().enumerate().map(|(number, case)| run(format!("{seed}-{number}"), case));
        let outcomes: Vec<_> = stream::iter(drains).buffer_unordered(AT_ONCE).collect().await;

        // Two tools that always failed would agree too.
        assert!(outcomes.iter().any(|outcome| outcome.succeeded && !outcome.graces.is_empty()));
        assert!(outcomes.iter().any(|outcome| !outcome.succeeded));
    }
}

#[tokio::test]
async fn kubectls_spellings_mean_the_same() {
    let lab = start_lab().await;
    let spellings = [
        ("node/NODE --force=true --timeout=1m30s --grace-period -1", true, Some(30)),
        ("nodes/NODE --force --grace-period 7 --timeout 1.5h --ignore-daemonsets=false", true, Some(7)),
        ("--force NODE --grace-period=-5 --timeout=0 --dry-run=none --request-timeout=1m", true, Some(30)),
        ("--selector kubernetes.io/hostname=NODE --force --chunk-size 0 -n other", true, Some(30)),
        ("NODE --force=false --grace-period=9 --force --grace-period=7", true, Some(7)),
        ("--force --dry-run NODE", true, None),
        ("NODE --force=false", false, None),
        ("NODE --force --timeout=90", false, None),
        ("NODE --force -l kubernetes.io/hostname=NODE", false, None),
        ("pod/NODE --force", false, None),
    ];
    for (number, (args, succeeds, grace)) in spellings.into_iter().enumerate() {
        let outcome = drain_twins(&lab, &number.to_string(), &["bare"], args).await;
        assert_eq!(
            (outcome.succeeded, outcome.graces.get("bare").copied().flatten()),
            (succeeds, grace),
            "{args}"
        );
    }
}

#[tokio::test]
async fn cordon_and_uncordon_do_and_say_what_kubectls_do() {
    let lab = start_lab().await;
    for tool in TOOLS {
        lab.create_all([1, 2].map(|number| node(&format!("{tool}-{number}")).label("pool", tool))).await;
    }

    for (args, succeeds, cordons) in [
        ("cordon TOOL-1 --dry-run=client", true, [false, false]),
        ("cordon TOOL-1 --dry-run=server", true, [false, false]),
        ("cordon TOOL-1 -l pool=TOOL", false, [false, false]),
        ("cordon nowhere", false, [false, false]),
        ("cordon -l pool=none", true, [false, false]),
        ("cordon TOOL-1", true, [true, false]),
        ("cordon node/TOOL-1", true, [true, false]),
        ("cordon -l pool=TOOL", true, [true, true]),
        ("uncordon TOOL-1 --dry-run=client", true, [true, true]),
        ("uncordon TOOL-1 --dry-run=server", true, [true, true]),
        ("uncordon TOOL-2", true, [true, false]),
        ("uncordon TOOL-1 TOOL-2", true, [false, false]),
    ] {
        let mut said = Vec::new();
        for tool in TOOLS {
            let output = command(&lab, tool, &args.replace("TOOL", tool)).await;
            let nodes = lab.list(Kind::NODE, &format!("pool={tool}")).await;
            let actual = [nodes[0].is_cordoned(), nodes[1].is_cordoned()];
            assert_eq!((output.succeeded(), actual), (succeeds, cordons), "{output}");
            let mut lines: Vec<_> = output.stdout.lines().map(|line| line.replace(tool, "TOOL")).collect();
            lines.sort();
            said.push(lines);
        }
        assert_eq!(said[1], said[0], "{args}");
    }
}

#[tokio::test]
async fn the_cluster_and_the_user_are_found_as_kubectl_finds_them() {
    let lab = start_lab().await;
    for user in [User::Alice, User::Bob] {
        lab.grant(user, &[("get list watch patch", "nodes")]).await;
    }
    let read = |user| serde_json::from_slice::<Value>(&fs::read(lab.kubeconfig(user)).unwrap()).unwrap();
    let version = "client.authentication.k8s.io/v1";
    let token = read(User::Bob)["users"][0]["user"].take();
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": token});
    let credential = lab.write_file("credential.json", credential.to_string());
    let plugin =
        json!({"apiVersion": version, "command": "cat", "args": [credential], "interactiveMode": "Never"});
    // It has no cluster, so it works only when merged with another file.
    let extra = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "users": [{"name": "plugin", "user": {"exec": plugin}}],
        "contexts": [{"name": "extra", "context": {"cluster": "lab", "user": "plugin"}}],
        "current-context": "extra",
    });
    lab.write_file("extra", extra.to_string());
    lab.write_file("alice", read(User::Alice).to_string());
    lab.write_file("admin", read(User::Bailiff).to_string());
    lab.write_file(".kube/config", read(User::Kubectl).to_string());

    let ways = [
        ("", "", Some(User::Kubectl)),
        ("admin", "--kubeconfig alice", Some(User::Alice)),
        ("alice:admin", "", Some(User::Alice)),
        ("missing:alice", "", Some(User::Alice)),
        ("extra:alice", "", Some(User::Bob)),
        ("alice:extra", "--context extra", Some(User::Bob)),
        ("admin:alice", "--user alice", Some(User::Alice)),
        ("alice", "--context nowhere", None),
        ("admin", "--as carol", None),
        // The audit log names the user who impersonates.
        ("admin", "--as carol --as-group system:masters", Some(User::Bailiff)),
    ];
    for (number, (files, flags, user)) in ways.into_iter().enumerate() {
        for tool in TOOLS {
            let node = format!("{tool}-{number}");
            lab.add_nodes([&node]).await;

            let output =
                command(&lab, tool, &format!("cordon {node} {flags}")).env("KUBECONFIG", files).await;

            let is_cordoned = lab.get(Kind::NODE, &node).await.is_cordoned();
            assert_eq!([output.succeeded(), is_cordoned], [user.is_some(); 2], "KUBECONFIG={files} {output}");
            if let Some(user) = user {
                let writes = lab.writes(user).await;
                assert!(
                    writes.iter().any(|write| write.name == node),
                    "not as {user:?}: KUBECONFIG={files} {output}"
                );
            }
        }
    }

    std::os::unix::fs::symlink(bailiff_path(), lab.folder().join("kubectl-bailiff")).unwrap();
    add_node(&lab, "a", &["web"]).await;
    let output = lab.kubectl("bailiff drain a --via direct").env("PATH", lab.folder()).await;
    output.assert_success().assert_stdout("node/a drained");
    assert!(lab.pods_on("a").await.is_empty());
}
