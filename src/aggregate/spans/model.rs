//! The model's table, and where each of its probabilities lies. The counts have the same shape.
//!
//! A label's *class* is its place among the common labels, from 1. All rare labels share the last
//! class, and class 0 is for what lies outside the spans.

use super::{Span, Spans};
use crate::error::{Result, require};

/// A position is outside the spans, or it begins a span of some label, or it continues one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tag {
    pub label: u32,
    pub continues: bool,
}

pub const OUTSIDE: Tag = Tag { label: u32::MAX, continues: false };
/// For one worker and class: by true tag (2), by the worker's last tag (3), and by their tag (4).
const CELLS: usize = 24;

/// The table has four parts, which all hold logarithms:
///
/// - The steps of the chain. By class, and by whether its tag continues: to the outside, to a
///   continuing tag, and to a beginning.
/// - The wrong labels. By true class: the class that a worker begins instead.
/// - By label: its share of those, within its class.
/// - The workers' tags. The last tag was outside, of the true label, or of another. The tag itself is
///   outside, continues, begins the true label, or begins another.
pub struct Model<'a> {
    pub table: &'a [f64],
    pub class_count: usize,
    /// By label: its class, its share of all spans, and its layer. Labels that overlap are in
    /// different layers, and each layer has a chain of its own.
    pub classes: &'a [u32],
    pub shares: &'a [f64],
    pub layers: &'a [u32],
}

impl Model<'_> {
    pub fn size(&self) -> usize {
        self.table.len()
    }

    pub fn workers(&self) -> Result<usize> {
        crate::ragged::require_codes(self.classes, self.class_count)?;
        let by_label = [self.shares.len(), self.layers.len()] == [self.classes.len(); 2];
        let has_table = self.class_count > 0 && self.size() >= self.first_of_workers();
        require(by_label && has_table, "a whole model")?;
        Ok((self.size() - self.first_of_workers()) / (CELLS * self.class_count))
    }

    fn first_of_workers(&self) -> usize {
        self.class_count * (6 + self.class_count) + self.classes.len()
    }

    pub fn layer(&self, span: Span) -> u32 {
        self.layers[span.label as usize]
    }

    pub fn layers_of(&self, spans: &Spans, rows: &[u32]) -> Vec<u32> {
        let all = rows.iter().flat_map(|&row| spans.of(row));
        let mut layers = Vec::from_iter(all.map(|it| self.layer(it)));
        layers.sort_unstable();
        layers.dedup();
        layers
    }

    #[inline]
    fn class(&self, tag: Tag) -> usize {
        self.classes.get(tag.label as usize).map_or(0, |&it| it as usize)
    }

    /// The cell of a step, unless it is impossible.
    #[inline]
    pub fn step(&self, from: Tag, to: Tag) -> Option<usize> {
        let kind = if to == OUTSIDE { 0 } else { 2 - usize::from(to.continues) };
        let cell = 6 * self.class(from) + 3 * usize::from(from.continues) + kind;
        (!to.continues || from.label == to.label).then_some(cell)
    }

    /// Calls `each` with the cells for a worker who gives the tag `given` after `last`.
    #[inline]
    pub fn cells(
        &self,
        worker: u32,
        truth: Tag,
        [last, given]: [Tag; 2],
        mut each: impl FnMut(usize),
    ) {
        let relation =
            |it: Tag| if it == OUTSIDE { 0 } else { 2 - usize::from(it.label == truth.label) };
        let kind = if given.continues { 1 } else { [0, 2, 3][relation(given)] };
        let class = self.class(truth);
        let own = self.first_of_workers() + CELLS * (worker as usize * self.class_count + class);
        each(own + 12 * usize::from(truth.continues) + 4 * relation(last) + kind);
        if kind == 3 {
            each(self.class_count * (6 + class) + self.class(given));
            each(self.class_count * (6 + self.class_count) + given.label as usize);
        }
    }
}
