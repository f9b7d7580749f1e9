//! The built-in text encoder. Each character 3-gram and 4-gram is hashed to a dimension and a sign,
//! and the vector of counts is scaled to length one.
//!
//! Users store these vectors, so the hash and the way text is normalised must never change.

use super::words::is_space;
use crate::error::{Result, require};
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::Texts;

/// Writes one row of `dimensions` values for each text. `out` starts as zeros.
pub fn encode(pool: &Pool, texts: Texts, dimensions: usize, mut out: &mut [f32]) -> Result<()> {
    require(dimensions > 0 && out.len() == texts.len() * dimensions, "room for one row a text")?;
    let runs = ranges_by_cost(texts.len(), 1 << 16, |row| texts.size(row) + dimensions / 8);
    let items = runs.into_iter().map(|rows| {
        let out = out.split_off_mut(..rows.len() * dimensions).expect("checked above");
        (rows, out)
    });
    let counts = || vec![0; dimensions];
    pool.map_with(items, counts, |counts, (rows, out)| {
        for (row, out) in rows.zip(out.chunks_exact_mut(dimensions)) {
            count_grams(texts.get(row), counts);
            let squares: f64 = counts.iter().map(|&count| f64::from(count).powi(2)).sum();
            let scale = 1.0 / squares.sqrt().max(1.0) as f32;
            out.iter_mut().zip(&*counts).for_each(|(out, &count)| *out = count as f32 * scale);
        }
        Ok(())
    })?;
    Ok(())
}

/// A text of n characters has 2n - 1 n-grams. That number is odd, so their signs can never cancel
/// to a zero vector.
fn count_grams(text: &str, counts: &mut [i32]) {
    counts.fill(0);
    let mut window = Window { counts, trigram: u64::from(b' '), length: 1 };
    // Punctuation says little about a sentence, but may be all there is to an answer.
    let has_words = !text.chars().all(|character| is_mark(character) || is_space(character));
    for character in text.chars() {
        if has_words && is_mark(character) {
            continue;
        }
        if is_space(character) {
            window.push_space();
        } else if character.is_ascii() {
            window.push(character.to_ascii_lowercase());
        } else {
            character.to_lowercase().for_each(|lower| window.push(lower));
        }
    }
    window.push_space();
}

/// Whether this is punctuation. The list is fixed because Unicode's grows with each version.
fn is_mark(character: char) -> bool {
    let is_common = matches!(character, '‐'..='‧' | '«' | '»' | '¡' | '¿' | '、' | '。' | '，');
    is_common || (character.is_ascii_punctuation() && character != '\'')
}

struct Window<'a> {
    counts: &'a mut [i32],
    /// The last three characters, 21 bits each.
    trigram: u64,
    length: usize,
}

impl Window<'_> {
    fn push_space(&mut self) {
        if self.trigram & 0x1f_ffff != u64::from(b' ') {
            self.push(' ');
        }
    }

    #[inline]
    fn push(&mut self, character: char) {
        let oldest = self.trigram >> 42;
        self.trigram = (self.trigram << 21 | u64::from(character)) & (u64::MAX >> 1);
        self.length += 1;
        if self.length >= 3 {
            let hash = mix(self.trigram);
            self.count(hash);
            if self.length >= 4 {
                self.count(mix(hash ^ oldest));
            }
        }
    }

    #[inline]
    fn count(&mut self, hash: u64) {
        let bucket = ((hash >> 32) * self.counts.len() as u64) >> 32;
        self.counts[bucket as usize] += (hash & 2) as i32 - 1;
    }
}

/// The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
#[inline]
pub fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
