//! What a roll's command talks to: something that reboots and replaces machines.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::StandIn;
use crate::lab::Lab;
use crate::power::Power;
use crate::process::read_so_far;
use crate::wait::{millis, wait_for};

/// Short, because a benchmark waits for it with every node.
const SCAN_INTERVAL: Duration = millis(10);

/// What becomes of a node that a [`Datacenter`] is asked to act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aftermath {
    /// As [`Lab::reboot`].
    #[default]
    Reboots,
    /// It reboots, and its pods crash until [`Lab::restart_pods`].
    ReturnsSick,
    /// It is down until [`Lab::power_on`].
    StaysDown,
    /// It is deleted, and later `NODE-new` joins its pool and its zone.
    IsReplaced,
    /// As [`Lab::remove_node`].
    Vanishes,
    /// The request is only counted.
    Nothing,
}

/// Acts on each node whose name is appended to its file, until it is dropped.
#[must_use = "the datacenter stops when this is dropped"]
pub struct Datacenter {
    file: PathBuf,
    desk: Arc<Mutex<Desk>>,
    _work: StandIn,
}

#[derive(Default)]
struct Desk {
    usual: Aftermath,
    /// By node.
    special: HashMap<String, Aftermath>,
    /// The requests whose aftermath has been settled.
    taken: Vec<String>,
}

impl Lab {
    /// Starts a datacenter in which a reboot or a replacement takes `down`.
    pub fn datacenter(&self, down: Duration) -> Datacenter {
        let file = self.write_file(&format!("requests-{:08x}", fastrand::u32(..)), "");
        let desk = Arc::default();
        let work = StandIn::spawn(None, work(self.power(), down, file.clone(), Arc::clone(&desk)));
        Datacenter { file, desk, _work: work }
    }
}

impl Datacenter {
    /// A shell command that asks for the node `$BAILIFF_NODE`, and succeeds at once.
    pub fn command(&self) -> String {
        let file = self.file.to_string_lossy().replace('\'', r"'\''");
        format!(r#"echo "$BAILIFF_NODE" >>'{file}'"#)
    }

    /// Asks for a node, as the command does.
    pub fn ask(&self, node: &str) {
        let file = OpenOptions::new().append(true).open(&self.file);
        file.and_then(|mut file| file.write_all(format!("{node}\n").as_bytes()))
            .expect("cannot write a request");
    }

    /// Settles what becomes of one node from now on.
    pub fn set(&self, node: &str, aftermath: Aftermath) {
        self.desk.lock().unwrap().special.insert(node.to_owned(), aftermath);
    }

    /// Settles what becomes of all the others.
    pub fn set_usual(&self, aftermath: Aftermath) {
        self.desk.lock().unwrap().usual = aftermath;
    }

    /// The node of every request so far, in order.
    pub fn requests(&self) -> Vec<String> {
        requests_in(&self.file)
    }

    /// Waits until it has taken this many requests, and returns the node of the last of them. What becomes of
    /// that node is settled by then, but may not have begun.
    pub async fn wait_for_request(&self, count: usize) -> String {
        let what = format!("the datacenter has had {count} requests");
        wait_for(&what, async || self.desk.lock().unwrap().taken.get(count - 1).cloned()).await
    }
}

impl Desk {
    /// Those of `requests` that are new.
    fn take(&mut self, requests: Vec<String>) -> Vec<(String, Aftermath)> {
        let new = requests.iter().skip(self.taken.len());
        let new =
            new.map(|node| (node.clone(), self.special.get(node).copied().unwrap_or(self.usual))).collect();
        self.taken = requests;
        new
    }
}

async fn work(power: Power, down: Duration, file: PathBuf, desk: Arc<Mutex<Desk>>) {
    let (mut scans, mut under_way) = (tokio::time::interval(SCAN_INTERVAL), FuturesUnordered::new());
    loop {
        tokio::select! {
            _ = scans.tick() => {}
            Some(()) = under_way.next() => {}
        }
        let new = desk.lock().unwrap().take(requests_in(&file));
        for (node, aftermath) in new {
            under_way.push(act(&power, node, aftermath, down));
        }
    }
}

async fn act(power: &Power, node: String, aftermath: Aftermath, down: Duration) {
    match aftermath {
        Aftermath::Reboots => power.reboot(&node, down).await,
        Aftermath::ReturnsSick => power.reboot_into_sickness(&node, down).await,
        Aftermath::StaysDown => power.off(&node).await,
        Aftermath::IsReplaced => power.replace(&node, down).await,
        Aftermath::Vanishes => power.remove(&node).await,
        Aftermath::Nothing => {}
    }
}

/// Without a line that is still being written.
fn requests_in(file: &Path) -> Vec<String> {
    let text = read_so_far(file);
    text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(str::to_owned).collect()
}
