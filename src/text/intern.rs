//! Small integer ids for strings.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};

/// Numbers distinct strings in the order of their first appearance.
#[derive(Default)]
pub struct Interner<'a> {
    ids: HashTable<u32>,
    strings: Vec<&'a str>,
    hasher: RandomState,
}

impl<'a> Interner<'a> {
    #[inline]
    pub fn id(&mut self, string: &'a str) -> u32 {
        let Self { ids, strings, hasher } = self;
        let hash = |string: &str| hasher.hash_one(string.as_bytes());
        let is_it = |&id: &u32| strings[id as usize] == string;
        match ids.entry(hash(string), is_it, |&id| hash(strings[id as usize])) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                entry.insert(strings.len() as u32);
                strings.push(string);
                strings.len() as u32 - 1
            }
        }
    }

    pub fn strings(&self) -> &[&'a str] {
        &self.strings
    }

    pub fn clear(&mut self) {
        // Clearing costs the capacity, which one huge task must not leave to all that follow.
        if self.ids.capacity() > 1024 {
            self.ids = HashTable::new();
        }
        self.ids.clear();
        self.strings.clear();
    }
}

/// Each row's code, and each code's first row. With `sorted`, codes follow the strings' order.
pub fn factorize(pool: &Pool, texts: Texts, sorted: bool) -> Result<(Vec<u32>, Vec<u32>)> {
    require(texts.len() < u32::MAX as usize, "under 2^32 rows")?;
    let mut interner = Interner::default();
    let (mut codes, mut first_rows) = (Vec::with_capacity(texts.len()), Vec::new());
    let mut last = (None, 0);
    for rows in ranges(texts.len(), 1 << 16) {
        pool.check()?;
        for row in rows {
            // Files often list a task's answers together.
            let text = texts.get(row);
            if last.0 != Some(text) {
                last = (Some(text), interner.id(text));
                if last.1 as usize == first_rows.len() {
                    first_rows.push(row as u32);
                }
            }
            codes.push(last.1);
        }
    }
    if sorted {
        let order = sorted_order(interner.strings());
        let mut rank = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &code)| rank[code as usize] = place as u32);
        codes.iter_mut().for_each(|code| *code = rank[*code as usize]);
        first_rows = order.iter().map(|&code| first_rows[code as usize]).collect();
    }
    Ok((codes, first_rows))
}

/// Groups rows by a hash of their id that is the same in every process and release.
pub fn buckets(ids: Texts, count: u32) -> Result<Groups> {
    let bucket = |id: &str| (((xxh3_64(id.as_bytes()) >> 32) * u64::from(count)) >> 32) as u32;
    Groups::new(&ids.iter().map(bucket).collect::<Vec<_>>(), count as usize)
}

/// Ids tend to share a long prefix, such as a URL. The eight bytes after it settle most
/// comparisons without a visit to the strings.
fn sorted_order(strings: &[&str]) -> Vec<u32> {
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
    let mut keyed: Vec<(u64, u32)> = strings.iter().map(|string| key(string)).zip(0..).collect();
    keyed.sort_unstable_by_key(|(key, _)| *key);
    for run in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
        run.sort_unstable_by_key(|(_, code)| strings[*code as usize]);
    }
    keyed.into_iter().map(|(_, code)| code).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ragged::TextsBuf;

    #[test]
    fn sorted_codes_follow_the_strings() {
        let ids = ["id-b", "id-a\0", "id-b", "id-a", "id-0123456789z", "id-0123456789a", "id-"];
        let column: TextsBuf = ids.into_iter().collect();
        let (codes, first_rows) = factorize(&Pool::new(1), column.view(), true).unwrap();
        assert_eq!(codes, [5, 4, 5, 3, 2, 1, 0]);
        assert_eq!(first_rows, [6, 5, 4, 3, 1, 0]);
    }
}
