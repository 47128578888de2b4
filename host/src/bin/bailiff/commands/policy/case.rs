//! A test case: a command, the verdicts that it should get, and Kubernetes objects.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bailiff_host::{Evaluation, Job, Snapshot, Verdict};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::standing::{Owner, Standing};
use super::tested::{Role, Tested};
use super::{fields, key, plain};
use crate::commands::Command;
use crate::manifests::{self, Manifest};
use crate::policies::{Loader, PolicyFlags};
use crate::yaml::Text;

const API_VERSION: &str = "bailiff/v1";
const MAX_MEBIBYTES: usize = 16;

/// The same as in the SDK's test scenes, so that no case depends on when it is run.
const DEFAULT_TIME: &str = "2026-01-14T12:00:00Z";

const FIELDS: [&str; 16] = [
    "decision",
    "policy",
    "code",
    "message",
    "remedy",
    "until",
    "startBy",
    "wave",
    "warnings",
    "rank",
    "claims",
    "graceSeconds",
    "steps",
    "stage",
    "baseRank",
    "ask",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[serde(rename = "kind")]
    _kind: String,
    command: String,
    now: Option<jiff::Timestamp>,
    settings: Option<Map<String, Value>>,
    #[serde(default)]
    base: bool,
    /// By name, the nodes with which a roll or a server has already begun.
    #[serde(default)]
    nodes: BTreeMap<String, Standing>,
    /// By object, then by interface.
    #[serde(default)]
    expect: BTreeMap<String, BTreeMap<String, Map<String, Value>>>,
    /// The nodes that may start, in their order.
    order: Option<Vec<String>>,
}

pub struct Outcome {
    pub evaluation: Evaluation,
    /// Empty if it passed.
    pub differences: Vec<String>,
}

pub async fn run(file: &Path, tested: &Tested, loader: &Loader) -> Result<Outcome> {
    let text = Text::read(file.display().to_string(), File::open(file), MAX_MEBIBYTES)?;
    let (headers, documents): (Vec<_>, Vec<_>) =
        text.documents::<Value>()?.into_iter().partition(|document| document["kind"] == "Case");
    let [header] = headers.as_slice() else {
        bail!("it needs exactly one document of kind Case, and has {}", headers.len())
    };
    ensure!(
        header["apiVersion"] == API_VERSION,
        "this release reads cases of {API_VERSION}, not {}",
        plain(&header["apiVersion"])
    );
    let header: Header = serde_path_to_error::deserialize(header)?;
    ensure!(
        header.order.is_some()
            || header.expect.values().flat_map(BTreeMap::values).any(|wanted| !wanted.is_empty()),
        "it expects nothing"
    );

    let words = shell_words::split(&header.command).context("its command cannot be read")?;
    let cli = crate::parse(["bailiff".to_owned()].into_iter().chain(words));
    let cli = cli.map_err(|error| {
        anyhow!("its command cannot be read: {}", error.to_string().lines().next().unwrap_or_default())
    })?;
    let now = header.now.map_or_else(|| DEFAULT_TIME.parse(), Ok)?;
    let snapshot = snapshot(&header, documents, &cli.command, now)?;
    let evaluate = async |job: Job<'_>, flags: PolicyFlags| {
        let flags = flags.within(file.parent().unwrap_or(file));
        let role = Role { settings: header.settings.clone().map(Value::Object), is_base: header.base };
        let policies = tested.policies(loader, flags, role).await?;
        policies.evaluate(job, &snapshot, now.into()).map_err(crate::output::among_files)
    };
    let namespace = cli.connection.namespace.as_deref();
    let evaluation = match cli.command {
        Command::Drain(drain) => evaluate(Job::Drain(&drain.job()?), drain.policies.expanded()).await,
        Command::Evict(evict) => {
            evaluate(Job::Evict(&evict.job(namespace.unwrap_or("default"))), evict.policies.expanded()).await
        }
        Command::Delete(delete) => {
            evaluate(Job::Delete(&delete.job(namespace, namespace.unwrap_or("default"))?), delete.policies)
                .await
        }
        Command::Sweep(sweep) => evaluate(Job::Sweep(&sweep.job(namespace)), sweep.policies).await,
        Command::Roll(roll) => evaluate(Job::Roll(&roll.job(namespace)?), roll.policies.expanded()).await,
        Command::Serve(serve) => {
            evaluate(Job::OnRequest(&serve.drains.job(false)?), serve.policies.expanded()).await
        }
        _ => bail!("its command must be drain, roll, serve, evict, delete or sweep"),
    }?;
    let mut differences = compare(&header, &evaluation.verdicts)?;
    if let Some(wanted) = header.order.as_ref().filter(|wanted| **wanted != evaluation.order) {
        differences.push(format!(
            "order: expected [{}], got [{}]",
            wanted.join(", "),
            evaluation.order.join(", ")
        ));
    }
    Ok(Outcome { evaluation, differences })
}

