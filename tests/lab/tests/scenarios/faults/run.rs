//! Runs one drain through its faults, and again for as long as it has a good reason not to have finished.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bailiff_lab::*;
use tokio::time::sleep;

use super::plan::Trouble;
use super::saboteur::Saboteur;
use super::scene::Scene;

/// Above the controllers' back-off after an outage, and below the two minutes after which Kubernetes
/// itself would free a reservation that a rerun has failed to reuse.
const HANG: Duration = secs(110);
/// More than a plan has kills and spoilt requests.
const MAX_RUNS: usize = 20;
const TICK: Duration = millis(5);

/// What was done to one drain, and what it did.
pub struct Record {
    pub runs: Vec<Output>,
    pub requests: Vec<ProxiedRequest>,
    pub struck: Vec<Trouble>,
    pub lapsed_units: usize,
}

/// `server_was_killed` is shared by the drains of one restart. The caller starts the server again.
pub async fn drain(scene: &Scene<'_>, server_was_killed: &Cell<bool>) -> Record {
    let saboteur = Arc::new(Mutex::new(Saboteur::new(scene.plan)));
    let rule = Arc::clone(&saboteur);
    let proxy = scene.lab.proxy(move |request| rule.lock().unwrap().on_request(request)).await;
    let drain = Drain { scene, proxy: &proxy, saboteur: &saboteur, server_was_killed };

    let mut lapsed_units = 0;
    let runs = tokio::select! {
        runs = drain.until_done() => runs,
        never = scene.lapse_stranded_units(&mut lapsed_units) => match never {},
    };

    let mut struck = saboteur.lock().unwrap().struck();
    struck.extend(runs.iter().filter(|run| run.code().is_none()).map(|_| Trouble::Kill));
    struck.extend(server_was_killed.get().then_some(Trouble::Restart));
    let requests = proxy.requests().into_iter().map(|(request, _)| request).collect();
    Record { runs, requests, struck, lapsed_units }
}

struct Drain<'a> {
    scene: &'a Scene<'a>,
    proxy: &'a Proxy,
    saboteur: &'a Mutex<Saboteur>,
    server_was_killed: &'a Cell<bool>,
}

impl Drain<'_> {
    async fn until_done(&self) -> Vec<Output> {
        let mut runs = Vec::new();
        loop {
            let (output, was_killed) = self.once().await;
            let is_done = output.succeeded();
            let is_excused = (was_killed && output.code().is_none()) || was_never_answered(&output);
            runs.push(output);
            if is_done {
                // At once, or the pods would have time to make a false claim true.
                let unfinished = self.scene.unfinished().await;
                assert!(unfinished.is_empty(), "exit 0 with {unfinished:?} {}", self.scene.describe(&runs));
                return runs;
            }
            assert!(is_excused, "gave up over a passing fault {}", self.scene.describe(&runs));
            assert!(runs.len() < MAX_RUNS, "no rerun finishes {}", self.scene.describe(&runs));
            self.scene.wait_for_the_server().await;
        }
    }

    /// Also returns whether the process was sent SIGKILL.
    async fn once(&self) -> (Output, bool) {
        let Scene { lab, plan, drained, .. } = self.scene;
        let via = if plan.is_direct { "direct" } else { "api" };
        let flags = format!("--via {via} --max-nodes {} --ignore-daemonsets", drained.len());
        let args = format!("drain {} {flags} --request-timeout 2s -o json", drained.join(" "));
        let mut running = lab.bailiff(&args).through(self.proxy).spawn();
        let (started, mut was_killed) = (Instant::now(), false);
        while running.is_running() {
            assert!(started.elapsed() < HANG, "hung {}", self.scene.describe(&[running.output()]));
            let due = self.saboteur.lock().unwrap().fire();
            match due {
                // A watch can be refused only as it opens, so those that are open have to end.
                Some(Trouble::Cut | Trouble::ExpiredWatch) => self.proxy.cut_connections(),
                Some(Trouble::Stall) => self.proxy.stall_connections(),
                Some(Trouble::Kill) => {
                    running.kill();
                    was_killed = true;
                }
                Some(Trouble::Restart) => self.kill_the_server(),
                Some(Trouble::LostReply | Trouble::Throttle) | None => {}
            }
            sleep(TICK).await;
        }
        (running.output(), was_killed)
    }

    fn kill_the_server(&self) {
        if !self.server_was_killed.replace(true) {
            self.scene.lab.kill_api_server();
        }
    }
}

/// A server that has never answered is more likely a wrong address than an outage, so Bailiff does not
/// wait for it.
fn was_never_answered(output: &Output) -> bool {
    output.code() == Some(1)
        && output.says("cannot use the API server")
        && output.json_lines().iter().all(|line| line["event"] != "node" && line["event"] != "object")
}
