//! Finds the label whose artifacts score highest in a text, without scoring every label.
//!
//! With many labels, a common word is an artifact of most of them. So the rare grams are tried
//! first, and the search ends once the remaining grams cannot beat the best label so far. This is
//! MaxScore (Turtle and Flood 1995), and its result is exact.

use hashbrown::HashMap;

use super::Ticker;
use super::counts::Gram;
use crate::error::Result;

/// Keeps rounding in the bound from ending the search too early.
const SLACK: f64 = 1e-6;
/// The search goes on until the remaining grams could add only this many times less than is needed.
const MARGIN: f64 = 2.0;
/// A gram counts for at most this many labels: those that it scores highest. It says next to nothing
/// about the others, and the time for one text would grow with their number.
const MOST_LABELS: usize = 256;

#[derive(Default)]
struct Artifact {
    /// Each label that has this artifact, with its PMI.
    labels: Vec<(u32, f64)>,
    highest_pmi: f64,
}

pub struct Guesser {
    majority: u32,
    priors: Vec<f64>,
    numbers: HashMap<Gram, u32>,
    artifacts: Vec<Artifact>,
    /// Each label's artifacts and their PMI, in the order of the grams.
    of_label: Vec<Vec<(u32, f64)>>,
    is_present: Vec<bool>,
    /// Each label's score from the grams so far, or zero if none has led to it.
    partial: Vec<f64>,
}

impl Guesser {
    /// `found` has a label, a gram and their PMI, which is positive.
    pub fn new(
        label_texts: &[u64],
        majority: u32,
        found: impl Iterator<Item = (u32, Gram, f64)>,
    ) -> Self {
        let priors: Vec<f64> = label_texts.iter().map(|&texts| (texts as f64).log2()).collect();
        let mut found: Vec<_> = found.collect();
        found.sort_unstable_by_key(|&(label, gram, _)| (gram, label));
        let (mut numbers, mut artifacts) = (HashMap::new(), Vec::new());
        let mut of_label = vec![Vec::new(); priors.len()];
        for (same_gram, number) in found.chunk_by_mut(|a, b| a.1 == b.1).zip(0..) {
            let score = |&(label, _, pmi): &(u32, Gram, f64)| priors[label as usize] + pmi;
            same_gram.sort_by(|a, b| score(b).total_cmp(&score(a)));
            let mut artifact = Artifact::default();
            for &(label, _, pmi) in same_gram.iter().take(MOST_LABELS) {
                artifact.labels.push((label, pmi));
                artifact.highest_pmi = artifact.highest_pmi.max(pmi);
                of_label[label as usize].push((number, pmi));
            }
            numbers.insert(same_gram[0].1, number);
            artifacts.push(artifact);
        }
        let is_present = vec![false; artifacts.len()];
        let partial = vec![0.0; priors.len()];
        Self { majority, priors, numbers, artifacts, of_label, is_present, partial }
    }

    fn score(&self, label: u32) -> f64 {
        let present =
            self.of_label[label as usize].iter().filter(|it| self.is_present[it.0 as usize]);
        present.fold(self.priors[label as usize], |score, (_, pmi)| score + pmi)
    }

    /// Of labels with equal scores, the first wins.
    pub fn guess(&mut self, grams: &[Gram], ticker: &Ticker) -> Result<u32> {
        let numbers = grams.iter().filter_map(|gram| self.numbers.get(gram));
        let mut present: Vec<usize> = numbers.map(|&number| number as usize).collect();
        present.sort_by_key(|&number| self.artifacts[number].labels.len());
        present.iter().for_each(|&number| self.is_present[number] = true);
        let mut remaining: f64 = present.iter().map(|&it| self.artifacts[it].highest_pmi).sum();
        let mut best = (self.score(self.majority), self.majority);
        let (mut reached, mut highest) = (Vec::new(), best.0);
        for &number in &present {
            // No label has a higher prior than the majority. Going on past the point where a new
            // label could win is cheap, and leaves few labels to score in full.
            if (self.priors[self.majority as usize] + MARGIN * remaining + SLACK) < highest {
                break;
            }
            for &(label, pmi) in &self.artifacts[number].labels {
                let partial = &mut self.partial[label as usize];
                if *partial == 0.0 {
                    reached.push(label);
                    *partial = self.priors[label as usize];
                }
                *partial += pmi;
                highest = if *partial > highest { *partial } else { highest };
            }
            remaining = (remaining - self.artifacts[number].highest_pmi).max(0.0);
        }
        for label in reached {
            ticker.tick()?;
            if std::mem::take(&mut self.partial[label as usize]) + remaining + SLACK >= highest {
                let score = self.score(label);
                if score > best.0 || (score == best.0 && label < best.1) {
                    best = (score, label);
                }
                highest = highest.max(score);
            }
        }
        present.iter().for_each(|&number| self.is_present[number] = false);
        Ok(best.1)
    }
}
