//! RASA's loop: the skills give the centres, and the distances to those give the next skills.

use std::sync::Arc;

use crate::aggregate::pairs::Sums;

/// A worker's summed distances are raised to at least this, so that every skill is finite.
const LEAST_DISTANCE: f64 = 1e-5;

/// Each worker's skill, and each worker's skill in the iteration before.
pub type Skills = [Arc<[f64]>; 2];

pub struct Iteration<'a> {
    /// By worker. It is zero for a worker whose answers take no part, and whose skill stays 1.
    pub prior: &'a [f64],
    pub most_steps: usize,
    pub tolerance: f64,
}

impl Iteration<'_> {
    /// Gives the last skills, and the loss of each step after the first. `step` sums over the
    /// whole job.
    pub fn run<E>(
        &self,
        mut step: impl FnMut(Skills) -> Result<Sums, E>,
    ) -> Result<(Skills, Vec<f64>), E> {
        let ones: Arc<[f64]> = self.prior.iter().map(|_| 1.0).collect();
        let (mut skills, mut losses) = ([ones.clone(), ones], Vec::new());
        for steps_before in 0..self.most_steps {
            let Sums { distances, moved, size } = step(skills.clone())?;
            let skill = |(&prior, distance): (&f64, f64)| {
                if prior > 0.0 {
                    // Unlike `max`, this keeps a NaN visible.
                    prior / distance.clamp(LEAST_DISTANCE, f64::INFINITY)
                } else {
                    1.0
                }
            };
            skills = [self.prior.iter().zip(distances).map(skill).collect(), skills[0].clone()];
            if steps_before > 0 {
                losses.push(if size > 0.0 { moved / size } else { 0.0 });
            }
            if losses.last().is_some_and(|&loss| loss < self.tolerance) {
                break;
            }
        }
        Ok((skills, losses))
    }
}
