//! A policy that is sound but for one import, which the host must refuse at load.

use bailiff_guest::eviction::Verdict;
use bailiff_guest::{Candidate, Eviction, Policy, Reason};

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "generated code")]
mod bindings {
    wit_bindgen::generate!({
        inline: "
            package wasi:random@0.2.0;

            interface random {
                get-random-u64: func() -> u64;
            }

            world dice {
                import random;
            }
        ",
    });
}

#[derive(serde::Deserialize)]
struct Dice {}

impl Policy for Dice {
    const NAME: &str = "wasi-import";
}

impl Eviction for Dice {
    fn judge(&self, _pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        let roll = bindings::wasi::random::random::get_random_u64();
        (roll == 0).then(|| Verdict::hold(Reason::new("unlucky", "it rolled a zero")))
    }
}

bailiff_guest::export!(Dice: Eviction);
