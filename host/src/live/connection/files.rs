//! Finds, reads and merges kubeconfig files as kubectl does.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf, is_separator};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_saphyr::DuplicateKeyPolicy;

use super::kubeconfig::{Kubeconfig, Text};

/// The named file, or else those of the usual ones that exist, merged.
pub fn load(named: Option<&Path>) -> Result<Kubeconfig, String> {
    let named = named.filter(|path| !path.as_os_str().is_empty());
    let mut merged = Kubeconfig::default();
    for path in named.map_or_else(usual_paths, |path| vec![path.into()]) {
        let unreadable = |error: io::Error| format!("cannot read the kubeconfig {}: {error}", path.display());
        let text = match read(&path) {
            Err(error) if named.is_none() && error.kind() == ErrorKind::NotFound => continue,
            text => text.map_err(unreadable)?,
        };
        for mut next in parse::<Kubeconfig>(&path, &text)? {
            anchor(&mut next, &std::path::absolute(&path).map_err(unreadable)?);
            if merged.current_context.get().is_none() {
                merged.current_context = next.current_context;
            }
            merged.contexts.0.extend(next.contexts.0);
            merged.clusters.0.extend(next.clusters.0);
            merged.users.0.extend(next.users.0);
        }
    }
    Ok(merged)
}

fn usual_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => dirs::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

/// Takes UTF-8, and UTF-16 with a byte order mark, which is what Windows PowerShell's `>` writes.
pub fn read(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// The documents of a file that are not empty.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<Vec<T>, String> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    // The parser's own words may quote a token.
    serde_saphyr::from_str_multiple_with_options::<T, Vec<T>>(text, options).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
        let (path, place) = (path.display(), place.unwrap_or_default());
        format!("{path} is not a valid kubeconfig{place}; kubectl config view --kubeconfig says why")
    })
}

/// Ties a kubeconfig to its file: relative paths start from there, and renewed tokens go back there.
fn anchor(kubeconfig: &mut Kubeconfig, file: &Path) {
    let resolve = |path: &mut Text| {
        if let Some(relative) = path.get().filter(|path| Path::new(path).is_relative()) {
            *path = Some(cleaned(&file.with_file_name(relative)).to_string_lossy().into_owned()).into();
        }
    };
    for cluster in kubeconfig.clusters.0.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        resolve(&mut cluster.certificate_authority);
    }
    for user in kubeconfig.users.0.iter_mut().filter_map(|named| named.user.as_mut()) {
        user.defined_in = Some(file.to_owned());
        resolve(&mut user.token_file);
        resolve(&mut user.client_certificate);
        resolve(&mut user.client_key);
        // A bare name is looked for in PATH.
        if let Some(plugin) = &mut user.exec
            && plugin.command.or_empty().contains(is_separator)
        {
            resolve(&mut plugin.command);
        }
    }
}

/// As in Go, `..` undoes the name before it even if that is a link, as `~/.kube` often is.
fn cleaned(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            cleaned.pop();
        } else {
            cleaned.push(component);
        }
    }
    cleaned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_null_empty_or_repeated_is_read_as_kubectl_reads_it() {
        let text = "\
contexts:
users:
- null
- name: me
  surplus: 1
  user:
    token: old
    token: ''
    tokenFile: ../secrets/token
    client-key: ''
    exec: {command: plugin, args: [a, ''], env: null, interactiveMode: '', provideClusterInfo: null}
";
        let file = Path::new("/home/me/.kube/config");
        let mut kubeconfig = parse::<Kubeconfig>(file, text).unwrap().remove(0);
        anchor(&mut kubeconfig, file);

        let user = kubeconfig.users.0[1].user.clone().unwrap();
        assert_eq!((user.token.get(), user.client_key.get()), (None, None));
        assert_eq!(user.token_file.get(), Some("/home/me/secrets/token"));
        let plugin = user.exec.unwrap();
        assert_eq!(plugin.command.get(), Some("plugin"));
        assert_eq!(plugin.args.0, ["a", ""]);
    }

    #[test]
    fn a_mistake_is_placed_but_not_quoted() {
        let error = parse::<Kubeconfig>(Path::new("config"), "users:\n- user: hunter2\n").err().unwrap();
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
    }
}
