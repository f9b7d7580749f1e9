//! The alignment of a task's answers, which are added one by one. Each slot is one position, and
//! adds up the votes for each word there and for a gap (no word).

use std::hint::select_unpredictable;

use super::align::Step;

/// The word id that stands for a gap.
pub const GAP: u32 = 0;
const NONE: u32 = u32::MAX;

/// The total weight of the votes for one word in one slot.
#[derive(Clone, Copy)]
pub struct Entry {
    pub word: u32,
    pub slot: u32,
    pub weight: f64,
    /// The next entry for the same word, which is in another slot.
    next: u32,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub position: u32,
    pub gap_weight: f64,
    /// The entry with the most weight, and that weight.
    leader: u32,
    most_weight: f64,
}

/// Entries are chained by word, not by slot, so that aligning an answer costs the same however
/// many other words the slots hold.
#[derive(Default)]
pub struct Slots {
    pub slots: Vec<Slot>,
    /// The slots' ids in reading order.
    pub order: Vec<u32>,
    pub entries: Vec<Entry>,
    pub total_weight: f64,
    first_entry: Vec<u32>,
    next_order: Vec<u32>,
}

impl Slots {
    /// Empties the slots, for a task whose word ids are below `words`.
    pub fn reset(&mut self, words: usize) {
        self.slots.clear();
        self.order.clear();
        self.entries.clear();
        self.total_weight = 0.0;
        self.first_entry.clear();
        self.first_entry.resize(words, NONE);
    }

    #[inline]
    pub fn at(&self, position: usize) -> &Slot {
        &self.slots[self.order[position] as usize]
    }

    #[inline]
    pub fn leader(&self, position: usize) -> Option<&Entry> {
        self.entries.get(self.at(position).leader as usize)
    }

    /// Calls `each(position, weight)` for every slot that holds `word`.
    #[inline(always)]
    pub fn for_each_holding(&self, word: u32, mut each: impl FnMut(usize, f64)) {
        let mut next = self.first_entry[word as usize];
        while let Some(entry) = self.entries.get(next as usize) {
            each(self.slots[entry.slot as usize].position as usize, entry.weight);
            next = entry.next;
        }
    }

    /// The position of the slot that holds `word`, if there is exactly one.
    #[inline]
    pub fn only_position(&self, word: u32) -> Option<usize> {
        let entry = self.entries.get(self.first_entry[word as usize] as usize)?;
        (entry.next == NONE).then(|| self.slots[entry.slot as usize].position as usize)
    }

    /// Adds an answer, aligned as `path` says, and calls `placed` with each word's entry.
    #[inline]
    pub fn add(&mut self, words: &[u32], path: &[Step], weight: f64, mut placed: impl FnMut(u32)) {
        let (mut word, mut position) = (0, 0);
        self.next_order.clear();
        for &step in path {
            let slot = if step == Step::Insert {
                self.slots.push(Slot {
                    position: 0,
                    gap_weight: self.total_weight,
                    leader: NONE,
                    most_weight: -1.0,
                });
                self.slots.len() as u32 - 1
            } else {
                position += 1;
                self.order[position - 1]
            };
            self.slots[slot as usize].position = self.next_order.len() as u32;
            self.next_order.push(slot);
            if step == Step::Skip || words[word] == GAP {
                self.slots[slot as usize].gap_weight += weight;
            } else {
                placed(self.support(slot, words[word], weight));
            }
            word += usize::from(step != Step::Skip);
        }
        std::mem::swap(&mut self.order, &mut self.next_order);
        self.total_weight += weight;
    }

    #[inline(always)]
    fn support(&mut self, slot: u32, word: u32, weight: f64) -> u32 {
        let first = self.first_entry[word as usize];
        let mut id = first;
        while let Some(other) = self.entries.get(id as usize).filter(|entry| entry.slot != slot) {
            id = other.next;
        }
        if id == NONE {
            id = self.entries.len() as u32;
            self.entries.push(Entry { word, slot, weight: 0.0, next: first });
            self.first_entry[word as usize] = id;
        }
        let (entry, slot) = (&mut self.entries[id as usize], &mut self.slots[slot as usize]);
        entry.weight += weight;
        let leads = entry.weight > slot.most_weight;
        slot.leader = select_unpredictable(leads, id, slot.leader);
        slot.most_weight = if leads { entry.weight } else { slot.most_weight };
        id
    }
}
