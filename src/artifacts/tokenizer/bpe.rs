//! GPT-2's and RoBERTa's pipeline: words by a fixed pattern, then byte pair encoding.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::LazyLock;

use hashbrown::HashMap;
use tokenizers::utils::SysRegex;

use super::{Emit, NO_ID, Scratch, Token};
use crate::artifacts::Ticker;
use crate::error::Result;
use crate::parallel::Pool;
use crate::ragged::TextsBuf;
use crate::text::class_memo::ClassMemo;

const LETTER: u8 = 0;
const NUMBER: u8 = 1;
const SPACE: u8 = 2;
const OTHER: u8 = 3;
const CONTRACTIONS: [&str; 7] = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d"];
/// For a word of up to this many bytes, a linear scan finds the next merge faster than a heap.
const SCANNED: usize = 24;

#[derive(Clone, Copy)]
struct Merge {
    rank: u32,
    id: u32,
}

const NO_MERGE: Merge = Merge { rank: u32::MAX, id: 0 };

/// A token that may still be merged, stored at the position of its first byte.
#[derive(Clone, Copy)]
struct Symbol {
    id: u32,
    previous: u32,
    next: u32,
    with_next: Merge,
}

#[derive(Default)]
pub struct Merging {
    symbols: Vec<Symbol>,
    /// Each item has a merge's rank in its high half and its position in its low half, so the
    /// lowest rank comes first and the leftmost wins a tie.
    queue: BinaryHeap<Reverse<u64>>,
}

pub struct Bpe {
    vocabulary: TextsBuf,
    byte_ids: [u32; 256],
    merges: HashMap<(u32, u32), Merge>,
    /// For each pair of neighbouring bytes: their own merge, and whether any merge joins a token
    /// that ends in the first to one that starts with the second.
    junctions: Vec<(Merge, bool)>,
    /// The short words whose merges end in a single token. Most words in a text are such words.
    whole_words: HashMap<ShortKey, u32>,
    add_prefix_space: bool,
    /// Character classes come from the `tokenizers` crate's regex engine, because its Unicode
    /// version decides what counts as a letter.
    class_patterns: [SysRegex; 3],
}

/// The printable characters that stand for the 256 bytes in a byte-level vocabulary.
pub fn byte_alphabet() -> [char; 256] {
    let mut stand_ins = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        byte @ (b'!'..=b'~' | 0xA1..=0xAC | 0xAE..) => char::from(byte),
        _ => stand_ins.next().unwrap_or_default(),
    })
}

/// The reverse of [`byte_alphabet`].
fn byte_of(character: char) -> Option<u8> {
    static BYTES: LazyLock<[Option<u8>; 512]> = LazyLock::new(|| {
        let mut bytes = [None; 512];
        byte_alphabet()
            .into_iter()
            .zip(0..=255)
            .for_each(|(it, byte)| bytes[it as usize] = Some(byte));
        bytes
    });
    *BYTES.get(character as usize)?
}

/// Up to 15 bytes and their length. As a `u128`, its alignment would make the table half larger.
type ShortKey = [u32; 4];

#[inline]
fn short_key(word: &[u8]) -> Option<ShortKey> {
    let append = |key: u128, &byte: &u8| key << 8 | u128::from(byte);
    (word.len() < 16).then(|| bytemuck::cast(word.iter().fold(word.len() as u128, append)))
}

