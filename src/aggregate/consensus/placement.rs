//! Finds the slots for the words of one more answer.
//!
//! Most of an answer reads as the majority does, and those words are placed without a search.
//! Only the passages between them go to the aligner, whose time grows with the square of their
//! length.

use std::ops::Range;

use super::vocabulary::Word;
use crate::aggregate::align::{Aligner, Costs, LANES, Step};
use crate::aggregate::slots::{GAP, Slots};
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::edit::{common_end, common_start};

/// The cost of a word against a gap, and against an unlike word.
const GAP_COST: f32 = 700.0;
const WORD_COST: f32 = 1000.0;
/// The overlap of signatures that unrelated words reach by chance.
const CHANCE_OVERLAP: f32 = 0.25;

/// The fewest words of an anchor: two for its ends, which are searched too, and one between them.
const SHORTEST_ANCHOR: usize = 3;

/// `cost as u32`, in a form that the compiler can vectorise.
#[inline(always)]
fn whole_part(cost: f32) -> u32 {
    let cost = if cost > 0.0 { cost } else { 0.0 };
    // SAFETY: the value is no NaN, and lies from 0 to a million.
    unsafe { (if cost < 1e6 { cost } else { 1e6 }).to_int_unchecked::<i32>() as u32 }
}

/// What the cost of a word depends on, for several slots side by side.
#[derive(Clone, Copy, Default)]
struct Columns {
    /// The share of the weight that is not a gap's.
    filled: [f32; LANES],
    /// The leading word's signature in two halves, and how many bits it has.
    signatures: [[u32; LANES]; 2],
    bits: [i32; LANES],
}

#[derive(Default)]
pub struct Placement {
    pub path: Vec<Step>,
    aligner: Aligner,
    /// By slot: the word that has a majority there, or the gap.
    majority: Vec<u32>,
    /// For the passage in hand: the slots that it is aligned with, and the cost of skipping each.
    columns: Vec<Columns>,
    skip: Vec<u32>,
}

/// The next part of an answer: some words to align with some slots, and then a run of words that go
/// into one slot each.
struct Passage {
    words: usize,
    slots: usize,
    run: usize,
}

impl Placement {
    /// Sets `path` to the alignment of `words` with the slots.
    #[inline(always)]
    pub fn find(
        &mut self,
        pool: &Pool,
        slots: &Slots,
        vocabulary: &[Word],
        words: &[u32],
    ) -> Result<()> {
        self.majority.clear();
        self.majority.extend((0..slots.order.len()).map(|position| match slots.leader(position) {
            Some(leader) if 2.0 * leader.weight > slots.total_weight => leader.word,
            _ => GAP,
        }));
        let head = common_start(words, &self.majority);
        let tail = common_end(&words[head..], &self.majority[head..]);
        self.majority.truncate(slots.order.len() - tail);
        let (mut words, mut position) = (&words[head..words.len() - tail], head);
        self.path.clear();
        self.path.resize(head, Step::Place);
        while let Some(passage) = self.up_to_anchor(slots, words, position) {
            let end = position + passage.slots;
            self.search(pool, slots, vocabulary, &words[..passage.words], position..end)?;
            self.path.resize(self.path.len() + passage.run, Step::Place);
            (words, position) = (&words[passage.words + passage.run..], end + passage.run);
        }
        self.search(pool, slots, vocabulary, words, position..self.majority.len())?;
        self.path.resize(self.path.len() + tail, Step::Place);
        Ok(())
    }

    /// An anchor is a run of the majority's words that starts with a word of one slot alone. With
    /// the runs after it, it must have more words than the answer is shifted by to match them.
    /// Otherwise a moved phrase could pull the whole answer out of line.
    #[inline(always)]
    fn up_to_anchor(&self, slots: &Slots, words: &[u32], position: usize) -> Option<Passage> {
        let majority = &self.majority[position..];
        // The first of the runs so far, where the last one ends, and their words less their shifts.
        let (mut first, mut end, mut gain) = (None, (0, 0), 0);
        for (before, &word) in words.iter().enumerate() {
            let passed = slots.only_position(word).and_then(|it| it.checked_sub(position));
            let Some(passed) = passed.filter(|&it| it < majority.len() && before >= end.0) else {
                continue;
            };
            let run = common_start(&words[before..], &majority[passed..]);
            if run < SHORTEST_ANCHOR {
                continue;
            }
            let gain_after = |(word, slot): (usize, usize)| {
                Some(run as isize - (before - word).abs_diff(passed.checked_sub(slot)?) as isize)
            };
            let (alone, joined) = (gain_after((0, 0))?, gain_after(end).map(|it| gain + it));
            if joined <= Some(alone) {
                first = Some(Passage { words: before + 1, slots: passed + 1, run: run - 2 });
            }
            (end, gain) = ((before + run, passed + run), alone.max(joined.unwrap_or(alone)));
            if gain >= SHORTEST_ANCHOR as isize {
                return first;
            }
        }
        None
    }

