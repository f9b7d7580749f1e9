//! Computes a task's centre (the weighted mean of its answers' embeddings) and each answer's
//! distance to it, directly from the vectors and in f64.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, require};
use crate::parallel::{Pool, ranges, ranges_by_cost};
use crate::ragged::Groups;
use crate::simd::{self, Arch, Float};

/// With longer vectors, skills (the inverse of squared distances) could underflow.
const MAX_SQUARED_NORM: f64 = 1e120;
/// How many vector elements one item of parallel work covers.
pub const VALUES_PER_ITEM: usize = 1 << 19;
/// A centre is loaded and stored once for this many vectors.
const ROWS_AT_ONCE: usize = 8;

/// Centres that the caller supplies: for each task, its row in `vectors` or [`Given::NONE`].
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    pub row_of_task: &'a [u32],
    pub vectors: &'a [f64],
}

impl<'a> Given<'a> {
    pub const NONE: u32 = u32::MAX;

    pub fn check(&self, dimensions: usize) -> Result<()> {
        let rows = self.vectors.len().checked_div(dimensions).unwrap_or(0);
        let fits = |&row: &u32| row == Self::NONE || (row as usize) < rows;
        require(self.row_of_task.iter().all(fits), "given centres of the answers' dimension")
    }

    pub fn get(&self, task: usize, dimensions: usize) -> Option<&'a [f64]> {
        let row = *self.row_of_task.get(task).filter(|&&row| row != Self::NONE)?;
        Some(&self.vectors[row as usize * dimensions..][..dimensions])
    }
}

/// Where an answer lies relative to its task's centre.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Measure {
    pub squared_distance: f64,
    pub squared_norm: f64,
    pub centre_squared_norm: f64,
    pub cosine_distance: f64,
}

/// The cosine distance, or infinity when either vector is zero.
pub fn cosine_distance(dot: f64, squared_norm: f64, other_squared_norm: f64) -> f64 {
    let lengths = squared_norm.sqrt() * other_squared_norm.sqrt();
    if lengths > 0.0 { (1.0 - dot / lengths).clamp(0.0, 2.0) } else { f64::INFINITY }
}

pub fn dimensions<T>(vectors: &[&[T]]) -> usize {
    vectors.first().map_or(0, |vector| vector.len())
}

pub fn is_usable(squared_norm: f64) -> bool {
    squared_norm <= MAX_SQUARED_NORM
}

/// Returns an error for the first row whose vector is not finite or is too long. Kernels visit rows
/// in task order, so when they meet a bad row they call this to find the first.
pub fn first_unusable<T: Float>(vectors: &[&[T]]) -> Result<()> {
    let arch = Arch::new();
    match vectors.iter().position(|vector| !is_usable(simd::dot(arch, vector, vector))) {
        None => Ok(()),
        Some(row) if vectors[row].iter().all(|&value| value.into().is_finite()) => {
            Err(Error::row(row, "is longer than 1e60: scale the embeddings down"))
        }
        Some(row) => Err(Error::row(row, "holds a NaN, null or infinite value")),
    }
}

/// One thread's buffer for the centre of the task that it is working on.
pub struct Centre {
    arch: Arch,
    pub values: Vec<f64>,
    pub squared_norm: f64,
}

impl Centre {
    pub fn new(dimensions: usize) -> Self {
        Self { arch: Arch::new(), values: vec![0.0; dimensions], squared_norm: 0.0 }
    }

    pub fn set(&mut self, values: &[f64]) {
        self.values.copy_from_slice(values);
        self.squared_norm = simd::dot(self.arch, values, values);
    }

