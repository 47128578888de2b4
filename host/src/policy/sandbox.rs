//! Turns components into policies that are ready to call.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, thread};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};

use super::instance::{Host, TICK};
use super::limits::{COMPONENT_BYTES, STACK_BYTES};
use super::{Fault, Limit, Policy, PolicyError, cache, compiler};
use crate::{shipped, wit};

/// Compiles and checks policies. Cloning it is cheap.
#[derive(Clone)]
pub struct Sandbox {
    engine: Engine,
    cache: Option<PathBuf>,
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sandbox").field("cache", &self.cache).finish_non_exhaustive()
    }
}

impl Default for Sandbox {
    /// Caches compiled code in `bailiff/compiled` under the user's cache folder.
    fn default() -> Self {
        Self::with_cache(dirs::cache_dir().map(|folder| folder.join("bailiff").join("compiled")))
    }
}

impl Sandbox {
    /// Caches compiled code in this folder, or nowhere. A folder that is missing, read-only, damaged or
    /// writable by others only costs time.
    ///
    /// # Panics
    /// On a platform that wasmtime cannot compile for.
    pub fn with_cache(folder: Option<PathBuf>) -> Self {
        let engine = Engine::new(compiler::config().max_wasm_stack(STACK_BYTES))
            .expect("wasmtime supports this platform");

        let ticking = engine.weak();
        thread::spawn(move || {
            while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        });
        Self { engine, cache: folder }
    }

    /// The largest component that loads, in bytes.
    pub const MAX_COMPONENT_SIZE: usize = COMPONENT_BYTES;

    /// The names of the shipped policies.
    pub fn shipped() -> impl Iterator<Item = &'static str> {
        shipped::names()
    }

    /// Whether [`Self::load`] takes this for a shipped policy's name: a word with no dot and no folder. So a
    /// policy that is shipped later never takes the place of a user's file.
    pub fn is_name(name_or_path: &Path) -> bool {
        name_or_path.to_string_lossy().chars().all(|each| each != '.' && !std::path::is_separator(each))
    }

    /// Loads the shipped policy of this name, or the file at this path.
    pub fn load(&self, name_or_path: impl AsRef<Path>) -> Result<Policy, PolicyError> {
        let path = name_or_path.as_ref();
        let label = path.to_string_lossy();
        if Self::is_name(path) {
            let component =
                shipped::component(&label).ok_or_else(|| PolicyError::new(&label, None, Fault::Unknown))?;
            return self.load_bytes(&label, component);
        }
        let mut component = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(COMPONENT_BYTES as u64 + 1).read_to_end(&mut component));
        match read {
            Ok(_) => self.load_bytes(&label, &component),
            Err(cause) => {
                Err(PolicyError::new(&label, None, Fault::Unreadable { path: path.to_owned(), cause }))
            }
        }
    }

    /// Loads a component from memory. Errors call it `label` until it has told its own name.
    pub fn load_bytes(&self, label: &str, component: &[u8]) -> Result<Policy, PolicyError> {
        if component.len() > COMPONENT_BYTES {
            return Err(PolicyError::new(label, None, Fault::Limit(Limit::ComponentSize(COMPONENT_BYTES))));
        }
        let sum = Sha256::digest(component);
        let digest = format!("sha256:{}", hex::encode(sum));
        let linked = self.compile(component, &sum).and_then(|component| self.link(&component));
        let linked = linked.map_err(|fault| PolicyError::new(label, Some(&digest), fault))?;
        Policy::new(self.clone(), label, &digest, linked)
    }

    fn compile(&self, bytes: &[u8], digest: &[u8]) -> Result<Component, Fault> {
        match bytes {
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                return Err(Fault::NotAComponent(
                    "it is a core module; link it with wasm-component-ld".to_owned(),
                ));
            }
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(Fault::NotAComponent("it does not begin as WebAssembly does".to_owned())),
        }
        #[cfg(feature = "precompiled")]
        if let Some(built) = super::precompiled::load(&self.engine, bytes) {
            return Ok(built);
        }
        let entry = self.cache.as_deref().map(|folder| cache::Entry::new(folder, &self.engine, digest));
        if let Some(cached) = entry.as_ref().and_then(cache::Entry::load) {
            return Ok(cached);
        }
        let component = Component::from_binary(&self.engine, bytes)
            .map_err(|error| Fault::NotAComponent(error.root_cause().to_string()))?;
        if let Some(entry) = entry {
            // Without the cache, the next start is only slower.
            let _ = entry.store(&component);
        }
        Ok(component)
    }

    fn link(&self, component: &Component) -> Result<InstancePre<Host>, Fault> {
        let world = component.component_type();
        let mut names = world.exports(&self.engine).chain(world.imports(&self.engine)).map(|(name, _)| name);
        let is_ours = |name: &str| name.starts_with(&format!("{}/", wit::PACKAGE));
        let is_on_track = |name: &str| name.contains(&format!("@{}.", wit::TRACK));
        if let Some(other) = names.find(|name| is_ours(name) && !is_on_track(name)) {
            return Err(Fault::Version(other.to_owned()));
        }
        for (name, import) in world.imports(&self.engine) {
            if !is_ours(name) && !matches!(import.ty, ComponentItem::Type(_)) {
                return Err(Fault::Import(name.to_owned()));
            }
        }
        let mut linker = Linker::new(&self.engine);
        wit::log::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)
            .and_then(|()| linker.instantiate_pre(component))
            .map_err(|error| Fault::Nonsense(format!("{error:#}")))
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("cache", &self.cache).finish_non_exhaustive()
    }
}
