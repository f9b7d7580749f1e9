//! What a text looks like, whatever its tokens: length, casing, punctuation, and the overlap with
//! another text.

use hashbrown::HashSet;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::folding::Folded;
use crate::artifacts::source::work_items;
use crate::error::{Result, require};
use crate::parallel::Pool;
use crate::ragged::Texts;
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

#[inline]
pub fn is_mark(character: char) -> bool {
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

fn words_and_marks(text: &str) -> (u32, u32) {
    let mut words = 0;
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
    let overlap = |row: usize| {
        let (first, second) = (first.get(row).to_lowercase(), second.get(row).to_lowercase());
        let (mut known, mut shared, mut all) =
            (HashSet::with_capacity(first.len() / 6), 0usize, 0usize);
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
