//! Closest to average: each answer's distance to the plain mean of its task.

use super::centre::{self, Given};
use crate::error::{Error, Result, require};
use crate::parallel::Pool;
use crate::ragged::Groups;
use crate::simd::{self, Arch, Float};

#[derive(Clone, Copy)]
pub enum Distance {
    Cosine,
    Euclidean,
    SquaredEuclidean,
}

impl std::str::FromStr for Distance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "cosine" => Ok(Self::Cosine),
            "euclidean" => Ok(Self::Euclidean),
            "sqeuclidean" => Ok(Self::SquaredEuclidean),
            _ => Err(Error::Invalid(format!("unknown distance {name:?}"))),
        }
    }
}

/// Returns each row's score, and whether any vector has the length zero. Writes the centres (given
/// or averaged) to `centres`.
pub fn scores<T: Float>(
    pool: &Pool,
    vectors: &[&[T]],
    groups: &Groups,
    given: Given,
    distance: Distance,
    centres: &mut [T],
) -> Result<(Vec<f64>, bool)> {
    let (arch, dimensions) = (Arch::new(), centre::dimensions(vectors));
    require(vectors.len() == groups.row_count(), "one vector a row")?;
    given.check(dimensions)?;
    let parts = centre::map_tasks(pool, groups, dimensions, centres, |centre, tasks, out| {
        let mut scores = Vec::with_capacity(groups.span(tasks.clone()).len());
        let mut has_zeros = false;
        for (task, out) in tasks.zip(out.chunks_exact_mut(dimensions)) {
            match given.get(task, dimensions) {
                Some(values) => centre.set(values),
                None => centre.set_mean(vectors, groups.rows(task)),
            }
            centre.write(out);
            let mut upcoming = groups.rows((task + 1).min(groups.len() - 1)).iter();
            for &row in groups.rows(task) {
                // This task's vectors are in the cache by now, so the next task's can be loading.
                let both =
                    (vectors[row as usize], vectors[*upcoming.next().unwrap_or(&row) as usize]);
                let [squared_norm, sum] = match distance {
                    Distance::Cosine => {
                        simd::sums_over(arch, both, &centre.values, |a, b| [a * a, a * b])
                    }
                    _ => simd::sums_over(arch, both, &centre.values, |a, b| {
                        [a * a, (a - b) * (a - b)]
                    }),
                };
                has_zeros |= squared_norm == 0.0;
                if !centre::is_usable(squared_norm) {
                    centre::first_unusable(vectors)?;
                }
                scores.push(match distance {
                    Distance::Cosine => {
                        centre::cosine_distance(sum, squared_norm, centre.squared_norm)
                    }
                    Distance::Euclidean => sum.sqrt(),
                    Distance::SquaredEuclidean => sum,
                });
            }
        }
        Ok((scores, has_zeros))
    })?;
    let has_zeros = parts.iter().any(|part| part.1);
    Ok((groups.to_row_order(parts.into_iter().flat_map(|part| part.0))?, has_zeros))
}