impl Bpe {
    pub fn new(
        vocabulary: TextsBuf,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        add_prefix_space: bool,
    ) -> Option<Self> {
        let ids: HashMap<&str, u32> = vocabulary.view().iter().zip(0..).collect();
        let byte_ids =
            byte_alphabet().map(|it| *ids.get(it.to_string().as_str()).unwrap_or(&NO_ID));
        let mut merges = HashMap::with_capacity(pairs.len());
        let mut junctions = vec![(NO_MERGE, false); 1 << 16];
        for ((left, right), rank) in pairs.iter().zip(0..) {
            let (left, right) = (left.as_ref(), right.as_ref());
            let merge = Merge { rank, id: *ids.get([left, right].concat().as_str())? };
            merges.insert((*ids.get(left)?, *ids.get(right)?), merge);
            let last = usize::from(byte_of(left.chars().next_back()?)?);
            let first = usize::from(byte_of(right.chars().next()?)?);
            let own = merges.get(&(byte_ids[last], byte_ids[first]));
            junctions[last << 8 | first] = (own.copied().unwrap_or(NO_MERGE), true);
        }
        drop(ids);
        let pattern = |pattern| SysRegex::new(pattern).ok();
        let class_patterns = [pattern(r"\p{L}")?, pattern(r"\p{N}")?, pattern(r"\s")?];
        let whole_words = HashMap::new();
        let mut model = Self {
            vocabulary,
            byte_ids,
            merges,
            junctions,
            whole_words,
            add_prefix_space,
            class_patterns,
        };
        model.whole_words = model.find_whole_words();
        Some(model)
    }

    /// A word counts only if its merges really produce it. Being in the vocabulary is not enough.
    fn find_whole_words(&self) -> HashMap<ShortKey, u32> {
        let (pool, mut merging, mut word) = (Pool::new(1), Merging::default(), Vec::new());
        let ticker = Ticker::new(&pool);
        let as_whole = |token: &str| {
            word.clear();
            word.extend(token.chars().map_while(byte_of));
            let key = short_key(&word)?;
            self.merge(&word, &mut merging, &ticker).ok()?;
            let first = merging.symbols.first()?;
            (first.next as usize == word.len()).then_some((key, first.id))
        };
        self.vocabulary.view().iter().filter_map(as_whole).collect()
    }

