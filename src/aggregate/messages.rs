//! The message passing of Karger, Oh and Shah (2014), for two labels.

use crate::error::{Result, require};
use crate::memory::{collected, zeros};
use crate::parallel::Pool;
use crate::ragged::require_codes;

/// Each task's weighted vote. An answer's `sign` is 1 or -1, and `trust` has its first weight.
pub fn votes(
    [(tasks, task_count), (workers, worker_count)]: [(&[u32], usize); 2],
    signs: &[f64],
    trust: &[f64],
    rounds: usize,
    pool: &Pool,
) -> Result<Vec<f64>> {
    let is_table = [tasks.len(), workers.len(), trust.len()].iter().all(|&it| it == signs.len());
    require(is_table, "columns of one length")?;
    require_codes(tasks, task_count)?;
    require_codes(workers, worker_count)?;
    let mut messages = collected(signs.iter().zip(trust).map(|(sign, trust)| sign * trust))?;
    let mut by_task = zeros::<f64>(task_count)?;
    tasks.iter().zip(&messages).for_each(|(&task, it)| by_task[task as usize] += it);
    for _ in 0..rounds {
        pool.check()?;
        let mut by_worker = zeros::<f64>(worker_count)?;
        // The messages would overflow, and only their ratios matter.
        let scale = 1.0 / by_task.iter().fold(1e-100, |most, it| it.abs().max(most));
        for (((it, sign), &task), &worker) in messages.iter_mut().zip(signs).zip(tasks).zip(workers)
        {
            *it = sign * scale * (by_task[task as usize] - *it);
            by_worker[worker as usize] += *it;
        }
        by_task.fill(0.0);
        for (((it, sign), &task), &worker) in messages.iter_mut().zip(signs).zip(tasks).zip(workers)
        {
            *it = sign * (by_worker[worker as usize] - *it);
            by_task[task as usize] += *it;
        }
    }
    Ok(by_task)
}
