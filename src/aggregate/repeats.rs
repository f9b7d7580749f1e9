//! Finds the answers to one task that have the same code, such as the same worker or label.

use crate::error::{Result, require};
use crate::memory::zeros;
use crate::ragged::Groups;

/// For each row, how many of its task's rows have its code, which is below `count`.
pub fn count_same(tasks: &Groups, (codes, count): (&[u32], usize)) -> Result<Vec<u32>> {
    require(codes.len() == tasks.row_count(), "equal columns")?;
    let (mut counts, mut same) = (zeros::<u32>(count)?, zeros(codes.len())?);
    for task in 0..tasks.len() {
        let rows = tasks.rows(task).iter().map(|&row| (row as usize, codes[row as usize] as usize));
        rows.clone().for_each(|(_, code)| counts[code] += 1);
        rows.clone().for_each(|(row, code)| same[row] = counts[code]);
        rows.for_each(|(_, code)| counts[code] = 0);
    }
    Ok(same)
}
