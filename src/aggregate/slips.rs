//! Slips of the keyboard that several workers share, which being right cannot explain.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::partners::{MEMBER, require_runs};
use crate::error::{Result, require};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, Texts};
use crate::text::edit::{Likeness, common_end, common_start};
use crate::text::spelling::Splitter;

/// Most shorter words are one slip away from another real word.
const FEWEST_LETTERS: usize = 3;
/// This many disputed words of each side are compared, so that the cost stays linear.
const MOST_DISPUTED: usize = 50;
/// A long word may have two wrong letters, which leaves it this alike.
const LEAST_LIKENESS: f32 = 0.7;

/// Whether a letter or two are wrong, lost or added, or two neighbours are swapped. Words that differ
/// only at their end are mostly two forms of one word, of which the rarer is often the right one.
fn is_slip(pool: &Pool, likeness: &mut Likeness, a: &str, b: &str) -> Result<bool> {
    let [own, other] = [a, b].map(|word| Vec::from_iter(word.chars().map(u32::from)));
    let head = common_start(&own, &other);
    let tail = common_end(&own[head..], &other[head..]);
    Ok(match [&own[head..own.len() - tail], &other[head..other.len() - tail]] {
        [[a, b], [c, d]] if (a, b) == (d, c) => true,
        _ if tail == 0 => false,
        [own, other] if own.len().max(other.len()) == 1 => true,
        _ => likeness.between(pool, a, b)? >= LEAST_LIKENESS,
    })
}

/// For each run of answers to one task, the words that the members agree on and no outsider wrote,
/// where the outsiders agree on a word that is one slip away. Each is given as the run's number,
/// the hash of the members' word, and that of the outsiders' word.
pub fn rival_words(
    pool: &Pool,
    starts: &[i64],
    sides: &[i64],
    texts: Texts,
) -> Result<Vec<[u64; 3]>> {
    require(texts.len() == sides.len(), "equal columns")?;
    require_runs(starts, sides.len())?;
    let runs = starts.windows(2).enumerate();
    let scratch = <(Splitter, Likeness)>::default;
    let found = pool.map_with(runs, scratch, |(splitter, likeness), (number, run)| {
        // By word: the outsiders and the members who wrote it, and the last row that had it.
        let mut words: HashMap<String, ([u32; 2], usize)> = HashMap::default();
        let mut names = Vec::new();
        for row in run[0] as usize..run[1] as usize {
            let text = texts.get(row);
            splitter.for_each(text, |key, start| {
                let (writers, last) = words.entry(key.to_owned()).or_insert(([0; 2], usize::MAX));
                writers[usize::from(sides[row] == MEMBER)] += u32::from(*last != row);
                *last = row;
                // A rare spelling of a name is often the right one.
                names.extend(text[start..].starts_with(char::is_uppercase).then(|| key.to_owned()));
            });
        }
        names.iter().for_each(|name| _ = words.remove(name));
        let disputed = |side: usize| {
            let own = words.iter().filter(|(key, (writers, _))| {
                writers[side] > 1
                    && writers[1 - side] == 0
                    && key.chars().count() >= FEWEST_LETTERS
                    && key.chars().all(char::is_alphabetic)
            });
            let mut keys = Vec::from_iter(own.map(|(key, _)| key.as_str()));
            keys.sort_unstable();
            keys.truncate(MOST_DISPUTED);
            keys
        };
        let (theirs, hash) = (disputed(0), |key: &str| xxh3_64(key.as_bytes()));
        let mut found = Vec::new();
        for own in disputed(1) {
            for rival in &theirs {
                if is_slip(pool, likeness, own, rival)? {
                    found.push([number as u64, hash(own), hash(rival)]);
                }
            }
        }
        Ok(found)
    })?;
    Ok(found.concat())
}

/// For each of the sorted hashes of words in `wanted`: the number of tasks that have the word.
pub fn count_tasks(pool: &Pool, texts: Texts, tasks: &Groups, wanted: &[u64]) -> Result<Vec<i64>> {
    require(texts.len() == tasks.row_count(), "equal columns")?;
    let parts = pool.map_with(ranges(tasks.len(), 1024), Splitter::default, |splitter, run| {
        let mut found = Vec::new();
        for task in run {
            let mut own = Vec::new();
            for &row in tasks.rows(task) {
                splitter.for_each(texts.get(row as usize), |key, _| {
                    own.extend(wanted.binary_search(&xxh3_64(key.as_bytes())).ok());
                });
            }
            own.sort_unstable();
            own.dedup();
            found.extend(own);
        }
        Ok(found)
    })?;
    let mut counts = vec![0; wanted.len()];
    parts.into_iter().flatten().for_each(|place| counts[place] += 1);
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_a_letter_or_a_swap_that_is_no_ending() {
        let is_slip = |a, b| is_slip(&Pool::new(1), &mut Likeness::default(), a, b).unwrap();
        for other in ["fiirst", "furst", "frist", "irst", "firts"] {
            assert!(is_slip("first", other) && is_slip(other, "first"), "{other}");
        }
        for other in ["first", "firsts", "fir", "foost", "tsrif"] {
            assert!(!is_slip("first", other), "{other}");
        }
        assert!(is_slip("decency", "disency"));
    }
}
