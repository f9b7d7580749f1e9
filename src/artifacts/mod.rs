//! Lexical artifacts: tokenize texts, count tokens by label, and judge the counts.

pub mod counter;
pub mod counts;
pub mod fingerprints;
pub mod held_out;
pub mod lexicon;
pub mod matches;
pub mod reader;
pub mod records;
pub mod source;
pub mod statistics;
pub mod table;
mod tally;
pub mod tokenizer;
mod word_cache;
mod work;

pub use work::Ticker;
