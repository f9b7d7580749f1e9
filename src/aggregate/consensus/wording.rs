//! From winning words back to text, in the spelling that has the most weight behind it.

use super::network::Network;
use super::task::Task;
use crate::aggregate::slots::GAP;
use crate::text::spelling::is_unspaced;

/// A candidate's best-supported spelling, and whether the next word follows without a space.
/// The weight of equal spellings adds up; ties go to the first in code point order.
pub fn best_spelling<'a>(
    task: &Task<'a>,
    network: &Network,
    weights: &[f32],
    slot: usize,
    candidate: usize,
) -> (&'a str, bool) {
    let votes = network.votes_of(slot).iter().filter(|vote| vote.candidate as usize == candidate);
    let mut spellings = votes.map(|vote| {
        let answer = vote.answer as usize;
        (task.spelling(answer, vote.token as usize), weights[answer])
    });
    let Some((first, _)) = spellings.clone().next() else { return ("", false) };
    if spellings.clone().all(|(spelling, _)| spelling == first) {
        return first;
    }
    let mut spellings: Vec<_> = spellings.by_ref().collect();
    spellings.sort_by_key(|(spelling, _)| *spelling);
    let mut best = (first, 0.0);
    for same in spellings.chunk_by(|a, b| a.0 == b.0) {
        let weight = same.iter().map(|(_, weight)| weight).sum();
        if weight > best.1 {
            best = (same[0].0, weight);
        }
    }
    best.0
}

pub fn write_winners(task: &Task, network: &Network, weights: &[f32], out: &mut String) {
    let mut previous: Option<(u32, &str, bool)> = None;
    for slot in (0..network.len()).filter(|&slot| network.winner(slot) != GAP) {
        let word = network.winner(slot);
        let (spelling, is_glued) =
            best_spelling(task, network, weights, slot, network.winners[slot]);
        if let Some((last_word, last_spelling, was_glued)) = previous {
            let unspaced = |word: u32| task.vocabulary.key(word).starts_with(is_unspaced);
            let touches = match (unspaced(last_word), unspaced(word)) {
                (true, true) => was_glued || !follows_space(task, network, slot),
                // The word that followed it may have lost, and two words must not fuse.
                (false, false) => was_glued && !last_spelling.ends_with(char::is_alphanumeric),
                _ => was_glued,
            };
            if !touches {
                out.push(' ');
            }
        }
        out.push_str(spelling);
        previous = Some((word, spelling, is_glued));
    }
}

/// Whether most who wrote this slot's winner put a space before it, as Thai does between phrases.
fn follows_space(task: &Task, network: &Network, slot: usize) -> bool {
    let votes = network.votes_of(slot).iter();
    let spaced =
        votes.filter(|vote| vote.candidate as usize == network.winners[slot]).map(|vote| {
            let (answer, token) = (vote.answer as usize, vote.token as usize);
            let is_first = token == task.answers[answer].tokens.start;
            if !is_first && !task.spelling(answer, token - 1).1 { 1 } else { -1 }
        });
    spaced.sum::<i32>() > 0
}
