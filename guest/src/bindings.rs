//! Code generated from the WIT. Each interface has its own world, so a policy exports only what it implements.

/// `metadata`, and the types that all interfaces share.
pub mod policy {
    wit_bindgen::generate!({
        world: "policy",
        additional_derives: [PartialEq, Eq],
        generate_unused_types: true,
        pub_export_macro: true,
        export_macro_name: "export_metadata",
        default_bindings_module: "bailiff_guest::bindings::policy",
    });
}

macro_rules! generate {
    ($module:ident, $world:tt, $export:tt, $path:tt) => {
        #[doc = concat!("The world `", $world, "`.")]
        pub mod $module {
            wit_bindgen::generate!({
                world: $world,
                additional_derives: [PartialEq, Eq],
                pub_export_macro: true,
                export_macro_name: $export,
                default_bindings_module: $path,
                with: {
                    "bailiff:policy/objects@0.1.0": crate::bindings::objects,
                    "bailiff:policy/types@0.1.0": crate::bindings::types,
                },
            });
        }
    };
}

pub use policy::bailiff::policy::{objects, types};

generate!(eviction, "eviction-policy", "export_eviction", "bailiff_guest::bindings::eviction");
generate!(deletion, "deletion-policy", "export_deletion", "bailiff_guest::bindings::deletion");
generate!(drain, "drain-policy", "export_drain", "bailiff_guest::bindings::drain");
generate!(sweep, "sweep-policy", "export_sweep", "bailiff_guest::bindings::sweep");
generate!(selection, "selection-policy", "export_selection", "bailiff_guest::bindings::selection");
