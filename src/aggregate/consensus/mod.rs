//! Consensus: a weighted vote, word by word, among the answers to each task.
//!
//! [`passes`] has the entry points, and [`solver`] the steps for one task.

mod brackets;
mod characters;
mod confidence;
pub mod corpus;
pub mod evidence;
pub mod explain;
pub mod features;
mod forest;
mod grid;
mod marks;
pub mod model;
mod moved;
mod network;
mod numbers;
pub mod passes;
mod path;
mod placement;
pub mod risk;
pub mod shard;
mod solver;
mod stretches;
mod task;
mod vocabulary;
pub mod weights;
mod whole;
mod window;
mod wording;
