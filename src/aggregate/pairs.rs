//! Runs RASA's iteration without the embeddings, from the distances between each task's answers.
//!
//! Let `e_k` be a task's embeddings, `D` the matrix of their squared distances, and `w` their
//! weights, which sum to one. Then:
//!
//! ```text
//! |e_k - centre|²      = (Dw)_k - ½ wᵀDw
//! |centre|²            = Σ w_k |e_k|² - ½ wᵀDw
//! |centre - previous|² = -½ ΔwᵀDΔw
//! ```
//!
//! One task is too small for SIMD, so a batch holds eight side by side, one in each SIMD lane.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use super::centre::{Measure, cosine_distance};
use crate::simd::{Arch, Float, prefetch_all, vectorised};

pub const LANES: usize = 8;
pub const NO_TASK: u32 = u32::MAX;
type Lanes = [f64; LANES];

/// One value for each lane, aligned so that it never spans two cache lines.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(align(64))]
struct Line(Lanes);

/// Whether sums in `T` are precise enough, at these squared norms, to derive cosines from
/// distances.
pub fn is_well_scaled<T: Float>(norms: &[f64], vectors: &[&[T]]) -> bool {
    let largest = norms.iter().fold(0.0, |largest: f64, &norm| largest.max(norm));
    let least = (largest * 1e3 * T::EPSILON).max(1e-20);
    norms.iter().zip(vectors).all(|(&norm, vector)| {
        (least..=1e30).contains(&norm) || vector.iter().all(|&value| value == T::default())
    })
}

/// Eight tasks side by side. Each vector is indexed by answer (or pair of answers), then by task.
///
/// A "slot" here is an index into the table of workers' skills. Tasks with fewer answers are padded
/// with slot 0.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub tasks: [u32; LANES],
    /// Each answer's slot: the worker's code plus one, until [`Block::new`] renumbers them.
    slots: Vec<[u32; LANES]>,
    norms: Vec<Line>,
    /// The lower triangle of `D`, row by row.
    pairs: Vec<Line>,
    /// Empty for RASA.
    local_skills: Vec<Line>,
}

impl Batch {
    pub fn new(answers: usize, with_local_skills: bool) -> Self {
        Self {
            tasks: [NO_TASK; LANES],
            slots: vec![[0; LANES]; answers],
            norms: vec![Line([0.0; LANES]); answers],
            pairs: vec![Line([0.0; LANES]); answers * answers.saturating_sub(1) / 2],
            local_skills: vec![Line([1.0; LANES]); if with_local_skills { answers } else { 0 }],
        }
    }

    pub fn fill(
        &mut self,
        lane: usize,
        task: u32,
        workers: impl Iterator<Item = u32>,
        [norms, pairs, local_skills]: [&[f64]; 3],
    ) {
        self.tasks[lane] = task;
        self.slots.iter_mut().zip(workers).for_each(|(slots, worker)| slots[lane] = worker + 1);
        for (to, from) in [
            (&mut self.norms, norms),
            (&mut self.pairs, pairs),
            (&mut self.local_skills, local_skills),
        ] {
            to.iter_mut().zip(from).for_each(|(line, &value)| line.0[lane] = value);
        }
    }

    pub fn answers(&self) -> usize {
        self.slots.len()
    }

    /// The processor cannot foresee the jump from one small list to the next.
    #[inline(always)]
    fn prefetch(&self) {
        prefetch_all(&self.slots);
        prefetch_all(&self.norms);
        prefetch_all(&self.pairs);
        prefetch_all(&self.local_skills);
    }

    /// Stores the weights and `Dw` in `answers`, and returns the sums over each task.
    #[inline(always)]
    fn evaluate(&self, skills: &[[f64; 2]], answers: &mut [Answer]) -> Totals {
        let (mut total, mut previous_total) = ([0.0; LANES], [0.0; LANES]);
        for (k, (answer, slots)) in answers.iter_mut().zip(&self.slots).enumerate() {
            let both: [[f64; 2]; LANES] = from_fn(|lane| skills[slots[lane] as usize]);
            // RASA multiplies by one, because a branch here would keep the values out of registers.
            let Line(local) = *self.local_skills.get(k).unwrap_or(&Line([1.0; LANES]));
            answer.weight = mul(both.map(|pair| pair[0]), local);
            answer.change = mul(both.map(|pair| pair[1]), local);
            (total, previous_total) =
                (add(total, answer.weight), add(previous_total, answer.change));
        }
        let inverse = |total: Lanes| total.map(|total| 1.0 / total.max(f64::MIN_POSITIVE));
        let (scale, previous_scale) = (inverse(total), inverse(previous_total));

        let mut totals = Totals::default();
        let mut pairs = self.pairs.as_slice();
        for (i, &Line(norm)) in self.norms.iter().enumerate() {
            let (earlier, rest) = answers.split_at_mut(i);
            let weight = mul(rest[0].weight, scale);
            let change = sub(weight, mul(rest[0].change, previous_scale));
            let (mut pull, mut drift) = ([0.0; LANES], [0.0; LANES]);
            let row;
            (row, pairs) = pairs.split_at(i);
            for (other, &Line(distance)) in earlier.iter_mut().zip(row) {
                pull = add(pull, mul(distance, other.weight));
                drift = add(drift, mul(distance, other.change));
                other.pull = add(other.pull, mul(distance, weight));
            }
            rest[0] = Answer { weight, change, pull };
            totals.spread = add(totals.spread, mul(weight, pull));
            totals.moved = sub(totals.moved, mul(change, drift));
            totals.mean_norm = add(totals.mean_norm, mul(weight, norm));
        }
        totals
    }

