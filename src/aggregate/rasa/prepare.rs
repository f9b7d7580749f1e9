//! Prepares a shard for RASA's iteration, in a single pass over the embeddings.

use super::{Rasa, Settled};
use crate::aggregate::centre::{self, Centre, Given, VALUES_PER_ITEM};
use crate::aggregate::local_skill::{self, LocalSkill};
use crate::aggregate::pairs::{self, Batch, Block, LANES};
use crate::error::{Result, require};
use crate::memory::filled;
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::{Groups, require_codes};
use crate::simd::{self, Arch, Float};

/// Large enough that adding up the blocks' sums is cheap, and small enough to share among threads.
pub const MOST_IN_A_BLOCK: usize = 1 << 16;
/// A smaller shard is cut into up to four equal blocks, of at least this many answers.
const FEWEST_IN_A_BLOCK: usize = 1 << 13;

/// A task with more answers than this keeps its vectors. Pair distances take 4 bytes for each
/// answer and each other answer, so they cost more than they save once a task has about as many
/// answers as a vector has dimensions.
fn most_paired_answers(dimensions: usize) -> usize {
    dimensions.clamp(12, 96)
}

pub struct Answers<'a, T> {
    pub vectors: &'a [&'a [T]],
    pub groups: &'a Groups,
    pub workers: &'a [u32],
    pub worker_count: usize,
    pub truths: Given<'a>,
    /// `None` for RASA.
    pub local_skill: Option<LocalSkill<'a>>,
}

/// The prepared data for a range of tasks.
#[derive(Default)]
struct Part {
    batches: Vec<Batch>,
    direct: Vec<u32>,
    settled: Vec<Settled>,
    /// Rows, each with its local skill.
    local_skills: Vec<(u32, f64)>,
    has_zeros: bool,
}

impl Rasa {
    /// Also gives whether any vector has the length zero.
    pub fn prepare<T: Float>(pool: &Pool, answers: &Answers<T>) -> Result<(Self, bool)> {
        answers.check()?;
        let Answers { groups, workers, worker_count, .. } = *answers;
        let dimensions = centre::dimensions(answers.vectors);
        let size = |task: &u32| groups.rows(*task as usize).len();
        let (mut paired, mut unpaired): (Vec<u32>, Vec<u32>) =
            (0..groups.len() as u32).partition(|task| {
                size(task) <= most_paired_answers(dimensions)
                    && answers.truths.get(*task as usize, dimensions).is_none()
                    && !answers.is_left_out(*task)
            });
        // A batch is as long as its largest task, so tasks of similar size go together.
        paired.sort_by_key(size);
        let batches: Vec<&[u32]> = paired.chunks(LANES).collect();
        let cost = |batch: usize| LANES * size(&batches[batch][0]) * (dimensions + 16);
        let runs = ranges_by_cost(batches.len(), VALUES_PER_ITEM, cost).into_iter();
        let mut parts = pool.map(runs, |run| answers.pair_up(pool, &batches[run]))?;

        parts.iter_mut().for_each(|part| unpaired.append(&mut part.direct));
        let cost = |index: usize| size(&unpaired[index]) * (dimensions + 16);
        let runs = ranges_by_cost(unpaired.len(), VALUES_PER_ITEM, cost).into_iter();
        parts.extend(pool.map(runs, |run| answers.keep_whole(pool, &unpaired[run]))?);

        let mut local_skills = filled(1.0, answers.local_skill.map_or(0, |_| workers.len()))?;
        let (mut batches, mut direct, mut settled) = (Vec::new(), Vec::new(), Vec::new());
        let has_zeros = parts.iter().any(|part| part.has_zeros);
        for part in parts {
            batches.extend(part.batches);
            direct.extend(part.direct);
            settled.extend(part.settled);
            part.local_skills.iter().for_each(|&(row, skill)| local_skills[row as usize] = skill);
        }
        let cost = |batch: usize| LANES * batches[batch].answers();
        let total: usize = (0..batches.len()).map(cost).sum();
        let even = total.div_ceil((total / FEWEST_IN_A_BLOCK).clamp(1, 4));
        let runs = ranges_by_cost(batches.len(), even.min(MOST_IN_A_BLOCK), cost);
        let mut batches = batches.into_iter();
        let runs = runs.into_iter().map(|run| batches.by_ref().take(run.len()).collect());
        let slots = || vec![0; worker_count + 1];
        let blocks = pool.map_with(runs, slots, |slots, run| Ok(Block::new(run, slots)))?;
        let rasa = Self {
            groups: groups.clone(),
            workers: workers.to_vec(),
            worker_count,
            local_skills,
            epsilon: T::EPSILON,
            blocks,
            direct,
            settled,
        };
        Ok((rasa, has_zeros))
    }
}