    /// Appends the cheapest alignment of `words` with the slots at `positions`.
    #[inline(always)]
    fn search(
        &mut self,
        pool: &Pool,
        slots: &Slots,
        vocabulary: &[Word],
        words: &[u32],
        positions: Range<usize>,
    ) -> Result<()> {
        let total = slots.total_weight;
        self.columns.clear();
        self.columns.resize(positions.len().div_ceil(LANES), Columns::default());
        self.skip.clear();
        for (at, position) in positions.clone().enumerate() {
            let (columns, lane) = (&mut self.columns[at / LANES], at % LANES);
            let leader = slots.leader(position).map_or(GAP, |leader| leader.word);
            let signature = vocabulary[leader as usize].signature;
            columns.filled[lane] = (1.0 - slots.at(position).gap_weight / total).max(0.0) as f32;
            [columns.signatures[0][lane], columns.signatures[1][lane]] = bytemuck::cast(signature);
            columns.bits[lane] = signature.count_ones() as i32;
            self.skip.push(whole_part(GAP_COST * columns.filled[lane]));
        }
        let (columns, skip) = (&self.columns[..], &self.skip[..]);
        let cost = |filled: f32, likeness: f32| {
            let against_gaps = GAP_COST * (1.0 - filled) * (0.95 - 0.35 * likeness);
            whole_part(against_gaps + WORD_COST * filled * (1.0 - likeness))
        };
        // A closure takes an attribute only as an argument, and must be inlined to use SIMD.
        let place = std::convert::identity(
            #[inline(always)]
            |word: usize, out: &mut [u32]| {
                let own = vocabulary[words[word] as usize].signature;
                let ([low, high], bits) = (bytemuck::cast::<_, [u32; 2]>(own), own.count_ones());
                for (out, it) in out.as_chunks_mut::<LANES>().0.iter_mut().zip(columns) {
                    let mut costs = [0; LANES];
                    for (lane, found) in costs.iter_mut().enumerate() {
                        let shared = ((low & it.signatures[0][lane]).count_ones()
                            + (high & it.signatures[1][lane]).count_ones())
                            as i32;
                        let overlap = shared as f32 / (bits as i32 + it.bits[lane] - shared) as f32;
                        *found = cost(it.filled[lane], (overlap - CHANCE_OVERLAP).max(0.0));
                    }
                    *out = costs;
                    // Otherwise the compiler also vectorises this outer loop, which is far slower.
                    std::hint::black_box(());
                }
                slots.for_each_holding(words[word], |position, weight| {
                    let at = position.wrapping_sub(positions.start);
                    if at < skip.len() {
                        let filled = columns[at / LANES].filled[at % LANES];
                        let share = ((weight / total) as f32 / filled).min(1.0);
                        out[at] = cost(filled, 0.6 + 0.4 * share).min(out[at]);
                    }
                });
            },
        );
        let insert = GAP_COST as u32;
        let costs = Costs { words: words.len(), skip, insert, place };
        self.aligner.align(pool, &costs, &mut self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aggregate::consensus::vocabulary::Vocabulary;

    /// The paths of `words` against the one answer `first`, with anchors and from a whole search.
    fn both_paths(first: &[u32], words: &[u32]) -> [Vec<Step>; 2] {
        let (pool, mut vocabulary, mut slots) =
            (Pool::new(1), Vocabulary::default(), Slots::default());
        vocabulary.reset();
        (0..500).for_each(|number| _ = vocabulary.id(&format!("w{}", number * 7919)));
        slots.reset(vocabulary.words.len());
        slots.add(first, &vec![Step::Insert; first.len()], 1.0, |_| ());
        let [mut quick, mut whole] = [(); 2].map(|()| Placement::default());
        quick.find(&pool, &slots, &vocabulary.words, words).unwrap();
        whole.search(&pool, &slots, &vocabulary.words, words, 0..first.len()).unwrap();
        [quick.path, whole.path]
    }

    #[test]
    fn anchors_give_the_path_of_a_whole_search() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            // No word comes twice, so no two paths are equally good.
            let mut unused = Vec::from_iter(1..500);
            random.shuffle(&mut unused);
            let (first, mut words) = (unused.split_off(random.usize(350..490)), Vec::new());
            for &word in &first {
                match random.u8(..30) {
                    0 => words.extend(unused.pop()),
                    1 => words.extend([word, unused.pop().unwrap()]),
                    2 => (),
                    _ => words.push(word),
                }
            }
            let [quick, whole] = both_paths(&first, &words);
            assert_eq!(quick, whole);
        }
    }

    #[test]
    fn short_runs_together_anchor_an_answer_that_skips_a_passage() {
        let first = Vec::from_iter(1..=200);
        let words =
            Vec::from_iter((41..=200).map(|word| if word % 8 == 0 { word + 200 } else { word }));
        let [quick, whole] = both_paths(&first, &words);
        assert_eq!(quick, whole);
        let mut slots = Slots::default();
        slots.reset(500);
        slots.add(&first, &[Step::Insert; 200], 1.0, |_| ());
        let placement = Placement { majority: first, ..Placement::default() };
        let passage = placement.up_to_anchor(&slots, &words, 0).unwrap();
        assert_eq!((passage.words, passage.slots, passage.run), (1, 41, 5));
    }

    #[test]
    fn a_moved_phrase_is_no_anchor() {
        let first = Vec::from_iter(1..=30);
        for moved in [4, 10, 20, 26] {
            let [quick, whole] = both_paths(&first, &[&first[moved..], &first[..moved]].concat());
            assert_eq!(quick, whole);
        }
    }
}
