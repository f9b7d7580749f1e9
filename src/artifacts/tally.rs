//! Counts (gram, label) pairs on several threads. Each thread collects counts in its own [`Tally`],
//! and adds them in bulk to one [`SharedTable`].

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::sync::{Mutex, PoisonError};

use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use super::Ticker;
use super::counts::{Cell, Gram, phrases};
use super::lexicon::GAP;
use super::work::lock;
use crate::error::{Error, Result};
use crate::memory::{make_room, zeros};
use crate::parallel::Pool;
use crate::simd::prefetch;

const PARTITIONS: usize = 64;
/// Cells are added to a partition in bulk, which saves both locks and processor cache misses.
const CELLS_PER_LOCK: usize = 8192;
/// How many cells before its turn a cell's place in the table starts to load.
const CELLS_AHEAD: usize = 12;
/// The limit on a thread's own counters. The first tokens that were seen have those, and they are
/// mostly the frequent ones. Other tokens go to the shared hash table.
const MOST_DENSE: usize = 1 << 20;
const PHRASES_KEPT: usize = 1 << 10;

/// The counts of all threads. Each pair is stored once, however many threads see it.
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

    fn add_cells(&self, partition: usize, cells: &mut Vec<Cell>) -> Result<()> {
        let mut table = lock(&self.partitions[partition]);
        table.try_reserve(cells.len(), |cell| self.hash(cell)).map_err(|_| Error::OutOfMemory)?;
        for (done, &cell) in cells.iter().enumerate() {
            if let Some(later) = cells.get(done + CELLS_AHEAD)
                && let Some(known) = table.iter_hash(self.hash(later)).next()
            {
                prefetch(known);
            }
            let hash = self.hash(&cell);
            match table.find_mut(hash, |known| known.key() == cell.key()) {
                Some(known) => known.count += cell.count,
                None => drop(table.insert_unique(hash, cell, |cell| self.hash(cell))),
            }
        }
        cells.clear();
        Ok(())
    }

    pub fn cell_count(&self) -> usize {
        self.partitions.iter().map(|table| lock(table).len()).sum()
    }

    pub fn into_cells(self, pool: &Pool) -> Result<Vec<Cell>> {
        let tables =
            self.partitions.map(|t| t.into_inner().unwrap_or_else(PoisonError::into_inner));
        let mut cells = zeros(tables.iter().map(HashTable::len).sum())?;
        let mut rest = &mut cells[..];
        let parts = tables
            .into_iter()
            .map(|table| (rest.split_off_mut(..table.len()).expect("counted above"), table));
        pool.map(parts, |(part, table)| {
            part.iter_mut().zip(table).for_each(|(place, cell)| *place = cell);
            Ok(())
        })?;
        Ok(cells)
    }
}

/// For each gram in a text, `weight` is added to the count under the label in `column`.
#[derive(Clone, Copy)]
pub struct Increment {
    pub column: u32,
    pub weight: u32,
}

/// One thread's counts for one batch.
pub struct Tally<'a> {
    /// The label of each column.
    columns: &'a [u32],
    ngrams: usize,
    /// By column and then by token: the last text that had it in the upper half, and its count in
    /// the lower. Texts are numbered from 1 here.
    dense: Vec<Vec<u64>>,
    /// Tokens from this number on are not in `dense`.
    dense_tokens: usize,
    /// By token: the last text that had it, for the tokens that `dense` has no room for.
    last_texts: Vec<u32>,
    /// The phrases of the text in hand. As one integer, a phrase is much quicker to hash.
    phrases: HashSet<u128>,
    pending: PendingCells<'a>,
}

struct PendingCells<'a> {
    table: &'a SharedTable,
    waiting: [Vec<Cell>; PARTITIONS],
}

