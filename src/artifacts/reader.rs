//! Turns a text into token numbers, on one thread. The text is cut into *chunks*, which are roughly
//! words with their leading space. Most chunks repeat, so their tokens are cached.

use hashbrown::HashMap;

use super::Ticker;
use super::lexicon::Lexicon;
use super::source::Tokens;
use super::tokenizer::{Native, Part, Place, Scratch, Token, Tokenizer, in_row};
use super::word_cache::{Entry, INLINE, WordCache};
use crate::error::Result;

/// A chunk of fewer bytes than this is its own cache key, with its length and its place in the
/// last byte.
const WINDOW: usize = 16;
const LONGEST_CACHED: usize = 64;
/// These limits keep a thread's cache near 20 MB. A full cache is emptied.
const MOST_SHORT: usize = 220_000;
const MOST_LONG: usize = 50_000;
const MOST_SPILLED: usize = 1 << 20;
/// The cache slots of this many chunks are prefetched before the first one is looked up.
const CHUNKS_AHEAD: usize = 16;

#[derive(Clone, Copy, Default)]
struct Chunk {
    /// The cache key, or zero for a chunk of [`WINDOW`] bytes or more.
    key: u128,
    hash: usize,
    len: usize,
}

#[derive(Default)]
pub struct Reader {
    short: WordCache,
    /// One for each place.
    long: [HashMap<Box<str>, Entry>; 3],
    spilled: Vec<u32>,
    ahead: [Chunk; CHUNKS_AHEAD],
    /// The text followed by spaces, so that [`WINDOW`] bytes can be read at any position.
    padded: Vec<u8>,
    /// Maps the tokenizer's id to the token's number plus one. Zero means not seen yet.
    known: Vec<u32>,
    scratch: Scratch,
}

#[inline]
fn number(known: &mut [u32], lexicon: &Lexicon, token: Token) -> u32 {
    let Some(slot) = known.get_mut(token.id as usize) else { return lexicon.number(token.text()) };
    if *slot == 0 {
        *slot = lexicon.number(token.text()) + 1;
    }
    *slot - 1
}

/// Returns the position of the first space after the window's first byte, or [`WINDOW`] if there is
/// none.
#[inline]
fn next_space(window: u128) -> usize {
    const ONES: u128 = u128::MAX / 255;
    let differences = (window ^ (ONES * b' ' as u128)) | 0xFF;
    let zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
    zero_bytes.trailing_zeros() as usize / 8
}

impl Reader {
    /// Fills `out` with a text's token numbers. Because of its cache, a reader must always be used
    /// with the same tokenizer and lexicon.
    pub fn read(
        &mut self,
        tokens: Tokens,
        (row, text): (usize, &str),
        lexicon: &Lexicon,
        ticker: &Ticker,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        out.clear();
        let mut push = |token: &str| {
            if !token.is_empty() {
                out.push(lexicon.number(token));
            }
        };
        match tokens {
            Tokens::From(Tokenizer::Native(native)) => {
                if self.known.len() != native.id_count {
                    self.known = vec![0; native.id_count];
                }
                native.added.split(text, ticker, &mut |part| match part {
                    Part::Plain(span) => {
                        let place = if native.minds_place() {
                            Place::of_part(span.start)
                        } else {
                            Place::AfterWord
                        };
                        let read =
                            self.read_plain(native, (&text[span], place), lexicon, ticker, out);
                        read.map_err(|error| in_row(error, row))
                    }
                    Part::Added(token) => {
                        out.push(number(&mut self.known, lexicon, token));
                        Ok(())
                    }
                })
            }
            Tokens::From(full) => {
                full.split(text, row, &mut self.scratch, ticker, &mut |token| push(token.text()))
            }
            Tokens::Given(rows, given) => rows.get(row).try_for_each(|index| {
                push(given.get(index));
                ticker.tick()
            }),
        }
    }

