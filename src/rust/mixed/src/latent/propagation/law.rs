//! The probability of one record, or of two, whose linear predictors are normal.

use crate::algebra::add_scaled;
use crate::latent::density::{binomial, log_factorial, poisson, LogTerms};
use crate::latent::normal::{dependence, log_between, log_density, normalise, tail};
use crate::spec::family::Link;

/// Above this log probability, a mixture's parts can be added without their logarithms.
const UNDERFLOWING: f64 = -600.0;

/// The logistic law as a mixture of normals, each a weight and an inverse standard deviation
/// (Monahan and Stefanski 1992). Its distribution function is right to 3e-9.
const LOGISTIC: [(f64, f64); 8] = [
    (0.003_246_343_272_134, 1.365_340_806_296_348),
    (0.051_517_477_033_972, 1.059_523_971_016_916),
    (0.195_077_912_673_858, 0.830_791_313_765_644),
    (0.315_569_823_632_818, 0.650_732_166_639_391),
    (0.274_149_576_158_423, 0.508_135_425_366_489),
    (0.131_076_880_695_470, 0.396_313_345_166_341),
    (0.027_912_418_727_972, 0.308_904_252_267_995),
    (0.001_449_567_805_354, 0.238_212_616_409_306),
];
/// The same to 5e-5, which is enough for the dependence between two records.
const ROUGH_LOGISTIC: [(f64, f64); 3] = [
    (0.252_201_578_098_282, 0.907_930_837_449_693),
    (0.585_225_059_235_736, 0.577_787_276_140_136),
    (0.162_573_362_665_982, 0.364_037_729_479_530),
];

/// A measurement, a count, a number of successes, or with one trial a category, counted from 0.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub trait_index: usize,
    pub value: f64,
    pub trials: f64,
    /// A count's probability is taken relative to its greatest, at this log mean. Otherwise a huge
    /// count would leave it no digits.
    log_value: f64,
    log_constant: f64,
}

impl Outcome {
    pub fn new(trait_index: usize, link: Link, value: f64, trials: f64) -> Self {
        let log_value = if link == Link::Log && value > 0.0 { value.ln() } else { 0.0 };
        let log_constant = match link {
            Link::Log => poisson(value, log_value).log - log_factorial(value),
            _ if trials == 1.0 => 0.0,
            _ => log_factorial(trials) - log_factorial(value) - log_factorial(trials - value),
        };
        Self { trait_index, value, trials, log_value, log_constant }
    }

