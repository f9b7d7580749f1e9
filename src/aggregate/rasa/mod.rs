//! RASA and HRRASA on one shard. The caller prepares the shard once, runs steps until the skills
//! converge, and then calls `finish`.
//!
//! RASA is the special case of HRRASA where every local skill is one and no task is left out.

mod prepare;
pub mod skills;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::prepare::Answers;
use self::prepare::MOST_IN_A_BLOCK;
use self::skills::Skills;
use super::centre::{self, Centre, Given, Measure, VALUES_PER_ITEM};
use super::local_skill::closeness;
use super::pairs::{Block, Sums};
use crate::error::{Error, Result, require};
use crate::memory::filled;
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::Groups;
use crate::simd::{Arch, Float};

/// Checkpoints store this struct with `postcard`, so changing its fields needs a new checkpoint
/// format version.
#[derive(Serialize, Deserialize)]
pub struct Rasa {
    groups: Groups,
    workers: Vec<u32>,
    worker_count: usize,
    /// One for each row. Empty for RASA.
    local_skills: Vec<f64>,
    epsilon: f64,
    /// The tasks that were reduced to pair distances, which is most of them.
    blocks: Vec<Block>,
    /// Tasks too large, or too badly scaled, for pair distances. They keep their vectors.
    direct: Vec<u32>,
    /// Tasks whose centre never moves.
    settled: Vec<Settled>,
}

#[derive(Serialize, Deserialize)]
struct Settled {
    task: u32,
    /// False for a task that HRRASA leaves out because one worker answered it.
    counts: bool,
    measures: Vec<Measure>,
}

/// Each field has a value for each row, except `winners`, which has each task's winning row.
pub struct Outcome {
    pub scores: Vec<f64>,
    pub winners: Vec<u32>,
    /// Empty unless asked for.
    pub closeness: Vec<f64>,
}

