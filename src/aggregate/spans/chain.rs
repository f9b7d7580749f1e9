//! The forward-backward algorithm for one layer of one task.
//!
//! The ends of all spans cut the text into stretches, within which no tag changes. A stretch can
//! only have a label that somebody gave it, so it has few states, however many labels there are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::model::{Model, OUTSIDE, Tag};
use super::{Span, Spans};
use crate::aggregate::lists::GOLD;
use crate::error::{Error, Result};
use crate::memory::make_room;
use crate::parallel::Pool;

/// The limit on a task's stretches times its answers.
const MOST_TAGS: usize = 1 << 26;
/// A stretch that nobody marked counts as this many more positions. Its real length tells little,
/// because wrong spans go to the few words that tempt, and it would depend on the offsets' unit.
const GAP: f64 = 2.0;
/// No state that the answers allow may round to zero.
const LEAST_LOG: f64 = -100.0;

#[derive(Clone, Copy)]
struct State {
    tag: Tag,
    /// The probability of the stretch's tags in this state, over that in its best state.
    emission: f64,
    /// Scaled so that their product is the state's probability.
    forward: f64,
    backward: f64,
}

#[derive(Default)]
pub struct Chain {
    /// Stretch `n` runs from cut `n - 1` to cut `n`. The first is empty, and stands for the start.
    cuts: Vec<u32>,
    /// The worker and the weight of each answer.
    answers: Vec<(u32, f64)>,
    /// By stretch and then by answer.
    tags: Vec<Tag>,
    states: Vec<State>,
    /// By stretch: where its states end, and the sum of their forward values before scaling.
    ends: Vec<usize>,
    scales: Vec<f64>,
    /// The sorted spans that were left out, because an earlier span of their answer overlaps them.
    nested: Vec<Span>,
    steps: Vec<f64>,
}

fn continued(tag: Tag) -> Tag {
    Tag { continues: tag != OUTSIDE, ..tag }
}

impl Chain {
    fn states(&self, stretch: usize) -> Range<usize> {
        stretch.checked_sub(1).map_or(0, |it| self.ends[it])..self.ends[stretch]
    }

    fn tags(&self, stretch: usize) -> &[Tag] {
        &self.tags[stretch * self.answers.len()..][..self.answers.len()]
    }

    fn step(&self, model: &Model, from: Tag, to: Tag) -> f64 {
        let share =
            if to == OUTSIDE || to.continues { 1.0 } else { model.shares[to.label as usize] };
        model.step(from, to).map_or(0.0, |cell| share * self.steps[cell])
    }

    /// Calls `each` with the cells that a stretch's tags have in some state, and how often.
    #[inline]
    fn cells(&self, model: &Model, stretch: usize, truth: Tag, mut each: impl FnMut(usize, f64)) {
        let is_gap = truth == OUTSIDE && self.tags(stretch).iter().all(|&it| it == OUTSIDE);
        model.step(truth, truth).into_iter().filter(|_| is_gap).for_each(|it| each(it, GAP));
        let pairs = self.tags(stretch - 1).iter().zip(self.tags(stretch));
        for ((&last, &given), &(worker, weight)) in pairs.zip(&self.answers) {
            if worker != GOLD {
                model.cells(worker, truth, [last, given], |it| each(it, weight));
                if is_gap {
                    model.cells(worker, truth, [OUTSIDE; 2], |it| each(it, weight * GAP));
                }
            }
        }
    }

    fn cut(
        &mut self,
        spans: &Spans,
        model: &Model,
        task: usize,
        layer: u32,
        rows: &[u32],
    ) -> Result<()> {
        let mut marks = Vec::new();
        for (answer, &row) in rows.iter().enumerate() {
            marks.extend(
                spans.of(row).filter(|&it| model.layer(it) == layer).map(|it| (answer, it)),
            );
        }
        marks.sort_by_key(|&(answer, span)| (answer, span.start, Reverse(span.end)));
        self.nested.clear();
        marks.dedup_by(|later, earlier| {
            let is_nested = later.0 == earlier.0 && later.1.overlaps(earlier.1);
            self.nested.extend(is_nested.then_some(later.1));
            is_nested
        });
        self.nested.sort_unstable();
        self.cuts.clear();
        self.cuts.extend(marks.iter().flat_map(|it| [it.1.start, it.1.end]).chain([0]));
        self.cuts.sort_unstable();
        self.cuts.dedup();
        // A last stretch lets every span end.
        self.cuts.push(self.cuts[self.cuts.len() - 1].saturating_add(1));
        let size = self.cuts.len() * rows.len();
        if size > MOST_TAGS {
            let problem = format!("has {} answers with too many different spans", rows.len());
            return Err(Error::task(task, problem));
        }
        self.tags.clear();
        make_room(&mut self.tags, size)?;
        self.tags.resize(size, OUTSIDE);
        for (answer, span) in marks {
            let stretches = self.stretches(span).unwrap_or_default();
            for stretch in stretches.clone() {
                let tag = Tag { label: span.label, continues: stretch > stretches.start };
                self.tags[stretch * rows.len() + answer] = tag;
            }
        }
        Ok(())
    }

