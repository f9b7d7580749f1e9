//! HRRASA's local skill: how near an answer is to the other workers' answers to its task.

use crate::error::{Error, Result, require};
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::{Groups, Texts};
use crate::text::gleu::{Gleu, Reference};

/// The limit on a task's answers. Every pair of them is compared, so the cost is quadratic.
pub const MAX_ANSWERS: usize = 20_000;
/// The lowest local skill. It is above zero because distances are divided by it.
const FLOOR: f64 = 1e-60;

#[derive(Clone, Copy)]
pub struct LocalSkill<'a> {
    pub embedding_weight: f64,
    /// Each row's mean output similarity, already multiplied by its weight.
    pub output_term: &'a [f64],
}

/// `exp(-|a - b|² / (|a|² |b|²))`, and zero for a zero vector.
pub fn closeness(squared_distance: f64, squared_norm: f64, other_squared_norm: f64) -> f64 {
    if squared_norm > 0.0 && other_squared_norm > 0.0 {
        libm::exp(-squared_distance / squared_norm / other_squared_norm)
    } else {
        0.0
    }
}

pub fn check_task_sizes(groups: &Groups) -> Result<()> {
    match (0..groups.len()).find(|&task| groups.rows(task).len() > MAX_ANSWERS) {
        None => Ok(()),
        Some(task) => Err(Error::task(
            task,
            format!(
                "has {} answers; HRRASA compares every pair and takes at most {MAX_ANSWERS}: use RASA",
                groups.rows(task).len()
            ),
        )),
    }
}

pub fn has_one_worker(rows: &[u32], workers: &[u32]) -> bool {
    rows.iter().all(|&row| workers[row as usize] == workers[rows[0] as usize])
}

/// For each of a task's rows, the mean of `pair` over the other workers' rows, or zero.
/// `pair(i, j)`, for `j < i`, gives the value for `i` and the value for `j`.
fn means_over_others(
    pool: &Pool,
    rows: &[u32],
    workers: &[u32],
    means: &mut Vec<(f64, u32)>,
    mut pair: impl FnMut(usize, usize) -> (f64, f64),
) -> Result<()> {
    means.clear();
    means.resize(rows.len(), (0.0, 0));
    for (i, &row) in rows.iter().enumerate() {
        if i >= 64 {
            pool.check()?;
        }
        for (j, &other) in rows[..i].iter().enumerate() {
            if workers[row as usize] != workers[other as usize] {
                let (own, theirs) = pair(i, j);
                means[i] = (means[i].0 + own, means[i].1 + 1);
                means[j] = (means[j].0 + theirs, means[j].1 + 1);
            }
        }
    }
    means.iter_mut().for_each(|(sum, count)| *sum /= f64::from((*count).max(1)));
    Ok(())
}

impl LocalSkill<'_> {
    /// The local skills of one task's `rows`, given their squared norms and distances.
    pub fn of_task(
        &self,
        pool: &Pool,
        rows: &[u32],
        workers: &[u32],
        norms: &[f64],
        distance: impl Fn(usize, usize) -> f64,
    ) -> Result<Vec<f64>> {
        let mut means = Vec::new();
        means_over_others(pool, rows, workers, &mut means, |i, j| {
            let value = closeness(distance(i, j), norms[i], norms[j]);
            (value, value)
        })?;
        let skill = |((mean, _), &row): (&(f64, u32), &u32)| {
            (self.embedding_weight * mean + self.output_term[row as usize])
                .clamp(FLOOR, 1.0 / FLOOR)
        };
        let mut skills: Vec<f64> = means.iter().zip(rows).map(skill).collect();
        // If no answer is near another, none is better, so no worker should be penalised.
        if skills.iter().all(|&skill| skill == FLOOR) {
            skills.fill(1.0);
        }
        Ok(skills)
    }
}

/// Each row's mean GLEU against the other workers' answers to its task.
pub fn mean_gleu(
    pool: &Pool,
    texts: Texts,
    groups: &Groups,
    workers: &[u32],
    reference: Reference,
) -> Result<Vec<f64>> {
    require(texts.len() == groups.row_count() && workers.len() == texts.len(), "equal columns")?;
    check_task_sizes(groups)?;
    let cost = |task| {
        let rows = groups.rows(task);
        rows.iter().map(|&row| texts.size(row as usize) + 8).sum::<usize>() * rows.len()
    };
    let items = ranges_by_cost(groups.len(), 1 << 19, cost).into_iter();
    let scratch = || (Gleu::default(), Vec::new());
    let means = pool.map_with(items, scratch, |(gleu, task_means), tasks| {
        let mut means = Vec::with_capacity(groups.span(tasks.clone()).len());
        for rows in tasks.map(|task| groups.rows(task)) {
            gleu.load(texts.joined(), rows.iter().map(|&row| texts.get(row as usize)), reference);
            means_over_others(pool, rows, workers, task_means, |i, j| gleu.both_ways(i, j))?;
            means.extend(task_means.iter().map(|(mean, _)| *mean));
        }
        Ok(means)
    })?;
    groups.to_row_order(means.into_iter().flatten())
}
