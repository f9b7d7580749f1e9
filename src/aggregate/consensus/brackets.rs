//! Keeps brackets, quote marks and tags such as `[unclear]…[/unclear]` in pairs.
//!
//! The two ends of a pair are voted on apart, so one may win while the other loses. The passage
//! that workers enclosed is then taken whole from one answer, or if it is long, only its ends are.

use std::ops::Range;

use foldhash::HashMap;

use super::grid::{Grid, best_by};
use super::moved::join_overlapping;
use super::network::Network;
use super::task::{Task, is_majority};
use super::wording::Wording;
use crate::text::spelling::leading_tag;

const OPENING: [char; 9] = ['(', '[', '{', '“', '«', '（', '「', '『', '【'];
const CLOSING: [char; 9] = [')', ']', '}', '”', '»', '）', '」', '』', '】'];
/// In a passage of more slots, one answer's mistakes would cost more than a mix can.
pub const MOST_TAKEN_WHOLE: usize = 30;

#[derive(Default)]
struct Pairing {
    /// Where the two ends of each pair start.
    pairs: Vec<(usize, usize)>,
    /// The name of each tag, or the opening form of each bracket, that lacks its other end, and
    /// where it starts.
    unpaired: Vec<(String, usize)>,
    /// The names of those that have it.
    paired: Vec<String>,
}

fn pairing(text: &str) -> Pairing {
    let mut found = Pairing::default();
    let mut open: HashMap<String, Vec<usize>> = HashMap::default();
    let mut end_of_tag = 0;
    for (offset, character) in text.char_indices() {
        if offset < end_of_tag || character.is_ascii_alphanumeric() || character == ' ' {
            continue;
        }
        let (name, closes) = if let Some(tag) = leading_tag(&text[offset..]) {
            end_of_tag = offset + tag.len();
            (tag.replace('/', "").to_lowercase(), tag.contains('/'))
        } else if let Some(name) = tag_with_attributes(&text[offset..]) {
            let (name, rest) = (format!("<{}>", name.to_lowercase()), &text[offset + 1..]);
            // A tag that has lost its attributes and its ">" opens nothing.
            if !rest.find(['<', '>']).is_some_and(|end| rest[end..].starts_with('>')) {
                found.unpaired.push((name, offset));
                continue;
            }
            (name, false)
        } else if let Some(kind) = CLOSING.iter().position(|&it| it == character) {
            (OPENING[kind].to_string(), true)
        } else if OPENING.contains(&character) {
            (character.to_string(), false)
        } else {
            continue;
        };
        let starts = open.entry(name.clone()).or_default();
        if !closes {
            starts.push(offset);
        } else if let Some(start) = starts.pop() {
            found.pairs.push((start, offset));
            found.paired.push(name);
        } else {
            found.unpaired.push((name, offset));
        }
    }
    for (name, starts) in open {
        found.unpaired.extend(starts.into_iter().map(|start| (name.clone(), start)));
    }
    found
}

/// The name of a tag such as `<hi rend="bold">` that `text` starts with.
fn tag_with_attributes(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('<')?;
    let name = &rest[..rest.find(|it: char| !it.is_alphanumeric())?];
    (name.starts_with(char::is_alphabetic) && rest[name.len()..].starts_with(' ')).then_some(name)
}

/// What a task's answers enclose.
pub struct Pairs {
    by_row: Vec<Pairing>,
    /// The names that some answer has as a pair. A tag such as `[illegible]` needs no partner.
    names: foldhash::HashSet<String>,
    /// How many unpaired ends most answers have in the same slot, as in the list item "a)".
    agreed: usize,
}

impl Pairs {
    /// `None` unless `text` has an unpaired end that most answers do not have.
    pub fn if_broken(task: &Task, grid: &Grid, network: &Network, text: &str) -> Option<Self> {
        if pairing(text).unpaired.is_empty() {
            return None;
        }
        let of_answer = |&answer: &usize| pairing(task.answers[answer].text);
        let by_row: Vec<Pairing> = grid.answers.iter().map(of_answer).collect();
        let names: foldhash::HashSet<String> =
            by_row.iter().flat_map(|row| row.paired.iter().cloned()).collect();
        let mut shares: HashMap<usize, f32> = HashMap::default();
        for (row, pairing) in by_row.iter().enumerate() {
            let slot_at = slot_finder(task, network, grid.answers[row]);
            for &(_, offset) in pairing.unpaired.iter().filter(|it| names.contains(&it.0)) {
                *shares.entry(slot_at(offset)).or_default() += grid.shares[row];
            }
        }
        let agreed = shares.into_values().filter(|&share| is_majority(share)).count();
        Some(Self { by_row, names, agreed }).filter(|pairs| pairs.is_broken(grid, text))
    }

