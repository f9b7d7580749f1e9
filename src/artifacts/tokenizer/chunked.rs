//! Any pipeline of the `tokenizers` crate that can be run on one chunk at a time, so that the
//! reader's cache serves it too.
//!
//! That holds if no step reaches across a space that follows a word. Steps are accepted by a list,
//! because a pattern or a replacement could do anything. A step may still treat the start of a
//! text specially. Each chunk is then tokenized after a stand-in for what precedes it.

use std::sync::atomic::AtomicU8;

use serde_json::Value;
use tokenizers::{
    Model, ModelWrapper, NormalizedString, Normalizer, NormalizerWrapper, OffsetReferential,
    OffsetType, PreTokenizer,
};
use unicode_segmentation::UnicodeSegmentation;

use super::trie::Trie;
use super::unigram::{WORD_MARK, holds_next_space, leaves_ascii_alone};
use super::{Emit, Model as OwnModel, NO_ID, Place, Scratch, Token, encode, guarded};
use crate::artifacts::Ticker;
use crate::error::Result;
use crate::text::class_memo::ClassMemo;

const WORD: &str = "a";
const ADDED_TOKEN: &str = "\u{f8ff}\u{10fffd}\u{f8fe}";

/// The patterns that split the words of GPT-2, of Llama 3 and Qwen, and of GPT-4o and Mistral, are
/// made of these alternatives. Only the first character of a match can be a space after a word.
const ALTERNATIVES: [&str; 17] = [
    r"'s|'t|'re|'ve|'m|'ll|'d",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
    r"[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+",
    r"[^\r\n\p{L}\p{N}]?\p{L}+",
    r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*",
    r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
    r" ?[^\s\p{L}\p{N}]+[\r\n]*",
    r" ?[^\s\p{L}\p{N}]+",
    r" ?\p{L}+",
    r" ?\p{N}+",
    r"\p{N}{1,3}",
    r"\p{N}",
    r"\s*[\r\n]+",
    r"\s+(?!\S)",
    r"\s+",
    "",
];
const CONTRACTIONS: &str = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";

pub struct Chunked {
    pipeline: tokenizers::Tokenizer,
    /// The same model in our own code, which is several times faster.
    own_model: Option<OwnModel>,
    /// The added tokens that match normalized text, unless one cannot be looked for as a plain word.
    normalized_tokens: Option<Trie>,
    /// How many tokens [`WORD`] has.
    word_tokens: usize,
    maps_graphemes: bool,
    keeps_plain_ascii: bool,
    pub minds_place: bool,
    ends_words: ClassMemo<Vec<AtomicU8>>,
}

/// The steps of a normalizer or a pre-tokenizer, with sequences flattened.
fn steps(step: &Value) -> Vec<&Value> {
    match step["normalizers"].as_array().or(step["pretokenizers"].as_array()) {
        Some(inner) => inner.iter().flat_map(steps).collect(),
        None => Vec::from_iter(Some(step).filter(|it| !it.is_null())),
    }
}

fn is_local_normalizer(step: &Value) -> bool {
    let pattern = step["pattern"]["Regex"].as_str().or(step["pattern"]["String"].as_str());
    match step["type"].as_str().unwrap_or_default() {
        "NFC" | "NFD" | "NFKC" | "NFKD" | "Lowercase" | "StripAccents" | "BertNormalizer" => true,
        "Strip" | "Prepend" => true,
        // The crate reads this step only from borrowed text.
        "Precompiled" => {
            serde_json::from_str(&step.to_string()).is_ok_and(|it| leaves_ascii_alone(&it))
        }
        "Replace" => {
            matches!(pattern, Some(" " | " {2,}" | r"\s+" | r"\s{2,}|[\n\r\t]"))
                && matches!(step["content"].as_str(), Some(" " | "▁"))
        }
        _ => false,
    }
}

/// Whether a local normalizer leaves a text alone for which [`Chunked::is_plain_ascii`] holds.
fn keeps_plain_ascii(step: &Value) -> bool {
    match step["type"].as_str().unwrap_or_default() {
        "NFC" | "NFD" | "NFKC" | "NFKD" | "Precompiled" | "Strip" => true,
        "Replace" => step["content"] == " ",
        _ => false,
    }
}

