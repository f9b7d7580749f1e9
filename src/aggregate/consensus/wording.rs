//! From the winning words back to text, with the case, punctuation and spacing that workers typed.

use std::ops::Range;

use super::grid::{Grid, best_by};
use super::network::{Network, Vote};
use super::task::{Task, is_majority};
use crate::aggregate::slots::GAP;
use crate::text::bytes::positions;
use crate::text::spelling::{is_line_break, is_unspaced};

#[derive(Default)]
pub struct Wording {
    /// Each word is spelled as in the most polished answers that have it.
    pub as_sentence: bool,
    /// By slot: the token whose spelling the result takes, unless the gap won.
    sources: Vec<Option<Vote>>,
    /// By row: how many of the winning words it has, and how usual its spellings of them are.
    matches: Vec<usize>,
    pub support: Vec<f32>,
    /// Slot by slot, the row with the best-supported spelling, and as one bit each, the rows whose
    /// spelling would do too.
    best_rows: Vec<(usize, u32)>,
}

impl Wording {
    pub fn source(&self, slot: usize) -> Option<Vote> {
        *self.sources.get(slot)?
    }

    /// Spells the winners as the answer that is nearest to the result does, so that the text keeps
    /// one style, except where more than half of the workers typed one other spelling.
    pub fn choose(&mut self, task: &Task, grid: &Grid, network: &Network) {
        self.matches.clear();
        self.matches.resize(grid.rows().len(), 0);
        self.support.clear();
        self.support.resize(grid.rows().len(), 0.0);
        self.best_rows.clear();
        self.best_rows.resize(grid.slots, (usize::MAX, 0));
        // By row: whether its next word is in the same slot as the result's next word.
        let mut goes_on = u32::MAX;
        let mut written = Vec::with_capacity(grid.rows().len());
        let polish = |&answer: &usize| task.answers[answer].polish();
        let polish = Vec::from_iter(grid.answers.iter().filter(|_| self.as_sentence).map(polish));
        for slot in (0..grid.slots).rev() {
            let (winner, mut worded) = (network.winner(slot), 0);
            written.clear();
            for row in grid.rows() {
                let token = grid.token(row, slot);
                worded |= u32::from(token.is_some()) << row;
                self.matches[row] += usize::from(token.map_or(GAP, |it| task.words[it]) == winner);
                if let Some(token) = token.filter(|&token| task.words[token] == winner) {
                    let (spelling, space) = task.spelling(grid.answers[row], token);
                    let is_last = token + 1 == task.answers[grid.answers[row]].tokens.end;
                    written.push((row, (spelling, space.is_empty() && !is_last)));
                }
            }
            // The full stop of an answer that ends early does not belong in a longer text.
            if written.iter().any(|&(row, _)| goes_on >> row & 1 == 1) {
                written.retain(|&(row, _)| goes_on >> row & 1 == 1);
            }
            if let Some(most) = written.iter().filter_map(|&(row, _)| polish.get(row)).max() {
                written.retain(|&(row, _)| polish[row] == *most);
            }
            goes_on = if winner == GAP { goes_on & !worded } else { worded };
            self.vote_on_spelling(grid, slot, &written);
        }
        let nearest = best_by(grid.rows(), |&row| (self.matches[row], self.support[row]));
        self.sources.clear();
        for (slot, &(best, rows)) in self.best_rows.iter().enumerate() {
            let row = nearest.filter(|&row| rows >> row & 1 == 1);
            let row = row.unwrap_or(best);
            let is_source = |vote: &&Vote| {
                vote.candidate as usize == network.winners[slot]
                    && grid.answers.get(row).is_none_or(|&answer| answer == vote.answer as usize)
            };
            self.sources.push(network.votes_of(slot).iter().find(is_source).copied());
        }
    }

    fn vote_on_spelling(&mut self, grid: &Grid, slot: usize, written: &[(usize, (&str, bool))]) {
        let (mut most, mut counted) = (0.0, 0u32);
        for (first, &(row, spelling)) in written.iter().enumerate() {
            if counted >> row & 1 == 1 {
                continue;
            }
            let same = written[first..].iter().filter(|other| other.1 == spelling);
            let rows = same.fold(0u32, |rows, other| rows | 1 << other.0);
            let share: f32 = positions(rows.into()).map(|row| grid.shares[row]).sum();
            positions(rows.into()).for_each(|row| self.support[row] += share);
            if share > most {
                (most, self.best_rows[slot]) = (share, (row, rows));
            }
            counted |= rows;
        }
        if !is_majority(most) {
            self.best_rows[slot].1 = counted;
        }
    }

