//! `policy test`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use bailiff_host::{Conclusion, Cost};
use serde_json::json;

use super::case::{self, Outcome};
use super::tested::Tested;
use crate::manifests::files_in;
use crate::output::{self, Format};
use crate::policies::Loader;

const HELP: &str = "\
Examples:
  bailiff policy test                                This folder's policy, against cases/
  bailiff policy test --config bailiff.yaml cases/   A configuration, such as CEL rules";

const NAME_A_CASE: &str =
    "name a .yaml case file or a folder of them, as in bailiff policy test my-case.yaml";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Test {
    /// Case files, or folders of them
    #[arg(default_value = "cases")]
    cases: Vec<PathBuf>,
    /// The policy to test [default: the .wasm file in this folder, or none with --config]
    #[arg(long)]
    policy: Option<PathBuf>,
    /// Test the policies, settings and grants of this file; --policy replaces its namesake there
    // A second is refused on loading, where it would otherwise take the first one's place.
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
}

impl Test {
    pub async fn run(&self, format: Format) -> Result<Conclusion> {
        let loader = Loader::new();
        let tested = self.tested(&loader).await?;
        tested.check(&loader).await?;
        let files = self.cases.iter().map(|path| files_in(path, false)).collect::<Result<Vec<_>>>()?.concat();
        if let Some(missing) = files.iter().find(|file| matches!(file.try_exists(), Ok(false))) {
            bail!("{} does not exist; {NAME_A_CASE}", missing.display());
        }
        ensure!(!files.is_empty(), "found no cases; {NAME_A_CASE}");

        let mut failed = 0;
        for file in &files {
            let outcome = case::run(file, &tested, &loader).await;
            let Outcome { evaluation, differences } = outcome.unwrap_or_else(|error| Outcome {
                evaluation: Default::default(),
                differences: vec![output::explain(&error)],
            });
            let costs: Vec<_> = evaluation.costs.iter().filter(|cost| tested.covers(&cost.policy)).collect();
            failed += usize::from(!differences.is_empty());
            report(format, file, &differences, &costs);
        }
        let passed = files.len() - failed;
        format.say(
            [format!("{passed} passed, {failed} failed")],
            json!({"event": "tested", "passed": passed, "failed": failed}),
        );
        Ok(if failed == 0 { Conclusion::Done } else { Conclusion::Failed })
    }

    async fn tested(&self, loader: &Loader) -> Result<Tested> {
        if self.config.is_empty() {
            let source = self.policy.clone().map_or_else(built_policy, Ok)?;
            return Ok(Tested::Policy(loader.load(&source).await?));
        }
        let candidate = match &self.policy {
            Some(source) => Some(loader.load(source).await?),
            None => None,
        };
        Ok(Tested::Configuration { files: self.config.clone(), candidate })
    }
}

fn built_policy() -> Result<PathBuf> {
    let paths = std::fs::read_dir(".")?.flatten().map(|entry| entry.path());
    match paths
        .filter(|path| path.extension().is_some_and(|end| end == "wasm"))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [only] => Ok(only.clone()),
        [] => bail!("there is no .wasm file here; run bailiff policy build, or pass --policy or --config"),
        _ => bail!("there are several .wasm files here; choose one with --policy"),
    }
}

fn report(format: Format, file: &Path, differences: &[String], costs: &[&Cost]) {
    const MIB: f64 = (1 << 20) as f64;
    let mut lines =
        vec![format!("{} {}", if differences.is_empty() { "ok    " } else { "FAILED" }, file.display())];
    lines.extend(differences.iter().map(|difference| format!("       {difference}")));
    for cost in costs {
        let fuel = format!("{:.2} of {} million", cost.fuel as f64 / 1e6, cost.fuel_limit / 1_000_000);
        let memory = format!("{:.1} of {:.0} MiB", cost.memory as f64 / MIB, cost.memory_limit as f64 / MIB);
        lines.push(format!("       {} {}: fuel {fuel}, memory {memory}", cost.policy, cost.interface));
        lines.extend(cost.log.iter().map(|line| format!("         logged: {line}")));
    }
    let calls = costs.iter().map(|cost| {
        json!({
            "policy": cost.policy,
            "interface": cost.interface,
            "fuel": cost.fuel,
            "fuelLimit": cost.fuel_limit,
            "memory": cost.memory,
            "memoryLimit": cost.memory_limit,
            "log": cost.log,
        })
    });
    let (file, calls) = (file.display().to_string(), calls.collect::<Vec<_>>());
    format.say(lines, json!({"event": "case", "file": file, "passed": differences.is_empty(), "differences": differences, "calls": calls}));
}