/// The case's objects, with the marks that its `nodes` stand for.
fn snapshot(
    header: &Header,
    documents: Vec<Value>,
    command: &Command,
    now: jiff::Timestamp,
) -> Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    let mut nodes = Vec::new();
    for document in documents {
        let mut take = |Manifest(object): Manifest| -> Result<()> {
            nodes.extend((object["kind"] == "Node").then(|| object.clone()));
            Ok(snapshot.add(object)?)
        };
        manifests::flatten(document, &mut take).context("an object is incomplete")?;
    }
    let owner = match command {
        Command::Roll(_) => Owner::Roll,
        Command::Serve(_) => Owner::Serve,
        _ if header.nodes.is_empty() && header.order.is_none() => return Ok(snapshot),
        _ => bail!("its nodes and order are only for the commands roll and serve"),
    };
    for (name, standing) in &header.nodes {
        let node = nodes.iter().rfind(|node| node["metadata"]["name"] == name.as_str());
        let node = node.with_context(|| format!("nodes.{name}: the case has no Node of that name"))?;
        snapshot.add(standing.mark(node.clone(), owner, now).with_context(|| format!("nodes.{name}"))?)?;
    }
    Ok(snapshot)
}

/// Whether a field is as wanted. Of one with fields of its own, only those that are wanted are compared.
fn fits(got: Option<&Value>, wanted: &Value) -> bool {
    match (got, wanted) {
        (Some(Value::Object(got)), Value::Object(wanted)) => {
            wanted.iter().all(|(field, wanted)| fits(got.get(field), wanted))
        }
        (Some(got), _) => got == wanted,
        // An empty list is left out of a verdict.
        (None, _) => wanted.is_null() || *wanted == json!([]),
    }
}

fn compare(header: &Header, verdicts: &[Verdict]) -> Result<Vec<String>> {
    let mut differences = Vec::new();
    for (object, interfaces) in &header.expect {
        let given: BTreeMap<_, _> = verdicts
            .iter()
            .filter(|verdict| key(&verdict.object) == object.replace("/default/", "/"))
            .map(fields)
            .collect();
        for (interface, wanted) in interfaces {
            if let Some(unknown) = wanted.keys().find(|field| !FIELDS.contains(&field.as_str())) {
                bail!(
                    "expect.{object}.{interface} has the unknown key {unknown}; the keys are {}",
                    FIELDS.join(", ")
                );
            }
            let Some(got) = given.get(interface) else {
                let asked = given
                    .iter()
                    .map(|(interface, verdict)| format!("{interface} ({})", plain(&verdict["decision"])));
                let asked = asked.collect::<Vec<_>>().join(", ");
                let instead = if asked.is_empty() {
                    "the command does not cover it".to_owned()
                } else {
                    format!("it has only {asked}")
                };
                differences.push(format!("{object} has no {interface} verdict: {instead}"));
                continue;
            };
            let wrong: Vec<_> =
                wanted.iter().filter(|(field, wanted)| !fits(got.get(field.as_str()), wanted)).collect();
            if !wrong.is_empty() {
                differences.push(format!(
                    "{object} {interface}: {} [{}]",
                    plain(&got["message"]),
                    plain(&got["policy"])
                ));
            }
            for (field, wanted) in wrong {
                let got = got.get(field).unwrap_or(&Value::Null);
                differences.push(format!("  {field}: expected {}, got {}", plain(wanted), plain(got)));
            }
        }
    }
    Ok(differences)
}
