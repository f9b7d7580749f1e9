//! Measures of association between a token and a label, from their 2×2 table of texts.

use std::f64::consts::TAU;
use std::sync::LazyLock;

/// The numbers of texts with both the token and the label, with the token, with the label, and in
/// all. `both` is never zero.
#[derive(Clone, Copy, Debug)]
pub struct Contingency {
    pub both: f64,
    pub token: f64,
    pub label: f64,
    pub texts: f64,
}

impl Contingency {
    /// The numbers of texts with both, with the token only, with the label only, and with neither.
    fn cells(&self) -> [f64; 4] {
        let (token_only, label_only) = (self.token - self.both, self.label - self.both);
        [self.both, token_only, label_only, self.texts - self.token - label_only]
    }

    /// Whether a real set of texts could have these counts.
    pub fn is_possible(&self) -> bool {
        self.both > 0.0 && self.cells().iter().all(|&cell| cell >= 0.0)
    }

    /// `both` minus its expected value under independence. The products are exact, so the sign is
    /// always right.
    fn excess(&self) -> f64 {
        let product = |a: f64, b: f64| i128::from(a as i64) * i128::from(b as i64);
        let difference = product(self.both, self.texts) - product(self.token, self.label);
        i64::try_from(difference).map_or_else(|_| difference as f64, |small| small as f64)
            / self.texts
    }

    #[inline]
    pub fn pmi(&self) -> f64 {
        (self.both * self.texts / (self.token * self.label)).log2()
    }

    /// Normalized pointwise mutual information (Bouma 2009). A pair that is in every text carries
    /// no information, and gets 0.
    pub fn npmi(&self) -> f64 {
        if self.both == self.texts { 0.0 } else { self.pmi() / (self.texts / self.both).log2() }
    }

    #[inline]
    pub fn lmi(&self) -> f64 {
        self.both * self.pmi()
    }

    /// The z-score of the log-odds ratio (Monroe, Colaresi and Quinn 2008), with the whole data set
    /// as the informative prior.
    pub fn log_odds_z(&self) -> f64 {
        let ([a, b, c, d], without) = (self.cells(), self.texts - self.token);
        if without == 0.0 {
            return 0.0;
        }
        let [a, b, c, d] = [a + self.token, b + self.token, c + without, d + without];
        (a * d / (b * c)).ln() / (1.0 / a + 1.0 / b + 1.0 / c + 1.0 / d).sqrt()
    }

    /// The log-likelihood ratio G² (Dunning 1993), negated if the pair is rarer than expected.
    pub fn g2(&self) -> f64 {
        let excess = self.excess();
        if excess == 0.0 {
            return 0.0;
        }
        let (no_token, no_label) = (self.texts - self.token, self.texts - self.label);
        let margins = [
            (self.token * self.label, excess),
            (self.token * no_label, -excess),
            (no_token * self.label, -excess),
            (no_token * no_label, excess),
        ];
        // Summing each cell's deviance, which is never negative, avoids cancellation error.
        let deviance = |(observed, (product, excess)): (f64, (f64, f64))| {
            let ratio = excess * self.texts / product;
            if observed == 0.0 { -excess } else { observed * ratio.ln_1p() - excess }
        };
        (2.0 * self.cells().into_iter().zip(margins).map(deviance).sum::<f64>()).copysign(excess)
    }

    /// Fisher's exact test, one-sided: the probability of `both` or more if the token and the label
    /// are independent. The caller passes this table's `g2`, which it has already computed.
    pub fn p_value(&self, g2: f64) -> f64 {
        let [a, b, c, d] = self.cells();
        if d == 0.0 {
            return 1.0;
        }
        // G² holds the leading terms of the factorials, so nothing overflows (Loader 2000).
        let margins = [self.token, self.texts - self.token, self.label, self.texts - self.label];
        let rests = |counts: [f64; 4]| counts.into_iter().map(stirling_rest).sum::<f64>();
        let log_chance = rests(margins) - rests([a, b, c, d]) - stirling_rest(self.texts);
        let chance = (log_chance - g2.abs() / 2.0).exp();
        // Sum the tail that leads away from the mean, where the terms shrink.
        let p = if g2 > 0.0 {
            chance * (1.0 + tail([b, c], [a, d]))
        } else {
            1.0 - chance * tail([a, d], [b, c])
        };
        p.clamp(0.0, 1.0)
    }
}

/// The total probability of all more extreme tables, divided by this table's probability. Each step
/// lowers two cells by one and raises the other two.
fn tail([mut a, mut b]: [f64; 2], [mut c, mut d]: [f64; 2]) -> f64 {
    let (mut term, mut sum) = (1.0, 0.0);
    while a > 0.0 && b > 0.0 && term > sum * f64::EPSILON {
        (c, d) = (c + 1.0, d + 1.0);
        term *= a * b / (c * d);
        sum += term;
        (a, b) = (a - 1.0, b - 1.0);
    }
    sum
}

/// The remainder of Stirling's approximation: ln n! - (n ln n - n).
fn stirling_rest(n: f64) -> f64 {
    fn exactly(n: f64) -> f64 {
        if n < 32.0 {
            return libm::lgamma(n + 1.0) - n * n.max(1.0).ln() + n;
        }
        let inverse = n.recip();
        let x = inverse * inverse;
        let series = 1.0 / 12.0 - x * (1.0 / 360.0 - x * (1.0 / 1260.0 - x * (1.0 / 1680.0)));
        0.5 * (TAU * n).ln() + series * inverse
    }
    static SMALL: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..4096).map(|n| exactly(n.into())).collect());
    SMALL.get(n as usize).copied().unwrap_or_else(|| exactly(n))
}

/// Turns one label's local mutual information (LMI) into the score of Ramponi and Tonelli 2022. The
/// score is max(0, log2 LMI), scaled so that the lowest token gets 0 and the highest gets 1.
#[derive(Clone, Copy)]
pub struct Scale {
    least: f64,
    greatest: f64,
}

impl Default for Scale {
    fn default() -> Self {
        Self { least: f64::INFINITY, greatest: 1.0 }
    }
}

impl Scale {
    /// For a token that never occurs with the label, pass 0 or NaN.
    #[inline]
    pub fn include(&mut self, lmi: f64) {
        (self.least, self.greatest) = (self.least.min(lmi.max(1.0)), self.greatest.max(lmi));
    }

    /// If all tokens have the same value, they all score 0.
    pub fn score(&self, lmi: f64) -> f64 {
        let (least, greatest) = (self.least.log2(), self.greatest.log2());
        if lmi > 1.0 && greatest > least { (lmi.log2() - least) / (greatest - least) } else { 0.0 }
    }
}

/// The scores of one label, from the LMI of every token.
pub fn scores(lmi: &[f64]) -> Vec<f64> {
    let mut scale = Scale::default();
    lmi.iter().for_each(|&lmi| scale.include(lmi));
    lmi.iter().map(|&lmi| scale.score(lmi)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lady_tasting_tea() {
        let cups = |both| Contingency { both, token: 4.0, label: 4.0, texts: 8.0 };
        for (right, ways) in [(4.0, 1.0), (3.0, 17.0), (2.0, 53.0), (1.0, 69.0)] {
            assert!((cups(right).p_value(cups(right).g2()) - ways / 70.0).abs() < 1e-13);
        }
    }

    #[test]
    fn equal_tokens_score_zero() {
        assert_eq!(scores(&[4.0, 4.0]), [0.0, 0.0]);
        assert_eq!(scores(&[16.0, 4.0, f64::NAN, -3.0]), [1.0, 0.5, 0.0, 0.0]);
    }
}
