//! Splits text into tokens. The common pipelines are implemented here ("native"), and give exactly
//! the same tokens as the `tokenizers` crate. Every other pipeline runs through that crate: one
//! cached chunk at a time if that gives the same tokens, and otherwise one whole text at a time.

mod added;
mod bpe;
mod characters;
#[cfg(any(test, feature = "fuzzing"))]
pub mod check;
mod chunked;
mod config;
mod trie;
mod unigram;
mod wordpiece;
mod words;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::added::Part;
pub use self::characters::whole_characters;
use crate::artifacts::Ticker;
use crate::error::{Error, Result};
use crate::ragged::TextsBuf;
use crate::text::spelling::is_unspaced;

/// Marks a token that has no id, and is identified by its text alone.
pub const NO_ID: u32 = u32::MAX;

#[derive(Clone, Copy)]
enum Spelling<'a> {
    Text(&'a str),
    /// The text is in this list, at the token's id. It is looked up only on demand, because
    /// counting seldom needs it and the lookup costs two processor cache misses.
    Listed(&'a TextsBuf),
}

pub struct Token<'a> {
    spelling: Spelling<'a>,
    /// Identifies the token's text within one tokenizer. It is not the model's own id.
    pub id: u32,
    /// The token's byte range in the original text. Valid only with [`Scratch::with_spans`].
    pub span: Range<usize>,
}

impl<'a> Token<'a> {
    fn new(text: &'a str, id: u32, span: Range<usize>) -> Self {
        Self { spelling: Spelling::Text(text), id, span }
    }

    fn listed(vocabulary: &'a TextsBuf, id: u32, span: Range<usize>) -> Self {
        Self { spelling: Spelling::Listed(vocabulary), id, span }
    }

    #[inline]
    pub fn text(&self) -> &'a str {
        match self.spelling {
            Spelling::Text(text) => text,
            Spelling::Listed(vocabulary) => vocabulary.view().get(self.id as usize),
        }
    }
}

pub type Emit<'a> = &'a mut dyn FnMut(Token);

/// One thread's buffers.
#[derive(Default)]
pub struct Scratch {
    normalized: characters::Normalized,
    pieces: Vec<(u32, Range<usize>)>,
    merging: bpe::Merging,
    bytes: Vec<u8>,
    lattice: Vec<unigram::Path>,
}

impl Scratch {
    pub fn with_spans() -> Self {
        let mut scratch = Self::default();
        scratch.normalized.tracking = true;
        scratch
    }
}

pub enum Tokenizer {
    Native(Box<Native>),
    Full(Box<tokenizers::Tokenizer>),
}

pub struct Native {
    pub added: added::AddedTokens,
    /// Every id but [`NO_ID`] is below this.
    pub id_count: usize,
    model: Model,
}

enum Model {
    Words,
    WordPiece(wordpiece::WordPiece),
    Bpe(Box<bpe::Bpe>),
    Unigram(unigram::Unigram),
    Chunked(Box<chunked::Chunked>),
}

/// What precedes a stretch of plain text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    AfterWord,
    TextStart,
    AfterAddedToken,
}

impl Place {
    /// For the text between added tokens that starts at this byte.
    pub fn of_part(start: usize) -> Self {
        if start == 0 { Self::TextStart } else { Self::AfterAddedToken }
    }
}

fn read_pipeline(json: &str) -> Result<tokenizers::Tokenizer> {
    let mut pipeline = tokenizers::Tokenizer::from_bytes(json).map_err(unreadable)?;
    pipeline.with_truncation(None).map_err(unreadable)?;
    pipeline.with_padding(None);
    pipeline.with_post_processor(None::<tokenizers::PostProcessorWrapper>);
    Ok(pipeline)
}

/// Runs the `tokenizers` crate. An error names row 0, which [`in_row`] corrects.
fn guarded<T>(call: impl FnOnce() -> tokenizers::Result<T>) -> Result<T> {
    // The crate panics on some texts when a normalizer has lost their alignment.
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err("the tokenizers library failed".into()))
        .map_err(|error| Error::row(0, format!("cannot be tokenized: {error}")))
}

fn encode(pipeline: &tokenizers::Tokenizer, text: &str, emit: Emit) -> Result<()> {
    let encoding = guarded(|| pipeline.encode(text, false))?;
    for (token, &(start, end)) in encoding.get_tokens().iter().zip(encoding.get_offsets()) {
        // An inserted word mark (`▁`) has been given the span of the character after it.
        let is_mark = token.chars().eq([unigram::WORD_MARK]);
        emit(Token::new(token, NO_ID, start..if is_mark { start } else { end }));
    }
    Ok(())
}

