//! In how many tasks each word and each pair of words occurs: a language model of the job itself.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::task::Task;
use crate::error::{Result, require};
use crate::memory::zeros;
use crate::simd::prefetch;
use crate::text::ngrams::mix;

/// Stands for any task, so that its count is the size of the corpus.
const ANY_TASK: u64 = 0x9e37_79b9_7f4a_7c14;
const MOST: u64 = 0xffff;

/// The key of two words in a row. The gap's hash stands for the start or the end of a text.
pub fn pair_key(first: u64, second: u64) -> u64 {
    mix(first.rotate_left(21) ^ second)
}

/// Numbers of tasks.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Where any answer has it.
    pub seen: u32,
    /// Where most answers do.
    pub agreed: u32,
}

/// How many of a task's answers have some word or pair of words.
#[derive(Clone, Copy, Default)]
struct Support {
    answers: u32,
    /// The value of `passed` for the latest answer that was counted.
    latest: u32,
}

impl Support {
    /// Counts `copies` of an answer, unless it had the term before. With them, `passed` answers
    /// have been read.
    #[inline(always)]
    fn add(&mut self, copies: u32, passed: u32) {
        self.answers += copies * u32::from(self.latest != passed);
        self.latest = passed;
    }
}

/// What one task adds to the corpus.
#[derive(Default)]
pub struct TaskTerms {
    /// By word.
    words: Vec<Support>,
    /// By key: the pairs of words, and `ANY_TASK`.
    pairs: HashMap<u64, Support>,
    answers: u32,
    /// By word, after [`TaskTerms::look_up`]: its counts in the other tasks.
    pub elsewhere: Vec<Counts>,
}

impl TaskTerms {
    /// A large job counts a `share` of its tasks, chosen by their words, so the table is bounded.
    pub fn load(&mut self, task: &Task, share: f64) {
        self.words.clear();
        self.words.resize(task.vocabulary.words.len(), Support::default());
        self.pairs.clear();
        self.pairs.shrink_to(1024);
        self.answers = task.answers.len() as u32;
        let Some(first) = task.answers.first() else { return };
        if xxh3_64_with_seed(first.text.as_bytes(), 1) as f64 > share * u64::MAX as f64 {
            return;
        }
        let mut passed = 0;
        for same in task.answers.chunk_by(|a, b| a.tokens == b.tokens) {
            let (copies, edge) = (same.len() as u32, task.vocabulary.words[0].hash);
            passed += copies;
            let mut add = |key: u64| self.pairs.entry(key).or_default().add(copies, passed);
            let mut previous = edge;
            for &word in &task.words[same[0].tokens.clone()] {
                let hash = task.vocabulary.words[word as usize].hash;
                self.words[word as usize].add(copies, passed);
                add(pair_key(previous, hash));
                previous = hash;
            }
            add(pair_key(previous, edge));
            add(ANY_TASK);
        }
    }

    /// The key of each word and pair that the task adds, and what it adds to that key's counts.
    fn terms<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = (u64, Counts)> {
        let words = task.vocabulary.words.iter().map(|word| &word.hash).zip(&self.words);
        let terms = words.filter(|(_, support)| support.answers > 0).chain(&self.pairs);
        terms.map(|(&key, support)| (key, self.own(support)))
    }

    /// Looks up all the task's words. Their cells, and those of its pairs of words, are loaded
    /// first, so that the cache misses overlap.
    pub fn look_up(&mut self, task: &Task, corpus: Corpus) {
        for cells in [corpus.job, corpus.past].into_iter().filter(|cells| cells.len() > 1) {
            self.terms(task).for_each(|(key, _)| prefetch(&cells[home(key, cells.len())]));
        }
        let words = task.vocabulary.words.iter().zip(&self.words);
        self.elsewhere =
            words.map(|(word, support)| corpus.without(word.hash, self.own(support))).collect();
    }

    /// Each key, with its lowest bit set if most answers have it.
    pub fn occurrences<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = u64> {
        self.terms(task).map(|(key, own)| key & !1 | u64::from(own.agreed))
    }

    fn own(&self, support: &Support) -> Counts {
        Counts {
            seen: (support.answers > 0).into(),
            agreed: (2 * support.answers > self.answers).into(),
        }
    }
}

/// Open-addressed tables that live in plain arrays, so that they travel without conversion.
/// A cell holds 32 bits of its key and two 16-bit counts; zero is empty.
#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    job: &'a [u64],
    /// Earlier batches, and the true texts.
    past: &'a [u64],
}

#[inline]
fn counts(cells: &[u64], key: u64) -> Counts {
    let mut cell = home(key, cells.len());
    while cells[cell] != 0 && cells[cell] >> 32 << 32 != tag(key) {
        cell = if cell + 1 == cells.len() { 0 } else { cell + 1 };
    }
    Counts { seen: (cells[cell] >> 16 & MOST) as u32, agreed: (cells[cell] & MOST) as u32 }
}

fn home(key: u64, cells: usize) -> usize {
    (((key >> 33) * cells as u64) >> 31) as usize
}

fn tag(key: u64) -> u64 {
    key >> 1 << 32
}

impl<'a> Corpus<'a> {
    /// The table for the sorted `occurrences` of every task. `repeats` is empty, or says how many
    /// each of them stands for.
    pub fn build(occurrences: &[u64], repeats: &[u32]) -> Result<Vec<u64>> {
        let runs = || occurrences.chunk_by(|a, b| a >> 1 == b >> 1);
        let mut cells = zeros::<u64>(2 * runs().count() + 1)?;
        let (count, mut repeats) = (cells.len(), repeats.iter().map(|&it| u64::from(it)));
        for run in runs() {
            let (mut seen, mut agreed) = (0, 0);
            for occurrence in run {
                let times = repeats.next().unwrap_or(1);
                (seen, agreed) = (seen + times, agreed + times * (occurrence & 1));
            }
            let mut cell = home(run[0], count);
            while cells[cell] != 0 {
                cell = (cell + 1) % count;
            }
            cells[cell] = tag(run[0]) | seen.min(MOST) << 16 | agreed.min(MOST);
        }
        Ok(cells)
    }

    pub fn new(job: &'a [u64], past: &'a [u64]) -> Result<Self> {
        require(job.contains(&0) && past.contains(&0), "corpus tables with an empty cell")?;
        Ok(Self { job, past })
    }

    /// The counts of a pair of words, over all tasks but the one that `terms` describes.
    pub fn elsewhere(&self, key: u64, terms: &TaskTerms) -> Counts {
        self.without(key, terms.pairs.get(&key).map(|it| terms.own(it)).unwrap_or_default())
    }

    #[inline]
    fn without(&self, key: u64, own: Counts) -> Counts {
        let (job, past) = (counts(self.job, key), counts(self.past, key));
        Counts {
            seen: job.seen.saturating_sub(own.seen) + past.seen,
            agreed: job.agreed.saturating_sub(own.agreed) + past.agreed,
        }
    }

    pub fn other_tasks(&self, own: &TaskTerms) -> u32 {
        self.elsewhere(ANY_TASK, own).seen
    }
}
