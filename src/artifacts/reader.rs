//! Turns texts into token numbers, on one thread. A text is cut into *chunks*, which are roughly
//! words with their leading space. Most chunks repeat, so their tokens are cached.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::Ticker;
use super::lexicon::Lexicon;
use super::source::Tokens;
use super::tokenizer::{Native, Part, Place, Scratch, Token, Tokenizer, in_row};
use super::word_cache::{Key, WordCache};
use crate::error::Result;
use crate::simd::prefetch;

/// A chunk of fewer bytes than this is its own cache key, and a longer one is known by its hash.
const WINDOW: usize = 16;
const LONGEST_CACHED: usize = 128;
/// The cache slots of this many chunks are prefetched before the first one is looked up.
const CHUNKS_AHEAD: usize = 64;
const BYTES_AHEAD: usize = 1024;

/// A chunk that waits for its cache slot.
#[derive(Clone, Copy, Default)]
struct Chunk<'t> {
    key: Key,
    hash: usize,
    text: &'t str,
    /// Its text's position in [`Numbers::ends`].
    position: usize,
}

/// The token numbers of several texts.
#[derive(Default, Clone)]
pub struct Numbers {
    all: Vec<u32>,
    /// Where each text's numbers end. It is zero for a text without a chunk.
    ends: Vec<usize>,
}

impl Numbers {
    pub fn by_text(&self) -> impl Iterator<Item = &[u32]> {
        let mut end = 0;
        self.ends.iter().map(move |&own_end| {
            let start = end;
            end = own_end.max(start);
            &self.all[start..end]
        })
    }

    fn push(&mut self, position: usize, number: u32) {
        self.all.push(number);
        self.ends[position] = self.all.len();
    }
}

/// Because of its cache, a lexicon must always be filled by the same tokenizer.
pub struct Reader<'a> {
    lexicon: &'a Lexicon,
    cache: Arc<WordCache>,
    ahead: Vec<Chunk<'a>>,
    /// The text followed by spaces, so that [`WINDOW`] bytes can be read at any position.
    padded: Vec<u8>,
    scratch: Scratch,
    first_row: usize,
    numbers: Numbers,
}

#[inline(always)]
fn window_at(padded: &[u8], at: usize) -> u128 {
    u128::from_le_bytes(*padded[at..].first_chunk().unwrap_or(&[0; WINDOW]))
}

/// Returns the position of the first space after the window's first byte, or [`WINDOW`] if there is
/// none.
#[inline(always)]
fn next_space(window: u128) -> usize {
    const ONES: u128 = u128::MAX / 255;
    let differences = (window ^ (ONES * b' ' as u128)) | 0xFF;
    let zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
    zero_bytes.trailing_zeros() as usize / 8
}

/// The length and the key of the chunk at `start`. The key's last byte holds the chunk's place, and
/// its length unless it is hashed.
#[inline(always)]
fn chunk_at(
    native: &Native,
    (text, padded): (&str, &[u8]),
    start: usize,
    place: Place,
) -> (usize, Key) {
    let window = window_at(padded, start);
    let mut end = start + next_space(window);
    let is_end = |end: usize| {
        padded[end - 1].is_ascii_graphic() || text[..end].ends_with(|last| native.ends_chunk(last))
    };
    while end < text.len() && !(padded[end] == b' ' && is_end(end)) {
        end += next_space(window_at(padded, end));
    }
    let len = end - start;
    let content = match len {
        ..WINDOW => window & ((1 << (8 * len)) - 1) | (len as u128) << 120,
        _ => xxh3_128(&padded[start..end]) >> 8,
    };
    let key = content | (place as u128 + 1) << 124;
    (len, [key as u64, (key >> 64) as u64])
}

fn place_in(key: Key) -> Place {
    [Place::AfterWord, Place::TextStart, Place::AfterAddedToken][(key[1] >> 60) as usize - 1]
}

impl<'a> Reader<'a> {
    pub fn new(lexicon: &'a Lexicon) -> Self {
        let (ahead, padded, scratch, first_row, numbers) = Default::default();
        Self {
            lexicon,
            cache: lexicon.word_cache(None),
            ahead,
            padded,
            scratch,
            first_row,
            numbers,
        }
    }

