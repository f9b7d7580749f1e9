//! A result with its doubtful words marked, as in "turn [[left]] here".

use super::network::Network;
use crate::aggregate::slots::GAP;
use crate::text::spelling::Splitter;
use crate::text::words::trim_end;

const DOUBTFUL_BELOW: f32 = 0.9;

/// Appends `text`, which the network's winners spell. Doubtful words in a row share one mark.
pub fn write_marked(text: &str, network: &Network, most: f32, out: &mut String) {
    let worded = (0..network.len()).filter(|&slot| network.winner(slot) != GAP);
    let probability = |slot: usize| network.candidates[network.winners[slot]].probability;
    let mut doubts: Vec<bool> =
        worded.map(|slot| probability(slot).min(most) < DOUBTFUL_BELOW).collect();
    let mut starts = Vec::new();
    Splitter::default()
        .for_each(text, |_, start| starts.push(if starts.is_empty() { 0 } else { start }));
    // After a vote by character, the words may no longer be the winners.
    if starts.len() != doubts.len() {
        (starts, doubts) = (vec![0], vec![doubts.contains(&true)]);
    }
    starts.push(text.len());
    let mut first = 0;
    for run in doubts.chunk_by(|a, b| a == b) {
        let written = &text[starts[first]..starts[first + run.len()]];
        let (words, space) = written.split_at(trim_end(written).len());
        let marks = if run[0] && !words.is_empty() { ["[[", "]]"] } else { [""; 2] };
        out.extend([marks[0], words, marks[1], space]);
        first += run.len();
    }
    out.push_str(&text[starts[first]..]);
}
