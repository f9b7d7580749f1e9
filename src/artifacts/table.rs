//! Turns counts into the audit's table: ranked rows with all their statistics.

use std::ops::Range;
use std::sync::Mutex;

use bytemuck::Zeroable;

use super::Ticker;
use super::counts::{Cell, Counts, SURPLUS, by_gram};
use super::statistics::{self, Contingency, Scale};
use super::work::lock;
use crate::error::{Result, require};
use crate::memory::{make_room, with_room, zeros};
use crate::parallel::{Pool, ranges};
use crate::ragged::TextsBuf;
use crate::sorting::{sort_by, sort_each_by};

const ROWS_PER_ITEM: usize = 1 << 12;
/// The names of the statistics, in the order of [`Table::measures`].
pub const MEASURES: [&str; 8] =
    ["score", "pmi", "npmi", "lmi", "log_odds_z", "g2", "p_value", "q_value"];

/// Sorted cells, with the totals that their statistics need.
pub struct Margins<'a> {
    pub cells: &'a [Cell],
    pub label_texts: &'a [u64],
    pub texts: u64,
    /// The label that each other label is compared with, in place of all the remaining texts.
    pub reference: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct Row {
    pub label: u32,
    pub cell: u32,
    pub token_texts: u64,
    pub lmi: f64,
    g2: f64,
    p_value: f64,
}

impl Margins<'_> {
    #[inline]
    pub fn of_cell(&self, cell: &Cell, token_texts: u64) -> Contingency {
        let label = self.label_texts[cell.label as usize] as f64;
        let with_reference = |reference| label + self.label_texts[reference as usize] as f64;
        let texts = self.reference.map_or(self.texts as f64, with_reference);
        Contingency { both: cell.count as f64, token: token_texts as f64, label, texts }
    }

    pub fn contingency(&self, row: &Row) -> Contingency {
        self.of_cell(&self.cells[row.cell as usize], row.token_texts)
    }

    /// Splits the cells into short runs of whole grams.
    fn runs(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        let next_gram = |at: usize| match at.checked_sub(1) {
            Some(last) => {
                at + self.cells[at..].partition_point(|it| it.gram == self.cells[last].gram)
            }
            None => 0,
        };
        ranges(self.cells.len(), ROWS_PER_ITEM)
            .map(move |run| next_gram(run.start)..next_gram(run.end))
    }

    /// The rows of one of the runs, with their local mutual information and no other statistic.
    fn rows(&self, run: Range<usize>) -> impl Iterator<Item = Row> {
        by_gram(&self.cells[run.clone()]).flat_map(move |(first, cells, token_texts)| {
            let in_reference = self.reference.map(|reference| {
                cells.iter().find(|cell| cell.label == reference).map_or(0, |cell| cell.count)
            });
            let cells = cells.iter().zip((run.start + first) as u32..);
            cells.filter(|it| Some(it.0.label) != self.reference).map(move |(cell, position)| {
                let token_texts = in_reference.map_or(token_texts, |count| count + cell.count);
                let lmi = self.of_cell(cell, token_texts).lmi();
                Row { label: cell.label, cell: position, token_texts, lmi, ..Row::default() }
            })
        })
    }

    /// Returns at most `top` rows for each label, sorted by label, then by local mutual information
    /// (highest first), then by token.
    pub fn ranked(&self, min_count: u64, top: Option<usize>, pool: &Pool) -> Result<Vec<Row>> {
        let ranking = Mutex::new(Ranking::new(self, min_count, top));
        pool.map(self.runs(), |run| {
            let rows = Vec::from_iter(self.rows(run));
            let mut ranking = lock(&ranking);
            rows.into_iter().try_for_each(|row| ranking.offer(row))
        })?;
        let by_label = lock(&ranking).finish(pool)?;
        let mut ranked = with_room(by_label.iter().map(Vec::len).sum())?;
        by_label.into_iter().for_each(|rows| ranked.extend(rows));
        Ok(ranked)
    }
}

/// Collects the rows to show. With `top`, it keeps only the best, so its memory is bounded.
struct Ranking<'a> {
    cells: &'a [Cell],
    min_count: u64,
    top: usize,
    by_label: Vec<Vec<Row>>,
}

fn best_first(a: &Row, b: &Row) -> std::cmp::Ordering {
    b.lmi.total_cmp(&a.lmi).then(a.cell.cmp(&b.cell))
}

