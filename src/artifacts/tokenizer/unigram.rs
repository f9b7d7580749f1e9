//! XLM-R's and T5's pipeline: SentencePiece's character map, marked words, then the unigram
//! model's likeliest split (Kudo 2018).

use std::ops::Range;

use tokenizers::normalizers::Precompiled;
use unicode_segmentation::UnicodeSegmentation;

use super::characters::Normalized;
use super::trie::Trie;
use super::{Emit, NO_ID, Scratch, Token};
use crate::artifacts::Ticker;
use crate::error::Result;
use crate::text::class_memo::ClassMemo;

pub const WORD_MARK: char = '▁';
const UNKNOWN_PENALTY: f64 = 10.0;
/// Graphemes of fewer bytes are looked up whole in the character map.
const LONG_GRAPHEME: usize = 6;
/// In a long word, the tokens that can no longer change are emitted once the lattice has this many
/// bytes.
const SETTLE_AFTER: usize = 256;

/// The best split up to a byte: its score and its last piece. No split is known while `len` is 0.
#[derive(Clone, Copy, Default)]
pub struct Path {
    score: f64,
    len: u32,
    id: u32,
}

pub struct Unigram {
    trie: Trie,
    scores: Vec<f64>,
    unknown: u32,
    unknown_score: f64,
    character_map: Option<Precompiled>,
}

/// Whether a space after this character belongs to its grapheme.
pub fn holds_next_space(character: char) -> bool {
    static MEMO: ClassMemo = ClassMemo::new();
    MEMO.holds(character, |c| format!("{c} ").graphemes(true).count() == 1)
}

/// Whether the character map leaves plain ASCII alone. Cutting the text before spaces, and skipping
/// the map for plain ASCII, are correct only if it does.
pub fn leaves_ascii_alone(map: &Precompiled) -> bool {
    let mut text = String::new();
    let mut is_mapped = |characters: &[char]| {
        text.clear();
        text.extend(characters);
        map.transform(&text).is_some()
    };
    let mut may_extend_a_space = ('\u{300}'..'\u{20000}').chain('\u{E0000}'..'\u{E1000}');
    !(' '..='~').any(|c| is_mapped(&[c])) && !may_extend_a_space.any(|c| is_mapped(&[' ', c]))
}

impl Unigram {
    pub fn new(
        character_map: Option<Precompiled>,
        pieces: &[(impl AsRef<str>, f64)],
        unknown: u32,
    ) -> Option<Self> {
        character_map.as_ref().is_none_or(leaves_ascii_alone).then(|| {
            let scores: Vec<f64> = pieces.iter().map(|piece| piece.1).collect();
            let lowest = scores.iter().copied().fold(f64::INFINITY, f64::min);
            let trie = Trie::new(pieces.iter().map(|piece| piece.0.as_ref()));
            Self { trie, scores, unknown, unknown_score: lowest - UNKNOWN_PENALTY, character_map }
        })
    }

    pub fn split(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        let Scratch { normalized, lattice, pieces, .. } = scratch;
        self.normalize(text, normalized, ticker)?;
        let mut start = 0;
        while start < normalized.text.len() {
            let body = start + WORD_MARK.len_utf8();
            let next_mark = normalized.text[body..].find(WORD_MARK);
            let end = next_mark.map_or(normalized.text.len(), |len| body + len);
            let word = &normalized.text[start..end];
            self.split_word(word, (lattice, pieces), ticker, |id, bytes| {
                let span = normalized.origin(start + bytes.start..start + bytes.end);
                emit(Token::new(&word[bytes], id, span));
            })?;
            start = end;
        }
        Ok(())
    }

    /// Splits a word from the `tokenizers` crate.
    pub fn split_piece(
        &self,
        piece: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        let buffers = (&mut scratch.lattice, &mut scratch.pieces);
        self.split_word(piece, buffers, ticker, |id, bytes| {
            emit(Token::new(&piece[bytes], id, 0..0))
        })
    }

