//! Holds out a sample of the texts, and measures how well the top artifacts predict its labels.
//!
//! The sample is every text whose hash is below a limit. The limit is lowered until the sample fits
//! its size budget. Copies of a text are therefore held out together, and merging the samples of
//! several batches gives exactly the sample of the whole.

use std::sync::Mutex;

use super::Ticker;
use super::counts::{Cell, Counts, Gram, SURPLUS, by_gram, phrases};
use super::guesser::Guesser;
use super::lexicon::GAP;
use super::table::Margins;
use super::work::lock;
use crate::error::Result;
use crate::memory::{make_room, with_room};
use crate::parallel::Pool;
use crate::sorting::sort_by;

const FIRST_LIMIT: u64 = u64::MAX / 5;
const MOST_TEXTS: usize = 20_000;
const MOST_TOKENS: usize = 1_000_000;
/// A text with more tokens is never held out, because it alone could use up the budget.
const LONGEST: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeldOut {
    pub hash: u64,
    pub labels: Vec<u32>,
    pub tokens: Vec<u32>,
    pub copies: u64,
}

impl HeldOut {
    #[inline]
    pub fn if_below(
        limit: u64,
        hash: u64,
        labels: impl Iterator<Item = u32>,
        tokens: &[u32],
    ) -> Option<Self> {
        (hash < limit && tokens.len() <= LONGEST).then(|| {
            let mut labels: Vec<u32> = labels.collect();
            labels.sort_unstable();
            Self { hash, labels, tokens: tokens.to_vec(), copies: 1 }
        })
    }

    fn grams(&self, ngrams: usize) -> Vec<Gram> {
        let mut grams: Vec<Gram> = phrases(&self.tokens, 1..=ngrams).collect();
        grams.sort_unstable();
        grams.dedup();
        grams
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub limit: u64,
    pub texts: Vec<HeldOut>,
    tokens: usize,
}

impl Default for Sample {
    fn default() -> Self {
        Self::below(FIRST_LIMIT)
    }
}

impl Sample {
    pub fn below(limit: u64) -> Self {
        Self { limit, texts: Vec::new(), tokens: 0 }
    }

    /// Adds texts to a sample that threads share. If it has then grown far past its budget, this
    /// thread shrinks it without the lock, so that the others can go on.
    pub fn offer(shared: &Mutex<Self>, texts: Vec<HeldOut>) -> Result<()> {
        let mut sample = lock(shared);
        make_room(&mut sample.texts, texts.len())?;
        sample.add(texts, u64::MAX);
        if sample.texts.len() > 2 * MOST_TEXTS || sample.tokens > 2 * MOST_TOKENS {
            let empty = Self::below(sample.limit);
            let mut taken = std::mem::replace(&mut *sample, empty);
            drop(sample);
            taken.shrink_to_budget();
            lock(shared).add(taken.texts, taken.limit);
        }
        Ok(())
    }

    fn add(&mut self, texts: Vec<HeldOut>, limit: u64) {
        self.limit = self.limit.min(limit);
        self.tokens += texts.iter().map(|text| text.tokens.len()).sum::<usize>();
        self.texts.extend(texts);
    }

    pub fn absorb(&mut self, other: Self) {
        self.add(other.texts, other.limit);
        self.shrink_to_budget();
    }

    pub fn renumber(&mut self, tokens: &[u32], labels: &[u32]) {
        for text in &mut self.texts {
            text.tokens.iter_mut().for_each(|token| *token = tokens[*token as usize]);
            text.labels.iter_mut().for_each(|label| *label = labels[*label as usize]);
            text.labels.sort_unstable();
        }
    }

