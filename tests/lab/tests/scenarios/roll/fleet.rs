//! The nodes of one case, with what reboots them and what watches them.

use std::time::Duration;

use super::*;

/// A debug build takes a while to compile a policy that is not in its cache.
const PATIENCE: Duration = secs(300);

/// The nodes `POOL-1` and so on, which are the only ones in their lab.
pub struct Fleet<'a> {
    pub lab: &'a Lab,
    pub pool: &'static str,
    pub nodes: Vec<String>,
    pub datacenter: Datacenter,
    witness: Witness<NodeSighting>,
}

impl<'a> Fleet<'a> {
    pub async fn new(lab: &'a Lab, pool: &'static str, size: usize) -> Self {
        Self::shaped(lab, pool, size, |_, node| node).await
    }

    /// `shape` is given each node with its number. The nodes of an earlier case are removed.
    pub async fn shaped(
        lab: &'a Lab,
        pool: &'static str,
        size: usize,
        shape: impl Fn(usize, Node) -> Node,
    ) -> Self {
        for old in lab.list(Kind::NODE, "").await {
            lab.remove_node(old.name()).await;
        }
        let nodes: Vec<_> = (1..=size).map(|number| format!("{pool}-{number}")).collect();
        for (number, name) in (1..).zip(&nodes) {
            lab.create(shape(number, node(name).label("pool", pool))).await;
        }
        lab.wait_for_ready("app=agent", size).await;
        Self { lab, pool, nodes, datacenter: lab.datacenter(millis(400)), witness: lab.node_witness().await }
    }

    /// Runs a workload in the pool.
    pub async fn deploy(&self, workload: Workload) -> Vec<Object> {
        self.lab.deploy(workload.in_pool(self.pool)).await
    }

    /// `bailiff roll` of the pool, printing JSON unless `flags` say otherwise.
    pub fn roll(&self, flags: &str) -> Invocation<'a> {
        let args = format!("roll -l pool={} --ignore-daemonsets -o json {flags}", self.pool);
        self.lab.bailiff(&args).timeout(PATIENCE)
    }

    /// A roll whose action is to ask the datacenter.
    pub fn act(&self, flags: &str) -> Invocation<'a> {
        self.roll(flags).arg("--run").arg(self.datacenter.command())
    }

    /// The roll `kernel`, which reboots each node.
    pub fn reboot(&self, flags: &str) -> Invocation<'a> {
        self.act(&format!("--name kernel --until rebooted {flags}"))
    }

    /// Aborts any roll of the pool.
    pub fn abort(&self) -> Invocation<'a> {
        self.lab.bailiff(&format!("roll -l pool={} --abort -o json", self.pool))
    }

    /// Starts a roll, and returns it with its canary, which is down until [`Fleet::release`].
    pub async fn hold(&self, roll: Invocation<'_>) -> (Running, String) {
        self.datacenter.set_usual(Aftermath::StaysDown);
        let run = roll.spawn();
        (run, self.wait_until_down(1).await)
    }

    /// Brings a node back, and lets the nodes that follow reboot by themselves.
    pub async fn release(&self, node: &str) {
        self.datacenter.set_usual(Aftermath::Reboots);
        self.lab.power_on(node).await;
    }

    /// Waits until the node of the datacenter's request of this number is down with its pods, and returns it.
    pub async fn wait_until_down(&self, request: usize) -> String {
        let node = self.datacenter.wait_for_request(request).await;
        wait_until(&format!("{node} is down"), async || {
            !self.node(&node).await.is_ready() && !self.lab.pods_on(&node).await.iter().any(Object::is_ready)
        })
        .await;
        node
    }

    /// Waits until some node's mark is at `step`, and returns that node.
    pub async fn wait_for_step(&self, step: &str) -> String {
        wait_for(&format!("a node is at the step {step}"), async || {
            let node = self.present().await.into_iter().find(|node| node.mark(ROLLING)["step"] == step)?;
            Some(node.name().to_owned())
        })
        .await
    }

    /// Starts a roll in place of a killed one, and waits until all the marks are its own.
    pub async fn take_over(&self, roll: Invocation<'_>) -> Running {
        let killed = self.runners().await;
        let mut run = roll.spawn();
        wait_until("the roll has taken over", async || {
            let has_taken_over = self.runners().await.iter().all(|runner| !killed.contains(runner));
            assert!(has_taken_over || run.is_running(), "it did not take over: {}", run.output());
            has_taken_over
        })
        .await;
        run
    }

    pub async fn node(&self, name: &str) -> Object {
        self.lab.get(Kind::NODE, name).await
    }

    /// The nodes that the pool has now.
    pub async fn present(&self) -> Vec<Object> {
        self.lab.list(Kind::NODE, &format!("pool={}", self.pool)).await
    }

    /// The names of those that are cordoned.
    pub async fn cordoned(&self) -> Vec<String> {
        let nodes = self.present().await;
        nodes.iter().filter(|node| node.is_cordoned()).map(|node| node.name().to_owned()).collect()
    }

    pub async fn history(&self) -> History<NodeSighting> {
        self.witness.history().await
    }

    /// Asserts that the datacenter was asked for each node, and for none twice.
    #[track_caller]
    pub fn assert_each_acted_on_once(&self) {
        let mut requests = self.datacenter.requests();
        requests.sort();
        assert_eq!(requests, self.nodes);
    }

    /// Asserts that each node has finished the roll and is in service, with nothing else of the roll's left.
    pub async fn assert_finished(&self, roll: &str) {
        self.assert_clean().await;
        for node in self.present().await {
            assert!(has_finished(&node, roll), "{node:?} has not finished {roll}: {}", node["metadata"]);
        }
    }

    /// Asserts that there is no cordon, taint, shield, action pod or mark of an unfinished roll.
    pub async fn assert_clean(&self) {
        for node in self.present().await {
            let is_marked =
                [ROLLING, "bailiff/cordoned"].into_iter().any(|key| node.annotation(key).is_some());
            let is_clean =
                !is_marked && !node.is_cordoned() && node.taint(WAITING).is_none() && shields(&node) == 0;
            assert!(is_clean, "something is left on {node:?}: {} {}", node["metadata"], node["spec"]);
        }
        let pods = self.lab.list(Kind::POD, ACTION_PODS).await;
        assert!(pods.is_empty(), "{pods:?} are left");
    }

    /// Asserts that the roll has ended in good order, with no taint left and no mark that names its process.
    pub async fn assert_stopped(&self) {
        for node in self.present().await {
            assert_eq!(node.taint(WAITING), None, "{node:?}");
            assert_eq!(node.mark(ROLLING)["runner"], Value::Null, "{node:?}");
        }
    }

    /// Asserts that the roll timed out at its canary, which stays cordoned with `code` in its mark, and began no other
    /// node. Returns the canary.
    pub async fn assert_stuck_at_canary(&self, output: &Output, code: &str) -> String {
        output.assert_code(4);
        self.assert_stopped().await;
        let history = self.history().await;
        let cordoned = self.cordoned().await;
        assert_eq!(names(&history.cordons()), cordoned, "{output}");
        let [canary] = cordoned.as_slice() else { panic!("{cordoned:?} are cordoned after {output}") };
        assert_eq!(self.node(canary).await.mark(ROLLING)["failure"]["code"], code, "{output}");
        canary.clone()
    }

    /// The processes that the marks name.
    async fn runners(&self) -> Vec<String> {
        let nodes = self.present().await;
        nodes.iter().filter_map(|node| node.mark(ROLLING)["runner"].as_str().map(str::to_owned)).collect()
    }
}
