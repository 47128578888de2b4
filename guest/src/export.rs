//! The glue between the traits and the component's exports.

use crate::Policy;
use crate::bindings::selection::exports::bailiff::policy::selection;

/// Exports a policy and the interfaces that it implements: `export!(Mine: Eviction, Drain);`.
///
/// The version and summary come from the crate's `Cargo.toml`. In a native build it exports nothing, so
/// `cargo test` needs no wasm target.
#[macro_export]
macro_rules! export {
    ($policy:ty: $($interface:ident),+ $(,)?) => {
        #[allow(unsafe_code, dead_code)]
        const _: () = {
            use $crate::bindings::policy::exports::bailiff::policy::metadata;
            #[allow(unused_imports, reason = "`Selection` alone takes no batch")]
            use $crate::bindings::types;

            pub struct Component;

            impl metadata::Guest for Component {
                fn describe() -> metadata::Description {
                    metadata::Description {
                        name: <$policy as $crate::Policy>::NAME.into(),
                        version: env!("CARGO_PKG_VERSION").into(),
                        summary: env!("CARGO_PKG_DESCRIPTION").into(),
                        settings_help: <$policy as $crate::Policy>::SETTINGS_HELP.into(),
                    }
                }

                fn check_settings(settings: String) -> Result<(), $crate::SettingsError> {
                    $crate::export::report_panics();
                    <$policy as $crate::Policy>::from_settings(&settings).map(drop)
                }

                fn needs_for(settings: String, request: $crate::Request) -> $crate::Needs {
                    $crate::Policy::needs(&$crate::export::start::<$policy>(&settings), &request)
                }
            }

            #[cfg(target_arch = "wasm32")]
            $crate::bindings::policy::export_metadata!(Component with_types_in $crate::bindings::policy);
            $($crate::export!(@$interface $policy);)+
        };
    };
    (@Eviction $policy:ty) => {
        impl $crate::bindings::eviction::exports::bailiff::policy::eviction::Guest for Component {
            fn judge(
                settings: String,
                batch: types::Batch,
                base: Vec<$crate::eviction::Verdict>,
            ) -> Vec<$crate::eviction::Verdict> {
                let policy = $crate::export::start::<$policy>(&settings);
                $crate::eviction::judge_batch(&policy, $crate::export::keep(batch), &base)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::eviction::export_eviction!(Component with_types_in $crate::bindings::eviction);
    };
    (@Deletion $policy:ty) => {
        impl $crate::bindings::deletion::exports::bailiff::policy::deletion::Guest for Component {
            fn prescribe(
                settings: String,
                batch: types::Batch,
                others: Vec<$crate::objects::Object>,
                base: Vec<$crate::deletion::Verdict>,
            ) -> Vec<$crate::deletion::Verdict> {
                let policy = $crate::export::start::<$policy>(&settings);
                $crate::deletion::prescribe_batch(&policy, $crate::export::keep(batch), &others, &base)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::deletion::export_deletion!(Component with_types_in $crate::bindings::deletion);
    };
    (@Drain $policy:ty) => {
        impl $crate::bindings::drain::exports::bailiff::policy::drain::Guest for Component {
            fn plan_node(
                settings: String,
                batch: types::Batch,
                site: $crate::drain::Site,
                base: $crate::drain::Plan,
            ) -> $crate::drain::Plan {
                let policy = $crate::export::start::<$policy>(&settings);
                $crate::drain::plan_batch(&policy, $crate::export::keep(batch), &site, &base)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::drain::export_drain!(Component with_types_in $crate::bindings::drain);
    };
    (@Sweep $policy:ty) => {
        impl $crate::bindings::sweep::exports::bailiff::policy::sweep::Guest for Component {
            fn select(
                settings: String,
                batch: types::Batch,
                base: Vec<$crate::sweep::Verdict>,
            ) -> Vec<$crate::sweep::Verdict> {
                let policy = $crate::export::start::<$policy>(&settings);
                $crate::Sweep::select(&policy, $crate::export::keep(batch), &base)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::sweep::export_sweep!(Component with_types_in $crate::bindings::sweep);
    };
    (@Selection $policy:ty) => {
        impl $crate::bindings::selection::exports::bailiff::policy::selection::Guest for Component {
            fn pick(
                settings: String,
                fleet: $crate::bindings::selection::exports::bailiff::policy::selection::Fleet,
                base: Vec<$crate::selection::Verdict>,
            ) -> Vec<$crate::selection::Verdict> {
                let policy = $crate::export::start::<$policy>(&settings);
                $crate::selection::pick_fleet(&policy, $crate::export::keep_fleet(fleet), &base)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::selection::export_selection!(Component with_types_in $crate::bindings::selection);
    };
}

/// A panic is otherwise a bare trap, with its message lost.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| crate::log(&panic.to_string())));
}

/// Begins a call.
pub fn start<P: Policy>(settings: &str) -> P {
    report_panics();
    P::from_settings(settings)
        .unwrap_or_else(|error| panic!("the settings were not checked: {}", error.message))
}

/// The instance ends with the call, so freeing the batch string by string would be wasted work.
pub fn keep(batch: crate::bindings::types::Batch) -> &'static crate::Batch {
    Box::leak(Box::new(crate::Batch::new(batch)))
}

/// As [`keep`], for `selection`.
pub fn keep_fleet(fleet: selection::Fleet) -> &'static crate::selection::Fleet {
    Box::leak(Box::new(crate::selection::Fleet::new(fleet)))
}