impl<'a> Ranking<'a> {
    fn new(margins: &Margins<'a>, min_count: u64, top: Option<usize>) -> Self {
        let by_label = vec![Vec::new(); margins.label_texts.len()];
        Self { cells: margins.cells, min_count, top: top.unwrap_or(usize::MAX), by_label }
    }

    fn offer(&mut self, row: Row) -> Result<()> {
        if self.cells[row.cell as usize].count >= self.min_count {
            let rows = &mut self.by_label[row.label as usize];
            make_room(rows, 1)?;
            rows.push(row);
            if rows.len() / 2 > self.top {
                rows.select_nth_unstable_by(self.top, best_first);
                rows.truncate(self.top);
            }
        }
        Ok(())
    }

    /// Each label's rows, the best first.
    fn finish(&mut self, pool: &Pool) -> Result<Vec<Vec<Row>>> {
        sort_each_by(pool, self.by_label.iter_mut().map(Vec::as_mut_slice).collect(), best_first)?;
        self.by_label.iter_mut().for_each(|rows| rows.truncate(self.top));
        Ok(std::mem::take(&mut self.by_label))
    }
}

/// The false discovery rate (Benjamini and Hochberg 1995), as a step function from p-value to
/// q-value.
struct FalseDiscoveries {
    p_values: Vec<f64>,
    q_values: Vec<f64>,
}

impl FalseDiscoveries {
    /// `tests` is the number of tests. `p_values` holds the smallest of their p-values, and must
    /// include every one whose q-value is below 1.
    fn new(mut p_values: Vec<f64>, tests: f64, pool: &Pool) -> Result<Self> {
        sort_by(pool, &mut p_values, f64::total_cmp)?;
        let (mut q_values, mut least) = (zeros(p_values.len())?, 1.0f64);
        for (index, p) in p_values.iter().enumerate().rev() {
            least = least.min(p * tests / (index + 1) as f64);
            q_values[index] = least;
        }
        Ok(Self { p_values, q_values })
    }

    fn q_value(&self, p: f64) -> f64 {
        if self.p_values.last().is_none_or(|&largest| p > largest) {
            return 1.0;
        }
        self.q_values[self.p_values.partition_point(|&other| other < p)]
    }
}

/// Which rows of the table to build.
pub struct Wanted {
    pub min_count: u64,
    pub top: Option<usize>,
    pub most_p: f64,
    pub labels: Range<u32>,
}

pub struct Table {
    pub labels: Vec<u32>,
    pub tokens: TextsBuf,
    pub counts: Vec<i64>,
    pub token_counts: Vec<i64>,
    /// The columns of [`MEASURES`], one after the other.
    pub measures: Vec<f64>,
}

