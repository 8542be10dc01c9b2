//! The probability of one record, or of two, whose linear predictors are normal.

use crate::latent::density::{binomial, log_factorial, poisson, LogTerms};
use crate::latent::normal::{dependence, hermite, log_between, log_density, normalise, Rule};
use crate::spec::family::Link;
use std::f64::consts::PI;
use std::sync::LazyLock;

pub const LOGISTIC_VARIANCE: f64 = PI * PI / 3.0;
/// A predictor keeps this variance, so that it has a density.
const LEAST_VARIANCE: f64 = 1e-12;
/// A record that leaves more than this share of its predictor's standard deviation has its slopes
/// averaged, since the predictor's moments would lose their digits.
const NARROWED: f64 = 0.999;
/// Quadrature is centred on a mode that is known to this share of its width.
const MODE_TOLERANCE: f64 = 1e-5;
const MOST_MODE_STEPS: usize = 200;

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

const NODES: usize = 20;
static INNER: LazyLock<Rule> = LazyLock::new(|| hermite(NODES));
static OUTER: LazyLock<Rule> = LazyLock::new(|| hermite(14));

/// A count, a number of successes, or with one trial a category, counted from 0.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub value: f64,
    pub trials: f64,
    log_constant: f64,
}

impl Outcome {
    pub fn new(link: Link, value: f64, trials: f64) -> Self {
        let log_constant = match link {
            Link::Log => -log_factorial(value),
            _ if trials == 1.0 => 0.0,
            _ => log_factorial(trials) - log_factorial(value) - log_factorial(trials - value),
        };
        Self { value, trials, log_constant }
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

/// How records come from their predictors.
#[derive(Clone, Copy)]
pub struct Law<'a> {
    pub link: Link,
    /// The variance that the link adds to a liability.
    pub residual: f64,
    /// Those after the first, which is 0.
    pub thresholds: &'a [f64],
}

fn cumulants([a, b, c, d]: [f64; 4]) -> [f64; 4] {
    let second = b - a * a;
    let third = c - 3.0 * a * second - a.powi(3);
    [
        a,
        second,
        third,
        d - 4.0 * a * third - 3.0 * second.powi(2) - 6.0 * a * a * second - a.powi(4),
    ]
}

/// The log probability of an interval, and the probability's derivatives as shares of it.
fn interval(ends: [f64; 2], mean: f64, variance: f64) -> (f64, [f64; 4]) {
    let scale = variance.sqrt().recip();
    let ends = ends.map(|end| (end - mean) * scale);
    let (log, mut ratios) = (log_between(ends), [0.0; 4]);
    for (z, sign) in ends.into_iter().zip([1.0, -1.0]).filter(|(z, _)| z.is_finite()) {
        let mut factor = sign * (log_density(z) - log).exp();
        for (ratio, polynomial) in ratios.iter_mut().zip([1.0, z, z * z - 1.0, z * (z * z - 3.0)]) {
            factor *= scale;
            *ratio += factor * polynomial;
        }
    }
    (log, ratios)
}

impl Law<'_> {
    fn is_category(&self, outcome: &Outcome) -> bool {
        self.link != Link::Log && outcome.trials == 1.0
    }

    fn ends(&self, outcome: &Outcome) -> [f64; 2] {
        [0, 1].map(|side| match outcome.value as usize + side {
            0 => f64::NEG_INFINITY,
            1 => 0.0,
            k => self.thresholds.get(k - 2).copied().unwrap_or(f64::INFINITY),
        })
    }

    /// About the variance of a record as a measurement of its predictor.
    pub fn noise(&self, outcome: &Outcome) -> f64 {
        match self.link {
            Link::Log => (1.0 + outcome.value).recip(),
            _ => self.residual / outcome.trials,
        }
    }

    fn mixed_variance(&self, inverse_deviation: f64) -> f64 {
        self.residual / (LOGISTIC_VARIANCE * inverse_deviation.powi(2))
    }

    pub fn tilted(&self, outcome: &Outcome, predictor: Normal) -> Tilted {
        if !self.is_category(outcome) {
            return self.by_quadrature(outcome, predictor);
        }
        let part = |added| interval(self.ends(outcome), predictor.mean, predictor.variance + added);
        if self.link == Link::Probit {
            let (log, ratios) = part(self.residual);
            return Tilted { log, slopes: cumulants(ratios) };
        }
        let parts = LOGISTIC.map(|(_, inverse)| part(self.mixed_variance(inverse)));
        let mut shares: [f64; 8] = std::array::from_fn(|k| parts[k].0 + LOGISTIC[k].0.ln());
        let log = normalise(&mut shares);
        let ratio =
            |order: usize| parts.iter().zip(shares).map(|((_, ratios), w)| w * ratios[order]).sum();
        Tilted { log, slopes: cumulants(std::array::from_fn(ratio)) }
    }

