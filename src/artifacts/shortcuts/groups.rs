//! Decides which rows must stay in one fold of a cross-validation.

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Result, require};
use crate::ragged::Texts;

/// A field links its rows only while no group passes this share of all rows. A field with a few
/// values, such as a prompt, would otherwise leave too few groups to fill the folds.
const LARGEST_SHARE: f64 = 0.1;
/// Texts share a prompt if so many bytes at their start are the same. The first figure is enough if
/// a sentence ends there.
const SHORT_PROMPT: usize = 16;
const PROMPT: usize = 48;

/// Disjoint sets of rows. A set's root is its row with the least hash.
#[derive(Clone)]
pub struct Groups<'a> {
    hashes: &'a [u64],
    parents: Vec<usize>,
}

impl<'a> Groups<'a> {
    /// Rows with equal hashes start in one set.
    pub fn of(hashes: &'a [u64]) -> Self {
        let mut groups = Self { hashes, parents: (0..hashes.len()).collect() };
        groups.link(hashes, usize::MAX);
        groups
    }

    pub fn root(&mut self, mut row: usize) -> usize {
        while self.parents[row] != row {
            self.parents[row] = self.parents[self.parents[row]];
            row = self.parents[row];
        }
        row
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        if self.hashes[a] <= self.hashes[b] { self.parents[b] = a } else { self.parents[a] = b }
    }

    /// Joins the rows of each key that has at most `most` of them.
    fn link(&mut self, keys: &[u64], most: usize) {
        let mut rows = HashMap::with_capacity(keys.len());
        keys.iter().enumerate().for_each(|(row, key)| rows.entry(key).or_insert((row, 0)).1 += 1);
        for (row, key) in keys.iter().enumerate() {
            let (first, count) = rows[key];
            if count <= most {
                self.join(first, row);
            }
        }
    }

    /// For each row, the least hash in its set.
    pub fn keys(mut self) -> Vec<u64> {
        (0..self.hashes.len()).map(|row| self.hashes[self.root(row)]).collect()
    }
}

fn most_rows(rows: usize) -> usize {
    (LARGEST_SHARE * rows as f64) as usize
}

/// Groups the rows that are equal as a whole, or in one of the fields. Returns for each row the
/// least of the `whole` hashes in its group.
pub fn groups(whole: &[u64], fields: &[&[u64]]) -> Result<Vec<u64>> {
    let (rows, most) = (whole.len(), most_rows(whole.len()));
    require(fields.iter().all(|field| field.len() == rows), "columns of one length")?;
    let sizes = |groups: &mut Groups| {
        let mut sizes = vec![0usize; rows];
        (0..rows).for_each(|row| sizes[groups.root(row)] += 1);
        sizes.into_iter().max().unwrap_or(0)
    };
    let mut groups = Groups::of(whole);
    let allowed = most.max(sizes(&mut groups));
    for field in fields {
        let mut linked = groups.clone();
        linked.link(field, most);
        if sizes(&mut linked) <= allowed {
            groups = linked;
        }
    }
    Ok(groups.keys())
}

/// A hash of each text's opening. An opening that very many texts have is a template, such as an
/// instruction, so there the hash also covers what follows it.
pub fn openings(texts: Texts) -> Vec<u64> {
    let mut keys = vec![0; texts.len()];
    let mut open = Vec::from_iter(texts.iter().map(|it| it.trim().as_bytes()).enumerate());
    while !open.is_empty() {
        let mut counts = HashMap::<u64, usize>::with_capacity(open.len());
        for (row, rest) in &mut open {
            let ends = |at: &usize| matches!(rest[at - 1], b'?' | b'.' | b'!' | b':' | b'\n');
            let longest = PROMPT.min(rest.len());
            let (step, later) =
                rest.split_at((SHORT_PROMPT..longest).find(ends).unwrap_or(longest));
            (keys[*row], *rest) = (xxh3_64_with_seed(step, keys[*row]), later);
            *counts.entry(keys[*row]).or_default() += 1;
        }
        let most = most_rows(texts.len()).max(1);
        open.retain(|(row, rest)| !rest.is_empty() && counts[&keys[*row]] > most);
    }
    keys
}

/// How many bytes of whole words all `options` have in common at their start.
pub fn shared_start<'a>(mut options: impl Iterator<Item = &'a str>) -> usize {
    let first = options.next().unwrap_or_default().as_bytes();
    let same = |it: &str| first.iter().zip(it.bytes()).take_while(|(a, b)| **a == *b).count();
    let shared = &first[..options.map(same).min().unwrap_or(0)];
    shared.iter().rposition(u8::is_ascii_whitespace).map_or(0, |it| it + 1)
}
