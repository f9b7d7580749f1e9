//! What is known of a finished task that tells how wrong it may be.

use super::corpus::pair_key;
use super::features::{AlignedTask, features};
use crate::aggregate::slots::GAP;

features! {
    Risk:
    // How unsure the scorer was, and how split the vote: per word, and in all.
    doubt, total_doubt, most_doubt, disagreement, total_disagreement, rivals, least_distance,
    mean_distance, unanimous,
    // Words that other tasks do not vouch for are often names, misheard by all.
    rare_words, total_rare_words, rare_disagreement, unseen_pairs,
    words, answers, best_error_rate, mean_error_rate, mean_worker, corpus_size, echoing,
}

impl Risk {
    /// The network's winners are the result.
    pub(super) fn of(aligned: AlignedTask) -> Self {
        let AlignedTask { task, weighting, network, profiles, corpus, terms } = aligned;
        let mut risk = Self { best_error_rate: 1.0, ..Self::default() };
        let mut previous = task.vocabulary.words[GAP as usize].hash;
        for slot in 0..network.len() {
            let winner = &network.candidates[network.winners[slot]];
            let (rivals, split) =
                (network.candidates_of(slot).len() - 1, (1.0 - winner.weight).max(0.0));
            risk.total_doubt += 1.0 - winner.probability;
            risk.most_doubt = risk.most_doubt.max(1.0 - winner.probability);
            risk.total_disagreement += split;
            risk.rivals += rivals as f32;
            if winner.word != GAP {
                let hash = task.vocabulary.words[winner.word as usize].hash;
                let rarity = 1.0 / (1 + terms.elsewhere[winner.word as usize].agreed) as f32;
                risk.words += 1.0;
                risk.unanimous += f32::from(rivals == 0);
                risk.total_rare_words += rarity;
                risk.rare_disagreement += rarity * split;
                risk.unseen_pairs +=
                    f32::from(corpus.elsewhere(pair_key(previous, hash), terms).seen == 0);
                previous = hash;
            }
        }
        (risk.doubt, risk.disagreement) = (risk.total_doubt, risk.total_disagreement);
        risk.rare_words = risk.total_rare_words;
        for per_word in [
            &mut risk.doubt,
            &mut risk.disagreement,
            &mut risk.rivals,
            &mut risk.unanimous,
            &mut risk.rare_words,
            &mut risk.rare_disagreement,
            &mut risk.unseen_pairs,
        ] {
            *per_word /= risk.words.max(1.0);
        }
        for ((answer, weight), error) in
            task.answers.iter().zip(&weighting.weights).zip(&weighting.errors)
        {
            let worker = &profiles[answer.worker as usize];
            risk.answers += answer.vote;
            risk.mean_distance += weight * error;
            risk.best_error_rate = risk.best_error_rate.min(worker.error_rate);
            risk.mean_error_rate += weight * worker.error_rate;
            risk.echoing += weight * worker.echoing;
            risk.mean_worker += weight * worker.log_error;
        }
        risk.least_distance = weighting.most_central().map_or(1.0, |(_, distance)| distance);
        risk.corpus_size = corpus.other_tasks(terms) as f32;
        risk
    }
}
