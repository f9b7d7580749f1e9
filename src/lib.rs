//! The Rust core of crowdsift.
