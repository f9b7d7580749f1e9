//! The distinct words of one task, and what the later steps need to know about each.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use crate::ragged::TextsBuf;
use crate::text::spelling::is_letter;

#[derive(Clone, Copy, Default)]
pub struct Word {
    /// The hash of the word's key, which identifies it in the corpus counts.
    pub hash: u64,
    /// One bit for each of its characters and each pair of them. Similar words share many bits.
    pub signature: u64,
    /// The lowest byte of each of its first eight letters or digits, and how many it has in all.
    first_letters: u64,
    pub letters: u32,
}

impl Word {
    #[inline]
    fn new(key: &str, hash: u64) -> Self {
        let pair_bit = |first: u32, second: u32| {
            let pair = (first.wrapping_mul(131) ^ second).wrapping_mul(0x9e37_79b1) >> 16;
            1 << (26 + ((pair * 38) >> 16))
        };
        let (mut word, mut previous) = (Self { hash, ..Self::default() }, 0);
        for character in key.chars() {
            let code = u32::from(character);
            word.signature |= pair_bit(previous, code) | u64::from(code != 0) << (code % 26);
            previous = code;
            if is_letter(character) {
                word.first_letters |= u64::from(code as u8).unbounded_shl(8 * word.letters.min(8));
                word.letters += 1;
            }
        }
        word.signature |= pair_bit(previous, 0);
        word
    }

    /// False if the letters of neither word can be the first letters of the other.
    #[inline]
    pub fn may_start_like(&self, other: &Self) -> bool {
        let same = (self.first_letters ^ other.first_letters).trailing_zeros() / 8;
        same >= self.letters.min(other.letters).min(8)
    }
}

/// The task's distinct words. Id 0 is the gap.
#[derive(Default)]
pub struct Vocabulary {
    pub words: Vec<Word>,
    keys: TextsBuf,
    ids: HashTable<u32>,
    hasher: RandomState,
}

impl Vocabulary {
    pub fn reset(&mut self) {
        if self.ids.capacity() > 1024 {
            self.ids = HashTable::new();
        }
        self.ids.clear();
        self.words.clear();
        self.keys.clear();
        self.id("");
    }

    #[inline]
    pub fn id(&mut self, key: &str) -> u32 {
        let Self { words, keys, ids, hasher } = self;
        let hash = xxh3_64(key.as_bytes());
        let place = |id: &u32| hasher.hash_one(words[*id as usize].hash);
        if let Some(&id) = ids.find(hasher.hash_one(hash), |&id| words[id as usize].hash == hash) {
            return id;
        }
        ids.insert_unique(hasher.hash_one(hash), words.len() as u32, place);
        words.push(Word::new(key, hash));
        keys.push(key);
        words.len() as u32 - 1
    }

    #[inline(always)]
    pub fn key(&self, word: u32) -> &str {
        self.keys.view().get(word as usize)
    }
}