impl Counts {
    pub fn margins(&self) -> Margins<'_> {
        Margins {
            cells: &self.cells,
            label_texts: &self.label_texts,
            texts: self.texts,
            reference: None,
        }
    }

    /// The number of rows that each label has in the whole table.
    pub fn rows_by_label(&self) -> Vec<u64> {
        let mut rows = vec![0; self.label_texts.len()];
        let pairs = self.cells.iter().filter(|cell| cell.label != SURPLUS);
        pairs.for_each(|cell| rows[cell.label as usize] += 1);
        rows
    }

    /// Returns the `wanted` rows of [`Margins::ranked`] with their statistics. Scores and q-values
    /// are computed over all pairs, including those that are not returned.
    pub fn table(&self, wanted: &Wanted, reference: Option<u32>, pool: &Pool) -> Result<Table> {
        let (margins, labels) = (Margins { reference, ..self.margins() }, self.label_texts.len());
        require(reference.is_none_or(|label| (label as usize) < labels), "a known reference")?;
        let count_grams = |run: Range<usize>| Ok(by_gram(&self.cells[run]).count());
        let grams: usize = pool.map(margins.runs(), count_grams)?.iter().sum();
        let tests = grams as f64 * (labels - usize::from(reference.is_some())) as f64;
        // Pairs that never occur have p = 1, so a p-value at or above this has a q-value of 1.
        let p_cutoff = self.cells.len() as f64 / tests;
        let ranking = Ranking::new(&margins, wanted.min_count, wanted.top);
        // None of these depends on the order in which the threads add their rows.
        let mut found = (ranking, vec![Scale::default(); labels], vec![0; labels], Vec::new());
        let shared = Mutex::new(&mut found);
        pool.map(margins.runs(), |run| {
            let mut rows = Vec::from_iter(margins.rows(run));
            for row in &mut rows {
                let pair = margins.contingency(row);
                row.g2 = pair.g2();
                row.p_value = pair.p_value(row.g2);
            }
            let (ranking, scales, present, small) = &mut **lock(&shared);
            make_room(small, rows.len())?;
            for row in rows {
                scales[row.label as usize].include(row.lmi);
                present[row.label as usize] += 1;
                small.extend((row.p_value < p_cutoff).then_some(row.p_value));
                let is_significant = wanted.most_p >= 1.0 || row.p_value <= wanted.most_p;
                if is_significant && wanted.labels.contains(&row.label) {
                    ranking.offer(row)?;
                }
            }
            Ok(())
        })?;
        let (mut ranking, mut scales, present, small) = found;
        (0..labels).filter(|&label| present[label] < grams).for_each(|l| scales[l].include(0.0));
        let discoveries = FalseDiscoveries::new(small, tests, pool)?;
        let by_label = ranking.finish(pool)?;
        let runs = Vec::from_iter(by_label.iter().flat_map(|rows| rows.chunks(ROWS_PER_ITEM)));
        let measures = in_columns(&runs, pool, |row| {
            let Row { lmi, g2, p_value, .. } = *row;
            let (pair, score) = (margins.contingency(row), scales[row.label as usize].score(lmi));
            let (z, q_value) = (pair.log_odds_z(), discoveries.q_value(p_value));
            [score, pair.pmi(), pair.npmi(), lmi, z, g2, p_value, q_value]
        })?;
        let cell = |row: &Row| &self.cells[row.cell as usize];
        let labels = in_columns(&runs, pool, |row| [row.label])?;
        let counts = in_columns(&runs, pool, |row| [cell(row).count as i64])?;
        let token_counts = in_columns(&runs, pool, |row| [row.token_texts as i64])?;
        let parts = pool.map(runs.into_iter(), |rows| {
            let mut tokens = TextsBuf::default();
            rows.iter().for_each(|row| self.spell(cell(row).gram, &mut tokens));
            Ok(tokens)
        })?;
        let bytes = parts.iter().map(|tokens| tokens.view().joined().len()).sum();
        let mut tokens = TextsBuf::with_room(labels.len(), bytes)?;
        parts.into_iter().for_each(|part| tokens.append(&part));
        Ok(Table { labels, tokens, counts, token_counts, measures })
    }

    /// Returns every gram with its score for one label, highest first. Ties are sorted by token.
    pub fn scores(&self, label: &str, pool: &Pool) -> Result<(TextsBuf, Vec<f64>)> {
        let label = self.labels.view().iter().position(|name| name == label);
        let (margins, ticker) = (self.margins(), Ticker::new(pool));
        let (firsts, lmi): (Vec<usize>, Vec<f64>) = by_gram(&self.cells)
            .map(|(first, cells, token_texts)| {
                let own = cells.iter().find(|cell| Some(cell.label as usize) == label);
                (first, own.map_or(0.0, |cell| margins.of_cell(cell, token_texts).lmi()))
            })
            .unzip();
        let mut ranked: Vec<_> = statistics::scores(&lmi).into_iter().zip(firsts).collect();
        sort_by(pool, &mut ranked, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)))?;
        let mut tokens = TextsBuf::default();
        for &(_, first) in &ranked {
            ticker.tick()?;
            self.spell(self.cells[first].gram, &mut tokens);
        }
        Ok((tokens, ranked.iter().map(|row| row.0).collect()))
    }
}

/// Computes `N` values for each row of the `runs`, and returns their columns one after the other.
fn in_columns<T: Zeroable + Send, const N: usize>(
    runs: &[&[Row]],
    pool: &Pool,
    measure: impl Fn(&Row) -> [T; N] + Sync,
) -> Result<Vec<T>> {
    let height = runs.iter().map(|rows| rows.len()).sum::<usize>();
    let mut values = zeros(height * N)?;
    let mut rest = &mut values[..];
    let mut columns = [(); N].map(|()| rest.split_off_mut(..height).expect("N columns"));
    let items = runs.iter().map(move |rows| {
        (rows, columns.each_mut().map(|it| it.split_off_mut(..rows.len()).expect("counted above")))
    });
    pool.map(items, |(rows, mut parts)| {
        for (index, row) in rows.iter().enumerate() {
            parts.iter_mut().zip(measure(row)).for_each(|(part, value)| part[index] = value);
        }
        Ok(())
    })?;
    Ok(values)
}
