//! One loaded policy, with its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::exports::Exports;
use super::instance::{self, Host};
use super::limits::Allowance;
use super::question::{Call, Question};
use super::{Author, Cost, Fault, Interface, PolicyError, Sandbox};
use crate::Job;
use crate::wit::{self, metadata};

/// The need of a policy that asks for drains.
pub const IDLE_NODES: &str = "idle-nodes";

/// A policy that is compiled and linked, with its settings. Cloning it is cheap.
#[derive(Clone)]
pub struct Policy {
    loaded: Arc<Loaded>,
    settings: Arc<str>,
}

struct Loaded {
    source: String,
    description: metadata::Description,
    author: Author,
    component: InstancePre<Host>,
    metadata: metadata::GuestIndices,
    exports: Exports,
    sandbox: Sandbox,
}

impl Policy {
    pub(super) fn new(
        sandbox: Sandbox,
        source: &str,
        digest: &str,
        component: InstancePre<Host>,
    ) -> Result<Self, PolicyError> {
        let fail = |fault| PolicyError::new(source, Some(digest), fault);
        let metadata = metadata::GuestIndices::new(&component).map_err(|_| fail(Fault::NotAPolicy))?;
        let exports =
            Exports::probe(&component).map_err(|error| fail(Fault::Nonsense(format!("{error:#}"))))?;
        let called = instance::call(&component, Allowance::for_objects(0), |store, instance| {
            exports.check_types(store, instance)?;
            metadata.load(&mut *store, instance)?.call_describe(store)
        });
        let description = called.result.map_err(|fault| fail(fault).with_log(called.log))?;
        if description.name.is_empty() {
            return Err(fail(Fault::Nonsense("its name is empty".to_owned())));
        }
        let author = Author { name: description.name.clone(), digest: digest.into() };
        let loaded =
            Loaded { source: source.to_owned(), description, author, component, metadata, exports, sandbox };
        Ok(Self { loaded: Arc::new(loaded), settings: "{}".into() })
    }

    /// The same policy with these settings, a JSON object, once it has accepted them. A policy that is
    /// given none must accept `{}`, which is checked when a job starts.
    pub fn with_settings(&self, settings: &serde_json::Value) -> Result<Self, PolicyError> {
        let policy = Self { loaded: self.loaded.clone(), settings: settings.to_string().into() };
        policy.check_settings().map(|()| policy)
    }

    /// The name that it gives itself.
    pub fn name(&self) -> &str {
        &self.loaded.description.name
    }

    /// The version that it gives itself.
    pub fn version(&self) -> &str {
        &self.loaded.description.version
    }

    /// One line on what it does.
    pub fn summary(&self) -> &str {
        &self.loaded.description.summary
    }

    /// Its settings, explained for a person.
    pub fn settings_help(&self) -> &str {
        &self.loaded.description.settings_help
    }

    /// `sha256:` and the hash of the component.
    pub fn digest(&self) -> &str {
        &self.loaded.author.digest
    }

    /// What it decides.
    pub fn interfaces(&self) -> Vec<Interface> {
        let Exports { eviction, deletion, drain, sweep, selection } = &self.loaded.exports;
        let all = [
            (Interface::Eviction, eviction.is_some()),
            (Interface::Deletion, deletion.is_some()),
            (Interface::Drain, drain.is_some()),
            (Interface::Sweep, sweep.is_some()),
            (Interface::Selection, selection.is_some()),
        ];
        all.into_iter().filter_map(|(interface, has)| has.then_some(interface)).collect()
    }

