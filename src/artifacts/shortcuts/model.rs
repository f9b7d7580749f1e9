//! Cross-validates a multinomial logistic regression with an L2 penalty, whose strength is that
//! of scikit-learn's default, `C = 1`.
//!
//! The solver is stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013). Each row has a
//! dual vector, and the weights are the sum of the rows times their duals. At the optimum, a row's
//! dual is its labels minus its predicted probabilities, and a step moves it part of the way there.
//! There is no learning rate to tune, and a few passes are enough.

use super::features::{Entry, Features};
use crate::artifacts::Ticker;
use crate::artifacts::source::Labels;
use crate::error::{Result, require};
use crate::memory::{collected, zeros};
use crate::parallel::Pool;
use crate::simd::{Arch, prefetch, prefetch_all, vectorised};
use crate::text::ngrams::mix;

pub const FOLDS: u8 = 5;
/// Each pass's share of the safe step. The last ones are short, so that the weights of frequent
/// features do not depend on which rows came last.
const PASSES: [f32; 4] = [1.0, 1.0, 0.6, 0.2];
const ROWS_AHEAD: usize = 6;

/// What the model that did not see a row says about it.
#[derive(Clone, Copy, Default)]
pub struct Prediction {
    /// The probability of the row's own labels.
    pub probability: f32,
    /// The likeliest label, and its probability.
    pub label: u32,
    pub highest: f32,
    /// The label that would be the likeliest if all labels were equally common.
    pub balanced_label: u32,
}

/// Row `i` of `features` is row `order[i]` of `labels`, of `folds` and of the result.
pub fn cross_validate(
    features: &Features,
    labels: Labels,
    sizes: &[f64],
    order: &[u32],
    folds: &[u8],
    pool: &Pool,
) -> Result<Vec<Prediction>> {
    require(folds.len() == order.len() && folds.iter().all(|&it| it < FOLDS), "a fold each")?;
    let examples = collected(order.iter().enumerate().map(|(row, &place)| {
        let (entries, place) = (features.row(row), place as usize);
        // The loss curves by at most 1/2 in any direction, so this step never overshoots.
        let length = entries.iter().map(|it| it.value * it.value).sum::<f32>();
        let (labels, safe_step) =
            (&labels.codes[labels.rows.get(place)], 1.0 / (1.0 + 0.5 * length));
        Example { entries, labels, safe_step, fold: folds[place] }
    }))?;
    require(sizes.len() == labels.names.len(), "a size for each label")?;
    let data = Data { examples, features: features.columns(), classes: sizes.len(), sizes };
    let parts = pool.map(0..FOLDS, |fold| match data.classes {
        ..=4 => data.predict_fold::<4>(fold, 1, pool),
        classes => vectorised(
            Arch::new(),
            #[inline(always)]
            || data.predict_fold::<16>(fold, classes.div_ceil(16), pool),
        ),
    })?;
    let mut predictions = vec![Prediction::default(); order.len()];
    for (row, prediction) in parts.into_iter().flatten() {
        predictions[order[row] as usize] = prediction;
    }
    Ok(predictions)
}

/// Like [`cross_validate`] for a ridge regression of `scores`, whose mean is zero.
pub fn cross_validate_scores(
    features: &Features,
    scores: &[f64],
    order: &[u32],
    folds: &[u8],
    pool: &Pool,
) -> Result<Vec<f64>> {
    require(folds.len() == order.len() && scores.len() == order.len(), "a fold and a score each")?;
    let parts = pool.map(0..FOLDS, |fold| {
        let (tested, mut trained): (Vec<usize>, Vec<usize>) =
            (0..order.len()).partition(|&row| folds[order[row] as usize] == fold);
        let (mut weights, mut duals) =
            (zeros::<f64>(features.columns())?, zeros::<f64>(order.len())?);
        let predicted = |weights: &[f64], row| -> f64 {
            features
                .row(row)
                .iter()
                .map(|it| f64::from(it.value) * weights[it.feature as usize])
                .sum()
        };
        let ticker = Ticker::new(pool);
        for (pass, share) in [1.0; 3].into_iter().chain(PASSES).enumerate() {
            shuffle(&mut trained, pass as u64);
            for &row in &trained {
                ticker.tick()?;
                let entries = features.row(row);
                let step =
                    share / (1.0 + entries.iter().map(|it| it.value * it.value).sum::<f32>());
                let error = scores[order[row] as usize] - predicted(&weights, row) - duals[row];
                let change = f64::from(step) * error;
                duals[row] += change;
                entries
                    .iter()
                    .for_each(|it| weights[it.feature as usize] += change * f64::from(it.value));
            }
        }
        Ok(Vec::from_iter(tested.into_iter().map(|row| (order[row], predicted(&weights, row)))))
    })?;
    let mut predictions = vec![0.0; order.len()];
    parts.into_iter().flatten().for_each(|(row, it)| predictions[row as usize] = it);
    Ok(predictions)
}

/// What a step needs to know of a row, in one place, because the rows are visited in random order.
struct Example<'a> {
    entries: &'a [Entry],
    labels: &'a [u32],
    safe_step: f32,
    fold: u8,
}

struct Data<'a> {
    examples: Vec<Example<'a>>,
    features: usize,
    classes: usize,
    /// The number of rows with each label.
    sizes: &'a [f64],
}