    fn stretches(&self, span: Span) -> Option<Range<usize>> {
        let after = |offset: u32| self.cuts.binary_search(&offset).ok().map(|it| it + 1);
        Some(after(span.start)?..after(span.end)?)
    }

    /// With `holds_gold`, a task's true spans allow no other states.
    pub fn solve(
        &mut self,
        pool: &Pool,
        spans: &Spans,
        model: &Model,
        task: usize,
        layer: u32,
        holds_gold: bool,
    ) -> Result<()> {
        let (lists, (answers, truth)) = (&spans.lists, spans.lists.answers_and_truth(task));
        let rows = if holds_gold { lists.tasks.rows(task) } else { answers };
        self.answers.clear();
        self.answers.extend(
            rows.iter().map(|&it| (lists.workers[it as usize], lists.weights[it as usize])),
        );
        if self.steps.is_empty() {
            self.steps.extend(model.table[..6 * model.class_count].iter().map(|&it| libm::exp(it)));
        }
        self.cut(spans, model, task, layer, rows)?;
        let start = State { tag: OUTSIDE, emission: 1.0, forward: 1.0, backward: 1.0 };
        self.states.clear();
        self.states.push(start);
        (self.ends, self.scales) = (vec![1], vec![1.0]);
        let mut tags = Vec::new();
        for stretch in 1..self.cuts.len() {
            if (stretch * rows.len()) % (1 << 16) < rows.len() {
                pool.check()?;
            }
            tags.clear();
            if holds_gold && truth.is_some() {
                tags.push(self.tags(stretch)[rows.len() - 1]);
            } else {
                tags.push(OUTSIDE);
                for &given in self.tags(stretch) {
                    if !tags.contains(&continued(given)) {
                        tags.extend([Tag { continues: false, ..given }, continued(given)]);
                    }
                }
            }
            self.states.extend(tags.iter().map(|&tag| State { tag, ..start }));
            self.ends.push(self.states.len());
            self.advance(model, stretch);
        }
        for stretch in (1..self.cuts.len()).rev() {
            for from in self.states(stretch - 1) {
                let onward = self.states(stretch).map(|to| self.onward(model, stretch, from, to));
                self.states[from].backward = onward.sum();
            }
        }
        Ok(())
    }

    fn advance(&mut self, model: &Model, stretch: usize) {
        let (own, mut best, mut total) = (self.states(stretch), f64::MIN, 0.0);
        for at in own.clone() {
            let mut log = 0.0;
            if own.len() > 1 {
                self.cells(model, stretch, self.states[at].tag, |it, times| {
                    log += times * model.table[it]
                });
            }
            (self.states[at].emission, best) = (log, best.max(log));
        }
        for at in own.clone() {
            let State { tag, emission: log, .. } = self.states[at];
            let before = self.states[self.states(stretch - 1)].iter();
            let reached: f64 = before.map(|it| it.forward * self.step(model, it.tag, tag)).sum();
            let state = &mut self.states[at];
            state.emission = libm::exp((log - best).max(LEAST_LOG));
            state.forward = reached * state.emission;
            total += state.forward;
        }
        self.states[own].iter_mut().for_each(|it| it.forward /= total);
        self.scales.push(total);
    }

    /// Times the forward value of `from`, this is the probability of the step to `to`.
    fn onward(&self, model: &Model, stretch: usize, from: usize, to: usize) -> f64 {
        let State { tag, emission, backward, .. } = self.states[to];
        self.step(model, self.states[from].tag, tag) * emission * backward / self.scales[stretch]
    }

    pub fn count(&self, model: &Model, counts: &mut [f64]) {
        for stretch in 1..self.cuts.len() {
            for to in self.states(stretch) {
                let State { tag, forward, backward, .. } = self.states[to];
                self.cells(model, stretch, tag, |it, times| {
                    counts[it] += times * forward * backward
                });
                if tag != OUTSIDE && !tag.continues {
                    self.count_unseen(model, tag, forward * backward, counts);
                }
                for from in self.states(stretch - 1) {
                    if let Some(cell) = model.step(self.states[from].tag, tag) {
                        counts[cell] +=
                            self.states[from].forward * self.onward(model, stretch, from, to);
                    }
                }
            }
        }
    }

