//! The finished counts. They are sorted, so the same data gives the same counts however it was
//! split into batches.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::Ticker;
use super::held_out::Sample;
use super::lexicon::GAP;
use crate::error::{Result, require};
use crate::memory::with_room;
use crate::parallel::Pool;
use crate::ragged::{Texts, TextsBuf};
use crate::sorting::sort_by;

pub const MOST_TOKENS: usize = 3;
/// A token or a phrase, as token numbers padded with [`GAP`].
pub type Gram = [u32; MOST_TOKENS];
/// A pseudo-label that corrects for texts with several labels: a text with k labels adds k - 1
/// under it. The number of texts with a gram is the sum over its real labels minus this surplus.
/// Data with one label per text therefore needs no stored totals.
pub const SURPLUS: u32 = u32::MAX;
const CELLS_PER_ITEM: usize = 1 << 16;

/// The number of texts that have both a gram and a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Zeroable)]
pub struct Cell {
    pub gram: Gram,
    pub label: u32,
    pub count: u64,
}

impl Cell {
    #[inline]
    pub fn key(&self) -> u128 {
        let [first, second, third] = self.gram.map(u128::from);
        first << 96 | second << 64 | third << 32 | u128::from(self.label)
    }

    #[inline]
    fn renumbered(&self, tokens: &[u32], labels: &[u32]) -> Self {
        let label = labels.get(self.label as usize).copied().unwrap_or(SURPLUS);
        Self { gram: self.gram.map(|token| tokens[token as usize]), label, count: self.count }
    }
}

/// The grams of the given lengths in a text. A stop word ends a phrase.
pub fn phrases(tokens: &[u32], lengths: RangeInclusive<usize>) -> impl Iterator<Item = Gram> {
    let windows = lengths.flat_map(move |len| tokens.windows(len));
    windows
        .filter(|window| window.iter().all(|&token| token != GAP))
        .map(|window| std::array::from_fn(|place| window.get(place).copied().unwrap_or(GAP)))
}

/// Groups sorted cells by gram. Each item is the position of the gram's first cell, its cells
/// without [`SURPLUS`], and the number of texts that have the gram.
pub fn by_gram(cells: &[Cell]) -> impl Iterator<Item = (usize, &[Cell], u64)> {
    let mut next = 0;
    cells.chunk_by(|a, b| a.gram == b.gram).map(move |group| {
        let (pairs, surplus) = match group.split_last() {
            Some((last, pairs)) if last.label == SURPLUS => (pairs, last.count),
            _ => (group, 0),
        };
        let sum = pairs.iter().fold(0u64, |sum, cell| sum.saturating_add(cell.count));
        next += group.len();
        (next - group.len(), pairs, sum.saturating_sub(surplus))
    })
}

#[derive(Debug, PartialEq)]
pub struct Counts {
    /// Sorted, so the empty text of [`GAP`] comes first.
    pub tokens: TextsBuf,
    pub labels: TextsBuf,
    pub label_texts: Vec<u64>,
    pub texts: u64,
    pub cells: Vec<Cell>,
    pub sample: Sample,
}

/// Counts whose tokens and labels are numbered in any order, with [`GAP`] first.
pub struct Unsorted<'a> {
    pub tokens: Vec<&'a str>,
    pub labels: Vec<&'a str>,
    pub label_texts: Vec<u64>,
    pub texts: u64,
    pub cells: Vec<Cell>,
    pub sample: Sample,
}

impl Unsorted<'_> {
    pub fn sorted(self, pool: &Pool) -> Result<Counts> {
        let Self { mut cells, mut sample, texts, .. } = self;
        require(cells.len() < u32::MAX as usize, "under 2^32 pairs of token and label")?;
        let (tokens, token_ranks) = sort_names(pool, &self.tokens, |_| true)?;
        let (labels, label_ranks) = sort_names(pool, &self.labels, |at| self.label_texts[at] > 0)?;
        let mut label_texts = vec![0; labels.view().len()];
        for (&rank, &count) in label_ranks.iter().zip(&self.label_texts).filter(|l| *l.1 > 0) {
            label_texts[rank as usize] = count;
        }
        pool.map(cells.chunks_mut(CELLS_PER_ITEM), |cells| {
            cells.iter_mut().for_each(|cell| *cell = cell.renumbered(&token_ranks, &label_ranks));
            Ok(())
        })?;
        sort_by(pool, &mut cells, |a, b| a.key().cmp(&b.key()))?;
        sample.renumber(&token_ranks, &label_ranks);
        sample.shrink_to_budget();
        Ok(Counts { tokens, labels, label_texts, texts, cells, sample })
    }
}