    /// Sorts the sample, merges copies of a text, and lowers the limit until the sample fits.
    pub fn shrink_to_budget(&mut self) {
        self.texts.sort();
        self.texts.dedup_by(|next, kept| {
            let is_copy =
                next.hash == kept.hash && next.labels == kept.labels && next.tokens == kept.tokens;
            kept.copies += if is_copy { next.copies } else { 0 };
            is_copy
        });
        let mut tokens = 0;
        for (index, text) in self.texts.iter().enumerate() {
            tokens += text.tokens.len();
            if index == MOST_TEXTS || tokens > MOST_TOKENS {
                self.limit = self.limit.min(text.hash);
                break;
            }
        }
        self.texts.truncate(self.texts.partition_point(|text| text.hash < self.limit));
        self.tokens = self.texts.iter().map(|text| text.tokens.len()).sum();
    }
}

/// How many texts were held out, and how many of them each way of predicting got right.
#[derive(Default)]
pub struct Predictions {
    pub texts: u64,
    pub right_by_artifacts: u64,
    pub right_by_majority: u64,
}

/// Finds each label's `top` artifacts without the sample, then predicts the sample's labels. A
/// label scores its log prior plus the pointwise mutual information (PMI) of each of its artifacts
/// in the text.
pub fn predict(
    counts: &Counts,
    ngrams: usize,
    min_count: u64,
    top: usize,
    pool: &Pool,
) -> Result<Predictions> {
    let ticker = Ticker::new(pool);
    let (cells, label_texts, texts) = training_side(counts, ngrams, pool)?;
    let training = Margins { cells: &cells, label_texts: &label_texts, texts, reference: None };
    let most_texts = |label: &usize| (label_texts[*label], std::cmp::Reverse(*label));
    let majority = (0..label_texts.len()).max_by_key(most_texts).filter(|_| texts > 0);
    let Some(majority) = majority.map(|label| label as u32) else {
        return Ok(Predictions::default());
    };
    let ranked = training.ranked(min_count, Some(top), pool)?;
    let artifacts = ranked.iter().filter(|row| row.lmi > 0.0);
    let artifacts = artifacts
        .map(|row| (row.label, cells[row.cell as usize].gram, training.contingency(row).pmi()));
    let mut guesser = Guesser::new(&label_texts, majority, artifacts);
    let mut predictions = Predictions::default();
    for text in &counts.sample.texts {
        let best = guesser.guess(&text.grams(ngrams), &ticker)?;
        let if_right = |label| if text.labels.contains(&label) { text.copies } else { 0 };
        predictions.texts += text.copies;
        predictions.right_by_artifacts += if_right(best);
        predictions.right_by_majority += if_right(majority);
    }
    Ok(predictions)
}

/// The share of the sample's tokens that are `token`. If no text was held out, each token counts
/// once for each text that has it.
pub fn token_share(counts: &Counts, token: &str) -> f64 {
    let Some(number) = counts.tokens.view().iter().position(|it| it == token) else { return 0.0 };
    let (mut matches, mut all) = (0, 0);
    let mut add = |token: u32, times: u64| {
        matches += if token as usize == number { times } else { 0 };
        all += times;
    };
    for text in &counts.sample.texts {
        text.tokens.iter().for_each(|&token| add(token, text.copies));
    }
    if counts.sample.tokens == 0 {
        let single = by_gram(&counts.cells).filter(|it| counts.cells[it.0].gram[1] == GAP);
        single.for_each(|(first, _, texts)| add(counts.cells[first].gram[0], texts));
    }
    matches as f64 / all.max(1) as f64
}

/// Subtracts the sample from the cells, from each label's number of texts, and from the total.
fn training_side(
    counts: &Counts,
    ngrams: usize,
    pool: &Pool,
) -> Result<(Vec<Cell>, Vec<u64>, u64)> {
    let ticker = Ticker::new(pool);
    let (mut label_texts, mut texts) = (counts.label_texts.clone(), counts.texts);
    let mut held = Vec::new();
    for text in &counts.sample.texts {
        texts -= text.copies;
        text.labels.iter().for_each(|&label| label_texts[label as usize] -= text.copies);
        let surplus = (text.labels.len() as u64 - 1) * text.copies;
        for gram in text.grams(ngrams) {
            ticker.tick()?;
            make_room(&mut held, text.labels.len() + 1)?;
            held.extend(text.labels.iter().map(|&label| Cell { gram, label, count: text.copies }));
            held.extend((surplus > 0).then_some(Cell { gram, label: SURPLUS, count: surplus }));
        }
    }
    sort_by(pool, &mut held, |a, b| a.key().cmp(&b.key()))?;
    let (mut held, mut cells) = (held.iter().peekable(), with_room(counts.cells.len())?);
    for &(mut cell) in &counts.cells {
        ticker.tick()?;
        while let Some(share) = held.next_if(|share| share.key() <= cell.key()) {
            cell.count = cell.count.saturating_sub(share.count);
        }
        cells.extend((cell.count > 0).then_some(cell));
    }
    Ok((cells, label_texts, texts))
}
