//! What a pair of related records adds to the log-likelihood of their sites.

use super::common_factor::{Factor, Terms};
use super::law::{pair_of_categories, Law, Normal};
use super::site::Sited;

/// Up to the first of two correlations between liabilities, a pair's term is a series in it. From
/// the second it is an integral. The same holds for its slopes, which need fewer digits.
const BLENDS: [[f64; 2]; 2] = [[0.12, 0.2], [0.3, 0.45]];
/// The step of a difference, in a mean or a threshold.
const STEP: f64 = 1e-5;

/// Rises smoothly from 0 to 1 between two values.
pub fn blend([from, to]: [f64; 2], value: f64) -> f64 {
    let along = ((value - from) / (to - from)).clamp(0.0, 1.0);
    along.powi(3) * (10.0 + along * (6.0 * along - 15.0))
}

/// A record's third and fourth cumulants, each over that power of the posterior variance, and the
/// inverse of its liability's standard deviation.
pub struct Shape {
    pub third: f64,
    pub fourth: f64,
    pub scale: f64,
}

/// A sum over pairs.
pub struct PairSum<'s> {
    sited: Sited<'s>,
    pub shapes: Vec<Shape>,
    pub terms: Terms,
    /// The series' slopes along each posterior mean.
    series: Vec<f64>,
}

impl<'s> PairSum<'s> {
    pub fn new(sited: Sited<'s>) -> Self {
        let shape = |(record, site): (usize, &super::site::Site)| Shape {
            third: site.tilted.slopes[2] * site.widening().powi(3),
            fourth: site.tilted.slopes[3] * site.widening().powi(4),
            scale: sited.scale(record),
        };
        let zeros = || vec![0.0; sited.sites.len()];
        let thresholds = vec![0.0; sited.records.thresholds()];
        let terms = Terms { values: zeros(), means: zeros(), thresholds };
        Self {
            sited,
            shapes: sited.sites.iter().enumerate().map(shape).collect(),
            terms,
            series: zeros(),
        }
    }

    /// Adds a multiple of the term of two records with this posterior covariance. An `exactness`
    /// below 1 keeps that much more of the series.
    pub fn add(&mut self, [i, j]: [usize; 2], covariance: f64, weight: f64, exactness: f64) {
        let (a, b, cube) = (&self.shapes[i], &self.shapes[j], covariance.powi(3));
        let correlation = covariance.abs() * a.scale * b.scale;
        let [exact, mut steep] = BLENDS.map(|bounds| exactness * blend(bounds, correlation));
        if exact > 0.0 {
            let members = [i, j].map(|record| self.sited.at(record));
            if members.iter().all(|(law, outcome, _)| law.is_category(outcome)) {
                let pair = Categories::new(self.sited, [i, j], covariance);
                pair.add([weight * exact, weight * steep], &mut self.terms);
            } else {
                let [first, second] = members.map(|(.., site)| site.posterior.variance.sqrt());
                let root = (covariance.abs() / (first * second)).min(1.0).sqrt();
                let loadings = [root * first, (root * second).copysign(covariance)];
                let factor = Factor { members: &[i, j], loadings: &loadings, cell_sizes: &[1, 1] };
                factor.add_integral(self.sited, weight * exact, &mut self.terms);
                steep = exact;
            }
        }
        let term = cube * (a.third * b.third / 6.0 + a.fourth * b.fourth * covariance / 24.0);
        self.terms.values[i] += weight * (1.0 - exact) * term;
        self.series[i] += weight * (1.0 - steep) * cube * a.fourth * b.third / 6.0;
        self.series[j] += weight * (1.0 - steep) * cube * a.third * b.fourth / 6.0;
    }

    pub fn finish(mut self) -> Terms {
        for (record, slope) in self.series.into_iter().enumerate() {
            let (law, outcome, site) = self.sited.at(record);
            self.terms.means[record] += slope;
            for (side, k) in law.sides(outcome) {
                let shift = law.edges(outcome, site.cavity, site.tilted.log).shifts[side];
                self.terms.thresholds[k] +=
                    self.sited.records.copies[record] * slope / site.widening() * shift;
            }
        }
        self.terms
    }
}

/// Two records in their joint cavity, whose probability is that of a rectangle.
struct Categories<'s> {
    sited: Sited<'s>,
    records: [usize; 2],
    cavities: [Normal; 2],
    covariance: f64,
    /// What the sites add to the pair's term.
    log_sites: f64,
}

impl<'s> Categories<'s> {
    fn new(sited: Sited<'s>, records: [usize; 2], covariance: f64) -> Self {
        let ([a, b], square) = (records.map(|i| &sited.sites[i]), covariance * covariance);
        let [left_a, left_b] = [a, b].map(|site| site.widening().recip());
        let determinant = left_a * left_b - a.precision * b.precision * square;
        let first = (left_b * a.posterior.variance + b.precision * square) / determinant;
        let second = (left_a * b.posterior.variance + a.precision * square) / determinant;
        let covariance = covariance / determinant;
        let moves = [first * a.pull + covariance * b.pull, covariance * a.pull + second * b.pull];
        let cavities = [
            Normal { mean: a.posterior.mean - moves[0], variance: first },
            Normal { mean: b.posterior.mean - moves[1], variance: second },
        ];
        let both = 0.5 * (a.pull * moves[0] + b.pull * moves[1] - determinant.ln());
        let log_sites = both - a.log_ratio() - b.log_ratio();
        Self { sited, records, cavities, covariance, log_sites }
    }

    fn log(&self, laws: [Law; 2], cavities: [Normal; 2]) -> f64 {
        pair_of_categories(
            laws,
            self.records.map(|i| self.sited.at(i).1),
            cavities,
            self.covariance,
        )
    }

    /// Adds multiples of the term, and of its slopes with the sites held.
    fn add(&self, [of_value, of_slopes]: [f64; 2], terms: &mut Terms) {
        let members = self.records.map(|record| self.sited.at(record));
        let laws = members.map(|member| member.0);
        let log = self.log(laws, self.cavities);
        terms.values[self.records[0]] += of_value * (log + self.log_sites);
        if of_slopes == 0.0 {
            return;
        }
        let excess = [0, 1].map(|side| {
            let mut moved = self.cavities;
            moved[side].mean += STEP;
            (self.log(laws, moved) - log) / STEP - members[side].2.pull
        });
        let weight = of_slopes * self.sited.records.copies[self.records[0]];
        for (side, (law, outcome, site)) in members.into_iter().enumerate() {
            let pulled =
                self.cavities[side].variance * excess[side] + self.covariance * excess[1 - side];
            terms.means[self.records[side]] += of_slopes * (excess[side] + site.precision * pulled);
            for (_, k) in law.sides(outcome) {
                let (mut thresholds, mut moved) = (law.thresholds.to_vec(), laws);
                thresholds[k - law.first_threshold] += STEP;
                moved[side].thresholds = &thresholds;
                terms.thresholds[k] += weight * (self.log(moved, self.cavities) - log) / STEP;
            }
            site.take_threshold_slopes(law, outcome, weight, &mut terms.thresholds);
        }
    }
}
