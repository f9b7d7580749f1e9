//! Measures how far shortcuts give the labels away, and finds the rows to filter out. Unlike the
//! counts, this needs all of its texts in memory at once.

pub mod features;
pub mod filter;
pub mod folding;
pub mod groups;
pub mod model;
pub mod near;
pub mod surface;
