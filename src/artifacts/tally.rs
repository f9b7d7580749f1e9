//! Counts of (gram, label) pairs while they are made: one shared table, and a front for each thread.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use super::Ticker;
use super::counts::{Cell, Gram, phrases};
use super::lexicon::GAP;
use super::work::lock;
use crate::error::Result;

const PARTITIONS: usize = 64;
/// Many cells at once meet the same pages of a partition, which spares misses as well as locks.
const CELLS_PER_LOCK: usize = 8192;
/// Counters in a thread's dense rows. The first tokens met get them, and most are frequent ones.
const MOST_DENSE: usize = 1 << 20;
const UNASSIGNED: u32 = u32::MAX;
const SPARSE: u32 = u32::MAX - 1;
const PHRASES_KEPT: usize = 1 << 10;

/// Holds each pair once, however many threads meet it.
pub struct SharedTable {
    hasher: DefaultHashBuilder,
    partitions: [Mutex<HashTable<Cell>>; PARTITIONS],
}

impl Default for SharedTable {
    fn default() -> Self {
        let partitions = std::array::from_fn(|_| Mutex::default());
        Self { hasher: DefaultHashBuilder::default(), partitions }
    }
}

impl SharedTable {
    #[inline]
    fn hash(&self, cell: &Cell) -> u64 {
        self.hasher.hash_one(cell.key())
    }

    fn take_in(&self, partition: usize, cells: &mut Vec<Cell>) {
        let mut table = lock(&self.partitions[partition]);
        for cell in cells.drain(..) {
            let hash = self.hash(&cell);
            match table.find_mut(hash, |known| known.key() == cell.key()) {
                Some(known) => known.count += cell.count,
                None => drop(table.insert_unique(hash, cell, |cell| self.hash(cell))),
            }
        }
    }

    pub fn cell_count(&self) -> usize {
        self.partitions.iter().map(|table| lock(table).len()).sum()
    }

    pub fn into_cells(self) -> Vec<Cell> {
        let tables =
            self.partitions.map(|t| t.into_inner().unwrap_or_else(PoisonError::into_inner));
        let mut cells = Vec::with_capacity(tables.iter().map(HashTable::len).sum());
        tables.into_iter().for_each(|table| cells.extend(table));
        cells
    }
}

/// What one text adds for each of its grams: `weight` under the label in `column`.
#[derive(Clone, Copy)]
pub struct Mark {
    pub column: u32,
    pub weight: u32,
}

#[derive(Clone, Copy)]
struct Slot {
    last_row: u32,
    dense_start: u32,
}

/// One thread's counts for one batch.
pub struct Tally<'a> {
    /// The label of each column.
    columns: &'a [u32],
    ngrams: usize,
    slots: Vec<Slot>,
    dense: Vec<u32>,
    dense_tokens: Vec<u32>,
    phrases: HashSet<Gram>,
    outbox: Outbox<'a>,
}

struct Outbox<'a> {
    table: &'a SharedTable,
    waiting: [Vec<Cell>; PARTITIONS],
}

impl Outbox<'_> {
    #[inline]
    fn send(&mut self, gram: Gram, label: u32, count: u32) {
        let cell = Cell { gram, label, count: count.into() };
        let partition = (self.table.hash(&cell) >> 40) as usize % PARTITIONS;
        let waiting = &mut self.waiting[partition];
        waiting.push(cell);
        if waiting.len() >= CELLS_PER_LOCK {
            self.table.take_in(partition, waiting);
        }
    }

    fn send_marks(&mut self, gram: Gram, marks: &[Mark], columns: &[u32]) {
        marks.iter().for_each(|mark| self.send(gram, columns[mark.column as usize], mark.weight));
    }
}

impl<'a> Tally<'a> {
    pub fn new(table: &'a SharedTable, columns: &'a [u32], ngrams: usize) -> Self {
        Self {
            columns,
            ngrams,
            slots: Vec::new(),
            dense: Vec::new(),
            dense_tokens: Vec::new(),
            phrases: HashSet::new(),
            outbox: Outbox { table, waiting: std::array::from_fn(|_| Vec::new()) },
        }
    }

    /// Counts each of a text's grams once.
    pub fn add(&mut self, row: u32, tokens: &[u32], marks: &[Mark], ticker: &Ticker) -> Result<()> {
        match *marks {
            // The usual case gets a copy of the loop with no inner loop.
            [mark] => self.add_tokens(row, tokens, &[mark], ticker)?,
            _ => self.add_tokens(row, tokens, marks, ticker)?,
        }
        if self.ngrams > 1 {
            for gram in phrases(tokens, 2..=self.ngrams) {
                ticker.tick()?;
                if self.phrases.insert(gram) {
                    self.outbox.send_marks(gram, marks, self.columns);
                }
            }
            // Clearing costs by capacity, so one long text must not slow all later ones.
            self.phrases.clear();
            self.phrases.shrink_to(PHRASES_KEPT.max(tokens.len()));
        }
        Ok(())
    }

    #[inline(always)]
    fn add_tokens(
        &mut self,
        row: u32,
        tokens: &[u32],
        marks: &[Mark],
        ticker: &Ticker,
    ) -> Result<()> {
        for &token in tokens {
            ticker.tick()?;
            if self.slots.get(token as usize).is_none_or(|slot| slot.dense_start == UNASSIGNED) {
                self.assign(token);
            }
            let slot = &mut self.slots[token as usize];
            let is_new = std::mem::replace(&mut slot.last_row, row) != row;
            if slot.dense_start != SPARSE {
                for mark in marks {
                    let counter = &mut self.dense[(slot.dense_start + mark.column) as usize];
                    *counter += mark.weight * u32::from(is_new);
                }
            } else if is_new && token != GAP {
                self.outbox.send_marks([token, GAP, GAP], marks, self.columns);
            }
        }
        Ok(())
    }

    #[cold]
    fn assign(&mut self, token: u32) {
        let unseen = Slot { last_row: u32::MAX, dense_start: UNASSIGNED };
        self.slots.resize(self.slots.len().max(token as usize + 1), unseen);
        let (start, end) = (self.dense.len(), self.dense.len() + self.columns.len());
        let has_room = end <= MOST_DENSE && token != GAP;
        self.slots[token as usize].dense_start = if has_room { start as u32 } else { SPARSE };
        if has_room {
            self.dense.resize(end, 0);
            self.dense_tokens.push(token);
        }
    }

    /// Hands everything to the shared table.
    pub fn finish(mut self) {
        for (&token, counts) in self.dense_tokens.iter().zip(self.dense.chunks(self.columns.len()))
        {
            for (&label, &count) in self.columns.iter().zip(counts).filter(|cell| *cell.1 > 0) {
                self.outbox.send([token, GAP, GAP], label, count);
            }
        }
        for (partition, cells) in self.outbox.waiting.iter_mut().enumerate() {
            self.outbox.table.take_in(partition, cells);
        }
    }
}