    /// Returns the token numbers of `texts`, which are the rows from `first_row` on.
    pub fn read(
        &mut self,
        tokens: Tokens,
        first_row: usize,
        texts: impl ExactSizeIterator<Item = &'a str>,
        ticker: &Ticker,
    ) -> Result<&Numbers> {
        self.first_row = first_row;
        self.ahead.clear();
        self.numbers.all.clear();
        self.numbers.ends.clear();
        self.numbers.ends.resize(texts.len(), 0);
        for (position, text) in texts.enumerate() {
            let mut push = |token: &str| {
                if !token.is_empty() {
                    self.numbers.push(position, self.lexicon.number(token));
                }
            };
            let row = first_row + position;
            match tokens {
                Tokens::From(Tokenizer::Native(native)) => {
                    self.queue_text(native, text, position, ticker)
                }
                Tokens::From(full) => {
                    full.split(text, row, &mut self.scratch, ticker, &mut |token| {
                        push(token.text())
                    })
                }
                Tokens::Given(rows, given) => rows.get(row).try_for_each(|index| {
                    push(given.get(index));
                    ticker.tick()
                }),
            }?;
        }
        if let Tokens::From(Tokenizer::Native(native)) = tokens {
            self.look_up(native, ticker)?;
        }
        Ok(&self.numbers)
    }

    #[inline]
    fn queue_text(
        &mut self,
        native: &Native,
        text: &'a str,
        position: usize,
        ticker: &Ticker,
    ) -> Result<()> {
        if native.chunks_hold_added_tokens() {
            return self.queue_chunks(native, (text, Place::AfterWord), position, ticker);
        }
        native.added.split(text, ticker, &mut |part| match part {
            Part::Plain(span) => {
                let place = if native.minds_place() {
                    Place::of_part(span.start)
                } else {
                    Place::AfterWord
                };
                self.queue_chunks(native, (&text[span], place), position, ticker)
            }
            Part::Added(token) => {
                self.look_up(native, ticker)?;
                self.numbers.push(position, self.lexicon.number_of(native, &token));
                Ok(())
            }
        })
    }

    fn queue_chunks(
        &mut self,
        native: &Native,
        (text, mut place): (&'a str, Place),
        position: usize,
        ticker: &Ticker,
    ) -> Result<()> {
        prefetch(text.as_ptr().wrapping_add(BYTES_AHEAD));
        self.padded.clear();
        self.padded.extend_from_slice(text.as_bytes());
        self.padded.extend_from_slice(&[b' '; WINDOW]);
        let mut start = 0;
        while start < text.len() {
            let (len, key) = chunk_at(native, (text, &self.padded), start, place);
            let hash = self.cache.prefetch_slot(key);
            self.ahead.push(Chunk { key, hash, text: &text[start..start + len], position });
            (start, place) = (start + len, Place::AfterWord);
            if self.ahead.len() == CHUNKS_AHEAD {
                self.look_up(native, ticker)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn look_up(&mut self, native: &Native, ticker: &Ticker) -> Result<()> {
        let mut ahead = std::mem::take(&mut self.ahead);
        for chunk in &ahead {
            if !self.cache.find(chunk.key, chunk.hash, &mut self.numbers.all) {
                let row = self.first_row + chunk.position;
                self.learn(native, chunk, ticker).map_err(|error| in_row(error, row))?;
            }
            self.numbers.ends[chunk.position] = self.numbers.all.len();
        }
        ahead.clear();
        self.ahead = ahead;
        ticker.tick()
    }

    #[inline(never)]
    fn learn(&mut self, native: &Native, chunk: &Chunk, ticker: &Ticker) -> Result<()> {
        let Self { lexicon, cache, scratch, numbers: Numbers { all, .. }, .. } = self;
        let before = all.len();
        let emit = &mut |token: Token| all.push(lexicon.number_of(native, &token));
        if native.chunks_hold_added_tokens() {
            native.split(chunk.text, scratch, ticker, emit)?;
        } else {
            native.split_plain(chunk.text, place_in(chunk.key), scratch, ticker, emit)?;
        }
        if chunk.text.len() <= LONGEST_CACHED && !cache.insert(chunk.key, &all[before..]) {
            *cache = lexicon.word_cache(Some(cache));
        }
        Ok(())
    }
}

/// Returns each text's tokens exactly as the counter reads them, cache included. Tests use it to
/// check a tokenizer.
pub fn tokenize<'a>(
    tokenizer: &Tokenizer,
    texts: impl ExactSizeIterator<Item = &'a str>,
    ticker: &Ticker,
) -> Result<Vec<Vec<String>>> {
    let (mut lexicon, texts) = (Lexicon::new(Default::default()), Vec::from_iter(texts));
    let numbers = Reader::new(&lexicon)
        .read(Tokens::From(tokenizer), 0, texts.iter().copied(), ticker)?
        .clone();
    let tokens = lexicon.tokens();
    let spell = |row: &[u32]| row.iter().map(|&n| tokens[n as usize].to_owned()).collect();
    Ok(numbers.by_text().map(spell).collect())
}
