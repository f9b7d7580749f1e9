//! A confusion network: a task's answers aligned into a row of slots. A slot's candidates are
//! the words that the answers have there, and the gap if some answer has none.

use std::ops::Range;

use super::task::Task;
use crate::aggregate::align::{Aligner, Costs, LANES, Step};
use crate::aggregate::slots::{Entry, GAP, Slots};
use crate::error::Result;
use crate::parallel::Pool;
use crate::simd::{Arch, vectorised};

/// The cost of a word against a gap, and against an unlike word.
const GAP_COST: f32 = 700.0;
const WORD_COST: f32 = 1000.0;
/// The overlap of signatures that unrelated words reach by chance.
const CHANCE_OVERLAP: f32 = 0.25;

/// `cost as u32`, in a form that the compiler can vectorise.
#[inline(always)]
fn whole_part(cost: f32) -> u32 {
    let cost = if cost > 0.0 { cost } else { 0.0 };
    // SAFETY: the value is no NaN, and lies from 0 to a million.
    unsafe { (if cost < 1e6 { cost } else { 1e6 }).to_int_unchecked::<i32>() as u32 }
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub word: u32,
    /// Its share of the task's weight.
    pub weight: f32,
    pub probability: f32,
}

#[derive(Default)]
pub struct Network {
    /// Slot by slot, the heaviest first.
    pub candidates: Vec<Candidate>,
    candidate_starts: Vec<usize>,
    /// By slot: the candidate that leads the vote or, once the task is decided, the result's.
    pub winners: Vec<usize>,
    /// Slot by slot, each word that was written there.
    votes: Vec<Vote>,
    vote_starts: Vec<usize>,
    /// By answer and then by token: its slot.
    positions: Vec<u32>,
    position_starts: Vec<usize>,
    pub slots: Slots,
    aligner: Aligner,
    path: Vec<Step>,
    /// For the answer in hand: the slots that it is aligned with, and the cost of skipping each.
    columns: Vec<Columns>,
    skip: Vec<u32>,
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

#[derive(Clone, Copy, Default)]
pub struct Vote {
    pub answer: u32,
    pub token: u32,
    pub candidate: u32,
}

impl Network {
    pub fn len(&self) -> usize {
        self.winners.len()
    }

    pub fn candidates_of(&self, slot: usize) -> Range<usize> {
        self.candidate_starts[slot]..self.candidate_starts[slot + 1]
    }

    /// In the order of the answers. Those with a gap here are absent.
    pub fn votes_of(&self, slot: usize) -> &[Vote] {
        &self.votes[self.vote_starts[slot]..self.vote_starts[slot + 1]]
    }

    /// The slots of an answer's words.
    pub fn positions_of(&self, answer: usize) -> &[u32] {
        &self.positions[self.position_starts[answer]..self.position_starts[answer + 1]]
    }

    pub fn winner(&self, slot: usize) -> u32 {
        self.candidates[self.winners[slot]].word
    }

    pub fn winning_words(&self) -> Vec<u32> {
        (0..self.len()).map(|slot| self.winner(slot)).filter(|&word| word != GAP).collect()
    }

    /// The candidate that an answer chose in a slot.
    pub fn choice(&self, answer: usize, slot: usize) -> usize {
        let votes = self.votes_of(slot);
        match votes.binary_search_by_key(&(answer as u32), |vote| vote.answer) {
            Ok(found) => votes[found].candidate as usize,
            Err(_) => self.gap_of(slot).expect("a gap for an answer without a word here"),
        }
    }

    pub fn gap_of(&self, slot: usize) -> Option<usize> {
        self.candidates_of(slot).find(|&candidate| self.candidates[candidate].word == GAP)
    }

    /// For each answer, the share of its words that lost where it put them, and won in a slot
    /// where it lacks them.
    pub fn moved_words(&self, task: &Task) -> Vec<f32> {
        let mut unmatched = vec![0; task.vocabulary.words.len()];
        (0..self.len()).for_each(|slot| unmatched[self.winner(slot) as usize] += 1);
        let mut matched = Vec::new();
        let share_of = |answer: usize| {
            let placed = task.words_of(answer).iter().zip(self.positions_of(answer));
            let mut moved = 0;
            for won in [true, false] {
                for (&word, &slot) in placed.clone() {
                    if won == (self.winner(slot as usize) == word) && unmatched[word as usize] > 0 {
                        unmatched[word as usize] -= 1;
                        matched.push(word);
                        moved += usize::from(!won);
                    }
                }
            }
            matched.drain(..).for_each(|word| unmatched[word as usize] += 1);
            moved as f32 / placed.len() as f32
        };
        (0..task.answers.len()).map(share_of).collect()
    }

