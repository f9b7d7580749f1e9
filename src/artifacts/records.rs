//! Converts counts to flat records for storing. Records that are read back are checked in full.

use super::counts::{Cell, Counts, MOST_TOKENS, SURPLUS, Unsorted, by_gram};
use super::held_out::{HeldOut, Sample};
use super::lexicon::GAP;
use super::source::Rows;
use crate::error::{Error, Result, require};
use crate::memory::with_room;
use crate::parallel::Pool;
use crate::ragged::{Texts, require_codes};

/// The kinds of record. A kind's code is its position here.
pub const KINDS: [&str; 5] = ["total", "label", "pair", "surplus", "held_out"];
const TOTAL: u8 = 0;
const LABEL: u8 = 1;
const PAIR: u8 = 2;
const SURPLUS_PAIR: u8 = 3;
const HELD_OUT: u8 = 4;
/// The largest count that a float holds exactly.
const LARGEST_COUNT: u64 = 1 << 53;

/// Each record has a kind, a list of tokens, a list of labels, a count and a hash.
#[derive(Default)]
pub struct Records {
    pub kinds: Vec<u8>,
    pub token_offsets: Vec<i64>,
    pub tokens: Vec<u32>,
    pub label_offsets: Vec<i64>,
    pub labels: Vec<u32>,
    pub counts: Vec<u64>,
    pub hashes: Vec<u64>,
}

impl Records {
    pub fn of(counts: &Counts) -> Self {
        let mut records =
            Self { token_offsets: vec![0], label_offsets: vec![0], ..Self::default() };
        records.push(TOTAL, &[], &[], counts.texts, counts.sample.limit);
        for (&count, label) in counts.label_texts.iter().zip(0..) {
            records.push(LABEL, &[], &[label], count, 0);
        }
        for cell in &counts.cells {
            let tokens = &cell.gram[..cell.gram.iter().filter(|&&token| token != GAP).count()];
            match cell.label {
                SURPLUS => records.push(SURPLUS_PAIR, tokens, &[], cell.count, 0),
                label => records.push(PAIR, tokens, &[label], cell.count, 0),
            }
        }
        for text in &counts.sample.texts {
            records.push(HELD_OUT, &text.tokens, &text.labels, text.copies, text.hash);
        }
        records
    }

    fn push(&mut self, kind: u8, tokens: &[u32], labels: &[u32], count: u64, hash: u64) {
        self.kinds.push(kind);
        self.tokens.extend_from_slice(tokens);
        self.token_offsets.push(self.tokens.len() as i64);
        self.labels.extend_from_slice(labels);
        self.label_offsets.push(self.labels.len() as i64);
        self.counts.push(count);
        self.hashes.push(hash);
    }

    /// Rebuilds the counts. The records' numbers index the given token and label names, and the
    /// first token must be the empty string.
    pub fn into_counts(
        self,
        token_names: Texts,
        label_names: Texts,
        pool: &Pool,
    ) -> Result<Counts> {
        let len = self.kinds.len();
        require(self.counts.len() == len && self.hashes.len() == len, "columns of one length")?;
        require(self.kinds.first() == Some(&TOTAL), "the total first")?;
        require(token_names.iter().next() == Some(""), "the empty token first")?;
        require(self.counts.iter().all(|&count| count < LARGEST_COUNT), "counts under 2^53")?;
        require_codes(&self.tokens, token_names.len())?;
        require_codes(&self.labels, label_names.len())?;
        let token_rows = Rows::new(&self.token_offsets, len, self.tokens.len())?;
        let label_rows = Rows::new(&self.label_offsets, len, self.labels.len())?;
        let mut found = Unsorted {
            tokens: token_names.iter().collect(),
            labels: label_names.iter().collect(),
            label_texts: vec![0; label_names.len()],
            texts: self.counts[0],
            cells: with_room(len)?,
            sample: Sample::below(self.hashes[0]),
        };
        for row in 1..len {
            let tokens = &self.tokens[token_rows.get(row)];
            let labels = &self.labels[label_rows.get(row)];
            let (count, hash) = (self.counts[row], self.hashes[row]);
            let is_gram = (1..=MOST_TOKENS).contains(&tokens.len()) && !tokens.contains(&GAP);
            let gram = std::array::from_fn(|place| tokens.get(place).copied().unwrap_or(GAP));
            require(count > 0, "no count of zero")?;
            match (self.kinds[row], labels) {
                (LABEL, &[label]) => found.label_texts[label as usize] = count,
                (PAIR, &[label]) if is_gram => found.cells.push(Cell { gram, label, count }),
                (SURPLUS_PAIR, []) if is_gram => {
                    found.cells.push(Cell { gram, label: SURPLUS, count })
                }
                (HELD_OUT, [_, ..]) => {
                    let (labels, tokens) = (labels.to_vec(), tokens.to_vec());
                    found.sample.texts.push(HeldOut { hash, labels, tokens, copies: count });
                }
                _ => return Err(Error::Invalid(format!("expected a known record in row {row}"))),
            }
        }
        drop(self);
        require(found.label_texts.iter().all(|&count| count > 0), "a count for every label")?;
        let counts = found.sorted(pool)?;
        require(is_consistent(&counts), "counts that agree with each other")?;
        Ok(counts)
    }
}

fn is_consistent(counts: &Counts) -> bool {
    let is_distinct = |names: Texts| names.iter().is_sorted_by(|a, b| a < b);
    let take = |left: &mut u64, copies| left.checked_sub(copies).map(|rest| *left = rest).is_some();
    let (mut label_texts, mut texts) = (counts.label_texts.clone(), counts.texts);
    let margins = counts.margins();
    is_distinct(counts.tokens.view())
        && is_distinct(counts.labels.view())
        && counts.label_texts.iter().all(|&count| count <= counts.texts)
        && counts.cells.is_sorted_by(|a, b| a.key() < b.key())
        && by_gram(&counts.cells).all(|(_, cells, token_texts)| {
            !cells.is_empty() && cells.iter().all(|c| margins.of_cell(c, token_texts).is_possible())
        })
        && counts.sample.texts.iter().all(|text| {
            let take_label = |&label: &u32| take(&mut label_texts[label as usize], text.copies);
            take(&mut texts, text.copies) && text.labels.iter().all(take_label)
        })
}