fn is_word_pattern(pattern: &str) -> bool {
    let rest = pattern.replace(&format!("{CONTRACTIONS}?"), "").replace(CONTRACTIONS, "");
    let rest = rest.replace(ALTERNATIVES[0], "");
    pattern.ends_with(r"|\s+") && rest.split('|').all(|it| ALTERNATIVES.contains(&it))
}

/// Whether a pre-tokenizer's step starts a piece at each space after a word, or else `None` if it
/// might look across that space.
fn splits_at_spaces(step: &Value) -> Option<bool> {
    match step["type"].as_str()? {
        "BertPreTokenizer" | "Whitespace" | "WhitespaceSplit" => Some(true),
        "ByteLevel" => Some(step["use_regex"] == true),
        "Metaspace" if step["replacement"] == "▁" => Some(step["split"] == true),
        "Split" if step["behavior"] == "Isolated" && step["invert"] == false => {
            is_word_pattern(step["pattern"]["Regex"].as_str()?).then_some(true)
        }
        "Digits" => Some(false),
        _ => None,
    }
}

/// Whether a BPE vocabulary lets no token join a word to the space after it.
fn merges_stop_at_spaces(model: &ModelWrapper) -> bool {
    let ModelWrapper::BPE(bpe) = model else { return false };
    let joins = |token: &String| token.trim_start_matches(WORD_MARK).contains([WORD_MARK, ' ']);
    let is_plain = bpe.continuing_subword_prefix.is_none() && bpe.end_of_word_suffix.is_none();
    is_plain
        && !bpe.ignore_merges
        && bpe.token_to_id("▁").is_some()
        && !bpe.get_vocab().keys().any(joins)
}

fn normalized_tokens(pipeline: &tokenizers::Tokenizer) -> Option<Trie> {
    let as_matched = |token: tokenizers::AddedToken| {
        let mut text = NormalizedString::from(token.content);
        pipeline.get_normalizer()?.normalize(&mut text).ok()?;
        (!text.is_empty() && !text.get().contains(char::is_whitespace)).then_some(text)
    };
    let tokens = pipeline.get_added_tokens_decoder().into_values().filter(|it| it.normalized);
    let texts: Vec<_> = tokens.map(as_matched).collect::<Option<_>>()?;
    Some(Trie::new(texts.iter().map(NormalizedString::get)))
}

impl Chunked {
    pub(super) fn new(
        mut pipeline: tokenizers::Tokenizer,
        own_model: Option<OwnModel>,
        normalizer: &Value,
        splitter: &Value,
    ) -> Option<Self> {
        let (normalizers, splitters) = (steps(normalizer), steps(splitter));
        let splits: Vec<bool> =
            splitters.iter().map(|it| splits_at_spaces(it)).collect::<Option<_>>()?;
        // These two rewrite the spaces, so that no later step can split at them.
        let rewrites = |step: &&Value| step["type"] == "ByteLevel" || step["type"] == "Metaspace";
        let rewritten_at = splitters.iter().position(rewrites).unwrap_or(splitters.len());
        let marks_spaces = normalizers.iter().any(|step| step["content"] == "▁");
        let has_marks = marks_spaces || splitters.iter().any(|step| step["type"] == "Metaspace");
        let is_split =
            |at: usize| splits[at] && (!marks_spaces || splitters[at]["type"] == "Metaspace");
        let is_cut = (0..splits.len()).take(rewritten_at + 1).any(is_split)
            || (has_marks && splitters.len() <= 1 && merges_stop_at_spaces(pipeline.get_model()));
        let drops_merges = matches!(pipeline.get_model(), ModelWrapper::BPE(it) if it.dropout.is_some_and(|it| it > 0.0));
        if !is_cut || drops_merges || !normalizers.iter().all(|it| is_local_normalizer(it)) {
            return None;
        }
        pipeline.add_special_tokens([tokenizers::AddedToken::from(ADDED_TOKEN, true)]).ok()?;
        let word_tokens = pipeline.encode(WORD, false).ok()?.len();
        let maps_graphemes = normalizers.iter().any(|step| step["type"] == "Precompiled");
        let minds_place =
            normalizers.iter().any(|it| it["type"] == "Strip" || it["type"] == "Prepend")
                || splitters.iter().any(|step| step["prepend_scheme"] == "first");
        Some(Self {
            normalized_tokens: normalized_tokens(&pipeline),
            pipeline,
            own_model,
            word_tokens,
            maps_graphemes,
            keeps_plain_ascii: normalizers.iter().all(|step| keeps_plain_ascii(step)),
            minds_place,
            ends_words: ClassMemo::on_the_heap(),
        })
    }