/// Returns the kept names in sorted order, and the new position of each old name.
fn sort_names(
    pool: &Pool,
    names: &[&str],
    keep: impl Fn(usize) -> bool,
) -> Result<(TextsBuf, Vec<u32>)> {
    let ticker = Ticker::new(pool);
    // The first bytes decide most comparisons, which saves reading the text from memory.
    let head = |name: &str| {
        u64::from_be_bytes(std::array::from_fn(|at| *name.as_bytes().get(at).unwrap_or(&0)))
    };
    let mut order = with_room(names.len())?;
    for at in (0..names.len()).filter(|&at| keep(at)) {
        ticker.tick()?;
        order.push((head(names[at]), at));
    }
    sort_by(pool, &mut order, |a, b| a.0.cmp(&b.0).then_with(|| names[a.1].cmp(names[b.1])))?;
    let (mut sorted, mut ranks) = (TextsBuf::default(), vec![0; names.len()]);
    for (rank, &(_, at)) in order.iter().enumerate() {
        ticker.tick()?;
        sorted.push(names[at]);
        ranks[at] = rank as u32;
    }
    Ok((sorted, ranks))
}

/// Walks two sorted sequences together, pairing their equal items.
fn join<T>(
    left: impl Iterator<Item = T>,
    right: impl Iterator<Item = T>,
    order: impl Fn(&T, &T) -> Ordering,
) -> impl Iterator<Item = [Option<T>; 2]> {
    let (mut left, mut right) = (left.peekable(), right.peekable());
    std::iter::from_fn(move || {
        let first = match (left.peek(), right.peek()) {
            (Some(a), Some(b)) => order(a, b),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        Some([left.next_if(|_| first.is_le()), right.next_if(|_| first.is_ge())])
    })
}

/// Merges two sorted lists of names. Also returns, for each list, the new positions of its names.
fn unite(left: Texts, right: Texts, ticker: &Ticker) -> Result<(TextsBuf, [Vec<u32>; 2])> {
    let (mut names, mut places) = (TextsBuf::default(), [Vec::new(), Vec::new()]);
    for (place, found) in join(left.iter(), right.iter(), Ord::cmp).enumerate() {
        ticker.tick()?;
        names.push(found[0].or(found[1]).unwrap_or_default());
        (0..2)
            .filter(|&side| found[side].is_some())
            .for_each(|side| places[side].push(place as u32));
    }
    Ok((names, places))
}

impl Counts {
    /// Returns the counts of both sets of texts together.
    pub fn merge(&self, other: &Self, pool: &Pool) -> Result<Self> {
        let (ticker, sides) = (Ticker::new(pool), [self, other]);
        let (tokens, token_places) = unite(self.tokens.view(), other.tokens.view(), &ticker)?;
        let (labels, label_places) = unite(self.labels.view(), other.labels.view(), &ticker)?;
        let (mut label_texts, mut sample) = (vec![0; labels.view().len()], Sample::default());
        for (side, counts) in sides.iter().enumerate() {
            for (&place, count) in label_places[side].iter().zip(&counts.label_texts) {
                label_texts[place as usize] += count;
            }
            let mut own = counts.sample.clone();
            own.renumber(&token_places[side], &label_places[side]);
            sample.absorb(own);
        }
        // Renumbering keeps the order, so the cells merge without a sort.
        let [left, right] = [0, 1].map(|side| {
            let (tokens, labels) = (&token_places[side], &label_places[side]);
            sides[side].cells.iter().map(move |cell| cell.renumbered(tokens, labels))
        });
        let mut cells = with_room(self.cells.len() + other.cells.len())?;
        for found in join(left, right, |a, b| a.key().cmp(&b.key())) {
            ticker.tick()?;
            let add = |a: Cell, b: Cell| Cell { count: a.count + b.count, ..a };
            cells.extend(found.into_iter().flatten().reduce(add));
        }
        require(cells.len() < u32::MAX as usize, "under 2^32 pairs of token and label")?;
        cells.shrink_to_fit();
        Ok(Self { tokens, labels, label_texts, texts: self.texts + other.texts, cells, sample })
    }

    /// Appends a gram to `out`, with a space between its tokens.
    pub fn spell(&self, gram: Gram, out: &mut TextsBuf) {
        out.push_with(|text| {
            for (place, &token) in gram.iter().enumerate().filter(|token| *token.1 != GAP) {
                text.push_str(if place == 0 { "" } else { " " });
                text.push_str(self.tokens.view().get(token as usize));
            }
        });
    }

    /// Estimates the memory that the tokens and pairs take.
    pub fn size_in_bytes(&self) -> usize {
        let tokens: usize = self.tokens.view().iter().map(|token| token.len() + 8).sum();
        tokens + size_of_val(&self.cells[..])
    }
}