    #[inline]
    fn split_word(
        &self,
        word: &str,
        (lattice, pieces): (&mut Vec<Path>, &mut Vec<(u32, Range<usize>)>),
        ticker: &Ticker,
        mut emit: impl FnMut(u32, Range<usize>),
    ) -> Result<()> {
        let (mut start, mut score) = (0, 0.0);
        while start < word.len() {
            self.fill_lattice(&word[start..], score, lattice, ticker)?;
            self.best_pieces(lattice, pieces);
            for (id, bytes) in pieces.drain(..).rev() {
                ticker.tick()?;
                emit(id, start + bytes.start..start + bytes.end);
            }
            // Carry the score over, because its rounding error can decide a near tie.
            score = lattice[lattice.len() - 1].score;
            start += lattice.len() - 1;
        }
        Ok(())
    }

    /// Maps the characters, drops white space and starts each word with the mark.
    fn normalize(&self, text: &str, out: &mut Normalized, ticker: &Ticker) -> Result<()> {
        out.clear();
        let mut starts_word = true;
        let mut push = |character: char, origin: Range<usize>| {
            if !character.is_whitespace() {
                if starts_word && character != WORD_MARK {
                    out.push(WORD_MARK, origin.start..origin.start);
                }
                out.push(character, origin);
            }
            starts_word = character.is_whitespace();
            ticker.tick()
        };
        let is_plain = || text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let Some(map) = self.character_map.as_ref().filter(|_| !is_plain()) else {
            return text.char_indices().try_for_each(|(at, c)| push(c, at..at + c.len_utf8()));
        };
        for (start, grapheme) in text.grapheme_indices(true) {
            ticker.tick()?;
            let whole = (grapheme.len() < LONG_GRAPHEME).then(|| map.transform(grapheme));
            if let Some(mapped) = whole.flatten() {
                mapped.chars().try_for_each(|c| push(c, start..start + grapheme.len()))?;
                continue;
            }
            for (at, character) in grapheme.char_indices() {
                let origin = start + at..start + at + character.len_utf8();
                let part = &text[origin.clone()];
                let mapped = map.transform(part).unwrap_or(part);
                mapped.chars().try_for_each(|c| push(c, origin.clone()))?;
            }
        }
        Ok(())
    }

    /// The forward pass of the Viterbi algorithm. It runs to the word's end, or to a byte at which
    /// every possible split has a boundary.
    fn fill_lattice(
        &self,
        word: &str,
        score: f64,
        lattice: &mut Vec<Path>,
        ticker: &Ticker,
    ) -> Result<()> {
        lattice.clear();
        lattice.push(Path { score, ..Path::default() });
        for (at, character) in word.char_indices() {
            ticker.tick()?;
            let here = lattice[at];
            if at >= SETTLE_AFTER && at + 1 == lattice.len() && here.id != self.unknown {
                break;
            }
            let mut offer = |len: usize, id: u32, piece_score: f64| {
                if lattice.len() <= at + len {
                    lattice.resize(at + len + 1, Path::default());
                }
                let (best, score) = (&mut lattice[at + len], piece_score + here.score);
                if best.len == 0 || score > best.score {
                    *best = Path { score, len: len as u32, id };
                }
            };
            let mut is_known = false;
            self.trie.prefixes(Trie::ROOT, &word.as_bytes()[at..], |len, id| {
                is_known |= len == character.len_utf8();
                offer(len, id, self.scores[id as usize]);
            });
            if !is_known {
                offer(character.len_utf8(), self.unknown, self.unknown_score);
            }
        }
        Ok(())
    }

    /// Lists the best split's pieces from last to first. Neighbouring unknown pieces become one.
    fn best_pieces(&self, lattice: &[Path], pieces: &mut Vec<(u32, Range<usize>)>) {
        pieces.clear();
        let mut end = lattice.len() - 1;
        while end > 0 {
            let Path { len, id, .. } = lattice[end];
            let start = end - len as usize;
            match pieces.last_mut() {
                Some((NO_ID, later)) if id == self.unknown => later.start = start,
                _ => pieces.push((if id == self.unknown { NO_ID } else { id }, start..end)),
            }
            end = start;
        }
    }
}
