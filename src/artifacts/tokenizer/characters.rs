//! Character-level tools that the models share.

use std::ops::Range;

/// A normalized text. If `tracking` is on, it also records where each byte was in the original.
#[derive(Default)]
pub struct Normalized {
    pub text: String,
    pub tracking: bool,
    origins: Vec<(u32, u32)>,
}

impl Normalized {
    pub fn clear(&mut self) {
        self.text.clear();
        self.origins.clear();
    }

    #[inline]
    pub fn push(&mut self, character: char, origin: Range<usize>) {
        self.text.push(character);
        if self.tracking {
            self.origins.resize(self.text.len(), (origin.start as u32, origin.end as u32));
        }
    }

    /// Counts a dropped accent as part of the character before it.
    pub fn widen_last(&mut self, end: usize) {
        if let Some(last) = self.origins.last_mut() {
            last.1 = last.1.max(end as u32);
        }
    }

    #[inline]
    pub fn origin(&self, bytes: Range<usize>) -> Range<usize> {
        if !self.tracking {
            return 0..0;
        }
        // Accents can be reordered, so the first byte may not have the earliest origin.
        let cover =
            |(start, end): (u32, u32), &(from, to): &(u32, u32)| (start.min(from), end.max(to));
        let (start, end) = self.origins[bytes].iter().fold((u32::MAX, 0), cover);
        start as usize..end as usize
    }
}

/// Returns the smallest span of whole characters that covers `bytes`.
pub fn whole_characters(text: &str, bytes: Range<usize>) -> Range<usize> {
    let (mut start, mut end) = (bytes.start.min(text.len()), bytes.end.min(text.len()));
    while !text.is_char_boundary(start) {
        start -= 1;
    }
    while !text.is_char_boundary(end) {
        end += 1;
    }
    start..end.max(start)
}
