//! The ids that a neural model reads, from its `tokenizer.json`.

use tokenizers::{Tokenizer, TruncationParams};

use crate::error::{Error, Result};
use crate::parallel::{Pool, ranges};
use crate::ragged::Texts;

const TEXTS_PER_ITEM: usize = 32;

pub struct ModelTokenizer(Tokenizer);

fn invalid(error: tokenizers::Error) -> Error {
    Error::Invalid(error.to_string())
}

impl ModelTokenizer {
    /// A text is cut to `most_tokens`, which include the model's special tokens.
    pub fn new(json: &[u8], most_tokens: usize) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_bytes(json).map_err(invalid)?;
        let cut = TruncationParams { max_length: most_tokens, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(cut)).map_err(invalid)?;
        Ok(Self(tokenizer))
    }

    /// The ids of all texts, and how many each has.
    pub fn ids(&self, pool: &Pool, texts: Texts) -> Result<(Vec<u32>, Vec<u32>)> {
        let parts = pool.map(ranges(texts.len(), TEXTS_PER_ITEM), |rows| {
            let (mut ids, mut lengths) = (Vec::new(), Vec::new());
            for row in rows {
                let encoded = self.0.encode_fast(texts.get(row), true).map_err(invalid)?;
                ids.extend(encoded.get_ids());
                lengths.push(encoded.len() as u32);
            }
            Ok((ids, lengths))
        })?;
        let (ids, lengths): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        Ok((ids.concat(), lengths.concat()))
    }
}
