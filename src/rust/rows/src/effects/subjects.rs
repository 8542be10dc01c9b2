//! What a population's likelihood says of each subject.

use super::conditional::Conditional;
use super::modes::{centres, find_modes, modes_from, Centre};
use crate::model::Spec;
use crate::special::normalise;
use nalgebra::Dyn;
use proflik_model::Result;

/// Standard deviations from 0 at which a search for another mode starts.
const OTHER_STARTS: [f64; 10] = [-3.75, -3.0, -2.25, -1.5, -0.75, 0.75, 1.5, 2.25, 3.0, 3.75];

/// A finer rule around one mode covers another that is within so many of its spreads.
const COVERED_SPREADS: f64 = 3.0;

/// Sums over the rows in another order change a log-likelihood by less than this share.
const ROUNDING: f64 = 1e-9;

/// For each subject: its modes, and their covariance and their information at 0, both by columns.
pub struct Summary {
    pub modes: Vec<f64>,
    pub covariances: Vec<f64>,
    pub information: Vec<f64>,
}

pub struct Subjects(Conditional);

impl Subjects {
    pub fn new(spec: &Spec) -> Result<Self> {
        Conditional::both(spec).map(|[at_centres, _]| Self(at_centres))
    }

    pub fn summary(&mut self, x: &[f64]) -> Summary {
        let size = Dyn(self.0.effects);
        let (modes, zero) = (find_modes(&mut self.0, x, size), self.0.same_for_all(|_| 0.0));
        let at_zero = centres(&mut self.0, x, &zero, size);
        let covariance =
            |mode: &Centre<Dyn>| Vec::from((mode.spread() * mode.spread().transpose()).data);
        Summary {
            modes: modes.iter().flat_map(|mode| &mode.effects).copied().collect(),
            covariances: modes.iter().flat_map(covariance).collect(),
            information: at_zero.iter().flat_map(|centre| &centre.information).copied().collect(),
        }
    }

    /// What other modes than those that `find_modes` gives would add to the log-likelihood, by
    /// Laplace's approximation. They are sought from points along each effect.
    pub fn missed(&mut self, x: &[f64]) -> f64 {
        let count = self.0.effects;
        let found = find_modes(&mut self.0, x, Dyn(count));
        let mut modes = Vec::from_iter(found.into_iter().map(|mode| vec![mode]));
        for (k, distance) in (0..count).flat_map(|k| OTHER_STARTS.map(|distance| (k, distance))) {
            let start = self.0.same_for_all(|j| f64::from(j == k) * distance);
            let is_covered = |i: usize, centre: &Centre<Dyn>| {
                modes[i].iter().any(|known| known.distance_to(centre) <= COVERED_SPREADS)
            };
            let found = modes_from(&mut self.0, x, start, Dyn(count), is_covered);
            let is_new =
                |(i, mode): &(usize, Centre<Dyn>)| mode.log.is_finite() && !is_covered(*i, mode);
            for (i, mode) in Vec::from_iter(found.into_iter().enumerate().filter(is_new)) {
                modes[i].push(mode);
            }
        }
        let missed = |modes: &Vec<Centre<Dyn>>| {
            let mass = |mode: &Centre<Dyn>| mode.log + mode.spread().diagonal().product().ln();
            normalise(&mut Vec::from_iter(modes.iter().map(mass))) - mass(&modes[0])
        };
        modes.iter().map(missed).sum()
    }

    /// Whether each subject's log-likelihood stays the same when others' effects move. Any two
    /// subjects differ in some binary digit of their numbers, so each digit splits them once.
    pub fn are_independent(&mut self, x: &[f64]) -> bool {
        let (count, effects) = (self.0.columns[0].len(), self.0.effects);
        let mut logs = |is_moved: &dyn Fn(usize) -> bool| {
            let effect = |i: usize| if is_moved(i) { (1.0 + i as f64).sin() } else { 0.0 };
            self.0.run(x, &vec![(0..count).map(effect).collect(); effects], false);
            self.0.columns[0].clone()
        };
        let (still, moved) = (logs(&|_| false), logs(&|_| true));
        (0..=count.ilog2()).all(|digit| {
            let is_moved = |i: usize| i >> digit & 1 == 1;
            let differs = |(i, log): (usize, &f64)| {
                let expected = if is_moved(i) { moved[i] } else { still[i] };
                (log - expected).abs() > ROUNDING * (1.0 + expected.abs())
            };
            !logs(&is_moved).iter().enumerate().any(differs)
        })
    }
}
