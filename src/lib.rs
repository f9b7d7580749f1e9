//! The Rust core of crowdsift. It sees integer codes and borrowed buffers, never frames or files.

pub mod aggregate;
pub mod artifacts;
pub mod error;
pub mod integers;
pub mod memory;
pub mod parallel;
pub mod ragged;
mod rounds;
pub mod simd;
mod sorting;
pub mod text;

#[cfg(feature = "python")]
mod python;
