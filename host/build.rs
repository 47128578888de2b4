//! Compiles the default policy to machine code, so that a first start does not wait for the compiler.

#[cfg(feature = "precompiled")]
#[path = "src/policy/compiler.rs"]
mod compiler;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "precompiled")]
    precompile()?;
    Ok(())
}

#[cfg(feature = "precompiled")]
fn precompile() -> Result<(), Box<dyn std::error::Error>> {
    use std::{env, fs, path};

    let mut config = compiler::config();
    // Naming the target keeps the build machine's CPU features out of the code.
    config.target(&env::var("TARGET")?)?;
    let code = match wasmtime::Engine::new(&config) {
        Ok(engine) => engine.precompile_component(include_bytes!("policies/standard.wasm"))?,
        Err(error) => {
            println!("cargo::warning=the default policy will be compiled on first use: {error}");
            Vec::new()
        }
    };
    Ok(fs::write(path::Path::new(&env::var("OUT_DIR")?).join("standard.compiled"), code)?)
}