    /// Aligns the most trusted answer first, and each next one against the weighted slots.
    pub fn build(&mut self, pool: &Pool, task: &Task, weights: &[f32]) -> Result<()> {
        let mut order: Vec<usize> = (0..weights.len()).collect();
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        self.position_starts.clear();
        self.position_starts.push(0);
        for answer in &task.answers {
            self.position_starts
                .push(self.position_starts[self.position_starts.len() - 1] + answer.tokens.len());
        }
        // These hold entries until the slots have their final positions.
        self.positions.resize(self.position_starts[weights.len()], 0);
        self.slots.reset(task.vocabulary.words.len());
        let arch = Arch::new();
        for (index, answer) in order.into_iter().enumerate() {
            if index % 256 == 255 {
                pool.check()?;
            }
            vectorised(
                arch,
                #[inline(always)]
                || self.find_path(pool, task, task.words_of(answer)),
            )?;
            let mut next = self.position_starts[answer];
            self.slots.add(task.words_of(answer), &self.path, weights[answer].into(), |entry| {
                self.positions[next] = entry;
                next += 1;
            });
        }
        self.tally(task);
        Ok(())
    }

    #[inline(always)]
    fn find_path(&mut self, pool: &Pool, task: &Task, words: &[u32]) -> Result<()> {
        let (slots, vocabulary) = (&self.slots, &task.vocabulary.words);
        let total = slots.total_weight;
        // Where the answer starts or ends as most others do, there is nothing to search.
        let leads = |position: usize, word: u32| {
            slots
                .leader(position)
                .is_some_and(|leader| leader.word == word && 2.0 * leader.weight > total)
        };
        let (count, most) = (slots.order.len(), slots.order.len().min(words.len()));
        let head = (0..most).take_while(|&k| leads(k, words[k])).count();
        let tail =
            (1..=most - head).take_while(|&k| leads(count - k, words[words.len() - k])).count();
        let words = &words[head..words.len() - tail];

        self.columns.clear();
        self.columns.resize((count - tail - head).div_ceil(LANES), Columns::default());
        self.skip.clear();
        for (at, position) in (head..count - tail).enumerate() {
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
        self.path.clear();
        self.path.resize(head, Step::Place);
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
                }
                slots.for_each_holding(words[word], |position, weight| {
                    let at = position.wrapping_sub(head);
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
        self.aligner.align(pool, &costs, &mut self.path)?;
        self.path.resize(self.path.len() + tail, Step::Place);
        Ok(())
    }

    /// Lists candidates and votes slot by slot.
    fn tally(&mut self, task: &Task) {
        let Self { slots, candidates, candidate_starts, vote_starts, votes, positions, .. } = self;
        let position = |entry: &Entry| slots.slots[entry.slot as usize].position;
        let gaps = slots.slots.iter().filter(|slot| slot.gap_weight > 0.0);
        let mut listed: Vec<(u32, f32, u32, u32)> = (slots.entries.iter().zip(0..))
            .map(|(entry, id)| (position(entry), entry.weight as f32, entry.word, id))
            .chain(gaps.map(|slot| (slot.position, slot.gap_weight as f32, GAP, u32::MAX)))
            .collect();
        listed.sort_unstable_by_key(|&(slot, weight, word, _)| {
            (u64::from(slot) << 32 | u64::from(!weight.to_bits()), !word)
        });
        // By entry: its slot and its candidate.
        let mut places = vec![(0, 0); slots.entries.len()];
        candidates.clear();
        candidate_starts.clear();
        for (slot, weight, word, entry) in listed {
            if candidate_starts.len() == slot as usize {
                candidate_starts.push(candidates.len());
            }
            if word != GAP {
                places[entry as usize] = (slot, candidates.len() as u32);
            }
            candidates.push(Candidate { word, weight, probability: weight.min(1.0) });
        }
        self.winners.clone_from(candidate_starts);
        candidate_starts.push(candidates.len());

        vote_starts.clear();
        vote_starts.resize(slots.order.len() + 2, 0);
        positions.iter().for_each(|&entry| vote_starts[places[entry as usize].0 as usize + 2] += 1);
        (2..vote_starts.len()).for_each(|slot| vote_starts[slot] += vote_starts[slot - 1]);
        votes.resize(positions.len(), Vote::default());
        let mut entries = positions.iter_mut();
        for (own, answer) in task.answers.iter().zip(0..) {
            for (token, placed) in own.tokens.clone().zip(&mut entries) {
                let (slot, candidate) = places[*placed as usize];
                let next = &mut vote_starts[slot as usize + 1];
                votes[*next] = Vote { answer, token: token as u32, candidate };
                *next += 1;
                *placed = slot;
            }
        }
    }
}