    pub fn split(
        &self,
        text: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<()> {
        let Scratch { normalized, merging, bytes, .. } = scratch;
        let shift = usize::from(self.add_prefix_space && !text.starts_with(' '));
        let text = if shift == 0 {
            text
        } else {
            normalized.clear();
            normalized.text.extend([" ", text]);
            &normalized.text
        };
        let mut start = 0;
        while start < text.len() {
            let end = start + self.word_len(&text[start..]);
            let mut word = &text.as_bytes()[start..end];
            let is_known = |byte: &&u8| self.byte_ids[**byte as usize] != NO_ID;
            if !word.iter().all(|byte| is_known(&byte)) {
                // As in the crate, the bytes on both sides of an unknown one may then merge.
                bytes.clear();
                bytes.extend(word.iter().filter(is_known));
                word = bytes;
            }
            self.split_word(word, merging, ticker, |id, span| {
                let span = (start + span.start).saturating_sub(shift)..start + span.end - shift;
                emit(Token::listed(&self.vocabulary, id, span));
            })?;
            start = end;
        }
        Ok(())
    }

    pub fn has_every_byte(&self) -> bool {
        !self.byte_ids.contains(&NO_ID)
    }

    /// Splits a word from the `tokenizers` crate, which is spelt in the [`byte_alphabet`]. Emits
    /// nothing and returns false if the vocabulary lacks one of its characters.
    pub fn split_piece(
        &self,
        piece: &str,
        scratch: &mut Scratch,
        ticker: &Ticker,
        emit: Emit,
    ) -> Result<bool> {
        let Scratch { merging, bytes, .. } = scratch;
        bytes.clear();
        for character in piece.chars() {
            match byte_of(character).filter(|&byte| self.byte_ids[byte as usize] != NO_ID) {
                Some(byte) => bytes.push(byte),
                None => return Ok(false),
            }
        }
        self.split_word(bytes, merging, ticker, |id, _| {
            emit(Token::listed(&self.vocabulary, id, 0..0))
        })?;
        Ok(true)
    }

    #[inline]
    fn split_word(
        &self,
        word: &[u8],
        merging: &mut Merging,
        ticker: &Ticker,
        mut emit: impl FnMut(u32, Range<usize>),
    ) -> Result<()> {
        if let Some(&id) = short_key(word).and_then(|key| self.whole_words.get(&key)) {
            emit(id, 0..word.len());
            return ticker.tick();
        }
        let mut start = 0;
        while start < word.len() {
            // Split the word wherever no merge can cross, which keeps long words fast.
            let joins = |pair: &&[u8]| self.junction(pair[0], pair[1]).1;
            let len = 1 + word[start..].windows(2).take_while(joins).count();
            self.merge(&word[start..start + len], merging, ticker)?;
            let mut at = 0;
            while let Some(&Symbol { id, next, .. }) = merging.symbols.get(at) {
                ticker.tick()?;
                emit(id, start + at..start + next as usize);
                at = next as usize;
            }
            start += len;
        }
        Ok(())
    }

    #[inline]
    fn class(&self, character: char) -> u8 {
        static MEMO: ClassMemo = ClassMemo::new();
        MEMO.get(character, |character| {
            let text = character.to_string();
            let matches = |pattern: &SysRegex| pattern.find_iter(&text).next().is_some();
            let found = self.class_patterns.iter().position(matches);
            found.map_or(OTHER, |index| [LETTER, NUMBER, SPACE][index])
        })
    }

    /// Returns the length of the first word. A word is a contraction, a run of one character class
    /// after at most one space, or a run of white space.
    fn word_len(&self, text: &str) -> usize {
        if text.starts_with('\'')
            && let Some(contraction) = CONTRACTIONS.iter().find(|c| text.starts_with(**c))
        {
            return contraction.len();
        }
        let body = text.strip_prefix(' ').unwrap_or(text);
        let class = body.chars().next().map_or(SPACE, |first| self.class(first));
        let rest = body.trim_start_matches(|character| self.class(character) == class);
        let run = &text[..text.len() - rest.len()];
        match run.char_indices().next_back() {
            // The last white space before a word is left for that word.
            Some((last, _)) if class == SPACE && last > 0 && !rest.is_empty() => last,
            _ => run.len(),
        }
    }

    #[inline]
    fn junction(&self, left: u8, right: u8) -> (Merge, bool) {
        self.junctions[usize::from(left) << 8 | usize::from(right)]
    }

    fn merge(&self, word: &[u8], merging: &mut Merging, ticker: &Ticker) -> Result<()> {
        let Merging { symbols, queue } = merging;
        let entry = |merge: Merge, at: usize| u64::from(merge.rank) << 32 | at as u64;
        let is_queued = |merge: Merge| word.len() > SCANNED && merge.rank != NO_MERGE.rank;
        symbols.clear();
        queue.clear();
        for (at, &byte) in word.iter().enumerate() {
            ticker.tick()?;
            let with_next = word.get(at + 1).map_or(NO_MERGE, |&next| self.junction(byte, next).0);
            let (previous, next) = ((at as u32).wrapping_sub(1), at as u32 + 1);
            symbols.push(Symbol { id: self.byte_ids[byte as usize], previous, next, with_next });
            if is_queued(with_next) {
                queue.push(Reverse(entry(with_next, at)));
            }
        }
        loop {
            ticker.tick()?;
            let best = if word.len() > SCANNED {
                queue.pop().map(|best| best.0)
            } else {
                symbols.iter().enumerate().map(|(at, symbol)| entry(symbol.with_next, at)).min()
            };
            let Some(best) = best.filter(|&best| best < entry(NO_MERGE, 0)) else { return Ok(()) };
            let at = best as u32 as usize;
            let left = symbols[at];
            if entry(left.with_next, at) != best {
                continue;
            }
            let right = &mut symbols[left.next as usize];
            right.with_next = NO_MERGE;
            let next = right.next;
            symbols[at] = Symbol { id: left.with_next.id, next, with_next: NO_MERGE, ..left };
            if let Some(after) = symbols.get_mut(next as usize) {
                after.previous = at as u32;
            }
            for (first, second) in [(left.previous as usize, at), (at, next as usize)] {
                if let (Some(a), Some(b)) = (symbols.get(first), symbols.get(second)) {
                    let merge = self.merges.get(&(a.id, b.id)).copied().unwrap_or(NO_MERGE);
                    symbols[first].with_next = merge;
                    if is_queued(merge) {
                        queue.push(Reverse(entry(merge, first)));
                    }
                }
            }
        }
    }
}
