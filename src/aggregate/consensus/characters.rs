//! A vote by character, for codes and other short values in which each answer has its own slip.
//!
//! "A81234K", "AB1284K" and "AB1234X" share no word, but they agree on "AB1234K".

use unicode_segmentation::UnicodeSegmentation;

use super::grid::Grid;
use super::network::Network;
use super::numbers;
use super::task::{Task, is_majority};
use crate::aggregate::align::{Aligner, Costs, Step};
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::words::trim;

/// A longer text is running prose, where the vote by word is better and invents no word.
const MOST_CHARACTERS: usize = 48;
const MOST_WORDS: usize = 5;
/// The share of the answers that must differ from the text by slips alone.
const LEAST_SIMILAR: f32 = 0.66;

/// Whether `text` is a short value, and one of its words has no majority.
pub fn applies(grid: &Grid, network: &Network, text: &str) -> bool {
    let mut worded = (0..grid.slots).filter(|&slot| network.winner(slot) != GAP);
    text.chars().nth(MOST_CHARACTERS).is_none()
        && text.split_whitespace().count() <= MOST_WORDS
        && worded.any(|slot| !is_majority(grid.share(slot, network.winners[slot])))
}

/// Changes `text` wherever a majority of the answers has the same other letter or digit, lacks
/// one that it has, or has one more, unless that makes up a number or loses one.
pub fn vote(pool: &Pool, task: &Task, grid: &Grid, text: &mut String) -> Result<()> {
    let own: Vec<&str> = trim(text).graphemes(true).collect();
    // Even places lie between the characters of `text`, and odd places are those characters.
    let places = 2 * own.len() + 1;
    let mut rows: Vec<(Vec<String>, f32)> = Vec::new();
    for (&answer, &share) in grid.answers.iter().zip(&grid.shares) {
        let theirs = task.answers[answer].trimmed().graphemes(true).take(2 * MOST_CHARACTERS);
        if let Some(row) = aligned(pool, &own, &theirs.collect::<Vec<_>>())? {
            rows.push((row, share));
        }
    }
    if rows.iter().map(|row| row.1).sum::<f32>() < LEAST_SIMILAR {
        return Ok(());
    }
    let mut voted = String::new();
    for place in 0..places {
        let share = |value: &str| -> f32 {
            rows.iter().filter(|row| is_same(&row.0[place], value)).map(|row| row.1).sum()
        };
        let kept = if place % 2 == 1 { own[place / 2] } else { "" };
        let is_change = |value: &&str| {
            !is_same(value, kept)
                && [value, kept].iter().any(|it| it.contains(char::is_alphanumeric))
                && is_majority(share(value))
        };
        voted
            .push_str(rows.iter().map(|row| row.0[place].as_str()).find(is_change).unwrap_or(kept));
    }
    if !voted.is_empty() && voted != own.concat() && numbers::are_as_typed(task, &voted) {
        *text = voted;
    }
    Ok(())
}

fn is_same(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// What `theirs` has in each place of `own`, or `None` if they differ by more than slips.
fn aligned(pool: &Pool, own: &[&str], theirs: &[&str]) -> Result<Option<Vec<String>>> {
    // A lost and an added character cost less than two wrong ones, as they leave more in place.
    let place = |character: usize, out: &mut [u32]| {
        for (cost, own) in out.iter_mut().zip(own) {
            *cost = 3 * u32::from(!is_same(own, theirs[character]));
        }
    };
    let skip = vec![2; own.len()];
    let costs = Costs { words: theirs.len(), skip: &skip, insert: 2, place };
    let mut path = Vec::new();
    Aligner::default().align(pool, &costs, &mut path)?;
    let mut row = vec![String::new(); 2 * own.len() + 1];
    let (mut next, mut position, mut edits) = (0, 0, 0);
    for step in path {
        edits += usize::from(step != Step::Place || !is_same(own[position], theirs[next]));
        if step != Step::Skip {
            row[2 * position + usize::from(step == Step::Place)].push_str(theirs[next]);
            next += 1;
        }
        position += usize::from(step != Step::Insert);
    }
    Ok((edits <= (own.len() / 3).max(2).min(own.len() - 1)).then_some(row))
}
