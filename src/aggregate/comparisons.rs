//! The Bradley-Terry model of comparisons between two items.

use crate::error::{Result, require};
use crate::memory::{collected, zeros};
use crate::parallel::{Pool, ranges};
use crate::ragged::require_codes;

const ROWS_PER_PART: usize = 1 << 16;

/// Row `i` compares `left[i]` with `right[i]`, and `wins[i]` is the left item's share of the win.
pub struct Comparisons<'a> {
    pub left: &'a [u32],
    pub right: &'a [u32],
    pub wins: &'a [f64],
    pub items: usize,
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

impl Comparisons<'_> {
    fn check(&self) -> Result<()> {
        let rows = self.wins.len();
        require(self.left.len() == rows && self.right.len() == rows, "columns of one length")?;
        require_codes(self.left, self.items)?;
        require_codes(self.right, self.items)
    }

    /// Each pair that occurs, with its number of comparisons.
    fn pairs(&self) -> Result<Vec<(u32, u32, f64)>> {
        let (items, sides) = (self.items as u64, self.left.iter().zip(self.right));
        let keys = sides.map(|(&a, &b)| u64::from(a.min(b)) * items + u64::from(a.max(b)));
        let pair =
            |key: u64, count: usize| ((key / items) as u32, (key % items) as u32, count as f64);
        if items * items <= self.wins.len() as u64 {
            let mut counts = zeros::<usize>(self.items * self.items)?;
            keys.for_each(|key| counts[key as usize] += 1);
            return Ok((0..)
                .zip(counts)
                .filter(|it| it.1 > 0)
                .map(|it| pair(it.0, it.1))
                .collect());
        }
        let mut keys = collected(keys)?;
        keys.sort_unstable();
        Ok(keys.chunk_by(PartialEq::eq).map(|run| pair(run[0], run.len())).collect())
    }

    /// Scores that sum to 1 by the MM algorithm (Hunter 2004), and how far each round moved them.
    pub fn scores(
        &self,
        rounds: usize,
        tolerance: f64,
        pool: &Pool,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        self.check()?;
        let (pairs, mut wins, mut moves) = (self.pairs()?, zeros::<f64>(self.items)?, Vec::new());
        for ((&left, &right), &share) in self.left.iter().zip(self.right).zip(self.wins) {
            wins[left as usize] += share;
            wins[right as usize] += 1.0 - share;
        }
        let mut scores = vec![1.0 / self.items as f64; self.items];
        while moves.len() < rounds && moves.last().is_none_or(|&it| it >= tolerance) {
            pool.check()?;
            let mut next = zeros::<f64>(self.items)?;
            for &(a, b, count) in &pairs {
                let share = count / (scores[a as usize] + scores[b as usize]).max(1e-300);
                next[a as usize] += share;
                next[b as usize] += share;
            }
            next.iter_mut().zip(&wins).for_each(|(it, wins)| *it = wins / *it);
            let total: f64 = next.iter().sum();
            next.iter_mut().for_each(|it| *it /= total);
            moves.push(next.iter().zip(&scores).map(|(a, b)| (a - b).abs()).sum());
            scores = next;
        }
        Ok((scores, moves))
    }

    /// The negative log-likelihood and its gradient, if a worker either looks at the items or picks
    /// a side (Bugakova et al. 2019). `logits` has the items' scores, then each worker's skill, and
    /// then each worker's bias to the left.
    pub fn noisy_loss(
        &self,
        workers: &[u32],
        logits: &[f64],
        pool: &Pool,
    ) -> Result<(f64, Vec<f64>)> {
        self.check()?;
        require(workers.len() == self.wins.len() && logits.len() >= self.items, "a worker each")?;
        let count = (logits.len() - self.items) / 2;
        require_codes(workers, count)?;
        let habits = Vec::from_iter(logits[self.items..].iter().map(|&it| logistic(it)));
        let odds = Vec::from_iter(
            logits[..self.items].iter().map(|it| libm::exp(it.clamp(-300.0, 300.0))),
        );
        let parts = pool.map(ranges(workers.len(), ROWS_PER_PART.max(logits.len())), |rows| {
            let (mut loss, mut slopes) = (0.0, zeros::<f64>(logits.len())?);
            for row in rows {
                let [left, right, worker] =
                    [self.left, self.right, workers].map(|it| it[row] as usize);
                let (skill, bias) = (habits[worker], habits[count + worker]);
                let fair = odds[left] / (odds[left] + odds[right]);
                let chance = (skill * fair + (1.0 - skill) * bias).clamp(1e-12, 1.0 - 1e-12);
                let (given, sign) =
                    if self.wins[row] > 0.5 { (chance, -1.0) } else { (1.0 - chance, 1.0) };
                let (slope, by_score) = (sign / given, skill * fair * (1.0 - fair));
                loss -= libm::log(given);
                slopes[left] += slope * by_score;
                slopes[right] -= slope * by_score;
                slopes[self.items + worker] += slope * skill * (1.0 - skill) * (fair - bias);
                slopes[self.items + count + worker] += slope * (1.0 - skill) * bias * (1.0 - bias);
            }
            Ok((loss, slopes))
        })?;
        let loss = parts.iter().map(|it| it.0).sum();
        Ok((loss, super::lists::added(parts.into_iter().map(|it| it.1), logits.len())))
    }
}
