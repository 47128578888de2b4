//! Where Bailiff means to end otherwise than `kubectl drain`.

use bailiff_lab::*;
use futures::{StreamExt, stream};

use super::{AT_ONCE, TOOLS, add_node, command, owned, role_of, start_lab};

/// Who drains, or what happens once the pod `held` has begun to leave.
#[derive(Clone, Copy)]
enum Twist {
    Nothing,
    As(User),
    LatePod,
    Uncordon,
    Interrupt,
    /// A controller puts each pod straight back.
    Returns,
    OutOfService,
}

/// The exit code, whether the node is cordoned, and the pods that have not begun to leave.
type Ending = (Option<i32>, bool, &'static str);

/// What differs, the pods, the flags, the twist, and how kubectl and then Bailiff end.
type Difference = (&'static str, &'static str, &'static str, Twist, [Ending; 2]);

/// May drain, but not cordon.
const NO_CORDON: User = User::Alice;
/// May drain, but not read DaemonSets.
const NO_DAEMON_SETS: User = User::Bob;

/// Every way in which Bailiff means to differ from `kubectl drain`.
#[rustfmt::skip]
const DIFFERENCES: [Difference; 15] = [
    ("a blocked node is not cordoned", "web bare", "", Twist::Nothing,
        [(Some(1), true, "bare web"), (Some(3), false, "bare web")]),
    ("a pod under two budgets is found beforehand", "web twice", "", Twist::Nothing,
        [(Some(1), true, "twice"), (Some(3), false, "twice web")]),
    ("nothing is evicted after a failed cordon", "web", "", Twist::As(NO_CORDON),
        [(Some(0), false, ""), (Some(1), false, "web")]),
    ("an unreadable DaemonSet is taken to exist", "web daemon", "--ignore-daemonsets",
        Twist::As(NO_DAEMON_SETS), [(Some(1), true, "daemon web"), (Some(0), true, "daemon")]),
    ("a pod that arrives late goes too", "held", "", Twist::LatePod,
        [(Some(0), true, "web"), (Some(0), true, "")]),
    ("a node that someone uncordons is not drained", "held", "", Twist::Uncordon,
        [(Some(0), false, ""), (Some(3), false, "")]),
    ("critical pods wait for the others", "slow critical", "--timeout=9s", Twist::Nothing,
        [(Some(1), true, ""), (Some(4), true, "critical")]),
    ("a server dry run does not wait for a budget", "guarded", "--dry-run=server --timeout=9s",
        Twist::Nothing, [(Some(1), false, "guarded"), (Some(3), false, "guarded")]),
    ("a server dry run of deletes ends", "web", "--dry-run=server --disable-eviction --timeout=9s",
        Twist::Nothing, [(Some(1), false, "web"), (Some(0), false, "web")]),
    ("a pod whose replacements keep landing blocks", "held", "", Twist::Returns,
        [(Some(0), true, "web-1"), (Some(3), true, "web-2")]),
    ("a node that is out of service is not waited for", "slow", "--timeout=9s", Twist::OutOfService,
        [(Some(1), true, ""), (Some(0), true, "")]),
    ("an empty selector is refused", "web", "--selector=", Twist::Nothing,
        [(Some(0), true, ""), (Some(2), false, "web")]),
    ("bad usage exits with 2", "web", "--timeout=soon", Twist::Nothing,
        [(Some(1), false, "web"), (Some(2), false, "web")]),
    ("a timeout exits with 4", "web guarded", "--timeout=9s", Twist::Nothing,
        [(Some(1), true, "guarded"), (Some(4), true, "guarded")]),
    ("an interrupt exits with 130", "held", "", Twist::Interrupt,
        [(None, true, ""), (Some(130), true, "")]),
];

async fn show_difference(lab: &Lab, number: usize, side: usize) {
    let (what, roles, flags, twist, endings) = DIFFERENCES[number];
    let node = format!("{}-{number}", TOOLS[side]);
    add_node(lab, &node, &roles.split(' ').collect::<Vec<_>>()).await;
    if let Twist::OutOfService = twist {
        let taint = json!({"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"});
        lab.patch(Kind::NODE, &node, json!({"spec": {"taints": [taint]}})).await;
        lab.set_node_ready(&node, false).await;
    }
    let drain = command(lab, TOOLS[side], &format!("drain {node} {flags}"));
    let drain = if let Twist::As(user) = twist { drain.user(user).spawn() } else { drain.spawn() };

    if let Twist::Returns = twist {
        // The first pod stays terminating throughout, so that neither tool ends early.
        let held = format!("{node}-held");
        let mut leaving = held.clone();
        for number in 1..=side + 1 {
            wait_until("the last pod is leaving", async || {
                lab.find(Kind::POD, &leaving).await.is_none_or(|pod| pod.is_terminating())
            })
            .await;
            leaving = format!("{node}-web-{number}");
            lab.create(owned(pod(&leaving).on(&node), "ReplicaSet", &held, &held)).await;
        }
        lab.patch(Kind::POD, &held, json!({"metadata": {"finalizers": null}})).await;
    } else if roles == "held" {
        let held = format!("{node}-held");
        wait_until("the held pod is leaving", async || lab.get(Kind::POD, &held).await.is_terminating())
            .await;
        match twist {
            Twist::LatePod => {
                lab.create(owned(pod(&format!("{node}-web")).on(&node), "ReplicaSet", "late", "late")).await;
            }
            Twist::Uncordon => lab.set_cordoned(&node, false).await,
            _ => drain.interrupt(),
        }
        if !matches!(twist, Twist::Interrupt) {
            lab.patch(Kind::POD, &held, json!({"metadata": {"finalizers": null}})).await;
        }
    }
    let output = drain.wait().await;

    let pods = lab.pods_on(&node).await;
    let spared: Vec<_> =
        pods.iter().filter(|pod| !pod.is_terminating()).map(|pod| role_of(pod.name(), &node)).collect();
    let is_cordoned = lab.get(Kind::NODE, &node).await.is_cordoned();
    assert_eq!((output.code(), is_cordoned, spared.join(" ").as_str()), endings[side], "{what}: {output}");
}

#[tokio::test]
async fn bailiff_differs_from_kubectl_where_it_means_to() {
    let lab = start_lab().await;
    for user in [NO_CORDON, NO_DAEMON_SETS] {
        lab.grant(user, &[("get list watch", "nodes pods"), ("create", "pods/eviction")]).await;
    }
    lab.grant(NO_DAEMON_SETS, &[("patch", "nodes")]).await;

    let runs =
        (0..DIFFERENCES.len()).flat_map(|number| [0, 1].map(|side| show_difference(&lab, number, side)));
    stream::iter(runs).buffer_unordered(2 * AT_ONCE).count().await;
}