    /// Each span that was found stands for some more that every worker missed. Without those, the
    /// workers would seem to miss less in each round, until a lone mark counted for nothing.
    fn count_unseen(&self, model: &Model, truth: Tag, found: f64, counts: &mut [f64]) {
        if self.answers.last().is_some_and(|it| it.0 == GOLD) {
            return;
        }
        let misses = |each: &mut dyn FnMut(usize, f64)| {
            for &(worker, weight) in &self.answers {
                model.cells(worker, truth, [OUTSIDE; 2], |it| each(it, weight));
            }
        };
        let mut log = 0.0;
        misses(&mut |cell, weight| log += weight * model.table[cell]);
        let missed = libm::exp(log).min(0.5);
        misses(&mut |cell, weight| counts[cell] += weight * found * missed / (1.0 - missed));
    }

    pub fn is_nested(&self, span: Span) -> bool {
        self.nested.binary_search(&span).is_ok()
    }

    pub fn expected_spans(&self) -> f64 {
        let beginnings = self.states.iter().filter(|it| it.tag != OUTSIDE && !it.tag.continues);
        beginnings.map(|it| it.forward * it.backward).sum()
    }

    /// The probability that exactly this span is true.
    pub fn probability(&self, model: &Model, span: Span) -> f64 {
        let exactly = || {
            let stretches = self.stretches(span)?;
            let state = |stretch: usize| {
                let tag = Tag { label: span.label, continues: stretch > stretches.start };
                self.states(stretch).find(|&it| self.states[it].tag == tag)
            };
            let mut from = state(stretches.start)?;
            let mut product = self.states[from].forward;
            for stretch in stretches.start + 1..stretches.end {
                let State { tag, emission, .. } = self.states[state(stretch)?];
                product *=
                    self.step(model, self.states[from].tag, tag) * emission / self.scales[stretch];
                from = state(stretch)?;
            }
            let ending = self.states(stretches.end).filter(|&it| !self.states[it].tag.continues);
            Some(
                product * ending.map(|to| self.onward(model, stretches.end, from, to)).sum::<f64>(),
            )
        };
        exactly().unwrap_or(0.0).min(1.0)
    }

    /// The runs of stretches that are more likely inside a span than not. The single likeliest path
    /// would drop a long span whose probability is spread over many nearly equal ends.
    pub fn best(&self) -> Vec<Span> {
        let states = |stretches: Range<usize>| {
            let all = &self.states[self.ends[stretches.start - 1]..self.ends[stretches.end - 1]];
            all.iter().filter(|it| it.tag != OUTSIDE).map(|it| (it.tag, it.forward * it.backward))
        };
        let mut runs = Vec::<Range<usize>>::new();
        for stretch in 1..self.cuts.len() {
            let mut sums = [0.0; 2];
            states(stretch..stretch + 1)
                .for_each(|(tag, it)| sums[usize::from(tag.continues)] += it);
            match runs.last_mut() {
                _ if sums[0] + sums[1] <= 0.5 => {}
                Some(run) if run.end == stretch && sums[1] > sums[0] => run.end += 1,
                _ => runs.push(stretch..stretch + 1),
            }
        }
        let span = |run: Range<usize>| {
            let mut labels = BTreeMap::<u32, f64>::new();
            states(run.clone()).for_each(|(tag, it)| *labels.entry(tag.label).or_default() += it);
            let best =
                labels.into_iter().reduce(|best, it| if it.1 > best.1 + 1e-9 { it } else { best });
            Some(Span {
                start: self.cuts[run.start - 1],
                end: self.cuts[run.end - 1],
                label: best?.0,
            })
        };
        runs.into_iter().map(|run| self.trimmed(run)).filter_map(span).collect()
    }

    /// Where the workers' ends scatter, as those of long spans do, the chain follows the outermost.
    /// Their median is the better guess.
    fn trimmed(&self, run: Range<usize>) -> Range<usize> {
        let mut ends = [Vec::new(), Vec::new()];
        for answer in 0..self.answers.len() {
            let marked = run.clone().filter(|&it| self.tags(it)[answer] != OUTSIDE);
            ends[0].extend(marked.clone().next());
            ends[1].extend(marked.clone().next_back().map(|it| it + 1));
        }
        let [start, end] = [(0, run.start), (1, run.end)].map(|(side, own)| {
            let ends = &mut ends[side];
            ends.sort_unstable();
            let is_settled = ends.chunk_by(PartialEq::eq).any(|it| 2 * it.len() >= ends.len());
            if is_settled || ends.is_empty() { own } else { ends[(ends.len() - 1 + side) / 2] }
        });
        start..end
    }
}
