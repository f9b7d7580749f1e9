//! Small integer ids for strings.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::packed;
use crate::error::{Error, Result, require};
use crate::memory::{collected, make_room, with_room, zeros};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::sorting::sort_by;

/// Up to this length a string is compared and hashed as one integer.
const SHORT: usize = 15;
const BLOCK_ROWS: usize = 1 << 17;
const BUCKETS: usize = 32;

/// A short string's bytes and length, or a long string's hash with the top byte set.
type Key = [u64; 2];

/// Numbers distinct strings in the order of their first appearance.
#[derive(Default)]
pub struct Interner<'a> {
    ids: HashTable<(Key, u32)>,
    strings: Vec<&'a str>,
    hasher: RandomState,
}

impl<'a> Interner<'a> {
    #[inline]
    pub fn id(&mut self, string: &'a str) -> u32 {
        self.id_within(string, string)
    }

    /// Returns the id of a slice of `text`. It reads past the slice's end to avoid branching on its
    /// length, which the processor cannot predict for words.
    #[inline(always)]
    pub fn id_within(&mut self, text: &str, string: &'a str) -> u32 {
        let Self { ids, strings, hasher } = self;
        let is_short = string.len() <= SHORT;
        let key = if is_short {
            let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
            let bytes = text.as_bytes().get(start..).and_then(|rest| rest.first_chunk().copied());
            let bytes = bytes.unwrap_or_else(|| {
                let mut padded = [0; 16];
                padded[..string.len()].copy_from_slice(string.as_bytes());
                padded
            });
            bytemuck::cast(packed(bytes, string.len()))
        } else {
            [hasher.hash_one(string.as_bytes()), u64::MAX]
        };
        let hash = |key: Key| hasher.hash_one((key[0], key[1]));
        let is_it = |&(other, id): &(Key, u32)| {
            (other[0] ^ key[0]) | (other[1] ^ key[1]) == 0
                && (is_short || strings[id as usize] == string)
        };
        if let Some(&(_, id)) = ids.find(hash(key), is_it) {
            return id;
        }
        let id = strings.len() as u32;
        ids.insert_unique(hash(key), (key, id), |&(key, _)| hash(key));
        strings.push(string);
        id
    }

    /// Lets `more` new strings be numbered without an allocation that could abort.
    pub fn make_room(&mut self, more: usize) -> Result<()> {
        let hash = |(key, _): &(Key, u32)| self.hasher.hash_one((key[0], key[1]));
        self.ids.try_reserve(more, hash).map_err(|_| Error::OutOfMemory)?;
        make_room(&mut self.strings, more)
    }

    pub fn strings(&self) -> &[&'a str] {
        &self.strings
    }

    pub fn clear(&mut self) {
        // Clearing takes time in proportion to the capacity, so one huge task must not slow the
        // rest.
        if self.ids.capacity() > 1024 {
            self.ids = HashTable::new();
        }
        self.ids.clear();
        self.strings.clear();
    }
}

/// Numbers the strings in some `rows` as they are met. Also returns each code's first row.
fn numbered(
    pool: &Pool,
    texts: Texts,
    mut rows: impl ExactSizeIterator<Item = u32>,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut interner = Interner::default();
    let (mut codes, mut first_rows) = (with_room(rows.len())?, Vec::new());
    let mut last = (None, 0);
    for places in ranges(rows.len(), 1 << 10) {
        if places.start % (1 << 16) == 0 {
            pool.check()?;
        }
        interner.make_room(places.len())?;
        make_room(&mut first_rows, places.len())?;
        for row in rows.by_ref().take(places.len()) {
            // Files often list a task's answers together.
            let text = texts.get(row as usize);
            if last.0 != Some(text) {
                last = (Some(text), interner.id_within(texts.joined(), text));
                if last.1 as usize == first_rows.len() {
                    first_rows.push(row);
                }
            }
            codes.push(last.1);
        }
    }
    Ok((codes, first_rows))
}

/// Returns each code's place in the wanted order, and the first rows in that order.
fn ranked(pool: &Pool, texts: Texts, firsts: &[u32], sorted: bool) -> Result<(Vec<u32>, Vec<u32>)> {
    let order = if sorted {
        sorted_order(pool, &collected(firsts.iter().map(|&row| texts.get(row as usize)))?)?
    } else {
        let mut pairs = collected(firsts.iter().copied().zip(0..firsts.len() as u32))?;
        sort_by(pool, &mut pairs, Ord::cmp)?;
        collected(pairs.iter().map(|pair| pair.1))?
    };
    let mut ranks = zeros(order.len())?;
    order.iter().enumerate().for_each(|(place, &code)| ranks[code as usize] = place as u32);
    Ok((ranks, collected(order.iter().map(|&code| firsts[code as usize]))?))
}

/// Gives equal strings the same integer code. Returns each row's code and each code's first row.
/// With `sorted`, the codes follow the strings' order, and otherwise that of their first rows.
pub fn factorize(pool: &Pool, texts: Texts, sorted: bool) -> Result<(Vec<u32>, Vec<u32>)> {
    require(texts.len() < u32::MAX as usize, "under 2^32 rows")?;
    if pool.threads() > 1 && texts.len() > 2 * BLOCK_ROWS {
        return factorize_in_blocks(pool, texts, sorted, BLOCK_ROWS);
    }
    let (mut codes, first_rows) = numbered(pool, texts, 0..texts.len() as u32)?;
    if !sorted {
        return Ok((codes, first_rows));
    }
    let (ranks, first_rows) = ranked(pool, texts, &first_rows, true)?;
    codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    Ok((codes, first_rows))
}

