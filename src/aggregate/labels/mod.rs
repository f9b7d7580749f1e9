//! Categorical labels. These are the passes over the answers, which are nearly all of the work.
//! Python updates the workers' parameters between passes, from the sums of all shards.

pub mod confusions;
pub mod glad;
pub mod judgments;
pub mod pooling;
pub mod posterior;
mod rows;
mod softmax;
