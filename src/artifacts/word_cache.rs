//! Short chunks of text and their token numbers. Misses in the processor's cache are most of the
//! cost, so a chunk has one place to look, which can be fetched ahead.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;

use crate::simd::prefetch;

pub const INLINE: usize = 3;
const FEWEST_SLOTS: usize = 1 << 9;

/// A chunk's token numbers, or, past [`INLINE`] of them, where they start in a spill list.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub len: u32,
    pub numbers: [u32; INLINE],
}

/// Key zero is an empty slot.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot(u128, Entry);

pub struct WordCache {
    /// A power of two, at most half full.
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
    /// Gives the key's hash, and starts to fetch its slot.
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

    /// `key` is new, and not zero.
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
