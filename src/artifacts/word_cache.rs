//! A hash table from short chunks of text to their token numbers. Most of a lookup's cost is a
//! processor cache miss, so the table can prefetch a chunk's slot before the lookup.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;

use crate::simd::prefetch;

pub const INLINE: usize = 3;
const FEWEST_SLOTS: usize = 1 << 9;

/// A chunk's token numbers. If there are more than [`INLINE`], they are stored in a separate list,
/// and the entry holds where they start.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub len: u32,
    pub numbers: [u32; INLINE],
}

/// A slot whose key is zero is empty.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot(u128, Entry);

pub struct WordCache {
    /// The number of slots is a power of two, and at most half of them are filled.
    slots: Vec<Slot>,
    pub filled: usize,
    hasher: DefaultHashBuilder,
}

impl Default for WordCache {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); FEWEST_SLOTS], filled: 0, hasher: Default::default() }
    }
}

impl WordCache {
    /// Returns the key's hash, and starts to load its slot into the processor's cache.
    #[inline(always)]
    pub fn prefetch_slot(&self, key: u128) -> usize {
        let hash = self.hasher.hash_one(key) as usize;
        prefetch(self.slots.as_ptr().wrapping_add(hash & (self.slots.len() - 1)));
        hash
    }

    #[inline(always)]
    fn place(&self, key: u128, mut hash: usize) -> usize {
        loop {
            let place = hash & (self.slots.len() - 1);
            if self.slots[place].0 == key || self.slots[place].0 == 0 {
                return place;
            }
            hash = place + 1;
        }
    }

    #[inline(always)]
    pub fn get(&self, key: u128, hash: usize) -> Option<&Entry> {
        let Slot(found, entry) = &self.slots[self.place(key, hash)];
        (*found == key).then_some(entry)
    }

    /// `key` must not be zero, and must not be in the cache yet.
    pub fn insert(&mut self, key: u128, entry: Entry) {
        if 2 * self.filled >= self.slots.len() {
            let larger = vec![Slot::default(); 4 * self.slots.len()];
            self.filled = 0;
            let old = std::mem::replace(&mut self.slots, larger);
            old.iter().filter(|slot| slot.0 != 0).for_each(|slot| self.insert(slot.0, slot.1));
        }
        let place = self.place(key, self.hasher.hash_one(key) as usize);
        self.slots[place] = Slot(key, entry);
        self.filled += 1;
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::default());
        self.filled = 0;
    }
}