impl<'a, T: Float> Answers<'a, T> {
    fn check(&self) -> Result<()> {
        let rows = self.groups.row_count();
        require(self.vectors.len() == rows && self.workers.len() == rows, "equal columns")?;
        let is_answered = |task| !self.groups.rows(task).is_empty();
        require((0..self.groups.len()).all(is_answered), "an answer in every task")?;
        require_codes(self.workers, self.worker_count)?;
        if let Some(local_skill) = self.local_skill {
            require(local_skill.output_term.len() == rows, "one similarity a row")?;
            local_skill::check_task_sizes(self.groups)?;
        }
        self.truths.check(centre::dimensions(self.vectors))
    }

    fn is_left_out(&self, task: u32) -> bool {
        let rows = self.groups.rows(task as usize);
        self.local_skill.is_some() && local_skill::has_one_worker(rows, self.workers)
    }

    fn gather(&self, task: Option<&u32>, vectors: &mut Vec<&'a [T]>) {
        vectors.clear();
        let rows = task.map_or(&[][..], |&task| self.groups.rows(task as usize));
        vectors.extend(rows.iter().map(|&row| self.vectors[row as usize]));
    }

    /// Reduces tasks to pair distances. Those that turn out badly scaled go to `direct`.
    fn pair_up(&self, pool: &Pool, batches: &[&[u32]]) -> Result<Part> {
        let arch = Arch::new();
        let mut part = Part::default();
        let (mut vectors, mut upcoming) = (Vec::new(), Vec::new());
        let (mut norms, mut pairs) = (Vec::new(), Vec::new());
        let mut next_tasks = batches.iter().copied().flatten();
        self.gather(next_tasks.next(), &mut upcoming);
        for tasks in batches {
            let longest = self.groups.rows(tasks[tasks.len() - 1] as usize).len();
            let mut batch = Batch::new(longest, self.local_skill.is_some());
            for (lane, &task) in tasks.iter().enumerate() {
                std::mem::swap(&mut vectors, &mut upcoming);
                self.gather(next_tasks.next(), &mut upcoming);
                norms.clear();
                pairs.clear();
                simd::pair_distances(arch, &vectors, &upcoming, &mut norms, &mut pairs);
                part.has_zeros |= norms.contains(&0.0);
                if !pairs::is_well_scaled(&norms, &vectors) {
                    part.direct.push(task);
                    continue;
                }
                let rows = self.groups.rows(task as usize);
                let mut skills = Vec::new();
                if let Some(local_skill) = self.local_skill {
                    let distance = |i: usize, j: usize| pairs[i * (i - 1) / 2 + j];
                    skills = local_skill.of_task(pool, rows, self.workers, &norms, distance)?;
                }
                let workers = rows.iter().map(|&row| self.workers[row as usize]);
                batch.fill(lane, task, workers, [&norms, &pairs, &skills]);
                part.local_skills.extend(rows.iter().copied().zip(skills));
            }
            part.batches.push(batch);
        }
        Ok(part)
    }

    /// Checks the tasks that are not reduced to pair distances, and measures those whose centre is
    /// fixed.
    fn keep_whole(&self, pool: &Pool, tasks: &[u32]) -> Result<Part> {
        let (arch, dimensions) = (Arch::new(), centre::dimensions(self.vectors));
        let (mut part, mut vectors) = (Part::default(), Vec::new());
        let mut centre = Centre::new(dimensions);
        for &task in tasks {
            let (rows, counts) = (self.groups.rows(task as usize), !self.is_left_out(task));
            self.gather(Some(&task), &mut vectors);
            let norms: Vec<f64> = vectors.iter().map(|row| simd::dot(arch, row, row)).collect();
            part.has_zeros |= norms.contains(&0.0);
            if !norms.iter().all(|&norm| centre::is_usable(norm)) {
                centre::first_unusable(self.vectors)?;
            }
            if let Some(local_skill) = self.local_skill.filter(|_| counts) {
                let distance =
                    |i: usize, j: usize| simd::squared_distance(arch, vectors[i], vectors[j]);
                let skills = local_skill.of_task(pool, rows, self.workers, &norms, distance)?;
                part.local_skills.extend(rows.iter().copied().zip(skills));
            }
            let truth = self.truths.get(task as usize, dimensions);
            match truth {
                Some(truth) => centre.set(truth),
                None if !counts => centre.set_mean(self.vectors, rows),
                None => {
                    part.direct.push(task);
                    continue;
                }
            }
            let mut measures: Vec<_> = vectors.iter().map(|row| centre.measure(row)).collect();
            if let ([only], None) = (&mut measures[..], truth) {
                only.cosine_distance = 0.0;
            }
            part.settled.push(Settled { task, counts, measures });
        }
        Ok(part)
    }
}
