//! How every policy is compiled, whether on loading or by the build script.

use wasmtime::Config;

pub fn config() -> Config {
    let mut config = Config::new();
    config.consume_fuel(true).epoch_interruption(true);
    // The same input must give the same verdicts on every machine.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config
}