    /// Adds to the workers' `distances`, by slot. `answers` is scratch space, one for each answer.
    #[inline(always)]
    fn step(&self, skills: &[[f64; 2]], answers: &mut [Answer], distances: &mut [f64]) -> Totals {
        let totals = self.evaluate(skills, answers);
        for (k, (answer, slots)) in answers.iter().zip(&self.slots).enumerate() {
            let mut distance = excess(answer.pull, totals.spread);
            if let Some(Line(local)) = self.local_skills.get(k) {
                distance = from_fn(|lane| distance[lane] / local[lane]);
            }
            for lane in 0..LANES {
                distances[slots[lane] as usize] += distance[lane];
            }
        }
        totals
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Answer {
    weight: Lanes,
    change: Lanes,
    /// `(Dw)_k`
    pull: Lanes,
}

#[derive(Default)]
struct Totals {
    /// `½ wᵀDw`
    spread: Lanes,
    moved: Lanes,
    mean_norm: Lanes,
}

#[inline(always)]
fn add(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] + b[lane])
}

#[inline(always)]
fn sub(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] - b[lane])
}

#[inline(always)]
fn mul(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] * b[lane])
}

/// `a - b` for quantities that only rounding can make negative.
#[inline(always)]
fn excess(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| if a[lane] > b[lane] { a[lane] - b[lane] } else { 0.0 })
}

/// What some tasks contribute to one iteration.
#[derive(Default)]
pub struct Sums {
    /// For each worker, the sum of its squared distances to the centres, each divided by the
    /// answer's local skill.
    pub distances: Vec<f64>,
    /// `Σ |centre - previous centre|²`
    pub moved: f64,
    /// `Σ |centre|²`
    pub size: f64,
}

/// Some batches with their own numbering of workers, so that their sums are few and stay in cache.
#[derive(Serialize, Deserialize)]
pub struct Block {
    batches: Vec<Batch>,
    /// `workers[k]` is the code of the worker in slot `k + 1`.
    pub workers: Vec<u32>,
}

impl Block {
    /// `slot_of` is scratch space with one more entry than there are workers. It must be all zero,
    /// and is left so.
    pub fn new(mut batches: Vec<Batch>, slot_of: &mut [u32]) -> Self {
        let mut workers = Vec::new();
        let slots = batches.iter_mut().flat_map(|batch| batch.slots.as_flattened_mut());
        for slot in slots.filter(|slot| **slot != 0) {
            if slot_of[*slot as usize] == 0 {
                workers.push(*slot - 1);
                slot_of[*slot as usize] = workers.len() as u32;
            }
            *slot = slot_of[*slot as usize];
        }
        workers.iter().for_each(|&worker| slot_of[worker as usize + 1] = 0);
        Self { batches, workers }
    }

    /// Its answers, and the padding.
    pub fn answers(&self) -> usize {
        self.batches.iter().map(|batch| LANES * batch.answers()).sum()
    }

    fn skills_by_slot(&self, skills: &[f64], previous: &[f64]) -> Vec<[f64; 2]> {
        let both = |&worker: &u32| [skills[worker as usize], previous[worker as usize]];
        std::iter::once([0.0; 2]).chain(self.workers.iter().map(both)).collect()
    }

    /// One iteration's sums, with `distances` by slot. Loading batches ahead saves time only
    /// if the job `is_large`, so that they have left the processor's cache since the last one.
    pub fn step(&self, arch: Arch, skills: &[f64], previous: &[f64], is_large: bool) -> Sums {
        let skills = self.skills_by_slot(skills, previous);
        let mut distances = vec![0.0; skills.len()];
        let (mut answers, mut moved, mut size) = (Vec::new(), [0.0; LANES], [0.0; LANES]);
        vectorised(
            arch,
            #[inline(always)]
            || {
                for (number, batch) in self.batches.iter().enumerate() {
                    if let Some(later) = self.batches.get(number + 2).filter(|_| is_large) {
                        later.prefetch();
                    }
                    answers.resize(batch.answers(), Answer::default());
                    let totals = batch.step(&skills, &mut answers, &mut distances);
                    moved = add(moved, totals.moved);
                    size = add(size, excess(totals.mean_norm, totals.spread));
                }
            },
        );
        Sums { distances, moved: moved.iter().sum::<f64>().max(0.0), size: size.iter().sum() }
    }

    /// Calls `each(task, k, measure)` for every task's `k`-th answer. `epsilon` is the precision
    /// of the stored distances, below which a centre cannot be told from zero.
    pub fn measure(&self, skills: &[f64], epsilon: f64, mut each: impl FnMut(u32, usize, Measure)) {
        let skills = self.skills_by_slot(skills, skills);
        let mut answers = Vec::new();
        for batch in &self.batches {
            answers.resize(batch.answers(), Answer::default());
            let totals = batch.evaluate(&skills, &mut answers);
            let centre_norms = excess(totals.mean_norm, totals.spread);
            for (lane, &task) in batch.tasks.iter().enumerate() {
                let is_zero = centre_norms[lane] <= 4.0 * epsilon * totals.mean_norm[lane];
                let centre_squared_norm = if is_zero { 0.0 } else { centre_norms[lane] };
                for k in (0..answers.len()).take_while(|&k| batch.slots[k][lane] != 0) {
                    let squared_distance = (answers[k].pull[lane] - totals.spread[lane]).max(0.0);
                    let squared_norm = batch.norms[k].0[lane];
                    let dot = (squared_norm + centre_squared_norm - squared_distance) / 2.0;
                    let cosine_distance = cosine_distance(dot, squared_norm, centre_squared_norm);
                    let measure = Measure {
                        squared_distance,
                        squared_norm,
                        centre_squared_norm,
                        cosine_distance,
                    };
                    each(task, k, measure);
                }
            }
        }
    }
}