impl Rasa {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(|error| Error::Invalid(error.to_string()))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(|error| Error::Invalid(error.to_string()))
    }

    pub fn task_count(&self) -> usize {
        self.groups.len()
    }

    pub fn local_skills(&self) -> &[f64] {
        &self.local_skills
    }

    fn local_skill(&self, row: u32) -> f64 {
        self.local_skills.get(row as usize).copied().unwrap_or(1.0)
    }

    fn weight(&self, skills: &[f64], row: u32) -> f64 {
        skills[self.workers[row as usize] as usize] * self.local_skill(row)
    }

    fn rows(&self, task: u32) -> &[u32] {
        self.groups.rows(task as usize)
    }

    /// The rows whose vectors [`Rasa::with_steps`] and [`Rasa::finish`] need, in this order.
    pub fn direct_rows(&self) -> Vec<u32> {
        self.direct.iter().flat_map(|&task| self.rows(task)).copied().collect()
    }

    /// How many of each worker's answers take part in the iteration.
    pub fn answer_counts(&self) -> Vec<i64> {
        let mut counts = vec![0; self.worker_count];
        self.workers.iter().for_each(|&worker| counts[worker as usize] += 1);
        let left_out = self.settled.iter().filter(|settled| !settled.counts);
        for &row in left_out.flat_map(|settled| self.rows(settled.task)) {
            counts[self.workers[row as usize] as usize] -= 1;
        }
        counts
    }

    /// Calls `iterate` with a function that runs one step. A step finds the centres that the skills
    /// give, and measures how far they lie from the answers and from the previous centres.
    pub fn with_steps<T: Float, R>(
        &self,
        pool: &Pool,
        direct_vectors: &[&[T]],
        iterate: impl FnOnce(&dyn Fn(Skills) -> Result<Sums>) -> R,
    ) -> R {
        let (arch, is_large) = (Arch::new(), self.workers.len() > MOST_IN_A_BLOCK);
        let of_block = |[skills, previous]: &Skills, block: &Block| {
            block.step(arch, skills, previous, is_large)
        };
        pool.with_rounds(&self.blocks, of_block, |of_blocks| {
            iterate(&|skills| {
                require(
                    skills.iter().all(|it| it.len() == self.worker_count),
                    "one skill a worker",
                )?;
                self.total(pool, direct_vectors, &skills, &of_blocks(skills.clone())?)
            })
        })
    }

    /// Adds up one step: the sums of the `blocks`, and those of all other tasks.
    fn total<T: Float>(
        &self,
        pool: &Pool,
        direct_vectors: &[&[T]],
        [skills, previous]: &Skills,
        blocks: &[Sums],
    ) -> Result<Sums> {
        let direct = self.map_direct(pool, direct_vectors, skills, |centre, rows, vectors| {
            let distances = vectors.iter().map(|vector| centre.squared_distance(vector)).collect();
            let size = centre.squared_norm;
            let total = |skills| rows.iter().map(|&row| self.weight(skills, row)).sum::<f64>();
            let (now, before) = (total(skills), total(previous));
            let change = |k: usize| {
                self.weight(skills, rows[k]) / now - self.weight(previous, rows[k]) / before
            };
            centre.combine(rows.len(), |k| vectors[k], change, 1.0);
            Sums { distances, moved: centre.squared_norm, size }
        })?;
        let mut sums = Sums { distances: filled(0.0, self.worker_count)?, ..Sums::default() };
        for part in blocks.iter().chain(&direct) {
            sums.moved += part.moved;
            sums.size += part.size;
        }
        for (block, part) in self.blocks.iter().zip(blocks) {
            for (&worker, distance) in block.workers.iter().zip(&part.distances[1..]) {
                sums.distances[worker as usize] += distance;
            }
        }
        let mut add = |row: u32, distance: f64| {
            sums.distances[self.workers[row as usize] as usize] += distance / self.local_skill(row);
        };
        for (&task, part) in self.direct.iter().zip(&direct) {
            self.rows(task).iter().zip(&part.distances).for_each(|(&row, &value)| add(row, value));
        }
        for settled in self.settled.iter().filter(|settled| settled.counts) {
            for (&row, measure) in self.rows(settled.task).iter().zip(&settled.measures) {
                add(row, measure.squared_distance);
            }
            sums.size += settled.measures[0].centre_squared_norm;
        }
        Ok(sums)
    }

    /// Scores and winners against the centres that `skills` give.
    pub fn finish<T: Float>(
        &self,
        pool: &Pool,
        direct_vectors: &[&[T]],
        skills: &[f64],
        with_closeness: bool,
    ) -> Result<Outcome> {
        let summarise = |row: u32, measure: &Measure| {
            let Measure { squared_distance, squared_norm, centre_squared_norm, .. } = *measure;
            let near = with_closeness
                .then(|| closeness(squared_distance, squared_norm, centre_squared_norm));
            (row, measure.cosine_distance, near.unwrap_or_default())
        };
        let mut parts =
            self.map_direct(pool, direct_vectors, skills, |centre, rows, vectors| {
                let measured = rows.iter().zip(vectors);
                measured.map(|(&row, vector)| summarise(row, &centre.measure(vector))).collect()
            })?;
        parts.extend(pool.map(self.blocks.iter(), |block| {
            let mut part = Vec::with_capacity(block.answers());
            block.measure(skills, self.epsilon, |task, k, measure| {
                part.push(summarise(self.rows(task)[k], &measure));
            });
            Ok(part)
        })?);
        let settled =
            self.settled.iter().flat_map(|it| self.rows(it.task).iter().zip(&it.measures));
        parts.push(settled.map(|(&row, measure)| summarise(row, measure)).collect());

        let mut scores = filled(0.0, self.workers.len())?;
        let mut closeness = filled(0.0, if with_closeness { scores.len() } else { 0 })?;
        for (row, score, near) in parts.into_iter().flatten() {
            scores[row as usize] = score;
            if with_closeness {
                closeness[row as usize] = near;
            }
        }
        Ok(Outcome { winners: centre::winners(&self.groups, &scores)?, scores, closeness })
    }

    /// Writes the centres that `skills` give. This needs every row's vector.
    pub fn centres<T: Float>(
        &self,
        pool: &Pool,
        vectors: &[&[T]],
        truths: Given,
        skills: &[f64],
        centres: &mut [T],
    ) -> Result<()> {
        require(skills.len() == self.worker_count, "one skill a worker")?;
        let weight = |row| self.weight(skills, row);
        centre::weighted_means(pool, vectors, &self.groups, weight, truths, centres)
    }

    /// Calls `each(centre, rows, vectors)` for the direct tasks, with the centre that `skills` give.
    fn map_direct<T: Float, R: Send>(
        &self,
        pool: &Pool,
        mut vectors: &[&[T]],
        skills: &[f64],
        each: impl Fn(&mut Centre, &[u32], &[&[T]]) -> R + Sync,
    ) -> Result<Vec<R>> {
        require(skills.len() == self.worker_count, "one skill a worker")?;
        let dimensions = centre::dimensions(vectors);
        let size = |index: usize| self.rows(self.direct[index]).len();
        let sizes = |run: Range<usize>| run.map(size).sum::<usize>();
        require(vectors.len() == sizes(0..self.direct.len()), "the direct rows' vectors")?;
        let runs =
            ranges_by_cost(self.direct.len(), VALUES_PER_ITEM, |index| size(index) * dimensions);
        let items = runs.into_iter().map(|run| {
            let vectors = vectors.split_off(..sizes(run.clone())).expect("checked above");
            (&self.direct[run], vectors)
        });
        let scratch = || Centre::new(dimensions);
        let results = pool.map_with(items, scratch, |centre, (tasks, mut vectors)| {
            let of_task = |&task: &u32| {
                let rows = self.rows(task);
                let vectors = vectors.split_off(..rows.len()).expect("checked above");
                let total = rows.iter().map(|&row| self.weight(skills, row)).sum();
                centre.combine(rows.len(), |k| vectors[k], |k| self.weight(skills, rows[k]), total);
                each(centre, rows, vectors)
            };
            Ok(tasks.iter().map(of_task).collect::<Vec<R>>())
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}
