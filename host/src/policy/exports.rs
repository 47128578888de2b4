//! Which of the contract's interfaces a component has.

use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::instance::Host;
use crate::wit::{self, Interface};

/// The optional interfaces, where the policy has them.
pub struct Exports {
    pub eviction: Option<wit::eviction::GuestIndices>,
    pub deletion: Option<wit::deletion::GuestIndices>,
    pub drain: Option<wit::drain::GuestIndices>,
    pub sweep: Option<wit::sweep::GuestIndices>,
    pub selection: Option<wit::selection::GuestIndices>,
}

impl Exports {
    pub fn probe(component: &InstancePre<Host>) -> wasmtime::Result<Self> {
        let has = |interface: Interface| {
            let name = format!("{}/{interface}@{}.0", wit::PACKAGE, wit::TRACK);
            component.component().get_export_index(None, name.as_str()).is_some()
        };
        Ok(Self {
            eviction: has(Interface::Eviction)
                .then(|| wit::eviction::GuestIndices::new(component))
                .transpose()?,
            deletion: has(Interface::Deletion)
                .then(|| wit::deletion::GuestIndices::new(component))
                .transpose()?,
            drain: has(Interface::Drain).then(|| wit::drain::GuestIndices::new(component)).transpose()?,
            sweep: has(Interface::Sweep).then(|| wit::sweep::GuestIndices::new(component)).transpose()?,
            selection: has(Interface::Selection)
                .then(|| wit::selection::GuestIndices::new(component))
                .transpose()?,
        })
    }

    /// Types are checked only against an instance. Doing it at load keeps a mismatch out of mid-drain.
    pub fn check_types(&self, store: &mut Store<Host>, instance: &Instance) -> wasmtime::Result<()> {
        self.eviction.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.deletion.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.drain.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.sweep.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))?;
        self.selection.iter().try_for_each(|export| export.load(&mut *store, instance).map(drop))
    }
}