impl Data<'_> {
    /// Starts to load the rows that come soon, because the processor cannot foresee their order.
    #[inline(always)]
    fn prefetch<T>(&self, upcoming: &[usize], duals: &[T], blocks: usize) {
        if let Some(&[.., soon]) = upcoming.first_chunk::<ROWS_AHEAD>() {
            prefetch_all(self.examples[soon].entries);
            prefetch(self.examples[soon].labels.as_ptr());
            prefetch_all(&duals[soon * blocks..][..blocks]);
        }
        if let Some(&later) = upcoming.get(2 * ROWS_AHEAD) {
            prefetch(&self.examples[later].entries);
            prefetch(&self.examples[later].safe_step);
        }
    }

    /// The classes are laid out in `blocks` arrays of `N`, which become vector registers.
    #[inline(always)]
    fn predict_fold<const N: usize>(
        &self,
        fold: u8,
        blocks: usize,
        pool: &Pool,
    ) -> Result<Vec<(usize, Prediction)>> {
        let (ticker, classes, examples) = (Ticker::new(pool), self.classes, &self.examples);
        let (tested, mut trained): (Vec<usize>, Vec<usize>) =
            (0..examples.len()).partition(|&row| examples[row].fold == fold);
        let mut weights = zeros::<[f32; N]>(self.features * blocks)?;
        let mut duals = zeros::<[f32; N]>(examples.len() * blocks)?;
        let mut start = vec![[0.0; N]; blocks];
        start.as_flattened_mut()[classes..].fill(f32::MIN);
        let mut values = start.clone();
        for (pass, share) in PASSES.into_iter().enumerate() {
            shuffle(&mut trained, pass as u64);
            for (done, &row) in trained.iter().enumerate() {
                ticker.tick()?;
                self.prefetch(&trained[done..], &duals, blocks);
                let Example { entries, labels: own, safe_step, .. } = examples[row];
                probabilities(entries, &weights, &start, &mut values);
                let target = 1.0 / own.len() as f32;
                own.iter().for_each(|&label| values.as_flattened_mut()[label as usize] -= target);
                let step = share * safe_step;
                for block in 0..blocks {
                    let dual = &mut duals[row * blocks + block];
                    let mut change = [0.0; N];
                    for lane in 0..N {
                        change[lane] = step * (-values[block][lane] - dual[lane]);
                        dual[lane] += change[lane];
                    }
                    for entry in entries {
                        let weight = &mut weights[entry.feature as usize * blocks + block];
                        add_scaled(weight, entry.value, change);
                    }
                }
            }
        }
        let mut predictions = Vec::with_capacity(tested.len());
        for row in tested {
            ticker.tick()?;
            probabilities(examples[row].entries, &weights, &start, &mut values);
            let of = |label: u32| values.as_flattened()[label as usize];
            let best = |score: &dyn Fn(u32) -> f32| {
                (1..classes as u32).fold(0, |a, b| if score(b) > score(a) { b } else { a })
            };
            let (label, balanced_label) =
                (best(&of), best(&|it| of(it) / self.sizes[it as usize] as f32));
            let probability = examples[row].labels.iter().map(|&own| of(own)).sum::<f32>().min(1.0);
            predictions
                .push((row, Prediction { probability, label, highest: of(label), balanced_label }));
        }
        Ok(predictions)
    }
}

#[inline(always)]
fn add_scaled<const N: usize>(sum: &mut [f32; N], scale: f32, values: [f32; N]) {
    for lane in 0..N {
        sum[lane] += scale * values[lane];
    }
}

/// Fills `out` with the softmax of a row's scores. `start` keeps the unused lanes at zero.
#[inline(always)]
fn probabilities<const N: usize>(
    entries: &[Entry],
    weights: &[[f32; N]],
    start: &[[f32; N]],
    out: &mut [[f32; N]],
) {
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    let (blocks, mut highest, mut totals) = (out.len(), [f32::MIN; N], [0.0; N]);
    for block in 0..blocks {
        let mut scores = start[block];
        for entry in entries {
            add_scaled(&mut scores, entry.value, weights[entry.feature as usize * blocks + block]);
        }
        for lane in 0..N {
            highest[lane] = larger(highest[lane], scores[lane]);
        }
        out[block] = scores;
    }
    let highest = highest.into_iter().fold(f32::MIN, larger);
    for scores in out.iter_mut() {
        for lane in 0..N {
            scores[lane] = exp_of_negative(scores[lane] - highest);
            totals[lane] += scores[lane];
        }
    }
    let scale = 1.0 / totals.iter().sum::<f32>();
    out.as_flattened_mut().iter_mut().for_each(|value| *value *= scale);
}

/// `e^x` as `(e^(x/32))^32`. Unlike the library's, it is vectorised and the same on every platform.
#[inline(always)]
fn exp_of_negative(x: f32) -> f32 {
    const LEAST: f32 = -16.0;
    let y = if x > LEAST { x } else { LEAST } * (1.0 / 32.0);
    let mut power = 1.0 + y * (1.0 + y * (0.5 + y * (1.0 / 6.0 + y * (1.0 / 24.0))));
    for _ in 0..5 {
        power *= power;
    }
    if x > LEAST { power } else { 0.0 }
}

fn shuffle(rows: &mut [usize], seed: u64) {
    for last in 1..rows.len() {
        let random = mix(seed << 40 | last as u64);
        rows.swap(last, ((u128::from(random) * (last as u128 + 1)) >> 64) as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_close_to_the_library_s() {
        for x in (0..2000).map(|step| step as f32 / -100.0) {
            assert!((exp_of_negative(x) - x.exp()).abs() < 1e-5, "{x}");
        }
    }
}
