//! Keeps numbers as they were typed.
//!
//! A mixed word is a misspelling that a reader sees through, but a mixed number is another number.

use std::ops::Range;

use foldhash::HashSet;

use super::grid::{Grid, best_by};
use super::network::{FARTHEST_MOVE, Network};
use super::task::Task;
use super::wording::Wording;
use crate::text::bytes::any_byte;

fn is_digit(character: char) -> bool {
    character.is_numeric() || "〇零一二三四五六七八九十百千万萬亿億".contains(character)
}

fn has_digit(text: &str) -> bool {
    any_byte(text, |it| it.is_ascii_digit()) || (!text.is_ascii() && text.contains(is_digit))
}

/// Whether a number goes on with `mark` and `rest`, as in "3.5", "1/2" and "12 500".
fn continues(mark: char, rest: &str) -> bool {
    let digits = rest.chars().take(4).take_while(|&it| is_digit(it)).count();
    match mark {
        '.' | ',' | ':' | '/' | '-' | '\'' | '٫' | '٬' => digits > 0,
        ' ' | '\u{a0}' | '\u{202f}' => digits == 3,
        _ => false,
    }
}

fn numbers(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = &text[text.find(is_digit)?..];
        let is_end = |&(at, it): &(usize, char)| {
            !is_digit(it) && !continues(it, &text[at + it.len_utf8()..])
        };
        let end = text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at);
        let number;
        (number, text) = text.split_at(end);
        Some(number)
    })
}

/// The numbers in a task's answers.
pub struct Typed<'a>(HashSet<&'a str>);

impl<'a> Typed<'a> {
    /// `None` unless `text` has a number that nobody typed.
    pub fn if_exceeded(task: &Task<'a>, text: &str) -> Option<Self> {
        let of_answers = || task.answers.iter().flat_map(|it| numbers(it.text)).collect();
        has_digit(text).then(|| Self(of_answers())).filter(|typed| !typed.covers(text))
    }

    pub fn covers(&self, text: &str) -> bool {
        numbers(text).all(|number| self.0.contains(number))
    }

    /// Takes each run of numeric slots that spells a new number from the likeliest answer.
    pub fn mend(&self, task: &Task, grid: &Grid, network: &mut Network, wording: &mut Wording) {
        let (mut text, mut start) = (String::new(), 0);
        for end in 0..=grid.slots {
            let goes_on = end < grid.slots && {
                let winner = task.vocabulary.key(network.winner(end));
                winner.is_empty() || has_digit(winner)
            };
            if goes_on {
                continue;
            }
            wording.write(task, grid, false, start..end, &mut text);
            if !self.covers(&text) {
                let row = best_by(grid.rows(), |&row| grid.score(row, start..end));
                wording.adopt(network, grid.answers[row.unwrap_or_default()], start..end);
            }
            start = end + 1;
        }
    }
}

/// Whether somebody typed each number in `text`, and somebody typed no more than it has.
pub fn are_as_typed(task: &Task, text: &str) -> bool {
    let count = numbers(text).count();
    Typed::if_exceeded(task, text).is_none()
        && task.answers.iter().any(|answer| numbers(answer.text).count() <= count)
}

/// The slots around rival numbers that stand in different places, and that all won or all lost.
/// Numbers are rivals if no answer has more than one of them.
pub fn misplaced(task: &Task, grid: &Grid, network: &Network) -> Vec<Range<usize>> {
    if !task.answers.iter().any(|answer| has_digit(answer.text)) {
        return Vec::new();
    }
    let is_number = |word: u32| has_digit(task.vocabulary.key(word));
    // Each slot with a number: the rows that have one there, as one bit each, and whether one won.
    let place = |slot: usize| {
        let own = grid.rows().filter(|&row| is_number(grid.at(row, slot).word));
        let rows = own.fold(0u32, |rows, row| rows | 1 << row);
        (rows != 0).then(|| (slot, rows, is_number(network.winner(slot))))
    };
    let places = Vec::from_iter((0..grid.slots).filter_map(place));
    let mut found = Vec::new();
    for (index, &(first, mut rows, has_won)) in places.iter().enumerate() {
        let nearby = places[index + 1..].iter().take_while(|it| it.0 - first <= FARTHEST_MOVE);
        for &(last, others, _) in nearby.filter(|it| it.2 == has_won) {
            if rows & others == 0 {
                rows |= others;
                if has_won || rows.count_ones() as usize == grid.answers.len() {
                    found.push(first..last + 1);
                    break;
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_takes_in_its_own_marks_only() {
        let found = Vec::from_iter(numbers("AB12K 3.5, 1/2 or 12 500 in 19 20. 三十五号"));
        assert_eq!(found, ["12", "3.5", "1/2", "12 500", "19", "20", "三十五"]);
    }
}
