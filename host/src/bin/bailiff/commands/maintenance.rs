//! The flags that say what follows a node's drain, in `roll` and in `serve`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bailiff_host::{Maintenance, Proof};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use crate::exit::Usage;
use crate::manifests::{self, Manifest, Strays};
use crate::values;

pub const HEADING: &str = "Maintenance";

#[derive(clap::Args)]
pub struct MaintenanceFlags {
    /// Run the Pod or PodTemplate in this file on each drained node
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    run_pod: Option<PathBuf>,
    /// What proves that a node's action has had its effect [default: exit]
    #[arg(long, value_enum, value_name = "PROOF", help_heading = HEADING)]
    until: Option<Until>,
    /// How long a node may take to give its proof and be healthy
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = values::duration, help_heading = HEADING)]
    return_timeout: Duration,
    /// How long a node must stay healthy before it is uncordoned
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = values::duration, help_heading = HEADING)]
    soak: Duration,
    /// Start no more nodes once more than this many have failed
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = HEADING)]
    max_failures: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Until {
    /// The node has a new boot ID, however the action ended
    Rebooted,
    /// The node is gone and a new one of the selection is Ready, however the action ended
    Replaced,
    /// The action has succeeded
    Exit,
}

/// A parser of `--until` that does not offer `replaced`. It still takes it, so that the job can say why it will not do.
pub fn until_without_replaced() -> clap::builder::ValueParser {
    let offer = |until: &Until| until.to_possible_value().map(|it| it.hide(matches!(until, Until::Replaced)));
    let values = PossibleValuesParser::new(Until::value_variants().iter().filter_map(offer));
    values.try_map(|name: String| <Until as ValueEnum>::from_str(&name, false)).into()
}

impl MaintenanceFlags {
    /// It reads the file of `--run-pod`.
    pub fn job(&self) -> Result<Maintenance> {
        let mut job = Maintenance::new(match self.until {
            Some(Until::Rebooted) => Proof::Rebooted,
            Some(Until::Replaced) => Proof::Replaced,
            Some(Until::Exit) | None => Proof::Exit,
        });
        job.pod = self.run_pod.as_deref().map(read_pod).transpose()?;
        job.return_timeout = self.return_timeout;
        job.soak = self.soak;
        job.max_failures = self.max_failures;
        Ok(job)
    }

    pub fn has_pod(&self) -> bool {
        self.run_pod.is_some()
    }

    pub fn names_proof(&self) -> bool {
        self.until.is_some()
    }
}

fn read_pod(file: &Path) -> Result<Value> {
    let mut objects = Vec::new();
    let mut take = |manifest: Manifest| -> Result<()> {
        objects.push(manifest);
        Ok(())
    };
    manifests::read_file(file, Strays::Refused, &mut take)?;
    let count = objects.len();
    ensure!(count == 1, Usage(format!("--run-pod takes one object, and {} holds {count}", file.display())));
    pod_of(&objects[0]).with_context(|| format!("cannot run {}", file.display()))
}

/// Its metadata is a map, with a namespace only if the file gives one.
fn pod_of(manifest: &Manifest) -> Result<Value> {
    let template = match manifest.0["kind"].as_str().unwrap_or_default() {
        "Pod" => &manifest.0,
        "PodTemplate" => &manifest.0["template"],
        kind => {
            return Err(Usage(format!("--run-pod takes a Pod or a PodTemplate, and this is a {kind}")).into());
        }
    };
    let metadata = &template["metadata"];
    ensure!(metadata.is_object() || metadata.is_null(), Usage("the pod's metadata is not a map".to_owned()));
    let mut metadata = metadata.as_object().cloned().unwrap_or_default();
    match manifest.metadata("namespace")? {
        Some(namespace) => metadata.insert("namespace".to_owned(), namespace.into()),
        None => metadata.remove("namespace"),
    };
    Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_template_gives_its_template_in_its_own_namespace() {
        let (labels, spec) = (json!({"app": "patch"}), json!({"containers": [{"name": "patch"}]}));
        let template = Manifest(json!({
            "apiVersion": "v1",
            "kind": "PodTemplate",
            "metadata": {"name": "patch", "namespace": "ops"},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        }));
        let metadata = json!({"labels": labels, "namespace": "ops"});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});

        assert_eq!(pod_of(&template).unwrap(), pod);
        assert_eq!(pod_of(&Manifest(pod.clone())).unwrap(), pod);
    }
}