    /// The full names of the component's exports, such as `bailiff:policy/eviction@0.1.0`.
    pub fn exports(&self) -> Vec<String> {
        let component = self.loaded.component.component();
        component.component_type().exports(component.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// The full names of the component's imports.
    pub fn imports(&self) -> Vec<String> {
        let component = self.loaded.component.component();
        component.component_type().imports(component.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// What it asks to see for this job beyond pods, nodes and budgets, such as `owner-chain`,
    /// `idle-nodes`, `peers=LABEL` or `read=KIND`.
    pub fn needs(&self, job: Job<'_>) -> Result<Vec<String>, PolicyError> {
        Ok(self.needs_for(&job.request(jiff::Timestamp::UNIX_EPOCH))?.names())
    }

    pub(super) fn sandbox(&self) -> &Sandbox {
        &self.loaded.sandbox
    }

    pub(super) fn author(&self) -> &Author {
        &self.loaded.author
    }

    /// The name, path or label that it was loaded by.
    pub(super) fn source(&self) -> &str {
        &self.loaded.source
    }

    pub(super) fn settings(&self) -> &str {
        &self.settings
    }

    pub(super) fn fail(&self, fault: Fault) -> PolicyError {
        self.author().fail(fault)
    }

    pub(super) fn answers<Q: Question>(&self) -> bool {
        Q::export(&self.loaded.exports).is_some()
    }

    fn check_settings(&self) -> Result<(), PolicyError> {
        let checked = self.call_metadata(|store, instance| {
            self.loaded.metadata.load(&mut *store, instance)?.call_check_settings(store, &self.settings)
        });
        checked?
            .map_err(|metadata::SettingsError { path, message }| self.fail(Fault::Settings { path, message }))
    }

    pub(super) fn needs_for(&self, request: &wit::Request) -> Result<metadata::Needs, PolicyError> {
        self.check_settings()?;
        self.call_metadata(|store, instance| {
            self.loaded.metadata.load(&mut *store, instance)?.call_needs_for(store, &self.settings, request)
        })
    }

    pub(super) fn ask<Q: Question>(
        &self,
        question: &Q,
        base: &Q::Answer,
    ) -> Result<(Q::Answer, Cost), PolicyError> {
        let export = Q::export(&self.loaded.exports).ok_or_else(|| self.fail(Fault::Lacks(Q::INTERFACE)))?;
        let (allowance, started) = (Allowance::for_objects(question.size()), Instant::now());
        let called = instance::call(&self.loaded.component, allowance, |store, instance| {
            question.put(export, Call { store, instance, settings: &self.settings }, base)
        });
        let answer = called.result.map_err(|fault| self.fail(fault).with_log(called.log.clone()))?;
        let cost = Cost {
            policy: self.name().to_owned(),
            interface: Q::INTERFACE,
            time: started.elapsed(),
            fuel: called.fuel,
            fuel_limit: allowance.fuel,
            memory: called.memory,
            memory_limit: allowance.memory,
            log: called.log,
        };
        Ok((answer, cost))
    }

    fn call_metadata<T>(
        &self,
        function: impl FnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> Result<T, PolicyError> {
        let called = instance::call(&self.loaded.component, Allowance::for_objects(0), function);
        called.result.map_err(|fault| self.fail(fault).with_log(called.log))
    }
}

impl metadata::Needs {
    pub fn has_idle_nodes(&self) -> bool {
        self.other.iter().any(|need| need == IDLE_NODES)
    }

    pub fn names(&self) -> Vec<String> {
        use metadata::Lookups;
        let lookups = [
            (Lookups::OBJECT_JSON, "object-json"),
            (Lookups::NODE_JSON, "node-json"),
            (Lookups::CONTROLLER, "controller"),
            (Lookups::OWNER_CHAIN, "owner-chain"),
            (Lookups::AUTOSCALERS, "autoscalers"),
            (Lookups::VOLUMES, "volumes"),
            (Lookups::ATTACHMENTS, "attachments"),
            (Lookups::NAMESPACE, "namespace"),
            (Lookups::OWNER_PEERS, "owner-peers"),
        ];
        let lookups = lookups
            .into_iter()
            .filter(|(lookup, _)| self.lookups.contains(*lookup))
            .map(|(_, name)| name.to_owned());
        let peers = self.peer_labels.iter().map(|key| format!("peers={key}"));
        let facts = self.other.iter().filter_map(|need| need.strip_prefix("fact:")).map(str::to_owned);
        let kinds = self.kinds.iter().map(|asked| format!("read={}", asked.kind));
        let idle = self.has_idle_nodes().then(|| IDLE_NODES.to_owned());
        lookups.chain(peers).chain(facts).chain(idle).chain(kinds).collect()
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
