//! Added tokens, such as `[MASK]` and emoji. They are matched before the rest of the text is split.

use std::ops::Range;

use serde::Deserialize;

use super::trie::Trie;
use super::{NO_ID, Token};
use crate::artifacts::Ticker;
use crate::error::Result;

#[derive(Deserialize, Clone, Default, Debug)]
pub struct AddedToken {
    pub content: String,
    pub single_word: bool,
    pub lstrip: bool,
    pub rstrip: bool,
    pub normalized: bool,
}

pub enum Part<'a> {
    Added(Token<'a>),
    Plain(Range<usize>),
}

struct Stage {
    tokens: Vec<AddedToken>,
    trie: Trie,
    is_first_byte: [bool; 256],
    first_id: u32,
}

/// Tokens that match the raw text are found first. Those marked `normalized` are then matched in
/// the text that remains.
pub struct AddedTokens {
    stages: Vec<Stage>,
    /// The first bytes of those tokens that can occur in an ASCII text. Usually there is only one.
    ascii_starts: Vec<u8>,
    /// Whether no token holds white space, or takes that which follows it.
    pub stay_within_chunks: bool,
}

impl AddedTokens {
    /// Returns `None` if a token needs a rule that only the `tokenizers` crate implements.
    pub fn new(tokens: &[AddedToken], has_normalizer: bool, mut first_id: u32) -> Option<Self> {
        let any = |test: fn(&AddedToken) -> bool| tokens.iter().any(test);
        let can_overlap = any(|token| token.rstrip)
            && any(|token| token.content.starts_with(char::is_whitespace));
        if can_overlap || any(|token| token.single_word) {
            return None;
        }
        if has_normalizer && any(|token| token.normalized) {
            return None;
        }
        let mut stages = Vec::new();
        for normalized in [false, true] {
            let belongs = |token: &&AddedToken| token.normalized == normalized;
            let tokens: Vec<_> = tokens.iter().filter(belongs).cloned().collect();
            let trie = Trie::new(tokens.iter().map(|token| token.content.as_str()));
            let is_first_byte =
                std::array::from_fn(|byte| trie.child(Trie::ROOT, byte as u8).is_some());
            let count = tokens.len() as u32;
            if count > 0 {
                stages.push(Stage { tokens, trie, is_first_byte, first_id });
            }
            first_id += count;
        }
        let ascii = tokens.iter().filter(|token| token.content.is_ascii());
        let mut ascii_starts: Vec<_> = ascii.filter_map(|it| it.content.bytes().next()).collect();
        ascii_starts.sort_unstable();
        ascii_starts.dedup();
        let stay_within_chunks = !any(|it| it.rstrip || it.content.contains(char::is_whitespace));
        Some(Self { stages, ascii_starts, stay_within_chunks })
    }

    /// Visits the added tokens and the plain text between them, in order.
    pub fn split(
        &self,
        text: &str,
        ticker: &Ticker,
        visit: &mut impl FnMut(Part) -> Result<()>,
    ) -> Result<()> {
        let has_none = text.is_ascii()
            && !self.ascii_starts.iter().any(|start| text.as_bytes().contains(start));
        split(if has_none { &[] } else { &self.stages }, text, 0..text.len(), ticker, visit)
    }
}

fn split(
    stages: &[Stage],
    text: &str,
    within: Range<usize>,
    ticker: &Ticker,
    visit: &mut impl FnMut(Part) -> Result<()>,
) -> Result<()> {
    if within.is_empty() {
        return Ok(());
    }
    let Some((stage, later)) = stages.split_first() else { return visit(Part::Plain(within)) };
    let bytes = &text.as_bytes()[..within.end];
    let (mut done, mut at) = (within.start, within.start);
    while let Some(skipped) = stage.next_candidate(&bytes[at..]) {
        ticker.tick()?;
        at += skipped;
        let Some((len, index)) = stage.trie.longest_prefix(Trie::ROOT, &bytes[at..]) else {
            at += 1;
            continue;
        };
        let token = &stage.tokens[index as usize];
        let mut span = at..at + len;
        if token.lstrip {
            span.start = done + text[done..at].trim_end().len();
        }
        if token.rstrip {
            span.end = within.end - text[span.end..within.end].trim_start().len();
        }
        split(later, text, done..span.start, ticker, visit)?;
        (done, at) = (span.end, span.end);
        // Stripped white space becomes part of the token's text, so the listed id no longer fits.
        let id = if span.len() == len { stage.first_id + index } else { NO_ID };
        visit(Part::Added(Token::new(&text[span.clone()], id, span)))?;
    }
    split(later, text, done..within.end, ticker, visit)
}

impl Stage {
    #[inline]
    fn next_candidate(&self, bytes: &[u8]) -> Option<usize> {
        let is_first = |byte: &u8| self.is_first_byte[*byte as usize];
        // Test eight bytes with one branch, because most text has no byte that starts a token.
        let is_clear =
            |block: &&[u8; 8]| !block.iter().fold(false, |any, byte| any | is_first(byte));
        let clear = 8 * bytes.as_chunks::<8>().0.iter().take_while(is_clear).count();
        Some(clear + bytes[clear..].iter().position(is_first)?)
    }
}
