//! Drains a node through the library alone, showing its events. Ctrl-C cancels it.
//!
//!     cargo run --example drain -- KUBECONFIG NODE

use std::error::Error;
use std::pin::pin;
use std::process::ExitCode;

use bailiff_host::{Change, Cluster, Conclusion, Connection, Drain, Pick, Policies};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kubeconfig, node] = arguments.as_slice() else { return Err("usage: drain KUBECONFIG NODE".into()) };
    let mut connection = Connection::default();
    connection.kubeconfig = Some(kubeconfig.into());
    let cluster = Cluster::connect(&connection)?;

    let mut drain = Drain::new(Pick::names([node]));
    drain.ignore_daemonsets = true;
    let mut run = cluster.drain(drain, &Policies::standard()?);

    let mut interrupt = pin!(tokio::signal::ctrl_c());
    let mut is_cancelled = false;
    loop {
        let event = tokio::select! {
            event = run.next_event() => event,
            _ = &mut interrupt, if !is_cancelled => {
                // The job goes on until it has undone what was temporary.
                run.cancel();
                is_cancelled = true;
                continue;
            }
        };
        match event.map(|event| event.change) {
            Some(Change::Node(status)) => println!("node {}: {:?}", status.node, status.state),
            Some(Change::Object(status)) => {
                // Debug formatting also escapes whatever the cluster or a policy put in the text.
                println!("{}: {:?} {:?}", status.object, status.state, status.reason.map(|why| why.message));
            }
            Some(_) => {}
            None => break,
        }
    }
    let report = run.report().await?;
    Ok(if report.conclusion == Conclusion::Done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
