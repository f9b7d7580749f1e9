//! Answer aggregation. Every function works on one shard: some tasks, each with all its answers.

pub mod agreement;
pub mod align;
pub mod centre;
pub mod closest;
pub mod comparisons;
pub mod consensus;
pub mod labels;
pub mod lists;
pub mod local_skill;
pub mod messages;
pub mod pairs;
pub mod partners;
pub mod plurality;
pub mod rank_one;
pub mod rankings;
pub mod rasa;
pub mod ratings;
pub mod repeats;
pub mod respelling;
pub mod rover;
pub mod slips;
pub mod slots;
pub mod spans;
pub mod unit_align;
