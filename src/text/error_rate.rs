//! Word edit distances and GLEU between two columns of text.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::edit::EditDistance;
use super::gleu::{Gleu, Reference};
use super::intern::Interner;
use super::spelling::{Splitter, for_each_chunk, is_unspaced};
use super::words;
use crate::error::{Error, Result, require};
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::Texts;

/// The limit on a text's words. Comparing two texts takes the product of their lengths, divided by
/// 64, in steps.
pub const MAX_WORDS: usize = 1_000_000;

/// Converts to lower case and keeps only word characters, apostrophes, white space, and the marks
/// that change a number. In a script that is written without spaces, each character becomes a word.
fn normalized(text: &str) -> String {
    let (mut kept, mut splitter) = (String::with_capacity(text.len()), Splitter::default());
    for_each_chunk(&text.to_lowercase(), |chunk, _| {
        if chunk.bytes().all(|it| it.is_ascii_alphabetic()) {
            kept.push_str(chunk);
            return kept.push(' ');
        }
        let (mut keys, has_number) = (String::new(), chunk.contains(char::is_numeric));
        if has_number {
            splitter.split(chunk, |key, _| keys.push_str(key));
            keys = with_plain_marks(&keys);
        }
        let mut after_unspaced = false;
        for character in if has_number { &keys } else { chunk }.chars() {
            let character =
                if matches!(character, '’' | '‘' | 'ʼ') { '\'' } else { character };
            let is_mark = !character.is_ascii()
                && character.general_category_group() == GeneralCategoryGroup::Mark;
            if is_mark {
                kept.push(character);
            } else if has_number || character.is_alphanumeric() || matches!(character, '_' | '\'') {
                if after_unspaced || is_unspaced(character) {
                    kept.push(' ');
                }
                after_unspaced = is_unspaced(character);
                kept.push(character);
            }
        }
        kept.push(' ');
    });
    kept
}

/// Drops quote marks, the commas between thousands, and the hyphens inside a telephone number or a
/// date. Any other comma is a decimal point.
fn with_plain_marks(number: &str) -> String {
    let plain = |(at, character): (usize, char)| match character {
        ',' if number[at + 1..].chars().take_while(|it| it.is_numeric()).count() == 3 => None,
        ',' => Some('.'),
        '-' if number[..at].ends_with(char::is_numeric) && at + 1 < number.len() => None,
        '"' => None,
        _ => Some(character),
    };
    number.char_indices().filter_map(plain).collect()
}

/// For each row, the GLEU of the two texts without case and punctuation. Two empty texts score 1.
pub fn gleu_scores(pool: &Pool, references: Texts, hypotheses: Texts) -> Result<Vec<f64>> {
    require(references.len() == hypotheses.len(), "equal columns")?;
    pool.map(0..references.len(), |row| {
        let (texts, mut gleu) =
            ([references, hypotheses].map(|it| normalized(it.get(row))), Gleu::default());
        gleu.load("", texts.iter().map(String::as_str), Reference::Words);
        Ok(if texts.iter().all(|it| it.trim().is_empty()) { 1.0 } else { gleu.both_ways(0, 1).0 })
    })
}

/// For each row, the word edits between the two texts and the number of words in the reference.
pub fn word_edits(
    pool: &Pool,
    references: Texts,
    hypotheses: Texts,
    normalize: bool,
) -> Result<(Vec<i64>, Vec<i64>)> {
    require(references.len() == hypotheses.len(), "equal columns")?;
    let cost = |row| references.size(row) + hypotheses.size(row) + 16;
    let runs = ranges_by_cost(references.len(), 1 << 17, cost).into_iter();
    let parts = pool.map_with(runs, EditDistance::default, |edit, rows| {
        let of_row = |row| {
            let raw = [references.get(row), hypotheses.get(row)];
            let cleaned = normalize.then(|| raw.map(normalized));
            let mut interner = Interner::default();
            let [reference, hypothesis] = [0, 1].map(|side| {
                let text = cleaned.as_ref().map_or(raw[side], |cleaned| &cleaned[side]);
                let mut ids = Vec::with_capacity(text.len() / 4);
                words::for_each(text, |word| ids.push(interner.id_within(text, word)));
                ids
            });
            if reference.len().max(hypothesis.len()) > MAX_WORDS {
                return Err(Error::row(row, format!("has more than {MAX_WORDS} words")));
            }
            let edits = edit.between(pool, &reference, &hypothesis, interner.strings().len())?;
            Ok((edits as i64, reference.len() as i64))
        };
        rows.map(of_row).collect::<Result<Vec<_>>>()
    })?;
    Ok(parts.into_iter().flatten().unzip())
}
