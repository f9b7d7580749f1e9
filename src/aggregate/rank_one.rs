//! The robust completion of a symmetric matrix of rank one, by M-MSR (Ma and Olshevsky 2020).

use crate::error::{Result, require};
use crate::parallel::Pool;
use crate::ragged::require_codes;

/// The known cells, row by row.
pub struct Sparse<'a> {
    pub offsets: &'a [u32],
    pub columns: &'a [u32],
    pub values: &'a [f64],
}

impl Sparse<'_> {
    /// Moves each of `own` to the mean of what its row suggests, without the `trimmed` suggestions
    /// that are the farthest above it, and as many below it.
    fn step(&self, own: &mut [f64], other: &[f64], trimmed: usize, ratios: &mut Vec<f64>) {
        for (value, at) in own.iter_mut().zip(self.offsets.windows(2)) {
            let cells = (at[0] as usize..at[1] as usize)
                .map(|it| (self.values[it], other[self.columns[it] as usize]));
            ratios.clear();
            ratios.extend(cells.filter(|it| it.1 > 0.0).map(|(cell, factor)| cell / factor));
            let mut kept = &mut ratios[..];
            if trimmed > 0 {
                kept.sort_unstable_by(f64::total_cmp);
                let low = kept.partition_point(|it| it < value).min(trimmed);
                let high =
                    kept.partition_point(|it| it <= value).max(kept.len().saturating_sub(trimmed));
                kept = &mut kept[low..high];
            }
            if !kept.is_empty() {
                *value = kept.iter().sum::<f64>() / kept.len() as f64;
            }
        }
    }

    /// The vector whose outer product fits the matrix, and how far each round moved that product.
    pub fn factor(
        &self,
        start: &[f64],
        rounds: usize,
        tolerance: f64,
        pool: &Pool,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let ends = self.offsets.last().map(|&it| it as usize);
        let is_matrix = self.offsets.len() == start.len() + 1 && self.offsets.is_sorted();
        require(
            is_matrix && [self.columns.len(), self.values.len()].map(Some) == [ends; 2],
            "a matrix",
        )?;
        require_codes(self.columns, start.len())?;
        let fewest = self.offsets.windows(2).map(|at| (at[1] - at[0]) as usize).min().unwrap_or(0);
        let trimmed = (fewest / 2).saturating_sub(1);
        let (mut u, mut v, mut moves, mut ratios) =
            (start.to_vec(), start.to_vec(), Vec::new(), Vec::new());
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        while moves.len() < rounds && moves.last().is_none_or(|&it| it >= tolerance) {
            pool.check()?;
            let (mut du, mut dv, old_v) = (u.clone(), v.clone(), v.clone());
            self.step(&mut v, &u, trimmed, &mut ratios);
            self.step(&mut u, &v, trimmed, &mut ratios);
            du.iter_mut().zip(&u).for_each(|(it, new)| *it = new - *it);
            dv.iter_mut().zip(&v).for_each(|(it, new)| *it = new - *it);
            // The product moves by u·dvᵀ + du·old_vᵀ, whose norm needs no table of workers by workers.
            let squares = dot(&u, &u) * dot(&dv, &dv) + dot(&du, &du) * dot(&old_v, &old_v);
            moves.push((squares + 2.0 * dot(&u, &du) * dot(&dv, &old_v)).max(0.0).sqrt());
        }
        let scale = (dot(&v, &v) / dot(&u, &u).max(1e-300)).sqrt().sqrt();
        Ok((u.into_iter().map(|it| it * scale).collect(), moves))
    }
}
