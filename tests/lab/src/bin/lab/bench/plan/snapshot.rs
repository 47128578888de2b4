//! Writes a fleet in the form of `bailiff snapshot`, an object at a time.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use bailiff_lab::{Value, json};

use super::fleet::{App, Controller, Fleet};
use super::node::{self, Disk};
use super::object::{Identity, ago};
use super::{pod, workload};

/// A folder of snapshots.
pub struct Snapshots {
    pub folder: PathBuf,
    /// By this run. What an earlier one has left there may be of another fleet.
    written: HashSet<PathBuf>,
}

impl Snapshots {
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { folder: path::absolute(folder)?, written: HashSet::new() })
    }

    /// Shapes that share a fleet give the same name, and so share its file.
    pub fn write_once(&mut self, name: &str, fleet: &Fleet) -> Result<()> {
        let file = self.folder.join(name);
        if !self.written.contains(&file) {
            write(fleet, &file).with_context(|| format!("cannot write {}", file.display()))?;
            self.written.insert(file);
        }
        Ok(())
    }
}

fn write(fleet: &Fleet, path: &Path) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    write!(file, "{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}", marker())?;
    for object in objects(fleet) {
        file.write_all(b",\n")?;
        serde_json::to_writer(&mut file, &object)?;
    }
    file.write_all(b"\n]}\n")?;
    // Otherwise the kernel would still be writing it out while a plan is timed.
    file.into_inner()?.sync_all()
}

fn marker() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "default", "name": "bailiff-snapshot"},
        "data": {"version": "1", "takenAt": ago(0)},
    })
}

fn objects(fleet: &Fleet) -> impl Iterator<Item = Value> {
    let controllers = [Controller::Deployment, Controller::StatefulSet, Controller::DaemonSet];
    (0..fleet.nodes)
        .map(move |number| node::node(fleet, number))
        .chain(fleet.apps.iter().flat_map(pods))
        .chain(fleet.apps.iter().filter(|app| app.has_budget).map(workload::budget))
        .chain(fleet.apps_of(Controller::Deployment).flat_map(replica_sets))
        .chain(controllers.into_iter().flat_map(move |kind| fleet.apps_of(kind)).map(workload::controller))
        .chain(fleet.namespaces.iter().map(String::as_str).map(namespace))
        .chain(disks(fleet).map(|disk| disk.claim()))
        .chain(disks(fleet).map(|disk| disk.volume()))
        .chain(disks(fleet).map(|disk| disk.attachment()))
        .chain((0..fleet.nodes).map(node::csi_node))
}

fn pods(app: &App) -> impl Iterator<Item = Value> {
    (0..app.homes.len()).map(move |replica| pod::pod(app, replica))
}

fn replica_sets(app: &App) -> impl Iterator<Item = Value> {
    (1..=app.revision).map(move |revision| workload::replica_set(app, revision))
}

fn disks(fleet: &Fleet) -> impl Iterator<Item = Disk<'_>> {
    let sets = fleet.apps_of(Controller::StatefulSet);
    sets.flat_map(|app| (0..app.homes.len()).map(move |replica| Disk { app, replica }))
}

fn namespace(name: &str) -> Value {
    let fields = json!({
        "metadata": {"labels": {"kubernetes.io/metadata.name": name}},
        "spec": {"finalizers": ["kubernetes"]},
        "status": {"phase": "Active"},
    });
    Identity { api_version: "v1", kind: "Namespace", namespace: None, name: name.to_owned() }
        .object(90 * 86_400, fields)
}
