//! A hash table from chunks of text to their token numbers, which all threads share without a
//! lock. An entry never changes once it is written. A full table is replaced as a whole.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use bytemuck::cast;
use hashbrown::DefaultHashBuilder;

use super::work::OwnLine;
use crate::simd::prefetch;

const INLINE: usize = 7;
/// In place of a slot's count of numbers.
const SPILLED: u32 = 0xFFFF;
const FEWEST_SLOTS: usize = 1 << 9;
/// This keeps a table under 25 MB.
const MOST_SLOTS: usize = 1 << 19;
const SPILLED_PER_SLOT: usize = 4;
const BYTES_PER_SLOT: usize = 32;
/// A thread reserves room for this many entries at a time, because the count is shared by all.
const SLOTS_RESERVED: usize = 16;
/// In place of a key's second half: the slot is free, or a thread is writing to it.
const FREE: u64 = 0;
const CLAIMED: u64 = 1;

/// Identifies a chunk. Its second half must be above [`CLAIMED`].
pub type Key = [u64; 2];

/// The value is four 32-bit integers. Their lower and then their upper halves hold up to [`INLINE`]
/// numbers, and last the count. More or larger numbers go to a separate list, and the first two
/// integers then say where they start and end there.
#[derive(Default)]
#[repr(align(32))]
struct Slot {
    key: [AtomicU64; 2],
    value: [AtomicU64; 2],
}

#[derive(Default)]
struct Used {
    slots: AtomicUsize,
    spilled: AtomicUsize,
}

pub struct WordCache {
    /// Their number is a power of two, and at most about two thirds of them are filled.
    slots: Vec<Slot>,
    spilled: Vec<AtomicU32>,
    hasher: DefaultHashBuilder,
    used: OwnLine<Used>,
}

impl Default for WordCache {
    fn default() -> Self {
        Self::for_bytes(0)
    }
}

impl WordCache {
    /// A table with room for the chunks that this many bytes of ordinary text have.
    pub fn for_bytes(bytes: usize) -> Self {
        let slots = (bytes / BYTES_PER_SLOT).clamp(FEWEST_SLOTS, MOST_SLOTS);
        Self::new(slots.next_power_of_two(), DefaultHashBuilder::default())
    }

    pub fn is_empty(&self) -> bool {
        self.used.0.slots.load(Relaxed) == 0
    }

    fn new(slots: usize, hasher: DefaultHashBuilder) -> Self {
        Self {
            slots: (0..slots).map(|_| Slot::default()).collect(),
            spilled: (0..slots * SPILLED_PER_SLOT).map(|_| AtomicU32::new(0)).collect(),
            hasher,
            used: OwnLine::default(),
        }
    }

    /// The table that replaces this one: a larger one with the same entries, or at the limit an
    /// empty one. Both give a key the same hash.
    pub fn successor(&self) -> Self {
        let next = Self::new(MOST_SLOTS.min(4 * self.slots.len()), self.hasher.clone());
        let (mut numbers, mut room) = (Vec::new(), 0);
        for slot in if self.slots.len() < MOST_SLOTS { &self.slots[..] } else { &[] } {
            if let second @ 2.. = slot.key[1].load(Acquire) {
                numbers.clear();
                self.append(slot, &mut numbers);
                next.insert([slot.key[0].load(Relaxed), second], &numbers, &mut room);
            }
        }
        next
    }

    /// Returns the key's hash, and starts to load its slot into the processor's cache. Waiting for
    /// that slot is most of a lookup's cost.
    #[inline(always)]
    pub fn prefetch_slot(&self, key: Key) -> usize {
        let hash = self.hasher.hash_one((key[0], key[1])) as usize;
        prefetch(self.slots.as_ptr().wrapping_add(hash & (self.slots.len() - 1)));
        hash
    }

    /// Appends the key's numbers to `out`, and returns whether it is in the table.
    #[inline(always)]
    pub fn find(&self, key: Key, mut hash: usize, out: &mut Vec<u32>) -> bool {
        loop {
            let slot = &self.slots[hash & (self.slots.len() - 1)];
            let second = slot.key[1].load(Acquire);
            if (second ^ key[1]) | (slot.key[0].load(Relaxed) ^ key[0]) == 0 {
                self.append(slot, out);
                return true;
            } else if second == FREE {
                return false;
            }
            hash = hash.wrapping_add(1);
        }
    }

