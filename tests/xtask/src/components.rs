//! Building policies and test guests into WebAssembly components, to the same bytes on every machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, iter};

use anyhow::{Context, Result, ensure};

use crate::cargo::{Run, remove_variables};
use crate::fetch::fetch;
use crate::tools::WASM_TOOLCHAIN;
use crate::workspace::Workspace;

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: &str = "policy";
const POLICY_PREFIX: &str = "bailiff-policy-";
const SHIPPED: &str = "host/policies";

/// Prefixes of the variables through which the user's set-up could change the compiler or its output.
const AMBIENT: &[&str] = &[
    "CARGO_BUILD_RUST",
    "CARGO_INCREMENTAL",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "CARGO_PROFILE_",
    "LD_LIBRARY_PATH",
    "RUSTC",
    "RUSTFLAGS",
    "RUSTUP_TOOLCHAIN",
];

/// The bytes of components, by file name.
type Components = BTreeMap<String, Vec<u8>>;

/// The pinned toolchain, applied to a workspace.
pub struct Compiler<'a> {
    workspace: &'a Workspace,
    toolchain: PathBuf,
}

impl<'a> Compiler<'a> {
    pub fn fetch(workspace: &'a Workspace) -> Result<Self> {
        Ok(Self { workspace, toolchain: fetch(&WASM_TOOLCHAIN)? })
    }

    /// The folder of its cargo and rustc.
    pub fn bin(&self) -> PathBuf {
        self.toolchain.join("bin")
    }

    /// Brings the shipped policies up to date with their sources.
    pub fn update_policies(&self) -> Result<()> {
        store(&self.build("policies", POLICY_PREFIX)?, &self.workspace.root().join(SHIPPED))
    }

    /// Fails unless the shipped policies are exactly what their sources build to.
    pub fn check_policies(&self) -> Result<()> {
        let built = self.build("policies", POLICY_PREFIX)?;
        let shipped = load(&self.workspace.root().join(SHIPPED))?;
        let outdated = built.iter().filter_map(|(name, bytes)| match shipped.get(name) {
            None => Some(format!("{name} is missing")),
            Some(shipped) => (shipped != bytes).then(|| format!("{name} differs from its source")),
        });
        let left_over = shipped
            .keys()
            .filter(|name| !built.contains_key(*name))
            .map(|name| format!("{name} has no source"));
        let problems: Vec<_> = outdated.chain(left_over).collect();
        ensure!(problems.is_empty(), "in {SHIPPED}, {}; run `cargo xtask policies`", problems.join(", "));
        Ok(())
    }

    /// Builds the guests that scenarios load.
    pub fn build_guests(&self) -> Result<()> {
        store(&self.build("tests/guests", "")?, &self.workspace.guests())
    }

    /// Builds the packages under `folder`, and names each after its package less `prefix`.
    fn build(&self, folder: &str, prefix: &str) -> Result<Components> {
        let packages = self.workspace.members_under(folder);
        ensure!(!packages.is_empty(), "there is no package under {folder}");
        // Sharing a target folder with another compiler would have each undo the other's work.
        let target_dir = self.workspace.target().join("wasm");
        self.cargo()?
            .env("CARGO_TARGET_DIR", &target_dir)
            .args(["build", "--locked", "--profile", PROFILE, "--target", TARGET])
            .args(packages.iter().map(|package| format!("--package={}", package.name)))
            .run()?;

        let mut components = Components::new();
        for package in packages {
            let package = &package.name;
            let name = package
                .strip_prefix(prefix)
                .with_context(|| format!("the name of package {package} must start with {prefix}"))?;
            let artifact = target_dir.join(TARGET).join(PROFILE).join(package.replace('-', "_") + ".wasm");
            let bytes = fs::read(&artifact)
                .with_context(|| format!("cannot read {}; is {package} a cdylib?", artifact.display()))?;
            self.reject_local_paths(package, &bytes)?;
            components.insert(format!("{name}.wasm"), bytes);
        }
        Ok(components)
    }

    fn cargo(&self) -> Result<Command> {
        let bin = self.bin();
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(iter::once(bin.clone()).chain(env::split_paths(&inherited)))?;
        let flags: Vec<_> = self
            .remappings()
            .into_iter()
            .map(|(local, neutral)| format!("--remap-path-prefix={}={neutral}", local.display()))
            .collect();

        let mut command = Command::new(bin.join("cargo"));
        remove_variables(&mut command, AMBIENT);
        // Set rather than just removed, because a variable also overrides the user's cargo configuration.
        command
            .current_dir(self.workspace.root())
            .env("PATH", path)
            .env("RUSTC", bin.join("rustc"))
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "")
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", "wasm-component-ld");
        Ok(command)
    }

    /// Each folder of this machine that a panic location could name, and what to call it instead.
    ///
    /// The last match wins in rustc, so folders that may lie inside the checkout come after it.
    fn remappings(&self) -> Vec<(&Path, &'static str)> {
        let mut remappings = vec![
            (self.workspace.root(), "/bailiff"),
            (self.workspace.target(), "/target"),
            (self.toolchain.as_path(), "/toolchain"),
        ];
        remappings.extend(self.workspace.dependency_folders().into_iter().map(|folder| (folder, "/crates")));
        remappings
    }

    /// Catches what remapping cannot reach, such as `env!("CARGO_MANIFEST_DIR")`.
    fn reject_local_paths(&self, package: &str, bytes: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(bytes);
        // A folder as short as `/src` also occurs inside paths that are not local.
        let distinctive = self.remappings().into_iter().filter(|(local, _)| local.components().count() > 2);
        for (local, _) in distinctive {
            let local = local.display().to_string();
            ensure!(
                !text.contains(&local),
                "{package} embeds {local}, so it would build differently elsewhere"
            );
        }
        Ok(())
    }
}

fn load(folder: &Path) -> Result<Components> {
    let read = || -> io::Result<Components> {
        let mut components = Components::new();
        if folder.exists() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.ends_with(".wasm") {
                    components.insert(name, fs::read(entry.path())?);
                }
            }
        }
        Ok(components)
    };
    read().with_context(|| format!("cannot read {}", folder.display()))
}

/// Makes `components` the only ones in `folder`. Unchanged files are left alone, because cargo would
/// rebuild whatever embeds them.
fn store(components: &Components, folder: &Path) -> Result<()> {
    let existing = load(folder)?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for name in existing.keys().filter(|name| !components.contains_key(*name)) {
        let path = folder.join(name);
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        eprintln!("Removed {}", path.display());
    }
    for (name, bytes) in components {
        if existing.get(name) != Some(bytes) {
            let path = folder.join(name);
            fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!("Wrote {} ({} bytes)", path.display(), bytes.len());
        }
    }
    Ok(())
}
