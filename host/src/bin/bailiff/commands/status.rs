//! `status`.

use std::time::SystemTime;

use anyhow::Result;

use super::flags::Paging;
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{self, Format};

const HELP: &str = "\
Examples:
  bailiff status
  bailiff status -o json

It only reads, and exits with 0 whatever it finds.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Status {
    #[command(flatten)]
    paging: Paging,
}

impl Status {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Exit> {
        let cluster = self.paging.connect(connection).await?.cluster;
        let overview = cluster.status().await?;
        output::status::show(format, &overview, SystemTime::now());
        Ok(Exit::Done)
    }
}
