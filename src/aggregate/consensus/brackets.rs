//! Keeps brackets, quote marks and tags such as `[unclear]…[/unclear]` in pairs.
//!
//! The two ends of a pair are voted on apart, so one may win while the other loses. The passage
//! that workers enclosed is then taken whole from one answer.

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

#[derive(Default)]
struct Pairing {
    /// Where the two ends of each pair start.
    pairs: Vec<(usize, usize)>,
    /// The name of each tag, or the opening form of each bracket, that lacks its other end.
    unpaired: Vec<String>,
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
                found.unpaired.push(name);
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
            found.unpaired.push(name);
        }
    }
    found.unpaired.extend(open.into_iter().flat_map(|(name, starts)| vec![name; starts.len()]));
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
}

impl Pairs {
    /// `None` unless `text` has an unpaired end that most answers do not have.
    pub fn if_broken(task: &Task, grid: &Grid, text: &str) -> Option<Self> {
        if pairing(text).unpaired.is_empty() {
            return None;
        }
        let of_answer = |&answer: &usize| pairing(task.answers[answer].text);
        let by_row: Vec<Pairing> = grid.answers.iter().map(of_answer).collect();
        let names = by_row.iter().flat_map(|row| row.paired.iter().cloned()).collect();
        Some(Self { by_row, names }).filter(|pairs| pairs.is_broken(grid, text))
    }

    fn unpaired(&self, pairing: &Pairing) -> usize {
        pairing.unpaired.iter().filter(|&name| self.names.contains(name)).count()
    }

    pub fn is_broken(&self, grid: &Grid, text: &str) -> bool {
        let count = self.unpaired(&pairing(text));
        let as_bad = grid.rows().filter(|&row| self.unpaired(&self.by_row[row]) >= count);
        !is_majority(as_bad.map(|row| grid.shares[row]).sum())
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
            if let Some(row) = best_by(sound, |&row| grid.score(row, slots.clone())) {
                wording.adopt(network, grid.answers[row], slots);
            }
        }
    }

    /// The runs of slots that any answer encloses. Runs that overlap are joined.
    fn passages(&self, task: &Task, grid: &Grid, network: &Network) -> Vec<Range<usize>> {
        let mut enclosed = Vec::new();
        for (&answer, pairing) in grid.answers.iter().zip(&self.by_row) {
            let tokens = task.answers[answer].tokens.clone();
            let starts: Vec<usize> = tokens.map(|token| task.start(answer, token)).collect();
            let slot_at = |offset: usize| {
                network.positions_of(answer)[starts.partition_point(|&it| it <= offset) - 1]
                    as usize
            };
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
