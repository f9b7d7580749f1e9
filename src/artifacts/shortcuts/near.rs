//! Finds the rows that are nearly the same, by MinHash with bands (Broder 1997).
//!
//! Rows that agree in a band are only candidates, and their word sequences are then compared in full.

use super::folding::Folded;
use super::groups::Groups;
use crate::artifacts::Ticker;
use crate::artifacts::source::work_items;
use crate::error::{Result, require};
use crate::memory::{collected, make_room};
use crate::parallel::Pool;
use crate::ragged::Texts;
use crate::text::ngrams::mix;

/// The share of their sequences that two near copies have in common (Dice's coefficient).
const LEAST_SHARED: f64 = 0.8;
/// With these, a pair that shares just that much is a candidate 98 times in 100.
pub const BANDS: usize = 11;
const BAND: usize = 3;
/// A row is compared with so many others of its band, which keeps the time in step with the rows.
const NEIGHBOURS: usize = 8;

#[derive(Default)]
struct Part {
    /// The sorted and distinct sequences of each field of each row, and where they end.
    sequences: Vec<u32>,
    ends: Vec<usize>,
    bands: Vec<[u32; BANDS]>,
}

impl Part {
    fn of(fields: &[Texts], rows: std::ops::Range<usize>, folded: &mut Folded) -> Result<Self> {
        let factors: [u32; BANDS * BAND] = std::array::from_fn(|it| mix(it as u64 + 1) as u32 | 1);
        let (mut part, mut own) = (Self { ends: vec![0], ..Self::default() }, Vec::new());
        for row in rows {
            let mut least = [u32::MAX; BANDS * BAND];
            for field in fields {
                own.clear();
                own.extend(folded.read(field.get(row)).sequences());
                own.sort_unstable();
                own.dedup();
                for &hash in &own {
                    for (least, &factor) in least.iter_mut().zip(&factors) {
                        *least = hash.wrapping_mul(factor).min(*least);
                    }
                }
                make_room(&mut part.sequences, own.len())?;
                part.sequences.extend(&own);
                part.ends.push(part.sequences.len());
            }
            part.bands.push(std::array::from_fn(|band| {
                least[band * BAND..][..BAND].iter().fold(0, |key, &it| mix(key ^ u64::from(it)))
                    as u32
            }));
        }
        Ok(part)
    }
}

fn are_near(a: &[u32], b: &[u32]) -> bool {
    // The sequences that may be in only one of them.
    let spare = ((1.0 - LEAST_SHARED) * (a.len() + b.len()) as f64 + 1e-9) as usize;
    let (mut i, mut j, mut apart) = (0, 0, 0);
    while i < a.len() && j < b.len() && apart <= spare {
        let (x, y) = (a[i], b[j]);
        (i, j, apart) =
            (i + usize::from(x <= y), j + usize::from(y <= x), apart + usize::from(x != y));
    }
    apart + (a.len() - i) + (b.len() - j) <= spare
}

fn parts(fields: &[Texts], pool: &Pool) -> Result<Vec<Part>> {
    let is_table = !fields.is_empty() && fields.iter().all(|it| it.len() == fields[0].len());
    require(is_table, "columns of one length")?;
    let items = work_items(fields[0].offsets())?.into_iter();
    pool.map_with(items, Folded::default, |it, rows| Part::of(fields, rows, it))
}

/// Each row's key in each band. Only rows with the same key in some band are compared.
pub fn bands(fields: &[Texts], pool: &Pool) -> Result<Vec<u32>> {
    Ok(parts(fields, pool)?.iter().flat_map(|it| it.bands.as_flattened()).copied().collect())
}

/// For each row, the least of the `hashes` in its group. Two rows are in one group if their hashes
/// are equal or each of their fields is near, or if a chain of such rows joins them.
pub fn groups(fields: &[Texts], hashes: &[u64], pool: &Pool) -> Result<Vec<u64>> {
    let parts = parts(fields, pool)?;
    require(fields[0].len() == hashes.len(), "a hash for each row")?;
    let bands = Vec::from_iter(parts.iter().flat_map(|it| &it.bands));
    let sequences = Vec::from_iter(
        parts.iter().flat_map(|it| it.ends.windows(2).map(|at| &it.sequences[at[0]..at[1]])),
    );
    let of = |row: u32| sequences[row as usize * fields.len()..][..fields.len()].iter();
    let mut groups = Groups::of(hashes);
    let distinct = Vec::from_iter((0..hashes.len()).filter(|&row| groups.root(row) == row));
    let links = pool.map(0..BANDS, |band| {
        // The next band puts the likeliest rows side by side, whatever the order of the input.
        let key = |row: usize| {
            u64::from(bands[row][band]) << 32 | u64::from(bands[row][(band + 1) % BANDS])
        };
        let mut rows = collected(distinct.iter().map(|&row| (key(row), row as u32)))?;
        rows.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| hashes[a.1 as usize].cmp(&hashes[b.1 as usize]))
        });
        let (mut links, ticker) = (Vec::new(), Ticker::new(pool));
        for alike in rows.chunk_by(|a, b| a.0 >> 32 == b.0 >> 32) {
            for (at, &(_, row)) in alike.iter().enumerate().skip(1) {
                ticker.tick()?;
                let others = alike[..at].iter().rev().take(NEIGHBOURS).map(|it| it.1);
                let near = others.filter(|&it| of(it).zip(of(row)).all(|(a, b)| are_near(a, b)));
                links.extend(near.take(2).map(|other| (other, row)));
            }
        }
        Ok(links)
    })?;
    links.into_iter().flatten().for_each(|(a, b)| groups.join(a as usize, b as usize));
    Ok(groups.keys())
}
