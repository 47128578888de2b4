//! What `cargo xtask` tells the lab through the environment.

use std::env;
use std::path::PathBuf;

/// The `bailiff` binary under test.
pub fn bailiff_path() -> PathBuf {
    path("BAILIFF_LAB_BIN")
}

/// The kubectl of the same version as the control plane.
pub fn kubectl_path() -> PathBuf {
    tools().join("kubectl")
}

/// Helm.
pub fn helm_path() -> PathBuf {
    path("BAILIFF_LAB_HELM")
}

/// Bailiff's container image, `localhost/bailiff:VERSION`, as the tar that a machine imports.
pub fn image_path() -> PathBuf {
    let file = env::var_os("BAILIFF_LAB_IMAGE");
    file.expect("BAILIFF_LAB_IMAGE is not set: run `cargo xtask nodes [NAME]`, which makes the image").into()
}

/// The component built from the package `name` under `tests/guests`.
pub fn guest(name: &str) -> PathBuf {
    let path = path("BAILIFF_LAB_GUESTS").join(format!("{name}.wasm"));
    assert!(path.exists(), "there is no test guest at {}", path.display());
    path
}

/// The seeds of a seeded scenario's cases: `default_cases` of them, unless `--cases` says otherwise.
///
/// Each is printed as it is taken, so that a failure's output says how to repeat it.
pub fn seeds(default_cases: u64) -> impl Iterator<Item = u64> {
    let first = number("BAILIFF_LAB_SEED").unwrap_or(0);
    let cases = number("BAILIFF_LAB_CASES").unwrap_or(default_cases);
    (0..cases)
        .map(move |case| first.wrapping_add(case))
        .inspect(|seed| eprintln!("to repeat this case alone: --seed {seed} --cases 1"))
}

/// The folder of etcd and the Kubernetes programs.
pub(crate) fn tools() -> PathBuf {
    path("BAILIFF_LAB_TOOLS")
}

/// The folder of the disk and the kernel that machines boot.
pub(crate) fn disk() -> PathBuf {
    let folder = env::var_os("BAILIFF_LAB_DISK");
    folder.expect("BAILIFF_LAB_DISK is not set: run `cargo xtask nodes [NAME]`, which makes the disk").into()
}

fn path(variable: &str) -> PathBuf {
    match env::var_os(variable) {
        Some(path) => path.into(),
        None => {
            panic!("{variable} is not set: run `cargo xtask test [NAME]`, which fetches what the lab needs")
        }
    }
}

fn number(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}
