//! One loaded policy, with its settings.

use std::fmt;
use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::instance::{self, Host};
use super::limits::Allowance;
use super::question::Question;
use super::{Fault, PolicyError};
use crate::wit::{self, metadata};

/// A policy that is compiled, linked and has accepted its settings. Cloning it is cheap.
#[derive(Clone)]
pub struct Policy(Arc<Loaded>);

struct Loaded {
    description: metadata::Description,
    digest: String,
    settings: String,
    component: InstancePre<Host>,
    metadata: metadata::GuestIndices,
    exports: Exports,
}

/// The optional interfaces, where the policy has them.
pub struct Exports {
    pub eviction: Option<wit::eviction::GuestIndices>,
    pub deletion: Option<wit::deletion::GuestIndices>,
    pub drain: Option<wit::drain::GuestIndices>,
    pub sweep: Option<wit::sweep::GuestIndices>,
}

impl Exports {
    fn probe(component: &InstancePre<Host>) -> wasmtime::Result<Self> {
        let has = |interface: &str| {
            component
                .component()
                .get_export_index(None, format!("bailiff:policy/{interface}@0.1.0").as_str())
                .is_some()
        };
        Ok(Self {
            eviction: has("eviction").then(|| wit::eviction::GuestIndices::new(component)).transpose()?,
            deletion: has("deletion").then(|| wit::deletion::GuestIndices::new(component)).transpose()?,
            drain: has("drain").then(|| wit::drain::GuestIndices::new(component)).transpose()?,
            sweep: has("sweep").then(|| wit::sweep::GuestIndices::new(component)).transpose()?,
        })
    }

    /// Types are checked only against an instance. Doing it at load keeps a mismatch out of mid-drain.
    fn check_types(&self, store: &mut Store<Host>, instance: &Instance) -> wasmtime::Result<()> {
        self.eviction.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.deletion.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.drain.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.sweep.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))
    }
}

impl Policy {
    pub(super) fn new(
        label: &str,
        digest: String,
        component: InstancePre<Host>,
        settings: &serde_json::Value,
    ) -> Result<Self, PolicyError> {
        let fail = |fault| PolicyError::new(label, Some(&digest), fault);
        let metadata = metadata::GuestIndices::new(&component).map_err(|_| fail(Fault::Lacks("metadata")))?;
        let exports =
            Exports::probe(&component).map_err(|error| fail(Fault::Nonsense(format!("{error:#}"))))?;
        let settings = if settings.is_null() { "{}".to_owned() } else { settings.to_string() };

        let called = instance::call(&component, Allowance::for_objects(0), |store, instance| {
            exports.check_types(store, instance)?;
            let metadata = metadata.load(&mut *store, instance)?;
            Ok((metadata.call_describe(&mut *store)?, metadata.call_check_settings(store, &settings)?))
        });
        let (description, checked) = called.result.map_err(|fault| fail(fault).with_log(called.log))?;
        if description.name.is_empty() {
            return Err(fail(Fault::Nonsense("its name is empty".to_owned())));
        }
        let policy = Self(Arc::new(Loaded { description, digest, settings, component, metadata, exports }));
        match checked {
            Ok(()) => Ok(policy),
            Err(metadata::SettingsError { path, message }) => {
                Err(policy.fail(Fault::Settings { path, message }))
            }
        }
    }

    /// The name that it gives itself.
    pub fn name(&self) -> &str {
        &self.0.description.name
    }

    /// The version that it gives itself.
    pub fn version(&self) -> &str {
        &self.0.description.version
    }

    /// `sha256:` and the hash of the component.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Tells policies apart whatever order they were given in.
    pub(super) fn identity(&self) -> (&str, &str, &str) {
        (self.name(), self.digest(), &self.0.settings)
    }

    pub(crate) fn fail(&self, fault: Fault) -> PolicyError {
        PolicyError::new(self.name(), Some(self.digest()), fault)
    }

    pub(super) fn answers<Q: Question>(&self) -> bool {
        Q::export(&self.0.exports).is_some()
    }

    pub(super) fn needs(&self, request: &wit::Request) -> Result<metadata::Needs, PolicyError> {
        self.call(0, |store, instance| {
            self.0.metadata.load(&mut *store, instance)?.call_needs_for(store, &self.0.settings, request)
        })
    }

    pub(super) fn ask<Q: Question>(&self, question: &Q, base: &Q::Answer) -> Result<Q::Answer, PolicyError> {
        let export = Q::export(&self.0.exports).ok_or_else(|| self.fail(Fault::Lacks(Q::INTERFACE)))?;
        self.call(question.size(), |store, instance| {
            question.put(export, store, instance, &self.0.settings, base)
        })
    }

    fn call<T>(
        &self,
        objects: usize,
        function: impl FnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> Result<T, PolicyError> {
        let called = instance::call(&self.0.component, Allowance::for_objects(objects), function);
        called.result.map_err(|fault| self.fail(fault).with_log(called.log))
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("name", &self.name())
            .field("digest", &self.digest())
            .finish_non_exhaustive()
    }
}