    fn unpaired(&self, pairing: &Pairing) -> usize {
        pairing.unpaired.iter().filter(|it| self.names.contains(&it.0)).count()
    }

    pub fn is_broken(&self, grid: &Grid, text: &str) -> bool {
        let count = self.unpaired(&pairing(text));
        let as_bad = grid.rows().filter(|&row| self.unpaired(&self.by_row[row]) >= count);
        count > self.agreed && !is_majority(as_bad.map(|row| grid.shares[row]).sum())
    }

    /// Takes each enclosed passage that has lost an end from the likeliest answer that has not.
    pub fn mend(&self, task: &Task, grid: &Grid, network: &mut Network, wording: &mut Wording) {
        let mut text = String::new();
        for slots in self.passages(task, grid, network) {
            wording.write(task, grid, false, slots.clone(), &mut text);
            if self.unpaired(&pairing(&text)) == 0 {
                continue;
            }
            let sound = grid.rows().filter(|&row| {
                let tokens = slots.clone().filter_map(|slot| grid.token(row, slot));
                let spellings = tokens.map(|token| task.spelling(grid.answers[row], token));
                let text: String = spellings.flat_map(<[&str; 2]>::from).collect();
                self.unpaired(&pairing(&text)) == 0
            });
            match best_by(sound, |&row| grid.score(row, slots.clone())) {
                Some(row) if slots.len() <= MOST_TAKEN_WHOLE => {
                    wording.adopt(network, grid.answers[row], slots);
                }
                Some(row) => take_ends(task, grid, network, wording, row, slots),
                None => {}
            }
        }
    }

    /// The runs of slots that any answer encloses. Runs that overlap are joined.
    fn passages(&self, task: &Task, grid: &Grid, network: &Network) -> Vec<Range<usize>> {
        let mut enclosed = Vec::new();
        for (&answer, pairing) in grid.answers.iter().zip(&self.by_row) {
            let slot_at = slot_finder(task, network, answer);
            enclosed.extend(pairing.pairs.iter().map(|pair| slot_at(pair.0)..slot_at(pair.1) + 1));
        }
        join_overlapping(enclosed)
    }

    /// The rows with the fewest unpaired ends.
    pub fn soundest_rows(&self) -> impl Iterator<Item = usize> {
        let counts = self.by_row.iter().map(|row| self.unpaired(row));
        let fewest = counts.clone().min();
        counts.enumerate().filter(move |&(_, count)| Some(count) == fewest).map(|(row, _)| row)
    }
}

/// A function from a place in an answer's text to its slot.
fn slot_finder(task: &Task, network: &Network, answer: usize) -> impl Fn(usize) -> usize {
    let tokens = task.answers[answer].tokens.clone();
    let starts: Vec<usize> = tokens.map(|token| task.start(answer, token)).collect();
    let slots = network.positions_of(answer);
    move |offset| slots[starts.partition_point(|&it| it <= offset) - 1] as usize
}

/// Gives the result the brackets and tags that `row` has in `slots`, and leaves its other words.
pub fn take_ends(
    task: &Task,
    grid: &Grid,
    network: &mut Network,
    wording: &mut Wording,
    row: usize,
    slots: Range<usize>,
) {
    let ends = |answer: usize, token: Option<usize>| {
        let spelling = token.map_or("", |token| task.spelling(answer, token).0);
        let is_end = |it: &char| OPENING.contains(it) || CLOSING.contains(it) || "<>".contains(*it);
        let is_tag = spelling.contains('<') || spelling.contains('[');
        String::from_iter(spelling.chars().filter(|it| is_tag || is_end(it)))
    };
    for slot in slots {
        let won = wording.source(slot).map(|it| ends(it.answer as usize, Some(it.token as usize)));
        if won.unwrap_or_default() != ends(grid.answers[row], grid.token(row, slot)) {
            wording.adopt(network, grid.answers[row], slot..slot + 1);
        }
    }
}
