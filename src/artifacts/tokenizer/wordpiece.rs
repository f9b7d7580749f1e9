//! BERT's pipeline: its normalizer, words split at white space and punctuation, then WordPiece.

use std::ops::Range;

use tokenizers::normalizers::BertNormalizer;
use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::char::{canonical_combining_class, decompose_canonical};

use super::characters::Normalized;
use super::trie::Trie;
use super::{Emit, Scratch, Token};
use crate::artifacts::Ticker;
use crate::error::Result;
use crate::ragged::TextsBuf;
use crate::text::class_memo::ClassMemo;

const CONTROL: u8 = 1;
const SPACE: u8 = 2;
const PUNCTUATION: u8 = 3;
const ACCENT: u8 = 4;
const IDEOGRAPH: u8 = 5;

/// The Unicode blocks that BERT treats as Chinese characters, each of which is a word.
const IDEOGRAPHS: [Range<u32>; 7] = [
    0x3400..0x4DC0,
    0x4E00..0xA000,
    0xF900..0xFB00,
    0x20000..0x2A6E0,
    0x2A700..0x2B820,
    0x2B920..0x2CEB0,
    0x2F800..0x2FA20,
];

/// Uses the same Unicode tables as the `tokenizers` crate, which are older than Rust's own.
#[inline]
fn class(character: char) -> u8 {
    static MEMO: ClassMemo = ClassMemo::new();
    MEMO.get(character, |c| match c {
        '\t' | '\n' | '\r' => SPACE,
        _ if c == char::REPLACEMENT_CHARACTER || c.is_other() => CONTROL,
        _ if c.is_whitespace() => SPACE,
        _ if c.is_ascii_punctuation() || c.is_punctuation() => PUNCTUATION,
        _ if c.is_mark_nonspacing() => ACCENT,
        _ if IDEOGRAPHS.iter().any(|block| block.contains(&(c as u32))) => IDEOGRAPH,
        _ => 0,
    })
}

pub struct WordPiece {
    vocabulary: TextsBuf,
    trie: Trie,
    /// The trie node that is reached by the continuation prefix, such as `##`.
    continuing: Option<u32>,
    unknown: u32,
    longest_word: usize,
    lowercase: bool,
    strip_accents: bool,
    isolate_ideographs: bool,
}

impl WordPiece {
    pub fn new(
        normalizer: BertNormalizer,
        vocabulary: TextsBuf,
        unknown: &str,
        prefix: &str,
        longest_word: usize,
    ) -> Option<Self> {
        let trie = Trie::new(vocabulary.view().iter());
        let unknown = vocabulary.view().iter().position(|token| token == unknown)? as u32;
        normalizer.clean_text.then(|| Self {
            continuing: prefix.bytes().try_fold(Trie::ROOT, |node, byte| trie.child(node, byte)),
            vocabulary,
            trie,
            unknown,
            longest_word,
            lowercase: normalizer.lowercase,
            strip_accents: normalizer.strip_accents.unwrap_or(normalizer.lowercase),
            isolate_ideographs: normalizer.handle_chinese_chars,
        })
    }

    pub fn split(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        let Scratch { normalized, pieces, .. } = scratch;
        self.normalize(text, normalized, ticker)?;
        let mut start = 0;
        for (at, character) in normalized.text.char_indices() {
            ticker.tick()?;
            let class = class(character);
            if class == SPACE || class == PUNCTUATION {
                self.split_word(normalized, start..at, pieces, emit);
                start = at + character.len_utf8();
                if class == PUNCTUATION {
                    self.split_word(normalized, at..start, pieces, emit);
                }
            }
        }
        self.split_word(normalized, start..normalized.text.len(), pieces, emit);
        Ok(())
    }

    /// Whether any of `tokens` occurs in the text, once that is normalized.
    pub fn holds_any(
        &self,
        text: &str,
        tokens: &Trie,
        scratch: &mut Scratch,
        ticker: &Ticker,
    ) -> Result<bool> {
        self.normalize(text, &mut scratch.normalized, ticker)?;
        let bytes = scratch.normalized.text.as_bytes();
        Ok((0..bytes.len()).any(|at| tokens.longest_prefix(Trie::ROOT, &bytes[at..]).is_some()))
    }

    fn normalize(&self, text: &str, out: &mut Normalized, ticker: &Ticker) -> Result<()> {
        out.clear();
        // Combining marks are collected first, because Unicode decomposition also sorts them.
        let mut marks = Vec::new();
        for (at, character) in text.char_indices() {
            ticker.tick()?;
            let origin = at..at + character.len_utf8();
            match class(character) {
                CONTROL => {}
                _ if character.is_ascii() && marks.is_empty() => {
                    let lower = character.to_ascii_lowercase();
                    out.push(if self.lowercase { lower } else { character }, origin);
                }
                IDEOGRAPH if self.isolate_ideographs => {
                    for part in [' ', character, ' '] {
                        self.decompose(part, origin.clone(), &mut marks, out);
                    }
                }
                _ => self.decompose(character, origin, &mut marks, out),
            }
        }
        self.decompose(' ', text.len()..text.len(), &mut marks, out);
        Ok(())
    }

    fn decompose(
        &self,
        character: char,
        origin: Range<usize>,
        marks: &mut Vec<(u8, char, Range<usize>)>,
        out: &mut Normalized,
    ) {
        if !self.strip_accents {
            return self.push_cased(character, origin, out);
        }
        decompose_canonical(character, |part| {
            let order = canonical_combining_class(part);
            if order == 0 {
                marks.sort_by_key(|mark| mark.0);
                marks.drain(..).for_each(|(_, mark, origin)| self.push_cased(mark, origin, out));
            }
            if class(part) == ACCENT {
                out.widen_last(origin.end);
            } else if order == 0 {
                self.push_cased(part, origin.clone(), out);
            } else {
                marks.push((order, part, origin.clone()));
            }
        });
    }

    fn push_cased(&self, character: char, origin: Range<usize>, out: &mut Normalized) {
        if self.lowercase {
            character.to_lowercase().for_each(|lower| out.push(lower, origin.clone()));
        } else {
            out.push(character, origin);
        }
    }

    /// Repeatedly takes the longest piece that is in the vocabulary. If at some point none is, the
    /// whole word becomes the unknown token.
    fn split_word(
        &self,
        normalized: &Normalized,
        word: Range<usize>,
        pieces: &mut Vec<(u32, Range<usize>)>,
        emit: Emit,
    ) {
        let text = &normalized.text[word.clone()];
        let fits = text.len() <= self.longest_word || text.chars().count() <= self.longest_word;
        let (mut node, mut at) = (fits.then_some(Trie::ROOT), word.start);
        pieces.clear();
        while at < word.end {
            let rest = &normalized.text.as_bytes()[at..word.end];
            let Some((len, id)) = node.and_then(|node| self.trie.longest_prefix(node, rest)) else {
                pieces.clear();
                pieces.push((self.unknown, word));
                break;
            };
            pieces.push((id, at..at + len));
            (node, at) = (self.continuing, at + len);
        }
        for (id, bytes) in pieces.drain(..) {
            emit(Token::listed(&self.vocabulary, id, normalized.origin(bytes)));
        }
    }
}
