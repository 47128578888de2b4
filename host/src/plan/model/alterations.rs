//! Changes that someone might make to the cluster before a drain, so that a plan can show what they would do.

/// One change.
#[derive(Clone, Debug)]
pub enum Alteration {}
