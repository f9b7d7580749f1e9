//! The tokenizer "words": lower-cased words by Unicode's rules (UAX #29).

use unicode_segmentation::UnicodeSegmentation;

use super::{Emit, NO_ID, Token};
use crate::artifacts::Ticker;
use crate::error::Result;
use crate::text::spelling::is_unspaced;

/// Anything longer between two spaces is a phrase that nobody has split into words.
const MOST_IDEOGRAPHS: usize = 5;
const MOST_CHARACTERS: usize = 16;

/// The end of the word at `start`, if its script has no spaces and its owner has put some in.
fn separated_word(text: &str, start: usize) -> Option<usize> {
    let before = text[..start].chars().next_back();
    if !(before.is_none_or(char::is_whitespace) && text[start..].starts_with(is_unspaced)) {
        return None;
    }
    let word = text[start..].chars().take_while(|&it| is_unspaced(it)).take(MOST_CHARACTERS);
    let end = start + word.clone().map(char::len_utf8).sum::<usize>();
    let is_apart = text[end..].chars().next().map_or(before.is_some(), char::is_whitespace);
    (is_apart && word.filter(|&it| it >= '\u{3400}').count() <= MOST_IDEOGRAPHS).then_some(end)
}

pub fn split(text: &str, ticker: &Ticker, emit: Emit) -> Result<()> {
    let mut done = 0;
    for (start, word) in text.split_word_bound_indices() {
        if start >= done {
            done = separated_word(text, start).unwrap_or(0).max(start + word.len());
            let word = &text[start..done];
            if word.contains(char::is_alphanumeric) {
                emit(Token::new(&word.trim_start().to_lowercase(), NO_ID, start..done));
            }
        }
        ticker.tick()?;
    }
    Ok(())
}
