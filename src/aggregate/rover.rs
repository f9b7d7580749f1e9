//! ROVER (Fiscus 1997) aligns a task's answers word by word and takes a vote at each position. The
//! costs and the rules for ties are crowd-kit's.

use std::ops::Range;

use super::align::{self, MAX_WORDS, Step};
use super::slots::{GAP, Slots};
use super::unit_align::UnitAligner;
use crate::error::{Result, require};
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::{Groups, Texts, TextsBuf};
use crate::text::intern::Interner;
use crate::text::words;

/// The answers, either as whole texts to split at white space, or as tokens with the offset at
/// which each row starts.
#[derive(Clone, Copy)]
pub enum Answers<'a> {
    Texts(Texts<'a>),
    Tokens { tokens: Texts<'a>, starts: &'a [i64] },
}

impl<'a> Answers<'a> {
    fn check(&self, rows: usize) -> Result<()> {
        match *self {
            Self::Texts(texts) => require(texts.len() == rows, "one text a row"),
            Self::Tokens { tokens, starts } => require(
                starts.len() == rows + 1
                    && starts[0] >= 0
                    && starts.is_sorted()
                    && starts[rows] as usize <= tokens.len(),
                "a run of tokens for each row",
            ),
        }
    }

    /// An upper bound on the row's number of words.
    fn size(&self, row: usize) -> usize {
        match *self {
            Self::Texts(texts) => texts.size(row).div_ceil(2),
            Self::Tokens { starts, .. } => (starts[row + 1] - starts[row]) as usize,
        }
    }

    #[inline]
    fn for_each_word(&self, row: usize, mut each: impl FnMut(&'a str)) {
        match *self {
            Self::Texts(texts) => words::for_each(texts.get(row), each),
            Self::Tokens { tokens, starts } => {
                (starts[row]..starts[row + 1]).for_each(|token| each(tokens.get(token as usize)));
            }
        }
    }
}

/// Returns each task's winning words, joined by `separator`. Without a separator, it returns the
/// words one by one, and how many each task has.
pub fn vote(
    pool: &Pool,
    answers: Answers,
    groups: &Groups,
    separator: Option<&str>,
) -> Result<(TextsBuf, Vec<i64>)> {
    answers.check(groups.row_count())?;
    for task in 0..groups.len() {
        for &row in groups.rows(task).iter().filter(|&&row| answers.size(row as usize) > MAX_WORDS)
        {
            let mut words = 0;
            answers.for_each_word(row as usize, |_| words += 1);
            align::check_length(task, words)?;
        }
    }
    let cost =
        |task| groups.rows(task).iter().map(|&row| (answers.size(row as usize) + 8).pow(2)).sum();
    let runs = ranges_by_cost(groups.len(), 1 << 21, cost).into_iter();
    let parts = pool.map_with(runs, Voter::default, |voter, tasks| {
        let (mut texts, mut counts) = (TextsBuf::default(), Vec::new());
        for task in tasks {
            let winners = voter.vote(pool, answers, groups.rows(task))?;
            counts.push(winners.len() as i64);
            match separator {
                Some(separator) => texts.push(&winners.join(separator)),
                None => winners.iter().for_each(|word| texts.push(word)),
            }
        }
        Ok((texts, counts))
    })?;
    let (mut texts, mut counts) = (TextsBuf::default(), Vec::new());
    for (more_texts, more_counts) in parts {
        texts.append(&more_texts);
        counts.extend(more_counts);
    }
    Ok((texts, counts))
}

#[derive(Default)]
struct Voter<'a> {
    interner: Interner<'a>,
    words: Vec<u32>,
    ends: Vec<usize>,
    slots: Slots,
    aligner: UnitAligner,
    is_free: Vec<bool>,
    path: Vec<Step>,
}

impl<'a> Voter<'a> {
    fn vote(&mut self, pool: &Pool, answers: Answers<'a>, rows: &[u32]) -> Result<Vec<&'a str>> {
        let Self { interner, words, ends, slots, aligner, is_free, path } = self;
        interner.clear();
        interner.id("");
        words.clear();
        ends.clear();
        ends.push(0);
        let (Answers::Texts(all) | Answers::Tokens { tokens: all, .. }) = answers;
        for &row in rows {
            answers.for_each_word(row as usize, |word| {
                words.push(interner.id_within(all.joined(), word))
            });
            ends.push(words.len());
        }
        slots.reset(interner.strings().len());
        for (index, ends) in ends.windows(2).enumerate() {
            if index % 256 == 255 {
                pool.check()?;
            }
            let words = &words[ends[0]..ends[1]];
            is_free.clear();
            is_free.extend((0..slots.order.len()).map(|at| slots.at(at).gap_weight > 0.0));
            let mark = |band: Range<usize>, matches: &mut [u64]| {
                for (bit, &word) in words[band].iter().enumerate() {
                    if word == GAP {
                        let free = matches.iter_mut().zip(&*is_free).filter(|it| *it.1);
                        free.for_each(|(matches, _)| *matches |= 1 << bit);
                    }
                    slots.for_each_holding(word, |position, _| matches[position] |= 1 << bit);
                }
            };
            aligner.align(pool, words.len(), is_free, mark, path)?;
            slots.add(words, path, 1.0, |_| ());
        }
        Ok(self.winners())
    }

    /// The winner of each slot: the word with most votes. Ties go to the word with more characters,
    /// and then to the one that sorts last.
    fn winners(&self) -> Vec<&'a str> {
        let Self { slots, interner, .. } = self;
        let mut best: Vec<_> =
            (0..slots.order.len()).map(|at| (slots.at(at).gap_weight, "")).collect();
        let rank = |word: &'a str| (word.chars().count(), word);
        for entry in &slots.entries {
            let best = &mut best[slots.slots[entry.slot as usize].position as usize];
            let word = interner.strings()[entry.word as usize];
            if entry.weight > best.0 || (entry.weight == best.0 && rank(word) > rank(best.1)) {
                *best = (entry.weight, word);
            }
        }
        best.into_iter().map(|(_, word)| word).filter(|word| !word.is_empty()).collect()
    }
}
