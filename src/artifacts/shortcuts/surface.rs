//! What a text looks like, whatever its tokens: length, casing, punctuation, and the overlap with
//! another text.

use hashbrown::HashSet;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use xxhash_rust::xxh3::xxh3_64;

use super::folding::Folded;
use crate::artifacts::source::work_items;
use crate::error::{Result, require};
use crate::parallel::Pool;
use crate::ragged::Texts;
use crate::text::bytes::{for_each_block, mask};
use crate::text::spelling::is_unspaced;

pub const CASINGS: [&str; 5] =
    ["no cased letters", "all lower case", "ALL CAPITALS", "starts with a capital", "mixed"];

pub struct Surface {
    /// Equal for two copies of a text.
    pub folded_hash: u64,
    pub words: u32,
    /// A position in [`CASINGS`].
    pub casing: u32,
    /// The number of punctuation marks.
    pub marks: u32,
    /// The punctuation mark that ends the text, or zero.
    pub last_mark: u32,
}

#[inline(always)]
fn is_ascii_mark(byte: u8) -> bool {
    let is_symbol = matches!(byte, b'$' | b'+' | b'<' | b'=' | b'>' | b'^' | b'`' | b'|' | b'~');
    byte.is_ascii_punctuation() & !is_symbol
}

#[inline]
pub fn is_mark(character: char) -> bool {
    if character.is_ascii() {
        return is_ascii_mark(character as u8);
    }
    character.general_category_group() == GeneralCategoryGroup::Punctuation
}

/// Calls `each` with the words between white space and punctuation. In a script without spaces,
/// each character is a word.
#[inline]
fn for_each_word<'a>(text: &'a str, mut each: impl FnMut(&'a str)) {
    let mut start = 0;
    for (at, character) in text.char_indices() {
        if character.is_ascii_alphanumeric() {
            continue;
        }
        let separates = character.is_whitespace() || is_mark(character);
        if separates || is_unspaced(character) {
            if start < at {
                each(&text[start..at]);
            }
            start = at + character.len_utf8();
            if !separates {
                each(&text[at..start]);
            }
        }
    }
    if start < text.len() {
        each(&text[start..]);
    }
}

fn casing(text: &str) -> u32 {
    let first = text.chars().find(|c| c.is_lowercase() || c.is_uppercase());
    match first.map(char::is_uppercase) {
        None => 0,
        Some(false) if !text.chars().any(char::is_uppercase) => 1,
        Some(true) if !text.chars().any(char::is_lowercase) => 2,
        Some(true) => 3,
        Some(false) => 4,
    }
}

fn words_and_marks(text: &str) -> (u32, u32) {
    let (mut words, mut marks) = (0, 0);
    if text.is_ascii() {
        // Masks of bytes need no branch at the end of each word.
        let mut was_inside = 0;
        for_each_block(text, |_, block, _| {
            let own = mask(block, is_ascii_mark);
            let inside = !(own | mask(block, |byte| byte == b' ' || (9..=13).contains(&byte)));
            words += (inside & !(inside << 1 | was_inside)).count_ones();
            (marks, was_inside) = (marks + own.count_ones(), inside >> 63);
        });
        return (words, marks);
    }
    for_each_word(text, |_| words += 1);
    (words, text.chars().filter(|&character| is_mark(character)).count() as u32)
}

fn surface(text: &str, folded: &mut Folded) -> Surface {
    let text = text.trim();
    let ((words, marks), folded_hash) = (words_and_marks(text), folded.read(text).hash());
    let last_mark = text.chars().next_back().filter(|&last| is_mark(last)).map_or(0, u32::from);
    Surface { folded_hash, words, casing: casing(text), marks, last_mark }
}

pub fn surfaces(texts: Texts, pool: &Pool) -> Result<Vec<Surface>> {
    let parts = pool.map_with(
        work_items(texts.offsets())?.into_iter(),
        Folded::default,
        |folded, rows| Ok(rows.map(|row| surface(texts.get(row), folded)).collect::<Vec<_>>()),
    )?;
    Ok(parts.into_iter().flatten().collect())
}

/// For each row, the share of the second text's words that the first text has too, ignoring case.
pub fn overlaps(first: Texts, second: Texts, pool: &Pool) -> Result<Vec<f64>> {
    require(first.len() == second.len(), "columns of one length")?;
    let parts = pool.map(work_items(first.offsets())?.into_iter(), |rows| {
        let (mut known, mut last) = (HashSet::new(), None);
        let overlap = |row: usize| {
            // The options of one question follow each other, and have one prompt.
            if last.replace(first.get(row)) != Some(first.get(row)) {
                known.clear();
                known.shrink_to(1 << 10);
                for_each_word(&first.get(row).to_lowercase(), |word| _ = known.insert(hash(word)));
            }
            let (mut shared, mut all) = (0usize, 0usize);
            for_each_word(&second.get(row).to_lowercase(), |word| {
                shared += usize::from(known.contains(&hash(word)));
                all += 1;
            });
            shared as f64 / all.max(1) as f64
        };
        Ok(rows.map(overlap).collect::<Vec<_>>())
    })?;
    Ok(parts.concat())
}

fn hash(word: &str) -> u64 {
    xxh3_64(word.as_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn ascii_is_counted_as_other_text_is() {
        let mut random = fastrand::Rng::with_seed(0);
        for length in 0..300 {
            let text: String = (0..length).map(|_| char::from(random.u8(..128))).collect();
            let (words, marks) = super::words_and_marks(&format!("{text} é"));
            assert_eq!(super::words_and_marks(&text), (words - 1, marks));
        }
    }
}
