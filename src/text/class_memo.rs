//! Remembers facts about characters, since a search in Unicode's tables is slow.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Caches the results of a slow function that classifies characters. It starts as all zeros, so a
/// static one takes no space in the binary.
pub struct ClassMemo<Cells = [AtomicU8; CHARACTERS]>(Cells);

const CHARACTERS: usize = char::MAX as usize + 1;

impl ClassMemo {
    #[expect(clippy::new_without_default, reason = "a static needs a const function")]
    pub const fn new() -> Self {
        Self([const { AtomicU8::new(0) }; CHARACTERS])
    }
}

impl ClassMemo<Vec<AtomicU8>> {
    pub fn on_the_heap() -> Self {
        Self((0..CHARACTERS).map(|_| AtomicU8::new(0)).collect())
    }
}

impl<Cells: AsRef<[AtomicU8]>> ClassMemo<Cells> {
    /// `classify` must be the same function on every call, and return less than 255.
    #[inline]
    pub fn get(&self, character: char, classify: impl FnOnce(char) -> u8) -> u8 {
        let known = &self.0.as_ref()[character as usize];
        known.load(Relaxed).checked_sub(1).unwrap_or_else(|| {
            let class = classify(character);
            known.store(class + 1, Relaxed);
            class
        })
    }

    /// The same for a `test` that says yes or no.
    #[inline]
    pub fn holds(&self, character: char, test: impl FnOnce(char) -> bool) -> bool {
        self.get(character, |character| u8::from(test(character))) == 1
    }
}
