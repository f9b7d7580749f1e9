//! Finds lexical artifacts: splits texts into tokens, counts the tokens by label, and computes
//! statistics from the counts.
//!
//! Two terms recur in this module. A *gram* is a token, or a phrase of two or three tokens. A
//! *cell* is the number of texts that have both one gram and one label.

pub mod counter;
pub mod counts;
pub mod fingerprints;
mod guesser;
pub mod held_out;
pub mod lexicon;
pub mod matches;
pub mod reader;
pub mod records;
pub mod shortcuts;
pub mod source;
pub mod statistics;
pub mod table;
mod tally;
pub mod tokenizer;
mod word_cache;
mod work;

pub use work::Ticker;
