//! `Cluster::roll`, with an action of the embedder's own.

use std::error::Error;

use bailiff_host::{
    Actions, Change, Conclusion, DrainedNode, NodeAction, NodeState, Pick, Policies, Proof, Roll, Sandbox,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::*;
use crate::embedder;

/// Passes each node on to whoever has the power switch.
struct Reboot(UnboundedSender<DrainedNode>);

impl NodeAction for Reboot {
    async fn run(&self, node: &DrainedNode) -> Result<(), Box<dyn Error + Send + Sync>> {
        node.print(format!("ending {} for {}", node.boot_id(), node.roll()));
        Ok(self.0.send(node.clone())?)
    }
}

#[tokio::test]
async fn an_embedders_action_is_run_for_each_drained_node() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 2).await;
    fleet.deploy(deployment("web", 2)).await;
    let before = fleet.present().await;
    let sandbox = Sandbox::with_cache(Some(bailiff_path().with_file_name("bailiff-cache").join("compiled")));
    let policies = Policies::new(sandbox.load("standard").unwrap());
    let cluster = embedder::cluster(&lab.kubeconfig(User::Bailiff)).await;
    let mut job = Roll::new(Pick::Selector("pool=a".to_owned()), Proof::Rebooted);
    job.name = Some("kernel".to_owned());
    job.drain.ignore_daemonsets = true;
    job.maintenance.return_timeout = secs(60);
    let (sender, mut asked) = unbounded_channel();

    let mut run = cluster.roll(job, &policies, Actions::default().with_action(Reboot(sender)));
    let mut printed = Vec::new();
    loop {
        tokio::select! {
            Some(node) = asked.recv() => {
                assert_eq!(lab.pods_on(node.name()).await.len(), 1, "only its agent may be left");
                fleet.datacenter.ask(node.name());
            }
            event = run.next_event() => match event.map(|event| event.change) {
                Some(Change::Output(output)) => printed.push((output.node, output.line)),
                Some(_) => {}
                None => break,
            },
        }
    }
    let report = run.report().await.unwrap();

    assert_eq!(report.conclusion, Conclusion::Done, "{report:?}");
    assert_eq!(report.nodes.iter().map(|node| node.state).collect::<Vec<_>>(), [NodeState::Rolled; 2]);
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
    printed.sort();
    let line = |node: &Object| (node.name().to_owned(), format!("ending {} for kernel", node.boot_id()));
    assert_eq!(printed, before.iter().map(line).collect::<Vec<_>>());
}
