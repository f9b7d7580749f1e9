//! Which workers nearly always give the same answer: the first step in finding those who copy.

use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::text::ngrams::mix;

/// The value of an answer that is compared with no other.
const NOTHING: u32 = 0;
/// A worker's closest partners. They are enough to connect a group of any size.
const MOST_PARTNERS: usize = 8;
/// Of the tasks with more answers than this, only a sample is used, so that the cost stays linear.
const MOST_ANSWERS: usize = 32;

/// A number for each text that ignores case, spaces and punctuation.
pub fn text_values(pool: &Pool, texts: Texts) -> Result<Vec<u32>> {
    let value = |row| {
        let text = texts.get(row);
        let add = |hash: u32, code: u32| hash.wrapping_mul(0x0100_0193).wrapping_add(code);
        if !text.is_ascii() {
            let letters = text.chars().filter(|it| it.is_alphanumeric());
            return letters.flat_map(char::to_lowercase).map(u32::from).fold(NOTHING, add);
        }
        text.bytes().fold(NOTHING, |hash, byte| {
            let next = add(hash, byte.to_ascii_lowercase().into());
            std::hint::select_unpredictable(byte.is_ascii_alphanumeric(), next, hash)
        })
    };
    Ok(pool.map(ranges(texts.len(), 4096), |rows| Ok(Vec::from_iter(rows.map(value))))?.concat())
}

#[derive(Default)]
pub struct Partners {
    /// For each pair of workers: the two, their tasks in common, and those with the same answer.
    pub pairs: Vec<[u32; 4]>,
    /// The same two counts, summed over all pairs.
    pub totals: [u64; 2],
}

/// Lists each worker's closest partners among those with `least` equal answers. With `wanted`,
/// which is sorted, it lists those pairs instead.
pub fn partners(
    pool: &Pool,
    (tasks, task_count): (&[u32], usize),
    (workers, worker_count): (&[u32], usize),
    values: &[u32],
    least: u32,
    wanted: Option<&[[u32; 2]]>,
) -> Result<Partners> {
    require(workers.len() == tasks.len() && values.len() == tasks.len(), "equal columns")?;
    let (starts, rows) = Groups::new(tasks, task_count)?.into_parts();
    let answers: Vec<_> =
        rows.into_iter().map(|it| (workers[it as usize], values[it as usize])).collect();
    let by_worker = Groups::new(workers, worker_count)?;
    let scratch = || (vec![[0u32; 2]; worker_count], Vec::new());
    let parts = pool.map_with(ranges(worker_count, 256), scratch, |(counts, met), run| {
        let mut found = Partners::default();
        for worker in run {
            for &row in by_worker.rows(worker) {
                let (task, own) = (tasks[row as usize] as usize, values[row as usize]);
                let others = &answers[starts[task] as usize..starts[task + 1] as usize];
                let is_left_out = others.len() > MOST_ANSWERS
                    && mix(task as u64 + 1) as usize % others.len() >= MOST_ANSWERS;
                if own == NOTHING || is_left_out {
                    continue;
                }
                for &(other, value) in others {
                    if other as usize > worker && value != NOTHING {
                        let [common, same] = &mut counts[other as usize];
                        met.extend((*common == 0).then_some(other));
                        *common += 1;
                        *same += u32::from(value == own);
                    }
                }
            }
            let first = found.pairs.len();
            for other in met.drain(..) {
                let ([common, same], pair) =
                    (std::mem::take(&mut counts[other as usize]), [worker as u32, other]);
                found.totals =
                    [found.totals[0] + u64::from(common), found.totals[1] + u64::from(same)];
                if wanted.map_or(same >= least && 2 * same > common, |it| {
                    it.binary_search(&pair).is_ok()
                }) {
                    found.pairs.push([pair[0], other, common, same]);
                }
            }
            if wanted.is_none() {
                let closeness = |it: &[u32; 4]| 4 * i64::from(it[3]) - 3 * i64::from(it[2]);
                found.pairs[first..].sort_unstable_by_key(|it| (-closeness(it), it[1]));
                found.pairs.truncate(first + MOST_PARTNERS);
            }
        }
        Ok(found)
    })?;
    let totals = [0, 1].map(|column| parts.iter().map(|it| it.totals[column]).sum());
    Ok(Partners { pairs: parts.into_iter().flat_map(|it| it.pairs).collect(), totals })
}
