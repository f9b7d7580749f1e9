//! Turns scores, which are logarithms, into probabilities, and back.

use std::array::from_fn;

/// Products of smaller probabilities would be subnormal numbers, which are very slow.
pub const LEAST_LOG: f64 = -300.0;
/// Adding this rounds to a whole number, which then stands in the sum's lowest bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The exponential from -700 to 700, with a relative error under 1e-14. Unlike the library's, it
/// has no branch, so the compiler computes several at once.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * LN_2_PARTS[0] - twos * LN_2_PARTS[1];
    // The Taylor series, in pairs of terms that the processor can work on side by side.
    let (square, fourth) = (rest * rest, rest * rest * (rest * rest));
    let low = (1.0 + rest) + square * (1.0 / 2.0 + rest * (1.0 / 6.0));
    let middle =
        (1.0 / 24.0 + rest * (1.0 / 120.0)) + square * (1.0 / 720.0 + rest * (1.0 / 5040.0));
    let high = (1.0 / 40_320.0 + rest * (1.0 / 362_880.0))
        + square * (1.0 / 3_628_800.0 + rest * (1.0 / 39_916_800.0));
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    (low + fourth * (middle + fourth * high)) * power
}

/// The logarithm of a positive, finite number. It is as exact as [`exp`], and has no branch either.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x is split into a power of two, and a rest between the square roots of a half and of two.
    let exponent = (x * std::f64::consts::SQRT_2).to_bits() >> 52;
    let twos = f64::from_bits(ROUNDER.to_bits() + exponent) - (ROUNDER + 1023.0);
    let rest = f64::from_bits(x.to_bits().wrapping_sub(exponent.wrapping_sub(1023) << 52));
    // The rest's logarithm is twice the inverse hyperbolic tangent of this, whose series is short.
    let ratio = (rest - 1.0) / (rest + 1.0);
    let mut series = 0.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 / odd;
    }
    twos * std::f64::consts::LN_2 + ratio * series
}

/// Turns the scores of `TASKS` tasks into probabilities, side by side. For each task, the sum of
/// their exponentials was the second result times the exponential of the first.
#[inline(always)]
pub fn softmax<const TASKS: usize>(states: &mut [[f64; TASKS]]) -> ([f64; TASKS], [f64; TASKS]) {
    let (mut tops, mut totals) = ([f64::MIN; TASKS], [0.0; TASKS]);
    for scores in &*states {
        tops = from_fn(|task| if scores[task] > tops[task] { scores[task] } else { tops[task] });
    }
    for scores in &mut *states {
        for task in 0..TASKS {
            scores[task] = lowered(scores[task], tops[task]);
        }
    }
    for score in states.as_flattened_mut() {
        *score = exp(*score);
    }
    for odds in &*states {
        totals = from_fn(|task| totals[task] + odds[task]);
    }
    let scales = totals.map(|total| 1.0 / total);
    for odds in states {
        *odds = from_fn(|task| odds[task] * scales[task]);
    }
    (tops, totals)
}

/// A score less the task's highest, so that no exponential overflows.
#[inline(always)]
pub fn lowered(score: f64, top: f64) -> f64 {
    if score - top > LEAST_LOG { score - top } else { LEAST_LOG }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_exponential_is_the_library_s() {
        for step in -70_000..=70_000 {
            let x = f64::from(step) / 100.0;
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-14, "{x}");
        }
    }

    #[test]
    fn the_logarithm_is_the_library_s() {
        let near_one = (-1000..=1000).map(|step| 1.0 + f64::from(step) * 1e-13);
        for x in (-70_000..=70_000).map(|step| (f64::from(step) / 100.0).exp()).chain(near_one) {
            assert!((super::ln(x) - x.ln()).abs() <= 1e-14 * x.ln().abs(), "{x}");
        }
    }
}
