//! What the lab does besides scenarios. `cargo xtask` runs it, with the tools that it needs.

mod bench;
mod demo;

use anyhow::Result;
use clap::Parser;

/// Runs Bailiff against a real Kubernetes control plane on loopback.
#[derive(Parser)]
#[command(name = "lab")]
enum Command {
    /// Drain a node of a small cluster, and then reboot all its nodes
    Demo {
        /// Leave the cluster up afterwards, until Ctrl-C
        #[arg(long)]
        keep: bool,
    },
    /// Time kubectl, Bailiff and the floor, and print the results as Markdown
    Bench(bench::Options),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo { keep } => demo::run(keep).await,
        Command::Bench(options) => bench::run(&options).await,
    }
}
