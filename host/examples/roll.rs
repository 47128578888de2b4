//! Rolls nodes through the library alone, with a program of your own as the action.
//!
//!     cargo run --example roll -- KUBECONFIG SELECTOR PROGRAM

use std::error::Error;
use std::pin::pin;
use std::process::ExitCode;

use bailiff_host::{
    Actions, Change, Cluster, Conclusion, Connection, DrainedNode, NodeAction, Pick, Policies, Proof, Roll,
};
use tokio::process::Command;

struct Program(String);

impl NodeAction for Program {
    async fn run(&self, node: &DrainedNode) -> Result<(), Box<dyn Error + Send + Sync>> {
        node.print(format!("running {}", self.0));
        // A roll stops an action by dropping its future.
        let status = Command::new(&self.0).envs(node.variables()).kill_on_drop(true).status().await?;
        if status.success() { Ok(()) } else { Err(format!("it ended with {status}").into()) }
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kubeconfig, selector, program] = arguments.as_slice() else {
        return Err("usage: roll KUBECONFIG SELECTOR PROGRAM".into());
    };
    if selector.is_empty() {
        return Err("an empty selector would roll every node".into());
    }
    let mut connection = Connection::default();
    connection.kubeconfig = Some(kubeconfig.into());
    let cluster = Cluster::connect(&connection)?;

    let mut roll = Roll::new(Pick::Selector(selector.clone()), Proof::Exit);
    roll.drain.ignore_daemonsets = true;
    let actions = Actions::default().with_action(Program(program.clone()));
    let mut run = cluster.roll(roll, &Policies::standard()?, actions);

    let mut interrupt = pin!(tokio::signal::ctrl_c());
    let mut is_cancelled = false;
    loop {
        let event = tokio::select! {
            event = run.next_event() => event,
            _ = &mut interrupt, if !is_cancelled => {
                // The job goes on until it has taken its taints off.
                run.cancel();
                is_cancelled = true;
                continue;
            }
        };
        // Debug formatting also escapes whatever the cluster or a policy put in the text.
        match event.map(|event| event.change) {
            Some(Change::Node(status)) => {
                println!(
                    "node {}: {:?} {:?}",
                    status.node,
                    status.state,
                    status.reason.map(|why| why.message)
                );
            }
            Some(Change::Output(output)) => println!("node {}: {:?}", output.node, output.line),
            Some(Change::Warning { reason, .. }) => println!("warning: {:?}", reason.message),
            Some(_) => {}
            None => break,
        }
    }
    let report = run.report().await?;
    Ok(if report.conclusion == Conclusion::Done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