    /// Whether a chunk may end with this character: it must stay a visible one when it is normalized.
    pub fn ends_word(&self, character: char) -> bool {
        let is_visible = |character: char| {
            let mut text = NormalizedString::from(character.to_string());
            let is_alone = !holds_next_space(character)
                && format!("a{character}").graphemes(true).count() == 2;
            self.pipeline.get_normalizer().is_none_or(|it| it.normalize(&mut text).is_ok())
                && text.get().ends_with(|last: char| !last.is_whitespace() && last != WORD_MARK)
                && (is_alone || !self.maps_graphemes)
        };
        self.ends_words.holds(character, |it| !it.is_whitespace() && is_visible(it))
    }

    pub fn split(
        &self,
        text: &str,
        place: Place,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        // Only its added tokens keep such a pipeline from our own code, and few chunks have one.
        if let (Some(OwnModel::WordPiece(model)), Some(tokens)) =
            (&self.own_model, &self.normalized_tokens)
            && !model.holds_any(text, tokens, scratch, ticker)?
        {
            return model.split(text, scratch, ticker, emit);
        }
        let (before, mut skipped) = match place {
            _ if !self.minds_place => ("", 0),
            Place::TextStart => ("", 0),
            Place::AfterAddedToken => (ADDED_TOKEN, 1),
            Place::AfterWord => (WORD, self.word_tokens),
        };
        let text = [before, text].concat();
        let emit = &mut |token: Token| {
            if skipped == 0 {
                let [start, end] =
                    [token.span.start, token.span.end].map(|it| it.saturating_sub(before.len()));
                emit(Token { span: start..end, ..token });
            }
            skipped = skipped.saturating_sub(1);
        };
        if scratch.normalized.tracking {
            return encode(&self.pipeline, &text, emit);
        }
        self.split_without_spans(&text, scratch, ticker, emit)
    }

    /// Whether the text is words of visible ASCII with single spaces. It may start with a space only
    /// if no step treats the start of a text specially.
    fn is_plain_ascii(&self, text: &str) -> bool {
        let words = text.strip_prefix(' ').filter(|_| !self.minds_place).unwrap_or(text);
        words.split(' ').all(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_graphic()))
    }

    /// The crate normalizes the text and cuts it into pieces, but splits only those pieces that
    /// our own model cannot.
    fn split_without_spans(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        let Self { pipeline, own_model, .. } = self;
        let pieces = guarded(|| {
            let added = pipeline.get_added_vocabulary();
            // Normalizing is much of a new word's cost. It cannot be skipped beside an added token,
            // because each side of that is normalized as a text of its own.
            let plain = (self.keeps_plain_ascii && self.is_plain_ascii(text))
                .then(|| added.extract_and_normalize(None::<&NormalizerWrapper>, text))
                .filter(|it| {
                    it.get_splits(OffsetReferential::Normalized, OffsetType::None)
                        .iter()
                        .all(|piece| piece.2.is_none())
                });
            let mut pieces = plain
                .unwrap_or_else(|| added.extract_and_normalize(pipeline.get_normalizer(), text));
            pipeline.get_pre_tokenizer().map_or(Ok(()), |it| it.pre_tokenize(&mut pieces))?;
            Ok(pieces)
        })?;
        for (piece, _, added) in pieces.get_splits(OffsetReferential::Normalized, OffsetType::None)
        {
            let is_whole = added.is_some()
                || matches!(pipeline.get_model(), ModelWrapper::BPE(it) if it.ignore_merges && it.token_to_id(piece).is_some());
            match own_model {
                _ if is_whole => emit(Token::new(piece, NO_ID, 0..0)),
                Some(OwnModel::Unigram(model)) => {
                    model.split_piece(piece, scratch, ticker, emit)?
                }
                Some(OwnModel::Bpe(model))
                    if model.split_piece(piece, scratch, ticker, emit)? => {}
                _ => {
                    let tokens = guarded(|| pipeline.get_model().tokenize(piece))?;
                    tokens.iter().for_each(|token| emit(Token::new(&token.value, NO_ID, 0..0)));
                }
            }
        }
        Ok(())
    }
}
