//! Small integer ids for strings.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::packed;
use crate::error::{Error, Result, require};
use crate::memory::{collected, filled, make_room, with_room};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};

/// Up to this length a string is compared and hashed as one integer.
const SHORT: usize = 15;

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

/// Gives equal strings the same integer code. Returns each row's code and each code's first row.
/// With `sorted`, the codes follow the strings' order.
pub fn factorize(pool: &Pool, texts: Texts, sorted: bool) -> Result<(Vec<u32>, Vec<u32>)> {
    require(texts.len() < u32::MAX as usize, "under 2^32 rows")?;
    let mut interner = Interner::default();
    let (mut codes, mut first_rows) = (with_room(texts.len())?, Vec::new());
    let mut last = (None, 0);
    for rows in ranges(texts.len(), 1 << 10) {
        if rows.start % (1 << 16) == 0 {
            pool.check()?;
        }
        interner.make_room(rows.len())?;
        make_room(&mut first_rows, rows.len())?;
        for row in rows {
            // Files often list a task's answers together.
            let text = texts.get(row);
            if last.0 != Some(text) {
                last = (Some(text), interner.id_within(texts.joined(), text));
                if last.1 as usize == first_rows.len() {
                    first_rows.push(row as u32);
                }
            }
            codes.push(last.1);
        }
    }
    if sorted {
        let order = sorted_order(interner.strings())?;
        let mut rank = filled(0, order.len())?;
        order.iter().enumerate().for_each(|(place, &code)| rank[code as usize] = place as u32);
        codes.iter_mut().for_each(|code| *code = rank[*code as usize]);
        first_rows = collected(order.iter().map(|&code| first_rows[code as usize]))?;
    }
    Ok((codes, first_rows))
}

/// Groups rows by a hash of their id that is the same in every process and release.
pub fn buckets(ids: Texts, count: u32) -> Result<Groups> {
    let bucket = |id: &str| (((xxh3_64(id.as_bytes()) >> 32) * u64::from(count)) >> 32) as u32;
    let mut codes = with_room(ids.len())?;
    codes.extend(ids.iter().map(bucket));
    Groups::new(&codes, count as usize)
}

/// Ids often share a long prefix, such as a URL. The eight bytes after that prefix decide most
/// comparisons, so the strings themselves are seldom read.
pub fn sorted_order(strings: &[&str]) -> Result<Vec<u32>> {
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
    keyed.sort_unstable_by_key(|(key, _)| *key);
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
    fn sorted_codes_follow_the_strings() {
        let ids = ["id-b", "id-a\0", "id-b", "id-a", "id-0123456789z", "id-0123456789a", "id-"];
        let column: TextsBuf = ids.into_iter().collect();
        let (codes, first_rows) = factorize(&Pool::new(1), column.view(), true).unwrap();
        assert_eq!(codes, [5, 4, 5, 3, 2, 1, 0]);
        assert_eq!(first_rows, [6, 5, 4, 3, 1, 0]);
    }
}