impl PendingCells<'_> {
    #[inline]
    fn send(&mut self, gram: Gram, label: u32, count: u32) -> Result<()> {
        let cell = Cell { gram, label, count: count.into() };
        let partition = (self.table.hash(&cell) >> 40) as usize % PARTITIONS;
        let waiting = &mut self.waiting[partition];
        // There are too many lists for the processor to follow by itself.
        prefetch(waiting.as_ptr().wrapping_add(waiting.len() + 8));
        make_room(waiting, 1)?;
        waiting.push(cell);
        if waiting.len() >= CELLS_PER_LOCK {
            self.table.add_cells(partition, waiting)?;
        }
        Ok(())
    }

    fn send_increments(
        &mut self,
        gram: Gram,
        increments: &[Increment],
        columns: &[u32],
    ) -> Result<()> {
        increments.iter().try_for_each(|increment| {
            self.send(gram, columns[increment.column as usize], increment.weight)
        })
    }
}

impl<'a> Tally<'a> {
    pub fn new(table: &'a SharedTable, columns: &'a [u32], ngrams: usize) -> Self {
        Self {
            columns,
            ngrams,
            dense: vec![Vec::new(); columns.len()],
            dense_tokens: MOST_DENSE / columns.len(),
            last_texts: Vec::new(),
            phrases: HashSet::new(),
            pending: PendingCells { table, waiting: std::array::from_fn(|_| Vec::new()) },
        }
    }

    /// Counts each of a text's grams once.
    pub fn add(
        &mut self,
        row: u32,
        tokens: &[u32],
        increments: &[Increment],
        ticker: &Ticker,
    ) -> Result<()> {
        let mut has_rare = false;
        for increment in increments {
            let counts = &mut self.dense[increment.column as usize];
            has_rare = count_once(counts, self.dense_tokens, row + 1, tokens, increment.weight);
            ticker.tick()?;
        }
        for &token in if has_rare { tokens } else { &[] } {
            if token as usize >= self.dense_tokens {
                self.add_sparse(row + 1, token, increments)?;
                ticker.tick()?;
            }
        }
        if self.ngrams > 1 {
            for gram in phrases(tokens, 2..=self.ngrams) {
                ticker.tick()?;
                if self.phrases.insert(Cell { gram, label: 0, count: 0 }.key()) {
                    self.pending.send_increments(gram, increments, self.columns)?;
                }
            }
            // Clearing a set takes time in proportion to its capacity. Shrink it, so that one long
            // text does not slow down all later ones.
            self.phrases.clear();
            self.phrases.shrink_to(PHRASES_KEPT.max(tokens.len()));
        }
        Ok(())
    }

    #[inline(never)]
    fn add_sparse(&mut self, text: u32, token: u32, increments: &[Increment]) -> Result<()> {
        self.last_texts.resize(self.last_texts.len().max(token as usize + 1), 0);
        if std::mem::replace(&mut self.last_texts[token as usize], text) != text && token != GAP {
            self.pending.send_increments([token, GAP, GAP], increments, self.columns)?;
        }
        Ok(())
    }

    /// Adds all remaining counts to the shared table.
    pub fn finish(mut self) -> Result<()> {
        for (&label, counts) in self.columns.iter().zip(&self.dense) {
            for (token, &cell) in (0..).zip(counts).filter(|it| it.0 != GAP && *it.1 != 0) {
                self.pending.send([token, GAP, GAP], label, cell as u32)?;
            }
        }
        for (partition, cells) in self.pending.waiting.iter_mut().enumerate() {
            self.pending.table.add_cells(partition, cells)?;
        }
        Ok(())
    }
}

/// Adds `weight` to a column of [`Tally::dense`] for each distinct token of a text. Returns whether
/// it left out any token for not being below `limit`.
#[inline]
fn count_once(column: &mut Vec<u64>, limit: usize, text: u32, tokens: &[u32], weight: u32) -> bool {
    let (mut cells, mut has_rare) = (&mut column[..], false);
    for token in tokens.iter().map(|&token| token as usize) {
        if token >= cells.len() {
            if token >= limit {
                has_rare = true;
                continue;
            }
            let len = (token + 1).next_power_of_two().min(limit);
            column.reserve_exact(len - column.len());
            column.resize(len, 0);
            cells = column;
        }
        let cell = cells[token];
        let counted = u64::from(text) << 32 | u64::from(cell as u32 + weight);
        cells[token] = select_unpredictable(cell >> 32 == u64::from(text), cell, counted);
    }
    has_rare
}
