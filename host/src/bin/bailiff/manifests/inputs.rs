//! Reads files and folders into what the library takes: a snapshot, or manifests.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bailiff_host::{Manifests, Origin, Reason, Snapshot};
use serde_json::Value;

use super::{Manifest, Strays, files_in, name_of, read_located, saved};
use crate::output::lines::first_of;

/// How many of the files that were passed over a warning names.
const NAMED_FILES: usize = 5;

/// An object of these kinds that has no name is a mistake, and nothing to pass over.
const MUST_BE_NAMED: [&str; 5] = ["Pod", "Node", "PodDisruptionBudget", "Deployment", "StatefulSet"];

/// `namespace` is for the objects that name none. Returns the warnings.
pub fn read_snapshot(
    paths: &[PathBuf],
    namespace: Option<&str>,
    snapshot: &mut Snapshot,
) -> Result<Vec<Reason>> {
    read_objects(paths, false, |mut object, _, _| {
        if let Some(namespace) = namespace
            && object["metadata"]["namespace"].as_str().is_none_or(str::is_empty)
        {
            object["metadata"]["namespace"] = namespace.into();
        }
        Ok(snapshot.add(object)?)
    })
}

/// `namespace` is for the objects that name none. The warnings come with them.
pub fn read_manifests(paths: &[PathBuf], namespace: Option<&str>) -> Result<(Manifests, Vec<Reason>)> {
    let mut manifests = Manifests::new(namespace.unwrap_or("default"));
    let warnings =
        read_objects(paths, true, |object, file, line| Ok(manifests.add(object, Origin::new(file, line))?))?;
    Ok((manifests, warnings))
}

/// Gives `take` each object that has a name, with its file and line.
fn read_objects(
    paths: &[PathBuf],
    wants_lines: bool,
    mut take: impl FnMut(Value, &str, usize) -> Result<()> + Send,
) -> Result<Vec<Reason>> {
    let (mut objects, mut files_with_strays) = (0_usize, Vec::new());
    for path in paths {
        let strays = if path.is_dir() { Strays::PassedOver } else { Strays::Refused };
        for file in files_in(path, true)? {
            let (name, mut has_nameless) = (name_of(&file), false);
            let mut take_named = |manifest: Manifest, line: usize| -> Result<()> {
                let named = manifest.name().map(drop);
                let is_generated = manifest.0["metadata"]["generateName"].is_string();
                match (manifest.0["kind"].as_str().unwrap_or_default(), named) {
                    // They are many, and say nothing here.
                    ("Event", _) => {}
                    (kind, Err(error)) if MUST_BE_NAMED.contains(&kind) && !is_generated => {
                        return Err(error);
                    }
                    // Such as a Kustomization, which only looks like an object.
                    (_, Err(_)) => has_nameless = true,
                    (_, Ok(())) => {
                        objects += 1;
                        take(manifest.0, &name, line)?;
                    }
                }
                Ok(())
            };
            let is_read = !wants_lines && saved::read(&file, |manifest| take_named(manifest, 0));
            let has_strays = !is_read && read_located(&file, strays, wants_lines, &mut take_named)?;
            if has_strays || has_nameless {
                files_with_strays.push(file);
            }
        }
    }
    ensure!(objects > 0, "there are no objects in {}", listed(paths));
    Ok(Vec::from_iter((!files_with_strays.is_empty()).then(|| passed_over(&files_with_strays))))
}

fn passed_over(files: &[PathBuf]) -> Reason {
    let names = first_of(NAMED_FILES, files.iter().map(|file| name_of(file)));
    Reason::new("passed-over", format!("passed over what is no Kubernetes object in {names}"))
}

fn listed(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| name_of(path)).collect::<Vec<_>>().join(", ")
}
