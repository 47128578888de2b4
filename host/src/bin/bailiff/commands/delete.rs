//! `delete`.

use std::path::PathBuf;

use anyhow::Result;
use bailiff_host::{Objects, Pick};

use super::flags::{DryRun, Timeout};
use super::record::Record;
use crate::exit::Usage;
use crate::manifests::{self, Manifest};
use crate::policies::PolicyFlags;
use crate::values;

const HELP: &str = "\
Examples:
  bailiff delete pod web-0 -n shop
  bailiff delete deploy/web --cascade=reap   Scale it to zero first
  bailiff delete -R -f manifests/";

#[derive(clap::Args)]
#[command(after_help = format!("{HELP}\n\n{}", crate::exit::HELP))]
pub struct Delete {
    /// TYPE NAME…, TYPE/NAME…, or TYPE with a selector or --all. TYPE may be a list, such as pods,services
    #[arg(value_name = "TYPE[/NAME]", required_unless_present = "filename", conflicts_with = "filename")]
    arguments: Vec<String>,
    /// Delete the objects in this file or folder, or with - on standard input (repeatable)
    #[arg(short, long, value_name = "PATH", conflicts_with = "selector")]
    filename: Vec<PathBuf>,
    /// Also read the folders within a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Choose the objects by label
    #[arg(short = 'l', long, value_parser = values::selector)]
    selector: Option<String>,
    /// Choose the objects by field, such as status.phase=Failed
    #[arg(long, value_name = "SELECTOR", conflicts_with = "filename", value_parser = values::selector)]
    field_selector: Option<String>,
    /// Choose all objects of the type
    #[arg(long)]
    all: bool,
    /// With a selector or --all, look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Seconds for a pod to stop; negative means its own, and 0 means 1 without --force
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i32,
    /// The same as --grace-period=1
    #[arg(long)]
    now: bool,
    /// Remove pods at once, although they may keep running
    #[arg(long)]
    force: bool,
    /// What becomes of dependents
    #[arg(long, value_enum, value_name = "MODE", default_value = "background", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "background")]
    cascade: Cascade,
    /// Take this finalizer off (repeatable); needs --allow remove-finalizers
    #[arg(long, value_name = "NAME")]
    remove_finalizer: Vec<String>,
    /// Take an object that does not exist as deleted
    #[arg(long)]
    ignore_not_found: bool,
    /// Wait until the objects are gone
    #[arg(long, default_value_t = true)]
    wait: bool,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    pub dry_run: DryRun,
    #[command(flatten)]
    pub policies: PolicyFlags,
    #[command(flatten)]
    pub record: Record,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Cascade {
    /// They are deleted afterwards
    #[value(alias = "true")]
    Background,
    /// They are deleted first
    Foreground,
    /// They stay
    #[value(alias = "false")]
    Orphan,
    /// A workload is scaled to zero, and deleted once its pods are gone
    Reap,
}

impl Delete {
    /// Finds the mistakes that need no cluster to tell.
    pub fn check(&self) -> Result<(), Usage> {
        if self.now && self.grace_period >= 0 {
            return Err(Usage(
                "--now is a grace period of 1, so it cannot go with --grace-period".to_owned(),
            ));
        }
        self.named_objects("").map(drop).map_err(Usage)
    }

    /// `namespace` is the flag's or, without it, the context's.
    pub fn job(&self, flagged_namespace: Option<&str>, namespace: &str) -> Result<bailiff_host::Delete> {
        let mut job = bailiff_host::Delete::new(self.named_objects(namespace).map_err(Usage)?);
        for objects in &mut job.objects {
            objects.field_selector.clone_from(&self.field_selector);
            if self.all_namespaces {
                objects.namespace = None;
            }
        }
        for path in &self.filename {
            manifests::read(path, self.recursive, &mut |manifest| {
                object_in(&manifest, namespace).map(|object| job.objects.push(object))
            })?;
        }
        job.only_namespace = flagged_namespace.map(|_| namespace.to_owned());
        job.grace_seconds = if self.now { Some(1) } else { values::seconds(self.grace_period) };
        job.force = self.force;
        job.cascade = match self.cascade {
            Cascade::Background => bailiff_host::Cascade::Background,
            Cascade::Foreground => bailiff_host::Cascade::Foreground,
            Cascade::Orphan => bailiff_host::Cascade::Orphan,
            Cascade::Reap => bailiff_host::Cascade::Reap,
        };
        job.remove_finalizers.clone_from(&self.remove_finalizer);
        job.ignore_not_found = self.ignore_not_found;
        job.wait = self.wait;
        job.timeout = self.timeout.limit();
        job.dry_run = self.dry_run.mode();
        Ok(job)
    }

    fn named_objects(&self, namespace: &str) -> Result<Vec<Objects>, String> {
        let Some((types, names)) = self.arguments.split_first() else { return Ok(Vec::new()) };
        let has_selector = self.selector.is_some() || self.field_selector.is_some();
        // Clap would take `--all=false` for a conflict too.
        if self.all && has_selector {
            return Err("--all cannot go with a selector".to_owned());
        }
        let selector = (self.all || has_selector).then(|| self.selector.clone().unwrap_or_default());
        let has_names = types.contains('/') || !names.is_empty();
        if has_names && (selector.is_some() || self.all_namespaces) {
            return Err("names cannot go with a selector, --all or --all-namespaces".to_owned());
        }
        if types.contains('/') {
            let pair = |argument: &String| {
                let (r#type, name) = argument
                    .split_once('/')
                    .ok_or(format!("expected TYPE/NAME, like the first argument, and not {argument:?}"))?;
                Ok(Objects::new(r#type, namespace, Pick::names([values::object_name(name)?])))
            };
            return self.arguments.iter().map(pair).collect();
        }
        let pick = match selector {
            Some(selector) => Pick::Selector(selector),
            None if has_names => {
                Pick::Names(names.iter().map(|name| values::object_name(name)).collect::<Result<_, _>>()?)
            }
            None => return Err(format!("say which {types}: give names, -l, --field-selector or --all")),
        };
        Ok(types.split(',').map(|r#type| Objects::new(r#type, namespace, pick.clone())).collect())
    }
}

fn object_in(manifest: &Manifest, default_namespace: &str) -> Result<Objects> {
    let checked = |name: &str| values::object_name(name).map_err(anyhow::Error::msg);
    let name = checked(manifest.name()?)?;
    let namespace = checked(manifest.metadata("namespace")?.unwrap_or(default_namespace))?;
    let kind = manifest.0["kind"].as_str().unwrap_or_default();
    let mut objects = Objects::new(kind, namespace, Pick::names([name]));
    objects.api_version = manifest.0["apiVersion"].as_str().map(str::to_owned);
    Ok(objects)
}
