//! What a seed stands for, and how it gets into a lab and out again.

use bailiff_lab::*;
use fastrand::Rng;
use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::sleep;

use super::app::App;
use super::stillness::{LOOK_INTERVAL, Stillness};
use crate::plan::{crashing_status, with_room};

pub const DISK: &str = "disk";
pub const TAINT: &str = "dedicated";

const AGENT: &str = "agent";
const AGENT_MILLICORES: u32 = 50;
const AGENT_MEBIBYTES: u32 = 32;

/// Owners come first, so that they do not replace what is removed.
const KINDS: [Kind; 9] = [
    Kind::DEPLOYMENT,
    Kind::REPLICA_SET,
    Kind::STATEFUL_SET,
    Kind::DAEMON_SET,
    Kind::BUDGET,
    Kind::POD,
    Kind::namespaced("v1", "persistentvolumeclaims"),
    Kind::cluster_scoped("v1", "persistentvolumes"),
    Kind::NODE,
];

/// The names that a case's objects refer to. No two cases share a node or a namespace, so that nothing a
/// controller remembers of one applies to the next. The nodes are a pool with the namespace's name, so that
/// cases can run side by side.
pub struct Layout {
    pub namespace: String,
    pub nodes: Vec<String>,
    pub zones: Vec<&'static str>,
}

pub struct Case {
    pub seed: u64,
    /// The nodes and flags, for both `plan` and `drain`.
    pub args: String,
    /// `api` or `direct`, as in the flags.
    pub via: &'static str,
    pub namespace: String,
    drained: Vec<String>,
    nodes: Vec<Node>,
    apps: Vec<App>,
    bare_pod: Option<Workload>,
    budgets: Vec<Budget>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Rng::with_seed(seed);
        let namespace = format!("case-{seed}");
        let layout = Layout {
            nodes: (0..dice.u32(3..=5)).map(|index| format!("{namespace}-{index}")).collect(),
            zones: ["east", "west", "north"][..dice.pick(&[2_usize, 3])].to_vec(),
            namespace,
        };
        let drained = layout.nodes[..dice.pick(&[1_usize, 1, 2])].to_vec();
        let count = dice.u32(2..=4);
        let apps: Vec<_> = (0..count).map(|index| App::new(dice, &layout, index)).collect();
        let nodes = nodes(dice, &layout, &apps, drained.len());

        let mut budgets: Vec<_> = apps.iter().filter_map(|app| app.budget.clone()).collect();
        if dice.one_in(6) {
            let shared = budget("shared").namespace(&layout.namespace).selecting("tier", "shared");
            budgets.push(if dice.one_in(2) {
                shared.max_unavailable(2)
            } else {
                shared.min_available("50%")
            });
        }
        let bare_pod = dice
            .one_in(6)
            .then(|| pod("bare").namespace(&layout.namespace).on(&drained[0]).grace(2).stop_delay(secs(2)));
        let via = dice.pick(&["api", "direct"]);
        let args = args(dice, &drained, via);
        Self { seed, args, via, drained, namespace: layout.namespace, nodes, apps, bare_pod, budgets }
    }

    /// Creates the cluster, and returns its pods once nothing more happens by itself. Some may be Pending.
    pub async fn set_up(&self, lab: &Lab) -> Vec<Object> {
        lab.create(namespace(&self.namespace)).await;
        lab.create_all(self.nodes.clone()).await;
        lab.create_all(self.apps.iter().flat_map(|app| app.storage.clone())).await;
        let agent = daemon_set(AGENT)
            .namespace(&self.namespace)
            .in_pool(&self.namespace)
            .tolerating("")
            .requesting("cpu", &format!("{AGENT_MILLICORES}m"))
            .requesting("memory", &format!("{AGENT_MEBIBYTES}Mi"));
        lab.deploy(agent).await;

        // The server truncates times to seconds. A pod scheduled late in one would seem a second slower.
        sleep(millis(1000 - u64::from(Timestamp::now().subsec_millisecond().unsigned_abs()))).await;
        lab.create_all(self.apps.iter().map(|app| app.workload.clone()).chain(self.bare_pod.clone())).await;
        let pods = self.settled_pods(lab).await;

        for pod in self.apps.iter().flat_map(|app| app.crashing(&pods)) {
            lab.patch_status(Kind::POD, &pod.key(), crashing_status(pod)).await;
        }
        // Last, because the disruption controller does not keep overlapping budgets up to date.
        join_all(self.budgets.iter().map(|budget| lab.protect(budget.clone()))).await;
        pods
    }

    /// Takes the case out of the lab. Its namespace stays, because deleting one takes longer than a drain.
    pub async fn clear(&self, lab: &Lab) {
        let prefix = format!("{}-", self.namespace);
        let is_own =
            |object: &Object| object.namespace() == self.namespace || object.name().starts_with(&prefix);
        wait_until(&format!("{} is gone", self.namespace), async || {
            let mut was_empty = true;
            for kind in KINDS {
                for object in lab.list(kind, "").await.into_iter().filter(is_own) {
                    was_empty = false;
                    // A controller may have been quicker, and the next round sees what is left.
                    let path = kind.path(&object.key());
                    if object["metadata"]["finalizers"].is_array() {
                        let release = json!({"metadata": {"finalizers": null}});
                        let _ = lab.request(Method::PATCH, &path, Some(release)).await;
                    }
                    let _ = lab.request(Method::DELETE, &format!("{path}?gracePeriodSeconds=0"), None).await;
                }
            }
            was_empty
        })
        .await;
    }

    pub fn must_go(&self, pod: &Object) -> bool {
        is_movable(pod) && self.drained.iter().any(|node| node == pod.node())
    }

    async fn settled_pods(&self, lab: &Lab) -> Vec<Object> {
        let mut stillness = Stillness::new();
        wait_for(&format!("the pods of {} have settled", self.namespace), async || {
            sleep(LOOK_INTERVAL).await;
            let pods = lab.pods_in(&self.namespace).await;
            let is_still = stillness.after_seeing(&pods) >= secs(1);
            (is_still && self.apps.iter().all(|app| app.is_complete(&pods))).then_some(pods)
        })
        .await
    }
}