    /// Makes one answer's words and spellings the result in `slots`.
    pub fn adopt(&mut self, network: &mut Network, answer: usize, slots: Range<usize>) {
        self.sources.resize(network.len(), None);
        for slot in slots {
            network.winners[slot] = network.choice(answer, slot);
            let mut votes = network.votes_of(slot).iter().copied();
            self.sources[slot] = votes.find(|vote| vote.answer as usize == answer);
        }
    }

    /// Replaces `out` with the text of `slots`. Line breaks need a vote only if `has_lines`.
    pub fn write(
        &self,
        task: &Task,
        grid: &Grid,
        has_lines: bool,
        slots: Range<usize>,
        out: &mut String,
    ) {
        out.clear();
        let mut previous: Option<(usize, Vote, &str)> = None;
        for (slot, vote) in slots.filter_map(|slot| Some((slot, self.sources[slot]?))) {
            let (spelling, space_after) = task.spelling(vote.answer as usize, vote.token as usize);
            if let Some((last_slot, last, own_space)) = previous {
                let space = space_between(task, last, own_space, vote, out);
                let voted = has_lines.then(|| vote_on_break(task, grid, last_slot, slot)).flatten();
                out.push_str(match voted {
                    Some(voted) if voted.contains(is_line_break) => voted,
                    Some(voted) if space.contains(is_line_break) => {
                        if voted.is_empty() && would_fuse(out, spelling) { " " } else { voted }
                    }
                    _ => space,
                });
            }
            out.push_str(spelling);
            previous = Some((slot, vote, space_after));
        }
    }
}

fn would_fuse(before: &str, after: &str) -> bool {
    let is_spaced_letter = |it: char| it.is_alphanumeric() && !is_unspaced(it);
    before.ends_with(is_spaced_letter) && after.starts_with(is_spaced_letter)
}

/// The white space between the token `last`, which had `own_space` after it, and `next`.
fn space_between<'a>(
    task: &Task<'a>,
    last: Vote,
    own_space: &'a str,
    next: Vote,
    out: &str,
) -> &'a str {
    let tokens = |vote: Vote| task.answers[vote.answer as usize].tokens.clone();
    let (following, word) = (last.token as usize + 1, task.words[next.token as usize]);
    let goes_on = tokens(last).contains(&following);
    if goes_on && (task.words[following] == word || !own_space.is_empty()) {
        return own_space;
    }
    let (answer, token) = (next.answer as usize, next.token as usize);
    let space_before = (token > tokens(next).start).then(|| task.spelling(answer, token - 1).1);
    let spelling = task.spelling(answer, token).0;
    match space_before {
        Some("")
            if !would_fuse(out, spelling) && (goes_on || spelling.starts_with(is_unspaced)) =>
        {
            ""
        }
        None if out.ends_with(is_unspaced) && spelling.starts_with(is_unspaced) => "",
        Some("") | None => " ",
        Some(space) => space,
    }
}

/// The rows with a word in both slots vote on whether a line ends between them. Gives the winning
/// side's most usual white space, or nothing in a tie.
fn vote_on_break<'a>(task: &Task<'a>, grid: &Grid, from: usize, to: usize) -> Option<&'a str> {
    let space_of = |row: usize| {
        let tokens = grid.token(row, from)?..grid.token(row, to)?;
        let spaces = tokens.map(|token| task.spelling(grid.answers[row], token).1);
        Some((best_by(spaces, |space| space.contains(is_line_break))?, grid.shares[row]))
    };
    let votes: Vec<(&str, f32)> = grid.rows().filter_map(space_of).collect();
    let share = |is_counted: &dyn Fn(&str) -> bool| -> f32 {
        votes.iter().filter(|vote| is_counted(vote.0)).map(|vote| vote.1).sum()
    };
    let winners = votes.iter().map(|vote| vote.0).filter(|space| {
        let breaks = space.contains(is_line_break);
        is_majority(share(&|other| other.contains(is_line_break) == breaks) / share(&|_| true))
    });
    best_by(winners, |&space| share(&|other| other == space))
}
