#![no_main]

#[allow(dead_code)]
#[path = "../../tests/reference/oracles.rs"]
mod oracles;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| oracles::check_aligners(bytes));