pub fn is_movable(pod: &Object) -> bool {
    pod.label("app") != Some(AGENT)
}

fn nodes(dice: &mut Rng, layout: &Layout, apps: &[App], drained: usize) -> Vec<Node> {
    let scarce = dice.pick(&[None, Some(Resource::Cpu), Some(Resource::Memory), Some(Resource::Pods)]);
    let survivors = (layout.nodes.len() - drained) as u32;
    let mut nodes = Vec::new();
    for (index, name) in layout.nodes.iter().enumerate() {
        // The first is always drained, and any pod may run there.
        let disk = if index > 0 && dice.one_in(3) { "hdd" } else { "ssd" };
        let mut node = node(name)
            .zone(layout.zones[index % layout.zones.len()])
            .label(DISK, disk)
            .label("pool", &layout.namespace);
        if index > 0 && dice.one_in(5) {
            node = node.taint(TAINT, "NoSchedule");
        }
        if let Some(resource) = scarce {
            node = with_room(node, resource.tight_room(dice, apps, survivors));
        }
        nodes.push(node);
    }
    nodes
}

fn args(dice: &mut Rng, drained: &[String], via: &str) -> String {
    let at_once = dice.u32(1..=drained.len() as u32);
    let mut args = format!("{} --via {via} --max-nodes {at_once}", drained.join(" "));
    for (flag, forgotten) in [(" --ignore-daemonsets", 30), (" --force", 4), (" --delete-emptydir-data", 4)] {
        if !dice.one_in(forgotten) {
            args.push_str(flag);
        }
    }
    args
}

#[derive(Clone, Copy)]
enum Resource {
    Cpu,
    Memory,
    Pods,
}

impl Resource {
    /// One node's room, such that the nodes that stay have about enough between them, give or take a half.
    fn tight_room(self, dice: &mut Rng, apps: &[App], survivors: u32) -> Value {
        let asked = |app: &App| match self {
            Self::Cpu => app.millicores,
            Self::Memory => app.mebibytes,
            Self::Pods => 1,
        };
        let total: u32 = apps.iter().map(|app| app.replicas * asked(app)).sum();
        let share = (total * dice.u32(60..=160)).div_ceil(100 * survivors);
        let room = apps.iter().map(asked).fold(share, u32::max);
        match self {
            Self::Cpu => json!({"cpu": format!("{}m", room + AGENT_MILLICORES)}),
            Self::Memory => json!({"memory": format!("{}Mi", room + AGENT_MEBIBYTES)}),
            Self::Pods => json!({"pods": (room + 1).to_string()}),
        }
    }
}
