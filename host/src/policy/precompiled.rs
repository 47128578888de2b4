//! The machine code that the build script made of the default policy. Like the cache, it goes by a component's
//! bytes and only spares the compiler: the component is checked, linked and limited as any other.

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::shipped;

static CODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/standard.compiled"));

#[expect(unsafe_code, reason = "wasmtime cannot check machine code")]
pub fn load(engine: &Engine, component: &[u8]) -> Option<Component> {
    if shipped::component("standard") != Some(component) {
        return None;
    }
    // SAFETY: these are the bytes that wasmtime gave the build script, and it refuses those of another version,
    // configuration or processor.
    unsafe { Component::deserialize(engine, CODE) }.ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::compiler;

    #[test]
    fn the_sandbox_takes_the_code_and_only_for_the_component_that_it_was_made_of() {
        let engine = Engine::new(&compiler::config()).unwrap();
        let mut component = shipped::component("standard").unwrap().to_vec();
        assert!(load(&engine, &component).is_some());
        *component.last_mut().unwrap() ^= 1;
        assert!(load(&engine, &component).is_none());
    }
}
