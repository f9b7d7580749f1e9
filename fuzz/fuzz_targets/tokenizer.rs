//! The cached, native tokenizers against the full pipeline of the `tokenizers` crate.

#![no_main]

use crowdsift::artifacts::tokenizer::check::assert_native_equals_full;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| assert_native_equals_full(bytes));