    /// Sets the centre to the sum of `weight(k) * vector(k)` for `k` below `count`, divided by
    /// `divisor`.
    pub fn combine<'a, T: Float>(
        &mut self,
        count: usize,
        vector: impl Fn(usize) -> &'a [T],
        weight: impl Fn(usize) -> f64,
        divisor: f64,
    ) {
        self.values.fill(0.0);
        let mut rows = [(0.0, &[][..], &[][..]); ROWS_AT_ONCE];
        for own in ranges(count, ROWS_AT_ONCE) {
            for (row, k) in rows.iter_mut().zip(own.clone()) {
                *row = (weight(k) / divisor, vector(k), vector((k + ROWS_AT_ONCE).min(count - 1)));
            }
            simd::add_scaled(self.arch, &mut self.values, &rows[..own.len()]);
        }
        self.squared_norm = simd::dot(self.arch, &self.values, &self.values);
    }

    pub fn set_mean<T: Float>(&mut self, vectors: &[&[T]], rows: &[u32]) {
        self.combine(rows.len(), |k| vectors[rows[k] as usize], |_| 1.0, rows.len() as f64);
    }

    pub fn squared_distance<T: Float>(&self, vector: &[T]) -> f64 {
        simd::squared_distance(self.arch, vector, &self.values)
    }

    pub fn measure<T: Float>(&self, vector: &[T]) -> Measure {
        let terms =
            |own: f64, centre: f64| [own * own, own * centre, (own - centre) * (own - centre)];
        let [squared_norm, dot, squared_distance] =
            simd::sums_over(self.arch, (vector, vector), &self.values, terms);
        Measure {
            squared_distance,
            squared_norm,
            centre_squared_norm: self.squared_norm,
            cosine_distance: cosine_distance(dot, squared_norm, self.squared_norm),
        }
    }

    pub fn write<T: Float>(&self, out: &mut [T]) {
        out.iter_mut().zip(&self.values).for_each(|(out, &value)| *out = T::from_f64(value));
    }
}

/// Calls `each` in parallel for ranges of tasks, passing each range its own part of `centres`.
pub fn map_tasks<T: Float, R: Send>(
    pool: &Pool,
    groups: &Groups,
    dimensions: usize,
    mut centres: &mut [T],
    each: impl Fn(&mut Centre, std::ops::Range<usize>, &mut [T]) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    require(centres.len() == groups.len() * dimensions, "room for one centre a task")?;
    let cost = |task| groups.rows(task).len() * (dimensions + 16);
    let items = ranges_by_cost(groups.len(), VALUES_PER_ITEM, cost).into_iter().map(|tasks| {
        let out = centres.split_off_mut(..tasks.len() * dimensions).expect("checked above");
        (tasks, out)
    });
    pool.map_with(
        items,
        || Centre::new(dimensions),
        |centre, (tasks, out)| each(centre, tasks, out),
    )
}

/// Writes each task's weighted mean, or its given centre, to `centres`.
pub fn weighted_means<T: Float>(
    pool: &Pool,
    vectors: &[&[T]],
    groups: &Groups,
    weight: impl Fn(u32) -> f64 + Sync,
    given: Given,
    centres: &mut [T],
) -> Result<()> {
    let dimensions = dimensions(vectors);
    require(vectors.len() == groups.row_count(), "one vector a row")?;
    given.check(dimensions)?;
    map_tasks(pool, groups, dimensions, centres, |centre, tasks, out| {
        for (task, out) in tasks.zip(out.chunks_exact_mut(dimensions)) {
            let rows = groups.rows(task);
            if let Some(values) = given.get(task, dimensions) {
                centre.set(values);
            } else {
                let total = rows.iter().map(|&row| weight(row)).sum();
                let vector = |k: usize| vectors[rows[k] as usize];
                centre.combine(rows.len(), vector, |k| weight(rows[k]), total);
            }
            centre.write(out);
        }
        Ok(())
    })?;
    Ok(())
}

/// Each task's row with the lowest score. A tie goes to the earliest row.
pub fn winners(groups: &Groups, scores: &[f64]) -> Result<Vec<u32>> {
    require(scores.len() == groups.row_count(), "one score a row")?;
    let better = |best: u32, row: u32| {
        if scores[row as usize] < scores[best as usize] { row } else { best }
    };
    (0..groups.len())
        .map(|task| groups.rows(task).iter().copied().reduce(better))
        .collect::<Option<_>>()
        .ok_or_else(|| Error::Invalid("expected an answer in every task".into()))
}