    /// For an ordinal record, whose link is the probit.
    pub fn edges(&self, outcome: &Outcome, predictor: Normal, log: f64) -> Edges {
        let scale = (predictor.variance + self.residual).sqrt().recip();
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

    /// The log probability at a known predictor, and its slope.
    pub fn at(&self, outcome: &Outcome, predictor: f64) -> (f64, f64) {
        if self.thresholds.is_empty() {
            let [log, slope, _] = self.given(outcome, predictor);
            return (log, slope);
        }
        let (log, ratios) = interval(self.ends(outcome), predictor, self.residual);
        (log, ratios[0])
    }

    /// For counts and successes: the `LogTerms` at a known predictor.
    fn given(&self, outcome: &Outcome, predictor: f64) -> [f64; 3] {
        let Outcome { value, trials, log_constant } = *outcome;
        let unit = if self.link == Link::Logit { LOGISTIC_VARIANCE } else { 1.0 };
        let scale = if self.link == Link::Log { 1.0 } else { (unit / self.residual).sqrt() };
        let LogTerms { log, slope, bend } = match self.link {
            Link::Log => poisson(value, predictor),
            link => binomial(link, value, trials - value, scale * predictor),
        };
        [log_constant + log, scale * slope, scale * scale * bend]
    }

    /// The mode of the predictor given the record, less its mean, and the width there.
    fn mode(&self, outcome: &Outcome, Normal { mean, variance }: Normal) -> (f64, f64) {
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        let (mut at, mut width) = (0.0, variance.sqrt());
        for _ in 0..MOST_MODE_STEPS {
            let [_, slope, bend] = self.given(outcome, mean + at);
            let (slope, bend) = (slope - at / variance, bend + variance.recip());
            let step = (slope / bend).clamp(-1.0 - at.abs(), 1.0 + at.abs());
            width = bend.sqrt().recip();
            if step.abs() <= MODE_TOLERANCE * width {
                return (at + step, width);
            }
            *(if slope > 0.0 { &mut low } else { &mut high }) = at;
            at = if at + step > low && at + step < high { at + step } else { 0.5 * (low + high) };
        }
        (at, width)
    }

    fn by_quadrature(&self, outcome: &Outcome, Normal { mean, variance }: Normal) -> Tilted {
        let variance = variance.max(LEAST_VARIANCE);
        let (mode, width) = self.mode(outcome, Normal { mean, variance });
        let (rule, deviation) = (&*INNER, variance.sqrt());
        let given: [[f64; 3]; NODES] =
            std::array::from_fn(|k| self.given(outcome, mean + mode + width * rule[k].0));
        let mut shares: [f64; NODES] = std::array::from_fn(|k| {
            rule[k].1 + log_density((mode + width * rule[k].0) / deviation) + given[k][0]
        });
        let log = normalise(&mut shares) + (width / deviation).ln();
        let mut moments = [0.0; 4];
        for (mut term, (node, _)) in shares.into_iter().zip(rule) {
            for moment in &mut moments {
                term *= node * width / variance;
                *moment += term;
            }
        }
        let mut slopes = cumulants(moments);
        slopes[0] += mode / variance;
        slopes[1] -= variance.recip();
        if width > NARROWED * deviation {
            let mean_of = |term: &dyn Fn(&[f64; 3]) -> f64| -> f64 {
                given.iter().zip(shares).map(|(at_node, share)| share * term(at_node)).sum()
            };
            let slope = mean_of(&|at_node| at_node[1]);
            (slopes[0], slopes[1]) =
                (slope, mean_of(&|at_node| (at_node[1] - slope).powi(2) - at_node[2]));
        }
        Tilted { log, slopes }
    }

    /// The log probability of two records. `centre` is about the law of the first predictor given
    /// both.
    pub fn pair(
        &self,
        outcomes: [&Outcome; 2],
        predictors: [Normal; 2],
        covariance: f64,
        centre: Normal,
    ) -> f64 {
        if outcomes.iter().all(|outcome| self.is_category(outcome)) {
            return self.pair_of_categories(outcomes, predictors, covariance);
        }
        let [first, second] = predictors;
        let (slope, deviation) = (covariance / first.variance, first.variance.sqrt());
        let (variance, width) =
            ((second.variance - slope * covariance).max(0.0), centre.variance.sqrt());
        let mut logs = Vec::from_iter(OUTER.iter().map(|(node, weight)| {
            let at = centre.mean + width * node;
            let other = Normal { mean: second.mean + slope * (at - first.mean), variance };
            let log_first =
                log_density((at - first.mean) / deviation) + self.given(outcomes[0], at)[0];
            weight + log_first + self.tilted(outcomes[1], other).log
        }));
        normalise(&mut logs) + (width / deviation).ln()
    }

    fn pair_of_categories(
        &self,
        outcomes: [&Outcome; 2],
        predictors: [Normal; 2],
        covariance: f64,
    ) -> f64 {
        let standard = |side: usize, added: f64| {
            let scale = (predictors[side].variance + added).sqrt().recip();
            let ends = self.ends(outcomes[side]).map(|end| (end - predictors[side].mean) * scale);
            (ends, scale, log_between(ends))
        };
        let ratio = |a: &([f64; 2], f64, f64), b: &([f64; 2], f64, f64)| {
            dependence(a.0, b.0, covariance * a.1 * b.1, a.2 + b.2)
        };
        if self.link == Link::Probit {
            let [a, b] = [0, 1].map(|side| standard(side, self.residual));
            return a.2 + b.2 + ratio(&a, &b).ln();
        }
        let [a, b] = [0, 1].map(|side| {
            let parts = ROUGH_LOGISTIC.map(|(_, inverse_deviation)| {
                standard(side, self.mixed_variance(inverse_deviation))
            });
            let mut shares = [0, 1, 2].map(|k| parts[k].2 + ROUGH_LOGISTIC[k].0.ln());
            normalise(&mut shares);
            (parts, shares, self.tilted(outcomes[side], predictors[side]).log)
        });
        let part = |k: usize| a.1[k / 3] * b.1[k % 3] * ratio(&a.0[k / 3], &b.0[k % 3]);
        a.2 + b.2 + (0..9).map(part).sum::<f64>().ln()
    }
}

/// The free thresholds below and above a category, each with its side.
pub fn sides(category: f64, count: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let index = move |side: usize| (category as usize + side).checked_sub(2);
    (0..2).filter_map(move |side| Some((side, index(side).filter(|&k| k < count)?)))
}