    fn read_plain(
        &mut self,
        native: &Native,
        (text, first_place): (&str, Place),
        lexicon: &Lexicon,
        ticker: &Ticker,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        self.padded.clear();
        self.padded.extend_from_slice(text.as_bytes());
        self.padded.extend_from_slice(&[b' '; WINDOW]);
        let (mut start, mut prefetched) = (0, 0);
        let place = |start: usize| if start == 0 { first_place } else { Place::AfterWord };
        while start < text.len() {
            ticker.tick()?;
            let mut count = 0;
            while count < CHUNKS_AHEAD && prefetched < text.len() {
                let bytes = self.padded[prefetched..].first_chunk().unwrap_or(&[0; WINDOW]);
                let window = u128::from_le_bytes(*bytes);
                let mut len = next_space(window);
                if len == WINDOW || !bytes[len - 1].is_ascii_graphic() {
                    len = native.chunk_len(&text[prefetched..]);
                }
                let key = if len < WINDOW {
                    window & ((1 << (8 * len)) - 1)
                        | (len as u128 | (place(prefetched) as u128) << 4) << 120
                } else {
                    0
                };
                self.ahead[count] = Chunk { key, hash: self.short.prefetch_slot(key), len };
                (count, prefetched) = (count + 1, prefetched + len);
            }
            for index in 0..count {
                let Chunk { key, hash, len } = self.ahead[index];
                let cached = match key {
                    1.. => self.short.get(key, hash),
                    0 if len <= LONGEST_CACHED => {
                        self.long[place(start) as usize].get(&text[start..start + len])
                    }
                    0 => None,
                };
                match cached {
                    Some(entry) if entry.len as usize <= INLINE => {
                        // Copying a fixed number of values avoids a branch on the length.
                        let end = out.len() + entry.len as usize;
                        out.extend_from_slice(&entry.numbers);
                        out.truncate(end);
                    }
                    Some(entry) => {
                        let spilled = &self.spilled[entry.numbers[0] as usize..];
                        out.extend_from_slice(&spilled[..entry.len as usize]);
                    }
                    None => self.learn(
                        native,
                        (&text[start..start + len], key, place(start)),
                        lexicon,
                        ticker,
                        out,
                    )?,
                }
                start += len;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn learn(
        &mut self,
        native: &Native,
        (chunk, key, place): (&str, u128, Place),
        lexicon: &Lexicon,
        ticker: &Ticker,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        let before = out.len();
        native.split_plain(chunk, place, &mut self.scratch, ticker, &mut |token| {
            out.push(number(&mut self.known, lexicon, token));
        })?;
        if chunk.len() > LONGEST_CACHED {
            return Ok(());
        }
        if self.short.filled >= MOST_SHORT
            || self.long[place as usize].len() >= MOST_LONG
            || self.spilled.len() >= MOST_SPILLED
        {
            self.short.clear();
            self.long.iter_mut().for_each(HashMap::clear);
            self.spilled.clear();
        }
        let numbers = &out[before..];
        let mut entry = Entry { len: numbers.len() as u32, numbers: [0; INLINE] };
        if numbers.len() <= INLINE {
            entry.numbers[..numbers.len()].copy_from_slice(numbers);
        } else {
            entry.numbers[0] = self.spilled.len() as u32;
            self.spilled.extend_from_slice(numbers);
        }
        match key {
            0 => drop(self.long[place as usize].insert(chunk.into(), entry)),
            _ => self.short.insert(key, entry),
        }
        Ok(())
    }
}

/// Returns each text's tokens exactly as the counter reads them, cache included. Tests use it to
/// check a tokenizer.
pub fn tokenize<'a>(
    tokenizer: &Tokenizer,
    texts: impl Iterator<Item = &'a str>,
    ticker: &Ticker,
) -> Result<Vec<Vec<String>>> {
    let (mut reader, mut lexicon) = (Reader::default(), Lexicon::new(Default::default()));
    let mut rows = Vec::new();
    for text in texts.enumerate() {
        let mut numbers = Vec::new();
        reader.read(Tokens::From(tokenizer), text, &lexicon, ticker, &mut numbers)?;
        rows.push(numbers);
    }
    let tokens = lexicon.tokens();
    let spell = |row: Vec<u32>| row.iter().map(|&n| tokens[n as usize].to_owned()).collect();
    Ok(rows.into_iter().map(spell).collect())
}
