//! A confusion network: a task's answers aligned into a row of slots. A slot's candidates are
//! the words that the answers have there, and the gap if some answer has none.

use std::ops::Range;

use super::placement::Placement;
use super::task::Task;
use crate::aggregate::slots::{Entry, GAP, Slots};
use crate::error::Result;
use crate::parallel::Pool;
use crate::simd::{Arch, vectorised};

/// How many slots a word can be moved by, which is about a long sentence. In a long text, a common
/// word that lost in one place has nearly always won somewhere, and that shows no reordering.
pub const FARTHEST_MOVE: usize = 30;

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
    placement: Placement,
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
        let mut words: Vec<u32> = (0..self.len()).map(|slot| self.winner(slot)).collect();
        words.retain(|&word| word != GAP);
        words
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

    /// For each answer, the share of its words that lost where it put them, and won in a nearby
    /// slot where it lacks them.
    pub fn moved_words(&self, task: &Task) -> Vec<f32> {
        let winners = Vec::from_iter((0..self.len()).map(|slot| self.winner(slot)));
        // By slot: the latest answer that has a word for its winner.
        let mut matched_by = vec![usize::MAX; self.len()];
        let share_of = |answer: usize| {
            let placed = task.words_of(answer).iter().zip(self.positions_of(answer));
            let placed = placed.map(|(&word, &slot)| (word, slot as usize));
            let won = |&(word, slot): &(u32, usize)| winners[slot] == word;
            placed.clone().filter(won).for_each(|(_, slot)| matched_by[slot] = answer);
            let moved = placed.filter(|it| !won(it)).filter_map(|(word, slot)| {
                let mut nearby =
                    slot.saturating_sub(FARTHEST_MOVE)..self.len().min(slot + FARTHEST_MOVE + 1);
                let place = nearby.find(|&it| winners[it] == word && matched_by[it] != answer)?;
                matched_by[place] = answer;
                Some(())
            });
            moved.count() as f32 / task.words_of(answer).len() as f32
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
                || {
                    self.placement.find(
                        pool,
                        &self.slots,
                        &task.vocabulary.words,
                        task.words_of(answer),
                    )
                },
            )?;
            let mut next = self.position_starts[answer];
            self.slots.add(
                task.words_of(answer),
                &self.placement.path,
                weights[answer].into(),
                |entry| {
                    self.positions[next] = entry;
                    next += 1;
                },
            );
        }
        self.tally(task);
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
