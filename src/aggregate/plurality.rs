//! The vote between whole answers.

use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::text::intern::Interner;

/// Each task's first row with the text that weighs most, apart from space at its ends. Without
/// `weights`, every answer weighs 1.
pub fn winners(pool: &Pool, texts: Texts, tasks: &Groups, weights: &[f64]) -> Result<Vec<u32>> {
    require(texts.len() == tasks.row_count(), "equal columns")?;
    require([0, texts.len()].contains(&weights.len()), "no weights, or one for each row")?;
    let is_space = |it: char| it.is_whitespace() || ('\x1c'..='\x1f').contains(&it);
    let parts = pool.map(ranges(tasks.len(), 4096), |part| {
        let (mut interner, mut votes) = (Interner::default(), Vec::<(f64, u32)>::new());
        let winner = |task: usize| {
            interner.clear();
            votes.clear();
            if task + 1 < tasks.len() {
                tasks.rows(task + 1).iter().take(16).for_each(|&row| texts.prefetch(row as usize));
            }
            for &row in tasks.rows(task) {
                let id = interner.id(texts.get(row as usize).trim_matches(is_space)) as usize;
                votes.resize(votes.len().max(id + 1), (0.0, row));
                votes[id].0 += weights.get(row as usize).unwrap_or(&1.0);
            }
            votes
                .iter()
                .reduce(|best, it| if it.0 > best.0 { it } else { best })
                .map_or(0, |it| it.1)
        };
        Ok(part.map(winner).collect::<Vec<_>>())
    })?;
    Ok(parts.concat())
}
