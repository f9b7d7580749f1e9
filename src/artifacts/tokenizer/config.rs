//! Reads a serialised Hugging Face tokenizer, and recognises the pipelines that run natively.

use std::borrow::Cow;

use hashbrown::HashSet;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokenizers::NormalizerWrapper;
use tokenizers::normalizers::Precompiled;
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

    /// Our own BPE and its vocabulary's size, if this model works on bytes and only merges them.
    fn bpe(&self, add_prefix_space: bool) -> Option<(Bpe, usize)> {
        let is_plain = [&self.continuing_subword_prefix, &self.end_of_word_suffix]
            .iter()
            .all(|affix| affix.as_ref().is_none_or(String::is_empty))
            && self.dropout.is_none_or(|dropout| dropout == 0.0);
        let vocabulary = self.vocabulary().filter(|_| is_plain)?;
        let size = vocabulary.view().len();
        Some((Bpe::new(vocabulary, &self.merges, add_prefix_space)?, size))
    }

    fn unigram(&self, character_map: Option<Precompiled>) -> Option<(Model, usize)> {
        let pieces: Vec<(Piece, f64)> = serde_json::from_str(self.vocab.get()).ok()?;
        let model =
            Unigram::new(character_map, &pieces, self.unk_id.filter(|_| !self.byte_fallback)?)?;
        Some((Model::Unigram(model), pieces.len()))
    }

    /// The model for the pieces that the `tokenizers` crate has cut.
    fn for_pieces(&self) -> Option<(Model, usize)> {
        match self.kind.as_str() {
            "BPE" => self.bpe(false).map(|(model, size)| (Model::Bpe(Box::new(model)), size)),
            "Unigram" => self.unigram(None),
            _ => None,
        }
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
        let config: Option<ModelConfig> = serde_json::from_str(self.model.get()).ok();
        let whole = || self.native_model(serde_json::from_str(self.normalizer.get()).ok()?);
        let own_model =
            |it: ModelConfig| if it.kind == "WordPiece" { whole() } else { it.for_pieces() };
        let (own_model, size) = config.and_then(own_model).unzip();
        let (pipeline, size) = (super::read_pipeline(json).ok()?, size.unwrap_or(0));
        let model = Chunked::new(pipeline, own_model, &normalizer, &self.pre_tokenizer)?;
        Some(Native {
            added: AddedTokens::new(&added, true, size as u32)?,
            model: Model::Chunked(Box::new(model)),
            id_count: size + added.len(),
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
            ("BPE", "ByteLevel", None) if splitter["use_regex"] == true && !model.ignore_merges => {
                let drops_unknown = model.unk_token.is_none() && !model.byte_fallback;
                let (model, size) = model.bpe(splitter["add_prefix_space"] == true)?;
                (drops_unknown || model.has_every_byte())
                    .then(|| (Model::Bpe(Box::new(model)), size))
            }
            ("Unigram", _, normalizer) if *splitter == marked_words => {
                let character_map = match normalizer {
                    Some(NormalizerWrapper::Precompiled(map)) => Some(map),
                    Some(_) => return None,
                    None => None,
                };
                model.unigram(character_map)
            }
            _ => None,
        }
    }
}

/// Makes added tokens as `add_special_tokens` does: they match the raw text and strip no spaces.
pub fn special(tokens: &[String]) -> impl Iterator<Item = AddedToken> {
    tokens.iter().map(|content| AddedToken { content: content.clone(), ..AddedToken::default() })
}