    #[inline(always)]
    fn append(&self, slot: &Slot, out: &mut Vec<u32>) {
        let value: [u32; 4] = cast([slot.value[0].load(Relaxed), slot.value[1].load(Relaxed)]);
        let count = value[3] >> 16;
        if count != SPILLED {
            // Copying a fixed number of values avoids a branch on the length.
            let end = out.len() + count as usize;
            let halves = [value.map(|it| it & 0xFFFF), value.map(|it| it >> 16)];
            out.extend_from_slice(halves.as_flattened());
            out.truncate(end);
        } else {
            let numbers = &self.spilled[value[0] as usize..value[1] as usize];
            out.extend(numbers.iter().map(|number| number.load(Relaxed)));
        }
    }

    /// Returns false if the table is full. Two threads may insert one key, which does no harm.
    /// `room` is how many entries the caller has reserved in this table, and starts at zero.
    pub fn insert(&self, key: Key, numbers: &[u32], room: &mut usize) -> bool {
        let fits = numbers.len() <= INLINE && numbers.iter().all(|&it| it <= u16::MAX.into());
        let spills = if fits { 0 } else { numbers.len() };
        let start = if spills > 0 { self.used.0.spilled.fetch_add(spills, Relaxed) } else { 0 };
        let Some(spilled) = self.spilled.get(start..start + spills) else { return false };
        if *room == 0 {
            if 3 * self.used.0.slots.fetch_add(SLOTS_RESERVED, Relaxed) >= 2 * self.slots.len() {
                return false;
            }
            *room = SLOTS_RESERVED;
        }
        *room -= 1;
        let mut hash = self.prefetch_slot(key);
        let slot = loop {
            let slot = &self.slots[hash & (self.slots.len() - 1)];
            let claim = || slot.key[1].compare_exchange(FREE, CLAIMED, Relaxed, Relaxed).is_ok();
            if slot.key[1].load(Relaxed) == FREE && claim() {
                break slot;
            }
            hash = hash.wrapping_add(1);
        };
        spilled.iter().zip(numbers).for_each(|(place, &number)| place.store(number, Relaxed));
        let mut value = [start as u32, (start + spills) as u32, 0, SPILLED << 16];
        if fits {
            value = [0, 0, 0, (numbers.len() as u32) << 16];
            (0..).zip(numbers).for_each(|(at, number)| value[at % 4] |= number << (at / 4 * 16));
        }
        let value: [u64; 2] = cast(value);
        slot.value.iter().zip(value).for_each(|(place, half)| place.store(half, Relaxed));
        slot.key[0].store(key[0], Relaxed);
        // A thread that sees this half also sees all that was written before it.
        slot.key[1].store(key[1], Release);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers_of(key: u64) -> Vec<u32> {
        (0..key % 10).map(|at| (8 * key + at) as u32).collect()
    }

    fn found(cache: &WordCache, key: u64) -> Option<Vec<u32>> {
        let (key, mut out) = ([key / 7, key + 2], Vec::new());
        cache.find(key, cache.prefetch_slot(key), &mut out).then_some(out)
    }

    #[test]
    fn threads_that_fill_one_table_never_read_a_wrong_entry() {
        let cache = WordCache::new(1 << 16, DefaultHashBuilder::default());
        let fill = || {
            let mut room = 0;
            (0..).find(|&key| match found(&cache, key) {
                Some(numbers) => {
                    assert_eq!(numbers, numbers_of(key));
                    false
                }
                None => !cache.insert([key / 7, key + 2], &numbers_of(key), &mut room),
            })
        };
        let ends =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(fill)).map(|it| it.join()));
        let (end, larger) = (ends.map(|it| it.unwrap().unwrap())[0], cache.successor());
        assert!(end > 10_000);
        assert!((0..end).all(|key| found(&larger, key) == Some(numbers_of(key))));
    }

    #[test]
    fn the_largest_table_is_followed_by_an_empty_one() {
        let cache = WordCache::new(MOST_SLOTS, DefaultHashBuilder::default());
        assert!(cache.insert([0, 3], &[1], &mut 0) && found(&cache, 1).is_some());
        assert_eq!(found(&cache.successor(), 1), None);
    }
}
