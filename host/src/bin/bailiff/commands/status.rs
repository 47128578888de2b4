//! `status`.

use std::time::SystemTime;

use anyhow::Result;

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
    /// How many objects a list fetches at a time; 0 means all
    #[arg(long, value_name = "N", default_value_t = 500)]
    chunk_size: u32,
}

impl Status {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Exit> {
        let cluster = connection.connect().await?.cluster.page_size(self.chunk_size);
        let overview = cluster.status().await?;
        output::status::show(format, &overview, SystemTime::now());
        Ok(Exit::Done)
    }
}
