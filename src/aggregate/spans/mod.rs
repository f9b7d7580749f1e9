//! Spans. The true tags of a text follow a Markov chain, and a worker's tag depends on the true one
//! and on their own tag before it (Simpson and Gurevych 2019). Python updates the tables in between.

mod chain;
mod model;

use chain::Chain;
pub use model::Model;

use super::lists::{Lists, added};
use crate::error::{Result, require};
use crate::memory::zeros;
use crate::parallel::Pool;
use crate::ragged::require_codes;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub label: u32,
}

impl Span {
    fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// The spans of an answer are distinct, and sorted by their start.
pub struct Spans<'a> {
    pub lists: Lists<'a>,
    pub starts: &'a [u32],
    pub ends: &'a [u32],
    pub labels: &'a [u32],
}

#[derive(Default)]
pub struct Marked {
    /// By task: its number of spans, and how many are expected to be true where anybody marked.
    pub lengths: Vec<u32>,
    pub expected: Vec<f64>,
    /// Each span with its confidence.
    pub spans: Vec<(Span, f64)>,
}

/// An answer's open spans are compared with at most so many others.
const MOST_NESTED: usize = 32;

impl Spans<'_> {
    fn check(&self, workers: usize) -> Result<()> {
        self.lists.check(workers, &[self.starts.len(), self.ends.len(), self.labels.len()])?;
        require(self.starts.iter().zip(self.ends).all(|(start, end)| start < end), "real spans")
    }

    fn of(&self, row: u32) -> impl Iterator<Item = Span> {
        let span = |at| Span { start: self.starts[at], end: self.ends[at], label: self.labels[at] };
        self.lists.items(row).map(span)
    }

    /// The two labels of each pair of spans that overlap within one answer.
    pub fn overlapping_labels(&self) -> Result<Vec<u32>> {
        self.check(usize::MAX)?;
        let (mut pairs, mut open) = (Vec::new(), Vec::<Span>::new());
        for row in 0..self.lists.workers.len() as u32 {
            open.clear();
            for span in self.of(row) {
                open.retain(|it| it.overlaps(span));
                pairs.extend(open.iter().flat_map(|it| [it.label, span.label]));
                open.truncate(MOST_NESTED);
                open.push(span);
            }
        }
        Ok(pairs)
    }

    /// Each distinct span of some answers, with the share of their weight that marked it.
    fn support(&self, answers: &[u32]) -> Vec<(Span, f64)> {
        let weight = |row: u32| self.lists.weights[row as usize];
        let total: f64 = answers.iter().map(|&row| weight(row)).sum();
        let marks = answers.iter().flat_map(|&row| self.of(row).map(move |it| (it, row)));
        let mut marks = Vec::from_iter(marks);
        marks.sort_unstable();
        let share = |run: &[(Span, u32)]| run.iter().map(|it| weight(it.1)).sum::<f64>() / total;
        marks.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, share(run))).collect()
    }

    /// The expected counts, in the shape of the model's table. A lone answer teaches nothing.
    pub fn count(&self, pool: &Pool, model: &Model) -> Result<Vec<f64>> {
        self.check_for(model)?;
        let parts =
            pool.map_with(self.lists.parts(model.size()), Chain::default, |chain, part| {
                let mut counts = zeros(model.size())?;
                for task in part.filter(|&task| self.lists.tasks.rows(task).len() > 1) {
                    for layer in model.layers_of(self, self.lists.tasks.rows(task)) {
                        chain.solve(pool, self, model, task, layer, true)?;
                        chain.count(model, &mut counts);
                    }
                }
                Ok(counts)
            })?;
        Ok(added(parts, model.size()))
    }

    fn check_for(&self, model: &Model) -> Result<()> {
        require_codes(self.labels, model.classes.len())?;
        self.check(model.workers()?)
    }

    /// The likeliest spans by the `model`, or without one, those that at least half marked.
    pub fn mark(&self, pool: &Pool, model: Option<&Model>) -> Result<Marked> {
        model.map_or_else(|| self.check(usize::MAX), |it| self.check_for(it))?;
        let parts = pool.map_with(self.lists.parts(0), Chain::default, |chain, part| {
            let mut found = Marked::default();
            for task in part {
                let (mut spans, expected) = match model {
                    Some(model) => self.likeliest(pool, model, task, chain)?,
                    None => (self.voted(task), 0.0),
                };
                spans.sort_unstable_by_key(|it| it.0);
                found.lengths.push(spans.len() as u32);
                found.expected.push(expected);
                found.spans.extend(spans);
            }
            Ok(found)
        })?;
        Ok(parts.into_iter().fold(Marked::default(), |mut all, part| {
            all.lengths.extend(part.lengths);
            all.expected.extend(part.expected);
            all.spans.extend(part.spans);
            all
        }))
    }

    /// Two spans with exactly half of the votes may be rivals, so only the first of them is kept.
    fn voted(&self, task: usize) -> Vec<(Span, f64)> {
        let mut spans = self.support(self.lists.answers_and_truth(task).0);
        let mut end = 0;
        spans.retain(|&(span, share)| {
            let is_kept = share > 0.5 + 1e-9 || (share > 0.5 - 1e-9 && span.start >= end);
            end = if is_kept { end.max(span.end) } else { end };
            is_kept
        });
        spans
    }

    fn likeliest(
        &self,
        pool: &Pool,
        model: &Model,
        task: usize,
        chain: &mut Chain,
    ) -> Result<(Vec<(Span, f64)>, f64)> {
        let answers = self.lists.answers_and_truth(task).0;
        let (support, mut spans, mut expected) = (self.support(answers), Vec::new(), 0.0);
        for layer in model.layers_of(self, answers) {
            chain.solve(pool, self, model, task, layer, false)?;
            // The chain has no place for a span inside another, so the majority decides on those.
            let (mut nested, mut certain) = (Vec::new(), Vec::new());
            for &(span, share) in support.iter().filter(|it| model.layer(it.0) == layer) {
                if chain.is_nested(span) && share > 0.5 + 1e-9 {
                    nested.push((span, share));
                } else if share > 1.0 - 1e-9 {
                    certain.push((span, chain.probability(model, span)));
                }
            }
            let is_rival = |span: Span| {
                let next = certain.partition_point(|it| it.0.end <= span.start);
                certain.get(next).is_some_and(|it| it.0.overlaps(span))
                    || nested.binary_search_by_key(&span, |it| it.0).is_ok()
            };
            let best = chain.best().into_iter().filter(|&it| !is_rival(it));
            spans.extend(best.map(|it| (it, chain.probability(model, it))));
            expected += chain.expected_spans() + nested.iter().map(|it| it.1).sum::<f64>();
            spans.extend(certain.into_iter().chain(nested));
        }
        Ok((spans, expected))
    }
}
