//! The input of every pass of Consensus.

use super::weights::WorkerProfile;
use crate::aggregate::align::{self, MAX_WORDS};
use crate::error::{Result, require};
use crate::ragged::{Groups, Texts, require_codes};
use crate::simd::prefetch;
use crate::text::spelling::Splitter;

/// More of a task's texts would leave the processor's cache before they are read.
const MOST_PREFETCHED: usize = 32;

pub struct Shard<'a> {
    pub texts: Texts<'a>,
    pub groups: &'a Groups,
    pub workers: &'a [u32],
    /// The user's weight for each row. Empty if all weigh the same.
    pub weights: &'a [f32],
    /// For each task, its row in `truths` or any number past their end. Empty if none is known.
    pub truth_of_task: &'a [u32],
    pub truths: Texts<'a>,
    pub profiles: &'a [WorkerProfile],
    /// The share of the job's tasks whose words are counted for the corpus.
    pub corpus_share: f64,
    /// Return one worker's whole answer instead of voting word by word.
    pub selects: bool,
    /// An empty answer is a vote for "nothing here", not an abstention.
    pub blanks_vote: bool,
    /// Case and punctuation come from the answers that have them, however few those are.
    pub as_sentence: bool,
    /// Also write each result with its doubtful words marked.
    pub marks_doubt: bool,
}

impl<'a> Shard<'a> {
    pub fn truth(&self, task: usize) -> Option<&'a str> {
        let row = *self.truth_of_task.get(task)? as usize;
        (row < self.truths.len()).then(|| self.truths.get(row))
    }

    /// Starts to load a task's texts, because its rows may lie anywhere in the shard.
    pub fn prefetch(&self, task: usize) {
        let rows = if task < self.groups.len() { self.groups.rows(task) } else { &[] };
        for &row in rows.iter().take(MOST_PREFETCHED) {
            self.texts.prefetch(row as usize);
            prefetch(&self.workers[row as usize]);
        }
    }

    pub fn check(&self) -> Result<()> {
        let rows = self.groups.row_count();
        require(self.texts.len() == rows && self.workers.len() == rows, "equal columns")?;
        require([0, rows].contains(&self.weights.len()), "no weights, or one for each row")?;
        require_codes(self.workers, self.profiles.len())?;
        for task in 0..self.groups.len() {
            let rows = self.groups.rows(task).iter().map(|&row| row as usize);
            let answers =
                rows.filter(|&row| self.texts.size(row) > MAX_WORDS).map(|row| self.texts.get(row));
            for text in answers.chain(self.truth(task).filter(|text| text.len() > MAX_WORDS)) {
                let mut words = 0;
                Splitter::default().for_each(text, |_, _| words += 1);
                align::check_length(task, words)?;
            }
        }
        Ok(())
    }
}
