//! Rankings: the order that the weighted votes on pairs of items contradict least (Kemeny 1959).

use super::lists::{Lists, added};
use crate::error::{Error, Result};
use crate::memory::zeros;
use crate::parallel::Pool;

/// A task has a table of items by items.
pub const MOST_ITEMS: usize = 2000;
const MOST_SWEEPS: usize = 50;
/// Margins that differ by less are equal but for rounding.
const TOLERANCE: f64 = 1e-9;

/// Each list is sorted by rank and then by item, and its ranks count the groups of ties from 0.
pub struct Rankings<'a> {
    pub lists: Lists<'a>,
    pub items: &'a [u32],
    pub ranks: &'a [u32],
}

#[derive(Default)]
pub struct Ordered {
    pub lengths: Vec<u32>,
    pub items: Vec<u32>,
    pub ranks: Vec<u32>,
    /// By task: the expected share of its pairs that are in the right order.
    pub confidences: Vec<f64>,
}

/// The votes of one task on its own items, which are numbered in the order of their codes.
#[derive(Default)]
struct Votes {
    items: Vec<u32>,
    /// By two items: the weight for the first being ahead less that against it, and that for a tie.
    margins: Vec<f64>,
    ties: Vec<f64>,
    /// The items and ranks of one answer, and the items that it lacks.
    own: Vec<(usize, u32)>,
    absent: Vec<usize>,
}

impl Votes {
    fn start(&mut self, all: &Rankings, task: usize) -> Result<()> {
        self.items.clear();
        for &row in all.lists.answers_and_truth(task).0 {
            self.items.extend(&all.items[all.lists.items(row)]);
        }
        self.items.sort_unstable();
        self.items.dedup();
        if self.items.len() > MOST_ITEMS {
            let count = self.items.len();
            let problem = format!("has {count} items to rank, and the limit is {MOST_ITEMS}");
            return Err(Error::task(task, problem));
        }
        for table in [&mut self.margins, &mut self.ties] {
            table.clear();
            table.resize(self.items.len().pow(2), 0.0);
        }
        Ok(())
    }

    fn read(&mut self, all: &Rankings, row: u32) {
        let place =
            |at: usize| Some((self.items.binary_search(&all.items[at]).ok()?, all.ranks[at]));
        self.own.clear();
        self.own.extend(all.lists.items(row).filter_map(place));
        self.absent.clear();
        self.absent.extend(0..self.items.len());
        self.own.iter().for_each(|it| self.absent[it.0] = usize::MAX);
        self.absent.retain(|&it| it != usize::MAX);
    }

    /// An item that the answer lacks is behind its own items with the share `omission` of `weight`.
    fn add(&mut self, weight: f64, omission: f64) {
        let count = self.items.len();
        for (at, &(first, rank)) in self.own.iter().enumerate() {
            for &(second, other) in &self.own[at + 1..] {
                let (table, back) = if rank == other {
                    (&mut self.ties, weight)
                } else {
                    (&mut self.margins, -weight)
                };
                table[first * count + second] += weight;
                table[second * count + first] += back;
            }
            for &second in &self.absent {
                self.margins[first * count + second] += omission * weight;
                self.margins[second * count + first] -= omission * weight;
            }
        }
    }

    fn margin(&self, first: usize, second: usize) -> f64 {
        self.margins[first * self.items.len() + second]
    }

    /// Borda's order. With `improves`, each item then moves to its best place until none gains.
    fn order(&self, improves: bool) -> Vec<usize> {
        let count = self.items.len();
        let score = |row: &[f64]| (row.iter().sum::<f64>() / TOLERANCE).round() + 0.0;
        let scores = Vec::from_iter(self.margins.chunks(count.max(1)).map(score));
        let mut order = Vec::from_iter(0..count);
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        for _ in 0..MOST_SWEEPS * usize::from(improves) {
            let mut has_moved = false;
            for from in 0..count {
                let (item, mut best) = (order[from], (0.0, from));
                let mut consider = |places: &mut dyn Iterator<Item = usize>, sign: f64| {
                    let mut gain = 0.0;
                    for to in places {
                        gain += sign * self.margin(item, order[to]);
                        best = if gain > best.0 + TOLERANCE { (gain, to) } else { best };
                    }
                };
                consider(&mut (0..from).rev(), 1.0);
                consider(&mut (from + 1..count), -1.0);
                order.remove(from);
                order.insert(best.1, item);
                has_moved |= best.1 != from;
            }
            if !has_moved {
                break;
            }
        }
        order
    }

    /// Neighbours are tied if more weight says so than prefers one of them.
    fn ranked(&self, order: &[usize]) -> Vec<(usize, u32)> {
        let mut ranked = Vec::<(usize, u32)>::new();
        for &item in order {
            let rank = ranked.last().map_or(0, |&(last, rank)| {
                let tie = self.ties[last * self.items.len() + item];
                rank + u32::from(tie <= self.margin(last, item).abs() + TOLERANCE)
            });
            ranked.push((item, rank));
        }
        ranked.sort_by_key(|&(item, rank)| (rank, item));
        ranked
    }

    /// The weights are log odds. Answers are never independent, so n of them count as about √n.
    fn confidence(&self, answers: usize) -> f64 {
        let (mut sum, mut pairs, power) = (0.0, 0.0, (answers as f64).sqrt().recip());
        for (at, &(first, rank)) in self.own.iter().enumerate() {
            for &(second, other) in &self.own[at + 1..] {
                let (tie, margin) =
                    (self.ties[first * self.items.len() + second], self.margin(first, second));
                let lead = if rank == other { tie - margin.abs() } else { margin };
                (sum, pairs) = (sum + (1.0 + libm::exp(-power * lead)).recip(), pairs + 1.0);
            }
        }
        if pairs > 0.0 { sum / pairs } else { 1.0 }
    }
}

