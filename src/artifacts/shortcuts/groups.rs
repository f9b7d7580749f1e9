//! Decides which rows must stay in one fold of a cross-validation.

use hashbrown::HashMap;

use crate::error::{Result, require};

/// A field links its rows only while no group passes this share of all rows. A field with a few
/// values, such as a prompt, would otherwise leave too few groups to fill the folds.
const LARGEST_SHARE: f64 = 0.1;

fn root(parents: &mut [usize], mut row: usize) -> usize {
    while parents[row] != row {
        parents[row] = parents[parents[row]];
        row = parents[row];
    }
    row
}

/// Joins the groups of rows with equal `hashes`. A group's root is its row with the least `rank`.
fn link(parents: &mut [usize], hashes: &[u64], rank: &[u64]) {
    let mut first_rows = HashMap::with_capacity(hashes.len());
    for (row, &hash) in hashes.iter().enumerate() {
        let first = *first_rows.entry(hash).or_insert(row);
        let (a, b) = (root(parents, first), root(parents, row));
        if rank[a] <= rank[b] { parents[b] = a } else { parents[a] = b }
    }
}

/// Groups the rows that are equal as a whole, or in one of the fields. Returns for each row the
/// least of the `whole` hashes in its group.
pub fn groups(whole: &[u64], fields: &[&[u64]]) -> Result<Vec<u64>> {
    let rows = whole.len();
    require(fields.iter().all(|field| field.len() == rows), "columns of one length")?;
    let mut parents: Vec<usize> = (0..rows).collect();
    link(&mut parents, whole, whole);
    for field in fields {
        let (mut linked, mut sizes) = (parents.clone(), vec![0usize; rows]);
        link(&mut linked, field, whole);
        (0..rows).for_each(|row| sizes[root(&mut linked, row)] += 1);
        if sizes.iter().all(|&size| size as f64 <= LARGEST_SHARE * rows as f64) {
            parents = linked;
        }
    }
    Ok((0..rows).map(|row| whole[root(&mut parents, row)]).collect())
}
