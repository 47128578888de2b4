//! The policies that come with Bailiff. `cargo xtask policies` rebuilds them from `policies/`.

macro_rules! shipped {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_bytes!(concat!("../policies/", $name, ".wasm")))),+]
    };
}

static COMPONENTS: &[(&str, &[u8])] = shipped![
    "standard",
    "annotations",
    "order",
    "pace",
    "handover",
    "surge",
    "windows",
    "zones",
    "cel",
    "triggers"
];

pub fn names() -> impl Iterator<Item = &'static str> {
    COMPONENTS.iter().map(|(name, _)| *name)
}

pub fn component(name: &str) -> Option<&'static [u8]> {
    COMPONENTS.iter().find(|(shipped, _)| *shipped == name).map(|(_, bytes)| *bytes)
}
