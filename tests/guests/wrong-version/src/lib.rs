//! A policy built for a contract that this release does not run.

// A native linker refuses the names of a component's exports.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "generated code")]
mod component {
    wit_bindgen::generate!({
        inline: "
            package bailiff:policy@9.0.0;

            interface metadata {
                describe: func() -> string;
            }

            world policy {
                export metadata;
            }
        ",
    });

    struct Component;

    impl exports::bailiff::policy::metadata::Guest for Component {
        fn describe() -> String {
            "wrong-version".to_owned()
        }
    }

    export!(Component);
}
