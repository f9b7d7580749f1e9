//! The counts behind the search for workers who copy: who nearly always gives the same answer, and
//! how well such a group agrees with the others.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::text::class_memo::ClassMemo;
use crate::text::edit::EditDistance;
use crate::text::ngrams::mix;
use crate::text::spelling::Splitter;

/// The value of an answer that is compared with no other.
const NOTHING: u32 = 0;
/// A worker's closest partners. They are enough to connect a group of any size.
const MOST_PARTNERS: usize = 8;
/// Of the tasks with more answers than this, only a sample is used, so that the cost stays linear.
const MOST_ANSWERS: usize = 32;

/// A number for each text that ignores case, spaces and punctuation.
pub fn text_values(pool: &Pool, texts: Texts) -> Result<Vec<u32>> {
    let is_alphanumeric: [bool; 256] = std::array::from_fn(|it| (it as u8).is_ascii_alphanumeric());
    let value = |letters: &mut Vec<u8>, text: &str| {
        letters.clear();
        if text.is_ascii() {
            // Each byte is written, and the next overwrites it unless it counts. That needs no branch.
            letters.resize(text.len(), 0);
            let (places, mut end) = (&mut letters[..], 0);
            for byte in text.bytes() {
                places[end] = byte;
                end += usize::from(is_alphanumeric[usize::from(byte)]);
            }
            letters.truncate(end);
            letters.make_ascii_lowercase();
        } else {
            static IS_KEPT: ClassMemo = ClassMemo::new();
            static IS_LOWER: ClassMemo = ClassMemo::new();
            let mut push = |it: char| letters.extend(it.encode_utf8(&mut [0; 4]).bytes());
            for letter in text.chars().filter(|&it| IS_KEPT.holds(it, char::is_alphanumeric)) {
                if IS_LOWER.holds(letter, |it| it.to_lowercase().eq([it])) {
                    push(letter);
                } else {
                    letter.to_lowercase().for_each(&mut push);
                }
            }
        }
        if letters.is_empty() { NOTHING } else { (xxh3_64(letters) as u32).max(NOTHING + 1) }
    };
    let parts = pool.map_with(ranges(texts.len(), 1024), Vec::new, |letters, rows| {
        Ok(Vec::from_iter(rows.map(|row| value(letters, texts.get(row)))))
    })?;
    Ok(parts.concat())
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
    // A task's code depends on its shard, so its answers decide whether it is in the sample.
    let is_left_out = Vec::from_iter(starts.windows(2).map(|ends| {
        let own = &answers[ends[0] as usize..ends[1] as usize];
        let keys =
            own.iter().map(|&(worker, value)| mix(u64::from(worker) << 32 | u64::from(value)));
        own.len() > MOST_ANSWERS
            && keys.fold(0, u64::wrapping_add) as usize % own.len() >= MOST_ANSWERS
    }));
    let by_worker = Groups::new(workers, worker_count)?;
    let scratch = || (vec![[0u32; 2]; worker_count], Vec::new());
    let parts = pool.map_with(ranges(worker_count, 256), scratch, |(counts, met), run| {
        let mut found = Partners::default();
        for worker in run {
            for &row in by_worker.rows(worker) {
                let (task, own) = (tasks[row as usize] as usize, values[row as usize]);
                let others = &answers[starts[task] as usize..starts[task + 1] as usize];
                if own == NOTHING || is_left_out[task] {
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

/// An answer's side: its worker is a member of the group in question, or an outsider who is above
/// suspicion. Any other side is a group of outsiders, whose agreement with each other is ignored.
pub const MEMBER: i64 = -1;
const OUTSIDER: i64 = -2;
const MOST_OF_A_SIDE: usize = 5;
const MOST_WORDS: usize = 400;

pub fn require_runs(starts: &[i64], rows: usize) -> Result<()> {
    require(starts.is_sorted() && starts.iter().all(|&it| it as usize <= rows), "runs of rows")
}

/// For each run of answers to one task: the mean agreement of its pairs with 0, 1 and 2 members,
/// or NaN if it has no such pair. Texts agree by their share of equal words, and labels by value.
pub fn group_agreement(
    pool: &Pool,
    starts: &[i64],
    sides: &[i64],
    values: &[u32],
    texts: Option<Texts>,
) -> Result<Vec<[f64; 3]>> {
    let rows = sides.len();
    require(values.len() == rows && texts.is_none_or(|it| it.len() == rows), "equal columns")?;
    require_runs(starts, rows)?;
    pool.map_with(
        starts.windows(2),
        <(EditDistance, Splitter)>::default,
        |(edit, splitter), run| {
            let (mut taken, mut ids, mut answers) = ([0; 2], HashMap::default(), Vec::new());
            for row in run[0] as usize..run[1] as usize {
                let taken = &mut taken[usize::from(sides[row] == MEMBER)];
                *taken += 1;
                if *taken > MOST_OF_A_SIDE {
                    continue;
                }
                let mut words = Vec::new();
                let mut add = |key: u64| {
                    let next = ids.len() as u32;
                    words.extend(
                        (words.len() < MOST_WORDS).then(|| *ids.entry(key).or_insert(next)),
                    );
                };
                match texts {
                    Some(texts) => {
                        splitter.for_each(texts.get(row), |key, _| add(xxh3_64(key.as_bytes())))
                    }
                    None => add(values[row].into()),
                }
                answers.push((sides[row], words));
            }
            let mut sums = [(0.0, 0.0); 3];
            for (index, (side, words)) in answers.iter().enumerate() {
                for (other_side, others) in &answers[..index] {
                    if side == other_side && ![MEMBER, OUTSIDER].contains(side) {
                        continue;
                    }
                    let edits = edit.between(pool, words, others, ids.len())? as f64;
                    let sum = &mut sums
                        [usize::from(*side == MEMBER) + usize::from(*other_side == MEMBER)];
                    *sum = (
                        sum.0 + 1.0 - edits / words.len().max(others.len()).max(1) as f64,
                        sum.1 + 1.0,
                    );
                }
            }
            Ok(sums.map(|(total, pairs)| total / pairs))
        },
    )
}
