//! Words, ids for strings, and measures between texts.

pub mod bytes;
pub mod class_memo;
pub mod delimited;
pub mod edit;
pub mod error_rate;
pub mod gleu;
pub mod intern;
pub mod ngrams;
pub mod spelling;
pub mod token_ids;
pub mod words;
