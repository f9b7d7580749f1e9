//! Turns texts into token numbers, on one thread. A text is cut into *chunks*, which are roughly
//! words with their leading space. Most chunks repeat, so their tokens are cached.

use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::Ticker;
use super::lexicon::Lexicon;
use super::source::Tokens;
use super::tokenizer::{Native, Part, Place, Scratch, Token, Tokenizer, in_row};
use super::word_cache::{Key, WordCache};
use crate::error::Result;
use crate::simd::prefetch;
use crate::text::bytes::{BLOCK, blocks, mask, packed, positions};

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
    bytes: &'t [u8],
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

    /// Adds the chunks' numbers, until it meets a chunk that is not in the cache. It returns that.
    #[inline(never)]
    fn extend_from_cache<'c, 't>(
        &mut self,
        cache: &WordCache,
        chunks: &mut std::slice::Iter<'c, Chunk<'t>>,
    ) -> Option<&'c Chunk<'t>> {
        // As a local variable, the list keeps its length in a register.
        let (mut all, ends) = (std::mem::take(&mut self.all), &mut self.ends[..]);
        let unknown = chunks.find(|chunk| {
            let is_known = cache.find(chunk.key, chunk.hash, &mut all);
            ends[chunk.position] = all.len();
            !is_known
        });
        self.all = all;
        unknown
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
    /// The entries that this reader has reserved in `cache`.
    room: usize,
    ahead: Vec<Chunk<'a>>,
    /// The text followed by spaces, so that [`BLOCK`] bytes can be read at any position.
    padded: Vec<u8>,
    scratch: Scratch,
    first_row: usize,
    numbers: Numbers,
}

/// The key of the chunk in `span`. Its last byte holds the chunk's place, and its length unless it
/// is hashed.
#[inline(always)]
fn key_of(padded: &[u8], span: Range<usize>, place: Place) -> Key {
    let content = match padded[span.start..].first_chunk() {
        Some(&window) if span.len() < WINDOW => packed(window, span.len()),
        _ => xxh3_128(&padded[span]) >> 8,
    };
    let key = content | (place as u128 + 1) << 124;
    [key as u64, (key >> 64) as u64]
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
            room: 0,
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
        self.padded.extend_from_slice(&[b' '; BLOCK]);
        let mut start = 0;
        for (first, within) in blocks(text.len()) {
            let (padded, cache, ahead) = (&self.padded[..], &*self.cache, &mut self.ahead);
            let block = padded[first..].first_chunk().expect("padded");
            let spaces = mask(block, |byte| byte == b' ') & within & !u64::from(first == 0);
            for end in positions(spaces).map(|at| first + at) {
                if padded[end - 1].is_ascii_graphic()
                    || end == text.len()
                    || text[..end].ends_with(|last| native.ends_chunk(last))
                {
                    let (key, bytes) =
                        (key_of(padded, start..end, place), &text.as_bytes()[start..end]);
                    ahead.push(Chunk { key, hash: cache.prefetch_slot(key), bytes, position });
                    (start, place) = (end, Place::AfterWord);
                }
            }
            if self.ahead.len() >= CHUNKS_AHEAD {
                self.look_up(native, ticker)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn look_up(&mut self, native: &Native, ticker: &Ticker) -> Result<()> {
        let mut ahead = std::mem::take(&mut self.ahead);
        let mut chunks = ahead.iter();
        while let Some(chunk) = self.numbers.extend_from_cache(&self.cache, &mut chunks) {
            let row = self.first_row + chunk.position;
            self.learn(native, chunk, ticker).map_err(|error| in_row(error, row))?;
            self.numbers.ends[chunk.position] = self.numbers.all.len();
        }
        ahead.clear();
        self.ahead = ahead;
        ticker.tick()
    }

    #[inline(never)]
    fn learn(&mut self, native: &Native, chunk: &Chunk, ticker: &Ticker) -> Result<()> {
        let Self { lexicon, cache, room, scratch, numbers: Numbers { all, .. }, .. } = self;
        let (before, text) = (all.len(), str::from_utf8(chunk.bytes).expect("cut at spaces"));
        let emit = &mut |token: Token| all.push(lexicon.number_of(native, &token));
        if native.chunks_hold_added_tokens() {
            native.split(text, scratch, ticker, emit)?;
        } else {
            native.split_plain(text, place_in(chunk.key), scratch, ticker, emit)?;
        }
        if text.len() <= LONGEST_CACHED && !cache.insert(chunk.key, &all[before..], room) {
            (*cache, *room) = (lexicon.word_cache(Some(cache)), 0);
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