    /// Its predictor, roughly, in the user's units. For a Gaussian record that is its value.
    pub fn measurement(&self, link: Link) -> f64 {
        match link {
            Link::Identity => self.value,
            Link::Log => (self.value + 0.5).ln(),
            _ => 0.0,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Normal {
    pub mean: f64,
    pub variance: f64,
}

/// The log probability of a record, and its first four derivatives along the predictor's mean.
#[derive(Clone, Copy, Default)]
pub struct Tilted {
    pub log: f64,
    pub slopes: [f64; 4],
}

/// How a category's log probability depends on its lower and its upper threshold.
pub struct Edges {
    pub slopes: [f64; 2],
    /// The change in the predictor that acts as a unit step of each does.
    pub shifts: [f64; 2],
    /// The information on their distance, which no such change stands for.
    pub information: f64,
}

/// How one trait's records come from their predictors.
#[derive(Clone, Copy)]
pub struct Law<'a> {
    pub link: Link,
    /// One unit of the user's linear predictor.
    pub unit: f64,
    /// The variance that the link adds to a liability.
    pub noise: f64,
    /// The variance of a normal effect of each record, which is all the noise of a measurement.
    pub overdispersion: f64,
    /// Those after the first, which is 0.
    pub thresholds: &'a [f64],
    /// Their place among those of all traits.
    pub first_threshold: usize,
}

/// From raw moments.
pub(super) fn cumulants([a, b, c, d]: [f64; 4]) -> [f64; 4] {
    let second = b - a * a;
    let third = c - 3.0 * a * second - a.powi(3);
    [
        a,
        second,
        third,
        d - 4.0 * a * third - 3.0 * second.powi(2) - 6.0 * a * a * second - a.powi(4),
    ]
}

/// The derivatives along the mean of the probability between two standardised ends, each over the
/// exponential of `log`.
pub(super) fn ratios(ends: [f64; 2], scale: f64, log: f64) -> [f64; 4] {
    let mut ratios = [0.0; 4];
    for (z, sign) in ends.into_iter().zip([1.0, -1.0]).filter(|(z, _)| z.is_finite()) {
        let mut factor = sign * (log_density(z) - log).exp();
        for (ratio, polynomial) in ratios.iter_mut().zip([1.0, z, z * z - 1.0, z * (z * z - 3.0)]) {
            factor *= scale;
            *ratio += factor * polynomial;
        }
    }
    ratios
}

/// The ends in standard deviations from the mean, and the inverse of that deviation.
pub(super) fn standardised(ends: [f64; 2], mean: f64, variance: f64) -> ([f64; 2], f64) {
    let scale = variance.sqrt().recip();
    (ends.map(|end| (end - mean) * scale), scale)
}

impl Law<'_> {
    /// Whether the record says that a normal or a logistic liability lies in an interval.
    pub fn is_category(&self, outcome: &Outcome) -> bool {
        matches!(self.link, Link::Probit | Link::Logit) && outcome.trials == 1.0
    }

    fn ends(&self, outcome: &Outcome) -> [f64; 2] {
        [0, 1].map(|side| match outcome.value as usize + side {
            0 => f64::NEG_INFINITY,
            1 => 0.0,
            k => self.thresholds.get(k - 2).copied().unwrap_or(f64::INFINITY),
        })
    }

    /// The free thresholds below and above a record's category, each with its side.
    pub fn sides(&self, outcome: &Outcome) -> impl Iterator<Item = (usize, usize)> + Clone {
        let (category, count, first) = (outcome.value, self.thresholds.len(), self.first_threshold);
        let index = move |side: usize| (category as usize).saturating_add(side).checked_sub(2);
        (0..2).filter_map(move |side| Some((side, first + index(side).filter(|&k| k < count)?)))
    }

    /// Whether this predictor makes the outcome certain as it is multiplied without limit.
    pub fn is_separated(&self, outcome: &Outcome, predictor: f64) -> bool {
        let [low, high] = self.ends(&Outcome { value: outcome.value / outcome.trials, ..*outcome });
        self.link.has_liability()
            && outcome.value % outcome.trials == 0.0
            && low < predictor
            && predictor < high
    }

    /// The variance of a record as a measurement of its predictor. For a Gaussian one it is exact.
    pub fn blur(&self, outcome: &Outcome) -> f64 {
        self.overdispersion
            + match self.link {
                Link::Log => self.unit.powi(2) / (1.0 + outcome.value),
                _ => self.noise / outcome.trials,
            }
    }

    fn mixed_variance(&self, inverse_deviation: f64) -> f64 {
        self.overdispersion + self.noise / (Link::Logit.variance() * inverse_deviation.powi(2))
    }

    pub fn tilted(&self, outcome: &Outcome, Normal { mean, variance }: Normal) -> Tilted {
        let widened = variance + self.overdispersion;
        if self.link == Link::Identity {
            let (slope, scale) = ((self.unit * outcome.value - mean) / widened, widened.sqrt());
            let log = log_density(slope * scale) + (self.unit / scale).ln();
            return Tilted { log, slopes: [slope, -widened.recip(), 0.0, 0.0] };
        } else if !self.is_category(outcome) {
            return self.by_quadrature(outcome, Normal { mean, variance: widened });
        } else if self.link == Link::Probit {
            let (ends, scale) = standardised(self.ends(outcome), mean, widened + self.noise);
            let log = log_between(ends);
            return Tilted { log, slopes: cumulants(ratios(ends, scale, log)) };
        }
        let parts = LOGISTIC.map(|(weight, inverse)| {
            (
                weight,
                standardised(self.ends(outcome), mean, variance + self.mixed_variance(inverse)),
            )
        });
        let mut log =
            parts.iter().map(|&(weight, (ends, _))| weight * tail(ends)).sum::<f64>().ln();
        if log < UNDERFLOWING {
            log = normalise(&mut parts.map(|(weight, (ends, _))| weight.ln() + log_between(ends)));
        }
        let mut all = [0.0; 4];
        for (weight, (ends, scale)) in parts {
            add_scaled(&mut all, weight, &ratios(ends, scale, log));
        }
        Tilted { log, slopes: cumulants(all) }
    }

    /// As much of `tilted` as an integral needs, which is quicker at a known predictor.
    pub fn log_and_slope(&self, outcome: &Outcome, predictor: Normal) -> (f64, f64) {
        if self.link == Link::Logit && predictor.variance + self.overdispersion < f64::EPSILON {
            let LogTerms { log, slope, .. } = self.given(outcome, predictor.mean / self.unit);
            return (log, slope / self.unit);
        }
        let Tilted { log, slopes } = self.tilted(outcome, predictor);
        (log, slopes[0])
    }

    /// For an ordinal record, whose link is the probit.
    pub fn edges(&self, outcome: &Outcome, predictor: Normal, log: f64) -> Edges {
        let scale = (predictor.variance + self.noise).sqrt().recip();
        let [(low, lower), (high, upper)] = self.ends(outcome).map(|end| {
            let z = (end - predictor.mean) * scale;
            let ratio = scale * (log_density(z) - log).exp();
            (ratio, if z.is_finite() { z * scale * ratio } else { 0.0 })
        });
        let (lower, upper, both) = (low * low - lower, high * high + upper, low * high);
        let whole = (lower + upper - 2.0 * both).max(f64::MIN_POSITIVE);
        Edges {
            slopes: [-low, high],
            shifts: [(both - lower) / whole, (both - upper) / whole],
            information: ((lower * upper - both * both) / whole).max(0.0),
        }
    }

    /// At a predictor that is known with any effect of the record's own, in the user's units.
    pub fn given(&self, outcome: &Outcome, predictor: f64) -> LogTerms {
        let Outcome { value, trials, log_value, log_constant, .. } = *outcome;
        let terms = match self.link {
            Link::Log if value == 0.0 => return poisson(0.0, predictor),
            Link::Log => {
                let (excess, growth) = (predictor - log_value, (predictor - log_value).exp_m1());
                let (log, slope) = (value * (excess - growth), -value * growth);
                LogTerms { log, slope, bend: value - slope }
            }
            link => binomial(link, value, trials - value, predictor),
        };
        LogTerms { log: log_constant + terms.log, ..terms }
    }
}

/// The log probability of two records that are each a category, under one link.
pub fn pair_of_categories(
    laws: [Law; 2],
    outcomes: [&Outcome; 2],
    predictors: [Normal; 2],
    covariance: f64,
) -> f64 {
    let standard = |side: usize, added: f64| {
        let Normal { mean, variance } = predictors[side];
        let (ends, scale) = standardised(laws[side].ends(outcomes[side]), mean, variance + added);
        (ends, scale, log_between(ends))
    };
    let ratio = |a: &([f64; 2], f64, f64), b: &([f64; 2], f64, f64)| {
        dependence(a.0, b.0, covariance * a.1 * b.1, a.2 + b.2)
    };
    if laws[0].link == Link::Probit {
        let [a, b] = [0, 1].map(|side| standard(side, laws[side].blur(outcomes[side])));
        return a.2 + b.2 + ratio(&a, &b).ln();
    }
    let [a, b] = [0, 1].map(|side| {
        let parts =
            ROUGH_LOGISTIC.map(|(_, inverse)| standard(side, laws[side].mixed_variance(inverse)));
        let mut shares = [0, 1, 2].map(|k| parts[k].2 + ROUGH_LOGISTIC[k].0.ln());
        normalise(&mut shares);
        (parts, shares, laws[side].tilted(outcomes[side], predictors[side]).log)
    });
    let part = |k: usize| a.1[k / 3] * b.1[k % 3] * ratio(&a.0[k / 3], &b.0[k % 3]);
    a.2 + b.2 + (0..9).map(part).sum::<f64>().ln()
}
