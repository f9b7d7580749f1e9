//! What a text looks like, whatever its tokens: length, casing, punctuation, and the overlap with
//! another text.

use std::sync::LazyLock;

use hashbrown::HashSet;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use xxhash_rust::xxh3::xxh3_64;

use crate::artifacts::source::work_items;
use crate::error::{Result, require};
use crate::parallel::Pool;
use crate::ragged::Texts;
use crate::text::spelling::is_unspaced;

pub const CASINGS: [&str; 5] =
    ["no cased letters", "all lower case", "ALL CAPITALS", "starts with a capital", "mixed"];

pub struct Surface {
    /// The hash of the text without its case, punctuation and white space.
    pub folded_hash: u64,
    pub words: u32,
    /// A position in [`CASINGS`].
    pub casing: u32,
    /// The number of punctuation marks.
    pub marks: u32,
    /// The punctuation mark that ends the text, or zero.
    pub last_mark: u32,
}

#[inline]
fn is_mark(character: char) -> bool {
    if character.is_ascii() {
        let is_symbol = matches!(character, '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~');
        return character.is_ascii_punctuation() && !is_symbol;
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

/// Fills `folded` with the text's words in lower case, and counts the words and the marks.
fn fold(text: &str, folded: &mut Vec<u8>) -> (u32, u32) {
    let (mut words, mut joined) = (0, String::new());
    for_each_word(text, |word| {
        words += 1;
        joined.push_str(word);
    });
    // Going through capitals makes "ß" equal to "ss", and both forms of sigma equal.
    *folded = joined.to_lowercase().to_uppercase().into_bytes();
    folded.make_ascii_lowercase();
    (words, text.chars().filter(|&character| is_mark(character)).count() as u32)
}

/// The same as [`fold`] for ASCII, without the branches that a processor cannot predict.
fn fold_ascii(text: &str, folded: &mut Vec<u8>) -> (u32, u32) {
    static IS_IN_WORD_OR_MARK: LazyLock<[(bool, bool); 256]> = LazyLock::new(|| {
        let kinds = |c: char| (!c.is_whitespace() && !is_mark(c), is_mark(c));
        std::array::from_fn(|byte| kinds(char::from(byte as u8)))
    });
    let (kinds, mut words, mut marks, mut len, mut was_in_word) =
        (&*IS_IN_WORD_OR_MARK, 0, 0, 0, false);
    folded.resize(text.len(), 0);
    for byte in text.bytes() {
        let (is_in_word, is_mark) = kinds[usize::from(byte)];
        folded[len] = byte;
        len += usize::from(is_in_word);
        words += u32::from(is_in_word & !was_in_word);
        marks += u32::from(is_mark);
        was_in_word = is_in_word;
    }
    folded.truncate(len);
    folded.make_ascii_lowercase();
    (words, marks)
}

fn surface(text: &str, folded: &mut Vec<u8>) -> Surface {
    let text = text.trim();
    let (words, marks) =
        if text.is_ascii() { fold_ascii(text, folded) } else { fold(text, folded) };
    // Texts that are only punctuation, such as ":)" and ":(", are not copies of each other.
    let folded_hash = xxh3_64(if words == 0 { text.as_bytes() } else { folded });
    let last_mark = text.chars().next_back().filter(|&last| is_mark(last)).map_or(0, u32::from);
    Surface { folded_hash, words, casing: casing(text), marks, last_mark }
}

pub fn surfaces(texts: Texts, pool: &Pool) -> Result<Vec<Surface>> {
    let parts =
        pool.map_with(work_items(texts.offsets())?.into_iter(), Vec::new, |folded, rows| {
            Ok(rows.map(|row| surface(texts.get(row), folded)).collect::<Vec<_>>())
        })?;
    Ok(parts.into_iter().flatten().collect())
}

/// For each row, the share of the second text's words that the first text has too, ignoring case.
pub fn overlaps(first: Texts, second: Texts, pool: &Pool) -> Result<Vec<f64>> {
    require(first.len() == second.len(), "columns of one length")?;
    let overlap = |row: usize| {
        let (first, second) = (first.get(row).to_lowercase(), second.get(row).to_lowercase());
        let (mut known, mut shared, mut all) = (HashSet::new(), 0usize, 0usize);
        for_each_word(&first, |word| _ = known.insert(word));
        for_each_word(&second, |word| {
            shared += usize::from(known.contains(word));
            all += 1;
        });
        shared as f64 / all.max(1) as f64
    };
    let items = work_items(first.offsets())?.into_iter();
    Ok(pool.map(items, |rows| Ok(rows.map(overlap).collect::<Vec<_>>()))?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_is_folded_like_any_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..500 {
            let text: String = (0..len % 40).map(|_| char::from(random.u8(..128))).collect();
            let (mut quick, mut general) = (vec![7; 9], Vec::new());
            assert_eq!(fold_ascii(&text, &mut quick), fold(&text, &mut general));
            assert_eq!(quick, general);
        }
    }
}
