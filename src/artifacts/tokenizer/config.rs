//! Reads a serialised Hugging Face tokenizer, and recognises the pipelines that run natively.

use std::borrow::Cow;

use hashbrown::HashSet;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokenizers::NormalizerWrapper;
use xxhash_rust::xxh3::Xxh3;

use super::added::{AddedToken, AddedTokens};
use super::bpe::Bpe;
use super::chunked::Chunked;
use super::unigram::{Unigram, WORD_MARK};
use super::wordpiece::WordPiece;
use super::{Model, Native};
use crate::ragged::TextsBuf;

/// The parts of `tokenizer.json` that decide the tokens.
#[derive(Deserialize)]
pub struct Config<'a> {
    added_tokens: Vec<AddedToken>,
    #[serde(borrow)]
    normalizer: &'a RawValue,
    pre_tokenizer: Value,
    #[serde(borrow)]
    model: &'a RawValue,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

impl AsRef<str> for Piece<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
struct ModelConfig<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    vocab: &'a RawValue,
    #[serde(default, borrow)]
    merges: Vec<(Piece<'a>, Piece<'a>)>,
    unk_token: Option<String>,
    unk_id: Option<u32>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    max_input_chars_per_word: Option<usize>,
    dropout: Option<f64>,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(default)]
    ignore_merges: bool,
}

impl ModelConfig<'_> {
    fn vocabulary(&self) -> Option<TextsBuf> {
        let ids: std::collections::BTreeMap<Piece, u32> =
            serde_json::from_str(self.vocab.get()).ok()?;
        Some(ids.keys().collect())
    }
}

impl Config<'_> {
    /// The digest is the same for tokenizers that differ only in padding, truncation, templates or
    /// decoding.
    pub fn digest(&self) -> u128 {
        let mut hash = Xxh3::new();
        for part in [self.normalizer.get(), &self.pre_tokenizer.to_string(), self.model.get()] {
            hash.update(part.as_bytes());
        }
        for token in &self.added_tokens {
            hash.update(token.content.as_bytes());
            hash.update(
                &[token.single_word, token.lstrip, token.rstrip, token.normalized].map(u8::from),
            );
        }
        hash.digest128()
    }

    /// Returns `None` unless every part of the pipeline is known to tokenize a word independently
    /// of its neighbours.
    pub fn native(&self, extra: &[String]) -> Option<Native> {
        let normalizer: Option<NormalizerWrapper> =
            serde_json::from_str(self.normalizer.get()).ok()?;
        let has_normalizer = normalizer.is_some();
        let (model, size) = self.native_model(normalizer)?;
        let replaced: HashSet<&String> = extra.iter().collect();
        let kept = self.added_tokens.iter().filter(|token| !replaced.contains(&token.content));
        let added: Vec<_> = kept.cloned().chain(special(extra)).collect();
        Some(Native {
            added: AddedTokens::new(&added, has_normalizer, size as u32)?,
            model,
            id_count: size + added.len(),
        })
    }

    /// Returns `None` unless the `tokenizers` crate gives the same tokens chunk by chunk.
    pub fn chunked(&self, json: &str, extra: &[String]) -> Option<Native> {
        // The crate itself finds the tokens that match normalized text, inside each chunk.
        let (normalized, raw): (Vec<_>, Vec<_>) =
            self.added_tokens.iter().partition(|it| it.normalized);
        let leaves_its_chunk = |token: &&AddedToken| {
            let after_spaces = token.content.trim_start();
            token.rstrip
                || after_spaces.contains(char::is_whitespace)
                || extra.contains(&token.content)
        };
        if normalized.iter().any(leaves_its_chunk) {
            return None;
        }
        let kept = raw.into_iter().filter(|token| !extra.contains(&token.content));
        let added: Vec<_> = kept.cloned().chain(special(extra)).collect();
        let normalizer = serde_json::from_str(self.normalizer.get()).ok()?;
        let model =
            Chunked::new(super::read_pipeline(json).ok()?, &normalizer, &self.pre_tokenizer)?;
        Some(Native {
            added: AddedTokens::new(&added, true, 0)?,
            model: Model::Chunked(Box::new(model)),
            id_count: added.len(),
        })
    }

    fn native_model(&self, normalizer: Option<NormalizerWrapper>) -> Option<(Model, usize)> {
        let model: ModelConfig = serde_json::from_str(self.model.get()).ok()?;
        let splitter = &self.pre_tokenizer;
        let prefix = model.continuing_subword_prefix.as_deref().unwrap_or("");
        let marked_words = json!({"type": "Sequence", "pretokenizers": [
            {"type": "WhitespaceSplit"},
            {"type": "Metaspace", "replacement": WORD_MARK, "prepend_scheme": "always", "split": true},
        ]});
        match (model.kind.as_str(), splitter["type"].as_str()?, normalizer) {
            ("WordPiece", "BertPreTokenizer", Some(NormalizerWrapper::BertNormalizer(options))) => {
                let vocabulary = model.vocabulary()?;
                let size = vocabulary.view().len();
                let (unknown, longest) =
                    (model.unk_token.as_ref()?, model.max_input_chars_per_word?);
                let model = WordPiece::new(options, vocabulary, unknown, prefix, longest)?;
                Some((Model::WordPiece(model), size))
            }
            ("BPE", "ByteLevel", None) if splitter["use_regex"] == true => {
                let is_plain = prefix.is_empty()
                    && model.end_of_word_suffix.as_ref().is_none_or(String::is_empty)
                    && model.dropout.is_none_or(|dropout| dropout == 0.0)
                    && !model.ignore_merges;
                let vocabulary = model.vocabulary().filter(|_| is_plain)?;
                let size = vocabulary.view().len();
                let model =
                    Bpe::new(vocabulary, &model.merges, splitter["add_prefix_space"] == true)?;
                Some((Model::Bpe(Box::new(model)), size))
            }
            ("Unigram", _, normalizer) if *splitter == marked_words && !model.byte_fallback => {
                let character_map = match normalizer {
                    Some(NormalizerWrapper::Precompiled(map)) => Some(map),
                    Some(_) => return None,
                    None => None,
                };
                let pieces: Vec<(Piece, f64)> = serde_json::from_str(model.vocab.get()).ok()?;
                let model = Unigram::new(character_map, &pieces, model.unk_id?)?;
                Some((Model::Unigram(model), pieces.len()))
            }
            _ => None,
        }
    }
}

/// Makes added tokens as `add_special_tokens` does: they match the raw text and strip no spaces.
pub fn special(tokens: &[String]) -> impl Iterator<Item = AddedToken> {
    tokens.iter().map(|content| AddedToken { content: content.clone(), ..AddedToken::default() })
}