/// 1 for a margin against a pair, 0 for one in favour of it, and a half for neither.
fn against(margin: f64) -> f64 {
    0.5 + 0.5 * (f64::from(margin < -TOLERANCE) - f64::from(margin > TOLERANCE))
}

impl Rankings<'_> {
    fn weight(&self, row: u32, skills: &[f64]) -> f64 {
        self.lists.weights[row as usize] * skills[self.lists.workers[row as usize] as usize]
    }

    /// For each worker: their answers that could be judged, and the sum of the shares of their pairs
    /// that the other answers or the gold contradict. The last two numbers are the same for the
    /// pairs of a listed and an omitted item, over all workers.
    pub fn judge(&self, pool: &Pool, skills: &[f64]) -> Result<Vec<f64>> {
        self.lists.check(skills.len(), &[self.items.len(), self.ranks.len()])?;
        let size = 2 * skills.len() + 2;
        let parts = pool.map_with(self.lists.parts(size), Votes::default, |votes, part| {
            let mut sums = zeros(size)?;
            for task in part {
                pool.check()?;
                votes.start(self, task)?;
                let (answers, truth) = self.lists.answers_and_truth(task);
                for &row in if truth.is_some() { truth.as_slice() } else { answers } {
                    votes.read(self, row);
                    votes.add(if truth.is_some() { 1.0 } else { self.weight(row, skills) }, 0.0);
                }
                for &row in answers {
                    votes.read(self, row);
                    let own = if truth.is_some() { 0.0 } else { self.weight(row, skills) };
                    let (mut listed, mut omitted) = ([0.0; 2], [0.0; 2]);
                    let count = |sums: &mut [f64; 2], margin: f64| {
                        let is_judged = f64::from(margin.abs() > TOLERANCE);
                        *sums = [sums[0] + is_judged, sums[1] + is_judged * against(margin)];
                    };
                    for (at, &(first, rank)) in votes.own[..].iter().enumerate() {
                        for &(second, _) in votes.own[at + 1..].iter().filter(|it| it.1 != rank) {
                            count(&mut listed, votes.margin(first, second) - own);
                        }
                        votes
                            .absent
                            .iter()
                            .for_each(|&it| count(&mut omitted, votes.margin(first, it)));
                    }
                    let worker = self.lists.workers[row as usize] as usize;
                    for (at, [pairs, wrong]) in [(2 * worker, listed), (size - 2, omitted)] {
                        sums[at] += pairs.min(1.0);
                        sums[at + 1] += wrong / pairs.max(1.0);
                    }
                }
            }
            Ok(sums)
        })?;
        Ok(added(parts, size))
    }

    /// The row of the ranking that has over half of the answers' own weight, if one has.
    fn majority(&self, answers: &[u32]) -> Option<u32> {
        let list = |row: u32| [self.items, self.ranks].map(|it| &it[self.lists.items(row)]);
        let weight = |row: &u32| self.lists.weights[*row as usize];
        let mut rows = answers.to_vec();
        rows.sort_by_key(|&row| list(row));
        let half = rows.iter().map(weight).sum::<f64>() / 2.0 + TOLERANCE;
        let mut runs = rows.chunk_by(|&a, &b| list(a) == list(b));
        runs.find(|run| run.iter().map(weight).sum::<f64>() > half).map(|run| run[0])
    }

    /// With `is_borda`, the result is the plain Borda count.
    pub fn order(
        &self,
        pool: &Pool,
        skills: &[f64],
        omission: f64,
        is_borda: bool,
    ) -> Result<Ordered> {
        self.lists.check(skills.len(), &[self.items.len(), self.ranks.len()])?;
        let parts = pool.map_with(self.lists.parts(0), Votes::default, |votes, part| {
            let mut found = Ordered::default();
            for task in part {
                pool.check()?;
                votes.start(self, task)?;
                let answers = self.lists.answers_and_truth(task).0;
                for &row in answers {
                    votes.read(self, row);
                    votes.add(self.weight(row, skills), omission);
                }
                match self.majority(answers).filter(|_| !is_borda) {
                    Some(row) => votes.read(self, row),
                    None => votes.own = votes.ranked(&votes.order(!is_borda)),
                }
                found.lengths.push(votes.own.len() as u32);
                found.items.extend(votes.own.iter().map(|it| votes.items[it.0]));
                found.ranks.extend(votes.own.iter().map(|it| it.1));
                found.confidences.push(votes.confidence(answers.len()));
            }
            Ok(found)
        })?;
        Ok(parts.into_iter().fold(Ordered::default(), |mut all, part| {
            all.lengths.extend(part.lengths);
            all.items.extend(part.items);
            all.ranks.extend(part.ranks);
            all.confidences.extend(part.confidences);
            all
        }))
    }
}

/// Kendall's distance, as a share of the pairs of the first list. `ranks` are that list's own, and
/// `others` are the ranks of the same items in the second. A tie in only one of them is half wrong.
pub fn distance(ranks: &[u32], others: &[u32]) -> f64 {
    let mut wrong = 0u64;
    for (at, (rank, other)) in ranks.iter().zip(others).enumerate() {
        let gap = |(a, b): (&u32, &u32)| (rank.cmp(a) as i8).abs_diff(other.cmp(b) as i8);
        wrong += ranks[at + 1..].iter().zip(&others[at + 1..]).map(gap).map(u64::from).sum::<u64>();
    }
    wrong as f64 / (ranks.len() * ranks.len().saturating_sub(1)).max(1) as f64
}