/// Each block of rows is numbered alone. A hash then spreads the blocks' distinct strings over
/// some buckets, and each bucket is numbered alone too.
fn factorize_in_blocks(
    pool: &Pool,
    texts: Texts,
    sorted: bool,
    size: usize,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut codes = zeros(texts.len())?;
    let blocks =
        pool.map(ranges(texts.len(), size).zip(codes.chunks_mut(size)), |(rows, out)| {
            let (own, firsts) = numbered(pool, texts, rows.start as u32..rows.end as u32)?;
            out.copy_from_slice(&own);
            let groups =
                buckets(firsts.iter().map(|&row| texts.get(row as usize)), BUCKETS as u32)?;
            let rows =
                (0..BUCKETS).flat_map(|it| groups.rows(it)).map(|&code| firsts[code as usize]);
            Ok((rows.collect::<Vec<_>>(), groups))
        })?;
    let found = pool.map(0..BUCKETS, |bucket| {
        let (mut rows, mut starts) = (Vec::new(), Vec::new());
        for (firsts, groups) in &blocks {
            let own = &firsts[groups.span(bucket..bucket + 1)];
            starts.push(rows.len());
            make_room(&mut rows, own.len())?;
            rows.extend_from_slice(own);
        }
        Ok((numbered(pool, texts, rows.into_iter())?, starts))
    })?;
    let firsts: Vec<u32> = found.iter().flat_map(|((_, firsts), _)| firsts).copied().collect();
    let (ranks, first_rows) = ranked(pool, texts, &firsts, sorted)?;
    pool.map(blocks.iter().zip(codes.chunks_mut(size)).enumerate(), |(block, (own, codes))| {
        let (mut new, mut before) = (vec![0; own.0.len()], 0);
        for (bucket, ((in_bucket, firsts), starts)) in found.iter().enumerate() {
            for (&old, &code) in own.1.rows(bucket).iter().zip(&in_bucket[starts[block]..]) {
                new[old as usize] = ranks[before + code as usize];
            }
            before += firsts.len();
        }
        codes.iter_mut().for_each(|code| *code = new[*code as usize]);
        Ok(())
    })?;
    Ok((codes, first_rows))
}

/// Groups rows by a hash of their id that is the same in every process and release.
pub fn buckets<'a>(ids: impl ExactSizeIterator<Item = &'a str>, count: u32) -> Result<Groups> {
    let bucket = |id: &str| (((xxh3_64(id.as_bytes()) >> 32) * u64::from(count)) >> 32) as u32;
    let mut codes = with_room(ids.len())?;
    codes.extend(ids.map(bucket));
    Groups::new(&codes, count as usize)
}

/// Ids often share a long prefix, such as a URL. The eight bytes after that prefix decide most
/// comparisons, so the strings themselves are seldom read.
pub fn sorted_order(pool: &Pool, strings: &[&str]) -> Result<Vec<u32>> {
    require(strings.len() < u32::MAX as usize, "under 2^32 rows")?;
    let first = strings.first().map_or(&[][..], |first| first.as_bytes());
    let shared = strings.iter().fold(first.len(), |shared, string| {
        if string.as_bytes().starts_with(&first[..shared]) {
            return shared;
        }
        first.iter().zip(string.bytes()).take_while(|(a, b)| **a == *b).count()
    });
    let key = |string: &str| {
        let mut key = [0; 8];
        key.iter_mut().zip(&string.as_bytes()[shared..]).for_each(|(to, from)| *to = *from);
        u64::from_be_bytes(key)
    };
    let mut keyed: Vec<(u64, u32)> = with_room(strings.len())?;
    keyed.extend(strings.iter().map(|string| key(string)).zip(0..));
    if pool.threads() > 1 {
        sort_by(pool, &mut keyed, |a, b| a.0.cmp(&b.0))?;
    } else {
        keyed.sort_unstable_by_key(|(key, _)| *key);
    }
    for run in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
        run.sort_unstable_by_key(|(_, code)| strings[*code as usize]);
    }
    Ok(keyed.into_iter().map(|(_, code)| code).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ragged::TextsBuf;

    #[test]
    fn an_id_depends_on_the_string_alone() {
        let text = "a\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0a\0bbbbbbbbbbbbbbbbbbbbbba\0";
        let mut interner = Interner::default();
        for (start, end) in (0..=text.len()).flat_map(|end| (0..=end).map(move |at| (at, end))) {
            let string = &text[start..end];
            let id = interner.id_within(text, string);
            assert_eq!(interner.strings()[id as usize], string);
            assert_eq!([interner.id(string), interner.id_within("elsewhere", string)], [id; 2]);
        }
    }

    #[test]
    fn blocks_give_the_codes_of_the_whole() {
        let mut random = fastrand::Rng::with_seed(0);
        for (distinct, sorted) in [(3, true), (900, true), (900, false), (1 << 20, false)] {
            let mut id = || random.u32(..distinct).to_string().repeat(random.usize(..7));
            let column: TextsBuf = (0..5000).map(|_| id()).collect();
            let whole = factorize(&Pool::new(1), column.view(), sorted);
            assert_eq!(factorize_in_blocks(&Pool::new(3), column.view(), sorted, 300), whole);
        }
    }

    #[test]
    fn sorted_codes_follow_the_strings() {
        let ids = ["id-b", "id-a\0", "id-b", "id-a", "id-0123456789z", "id-0123456789a", "id-"];
        let column: TextsBuf = ids.into_iter().collect();
        let (codes, first_rows) = factorize(&Pool::new(1), column.view(), true).unwrap();
        assert_eq!(codes, [5, 4, 5, 3, 2, 1, 0]);
        assert_eq!(first_rows, [6, 5, 4, 3, 1, 0]);
    }
}