pub fn in_row(error: Error, row: usize) -> Error {
    if let Error::Row { problem, .. } = error { Error::Row { row, problem } } else { error }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the tokenizer cannot be read: {error}"))
}

impl Tokenizer {
    /// Lower-cased words by Unicode's rules (UAX #29), with `extra` as special tokens.
    pub fn words(extra: &[String]) -> Result<Self> {
        let tokens: Vec<_> = config::special(extra).collect();
        let added = added::AddedTokens::new(&tokens, false, 0);
        let added = added.ok_or_else(|| unreadable("unsupported special tokens"))?;
        Ok(Self::Native(Box::new(Native { added, id_count: extra.len(), model: Model::Words })))
    }

    /// From the content of a `tokenizer.json`, with `extra` added as special tokens.
    pub fn from_json(json: &str, extra: &[String]) -> Result<Self> {
        let config: config::Config = serde_json::from_str(json).map_err(unreadable)?;
        match config.native(extra).or_else(|| config.chunked(json, extra)) {
            Some(native) => Ok(Self::Native(Box::new(native))),
            None => Self::full(json, extra),
        }
    }

    /// Like [`Tokenizer::from_json`], but always through the `tokenizers` crate.
    pub fn full(json: &str, extra: &[String]) -> Result<Self> {
        let mut pipeline = read_pipeline(json)?;
        let special = extra.iter().map(|token| tokenizers::AddedToken::from(token.as_str(), true));
        pipeline.add_special_tokens(special).map_err(unreadable)?;
        Ok(Self::Full(Box::new(pipeline)))
    }

    /// Hashes the parts of a `tokenizer.json` that decide its tokens.
    pub fn digest(json: &str) -> Result<u128> {
        Ok(serde_json::from_str::<config::Config>(json).map_err(unreadable)?.digest())
    }

    /// Emits the tokens of one text, without any cache. Errors name `row`.
    pub fn split(
        &self,
        text: &str,
        row: usize,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        match self {
            Self::Native(native) => native.split(text, scratch, ticker, emit),
            Self::Full(pipeline) => encode(pipeline, text, emit),
        }
        .map_err(|error| in_row(error, row))
    }
}

impl Native {
    pub fn split(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        self.added.split(text, ticker, &mut |part| match part {
            Part::Added(token) => {
                emit(token);
                Ok(())
            }
            Part::Plain(Range { start, end }) => self.split_plain(
                &text[start..end],
                Place::of_part(start),
                scratch,
                ticker,
                &mut |token| {
                    emit(Token { span: start + token.span.start..start + token.span.end, ..token });
                },
            ),
        })
    }

    /// Emits the tokens of a text that holds no added token.
    pub fn split_plain(
        &self,
        text: &str,
        place: Place,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        match &self.model {
            Model::Chunked(model) => model.split(text, place, scratch, ticker, emit),
            Model::WordPiece(model) => model.split(text, scratch, ticker, emit),
            Model::Bpe(model) => model.split(text, scratch, ticker, emit),
            Model::Unigram(model) => model.split(text, scratch, ticker, emit),
            Model::Words => words::split(text, ticker, emit),
        }
    }

    /// Whether a chunk's tokens can depend on its [`Place`].
    pub fn minds_place(&self) -> bool {
        matches!(&self.model, Model::Chunked(model) if model.minds_place)
    }

    /// Whether added tokens can be looked for in each new chunk, instead of in every text.
    #[inline]
    pub fn chunks_hold_added_tokens(&self) -> bool {
        self.added.stay_within_chunks && !self.minds_place()
    }

    /// Whether a chunk ends where a space follows this character. A chunk gives the same tokens in
    /// any context, so it can be cached. The model must therefore start a new word at that space,
    /// which it always does after printable ASCII.
    #[inline]
    pub fn ends_chunk(&self, last: char) -> bool {
        match &self.model {
            Model::Chunked(model) => model.ends_word(last),
            Model::Unigram(_) => !last.is_whitespace() && !unigram::holds_next_space(last),
            Model::Words => !last.is_whitespace() && !is_unspaced(last),
            _ => !last.is_whitespace(),
        }
    }
}
