//! The exact distribution of the deviance of h2, which depends only on h2 and the eigenvalues
//! (Crainiceanu and Ruppert 2004). A draw is a vector of chi-squares, fitted as a trait is.

use super::axis::Share;
use super::curve::Curve;
use super::spectrum::{Eigenvalues, SpectralTrait, Spectrum};
use super::survey::Survey;
use crate::resources::Workers;
use faer::Par;
use proflik_model::{watch, Random, Result};
use rayon::prelude::*;

/// About how many eigenvalues are passed over between two checkpoints.
const ROUND: usize = 4_000_000;

pub struct ExactLaw(Spectrum);

impl ExactLaw {
    pub fn new(eigenvalues: &Eigenvalues) -> Self {
        Self(Spectrum::new(eigenvalues))
    }

    /// Values of h2 between which the cutoff is nearly linear. It changes within a few standard
    /// errors of each end, so the knots are spaced in standard errors and thin out between.
    pub fn knots(&self) -> Vec<f64> {
        let shares = self.0.frame().axis.grid(0.01);
        let mut distances = vec![0.0];
        for pair in shares.windows(2) {
            let step = pair[1].above(pair[0]) * self.0.information(pair[0]).sqrt();
            distances.push(distances[distances.len() - 1] + step);
        }
        let length = distances[distances.len() - 1];
        let singular = self.0.frame().axis.is_singular();
        let (mut knots, mut last) = (vec![0.0], 0);
        for (i, share) in shares.iter().enumerate() {
            let to_end = if singular { f64::INFINITY } else { length - distances[i] };
            let spacing = (0.3 * distances[i].min(to_end)).max(0.25);
            let far = distances[i] - distances[last] >= spacing || share.above(shares[last]) >= 0.1;
            if far && share.genetic < 1.0 - 1e-5 {
                knots.push(self.0.frame().h2_of(*share));
                last = i;
            }
        }
        knots.push(1.0);
        knots
    }

    /// The deviances of each draw at each true h2, draw by draw; NaN where a draw has no regular
    /// maximum. A draw depends only on the seed and its number, and is the same at every h2.
    pub fn deviances(
        &self,
        h2: &[f64],
        draws: usize,
        seed: u64,
        threads: usize,
    ) -> Result<Vec<f64>> {
        let shares: Vec<_> = h2.iter().map(|&h2| self.0.frame().share_of(h2)).collect();
        let per_round = (ROUND / ((self.0.values.len() + 100) * shares.len())).max(threads);
        let workers = Workers::new(threads);
        let mut deviances = Vec::with_capacity(draws * shares.len());
        for first in (0..draws).step_by(per_round) {
            watch::progress("drawing", first as f64 / draws as f64)?;
            let round = first..draws.min(first + per_round);
            let draw = |number: usize| self.draw(&shares, seed.wrapping_add(number as u64));
            workers.run(|par| match par {
                Par::Seq => deviances.extend(round.flat_map(draw)),
                _ => deviances.par_extend(round.into_par_iter().flat_map_iter(draw)),
            });
        }
        Ok(deviances)
    }

    fn draw(&self, shares: &[Share], seed: u64) -> Vec<f64> {
        let mut source = ChiSquares { random: Random::new(Random::new(seed).bits()), spare: None };
        let standard: Vec<f64> = self.0.counts.iter().map(|&count| source.next(count)).collect();
        let deviance = |&share: &Share| {
            let scaled = standard.iter().zip(&self.0.values).map(|(z, &v)| z * share.variance(v));
            let mut curve = SpectralTrait::new(&self.0, scaled);
            let survey = Survey::of(&mut curve).ok()?;
            let truth = match survey.continued(share) {
                Some(local) => local,
                None => curve.at(share).ok()?,
            };
            Some((truth.deviance.value - survey.maxima[0].1.deviance.value).max(0.0))
        };
        shares.iter().map(|share| deviance(share).unwrap_or(f64::NAN)).collect()
    }
}

struct ChiSquares {
    random: Random,
    spare: Option<f64>,
}

impl ChiSquares {
    /// Marsaglia's polar method, which is twice as fast here as `Random::normal`.
    fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare.take() {
            return spare;
        }
        loop {
            let [x, y] = [(); 2].map(|()| 2.0 * self.random.uniform() - 1.0);
            let radius = x * x + y * y;
            if radius < 1.0 {
                let factor = (-2.0 * radius.ln() / radius).sqrt();
                self.spare = Some(y * factor);
                return x * factor;
            }
        }
    }

    /// For more than one degree of freedom, the gamma method of Marsaglia and Tsang (2000).
    fn next(&mut self, freedom: usize) -> f64 {
        if freedom == 1 {
            return self.normal().powi(2);
        }
        let centre = freedom as f64 / 2.0 - 1.0 / 3.0;
        loop {
            let z = self.normal();
            let cube = (1.0 + z / (9.0 * centre).sqrt()).powi(3);
            let bound = 0.5 * z * z + centre * (1.0 - cube + cube.ln());
            if cube > 0.0 && self.random.uniform().ln() < bound {
                return 2.0 * centre * cube;
            }
        }
    }
}
