//! The profiler's view of a model of liabilities or counts.
//!
//! Its parameters are those of the covariances, the fixed effects that quantities name, and any
//! margins.

use super::estimates::unconverged;
use super::grid::Grid;
use super::margins::{distance, distance_slopes};
use super::points::Points;
use super::surrogate::Surrogate;
use super::Latent;
use crate::algebra::small::Small;
use crate::covariance::{parameter_units, Escapes, OfCovariances, Parameters};
use crate::latent::{scale_penalty, SCALE_INFORMATION};
use crate::spec::family::Link;
use nalgebra::DVector;
use proflik_model::{Bounds, Derivatives, Likelihood, Result};

/// The share of the variance that the random effects have at the start.
const FIRST_SHARE: f64 = 0.3;
/// A count's log starts with at least this variance.
const LEAST_FIRST_VARIANCE: f64 = 0.01;

/// What stands between the profiler and the points that are computed.
enum Shortcut<'m, 'a> {
    Grid(Grid<'m, 'a>),
    Surrogate(Box<Surrogate<'m, 'a>>),
    None,
}

pub struct LatentLikelihood<'m, 'a> {
    model: &'m Latent<'a>,
    points: Points<'m, 'a>,
    shortcut: Shortcut<'m, 'a>,
    escapes: Escapes,
}

impl Latent<'_> {
    /// For each trait, about the variance of its linear predictor with the residual.
    pub(super) fn typical_variances(&self) -> DVector<f64> {
        DVector::from_fn(self.stack.traits.len(), |t, _| match self.stack.traits[t].link {
            _ if self.has_free_scale() => 1.0,
            Link::Identity => self.first_variances[t],
            Link::Log => self.first_variances[t].max(LEAST_FIRST_VARIANCE),
            link if self.stack.traits[t].is_overdispersed => FIRST_SHARE * link.variance(),
            link => link.variance() / (1.0 - FIRST_SHARE),
        })
    }

    fn even_start(&self) -> Vec<f64> {
        let (totals, random) =
            (Small::from_diagonal(&self.typical_variances()), self.blocks.len() - 1);
        let covariances = Vec::from_iter(self.blocks.iter().enumerate().map(|(k, block)| {
            let share = if k == random { 1.0 - FIRST_SHARE } else { FIRST_SHARE / random as f64 };
            block.contributing(&(&totals * share))
        }));
        let mut x = self.parameters.at_point(&Parameters::point(&covariances));
        let total: f64 = if self.has_free_scale() { x.iter().sum() } else { 1.0 };
        x.iter_mut().for_each(|variance| *variance /= total);
        x
    }
}

impl<'m, 'a> LatentLikelihood<'m, 'a> {
    pub fn new(model: &'m Latent<'a>) -> Self {
        let shortcut = Grid::new(model).map_or(Shortcut::None, Shortcut::Grid);
        Self { model, points: Points::new(model), shortcut, escapes: Escapes::default() }
    }

    /// The log-likelihood and the margins, at parameters that leave the margins out.
    fn found(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        let Self { points, shortcut, .. } = self;
        match shortcut {
            Shortcut::Grid(grid) => grid.at(x, points)?.map_or_else(|| points.point(x), Ok),
            Shortcut::Surrogate(surrogate) => surrogate.values(x, points),
            Shortcut::None => points.point(x),
        }
    }

    /// The gradient, and the information if it is `wanted`.
    fn slopes(&mut self, x: &[f64], wanted: bool) -> Result<Option<(DVector<f64>, Small)>> {
        let Shortcut::Surrogate(surrogate) = &mut self.shortcut else { return Ok(None) };
        let (parameters, margins) = x.split_at(self.model.parameters.count());
        let Some(all) = surrogate.slopes(parameters, &mut self.points)? else { return Ok(None) };
        let (gaps, jacobian) = distance_slopes(&all.rows_range(1..).into_owned(), margins);
        let (mut gradient, mut information) = (-jacobian.tr_mul(&gaps), jacobian.tr_mul(&jacobian));
        let (size, bend) =
            (parameters.len(), f64::from(self.model.has_free_scale()) * SCALE_INFORMATION);
        let pull = bend * (parameters.iter().sum::<f64>() - 1.0);
        (0..size).for_each(|j| gradient[j] += all[(0, 1 + j)] - pull);
        if wanted {
            let mut of_variances = information.view_mut((0, 0), (size, size));
            of_variances += surrogate.information(parameters).add_scalar(bend);
        }
        Ok(Some((gradient, information)))
    }
}

impl OfCovariances for LatentLikelihood<'_, '_> {
    fn parameters(&self) -> &Parameters {
        &self.model.parameters
    }

    fn units(&self, block: usize) -> Vec<f64> {
        let totals = Small::from_diagonal(&self.model.typical_variances());
        self.model.blocks[block].contributing(&totals).diagonal().map(f64::sqrt).data.into()
    }
}

impl Likelihood for LatentLikelihood<'_, '_> {
    fn bounds(&self) -> &Bounds {
        &self.model.bounds
    }

    fn may_level_off(&self) -> bool {
        let has_liability = self.model.stack.traits.iter().any(|of| of.link.has_liability());
        has_liability && !self.model.has_free_scale()
    }

    /// Only a whole profile asks for a start. Single values and fits are not worth a surrogate.
    fn start(&mut self) -> Result<Vec<f64>> {
        if matches!(self.shortcut, Shortcut::None) {
            let surrogate = Surrogate::new(self.model, &parameter_units(self));
            self.shortcut = surrogate.map(Box::new).map_or(Shortcut::None, Shortcut::Surrogate);
        }
        let (model, mut x) = (self.model, self.model.even_start());
        let (variances, first_margin) = (x.len(), x.len() + model.stack.held.len());
        x.resize(model.bounds.dimension(), 0.0);
        model.bounds.clamp(&mut x);
        let fitted = self.points.fitted(&x[..variances])?;
        x[variances..first_margin].copy_from_slice(&fitted);
        if let Shortcut::Grid(grid) = &self.shortcut {
            let best = grid.best_node(&x[..variances], &mut self.points)?;
            x[..variances].copy_from_slice(&best);
        }
        let found = Some(self.found(&x[..first_margin])?).filter(|found| found[0].is_finite());
        x[first_margin..]
            .copy_from_slice(&found.ok_or_else(unconverged)?[1..=model.records.margins()]);
        Ok(x)
    }

    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        Ok(Some(Vec::new()))
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        Escapes::find(self, |likelihood| &mut likelihood.escapes, x)
    }

    fn neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        self.singular_neighbours(x)
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let (parameters, margins) = x.split_at(x.len() - self.model.records.margins());
        let found = self.found(parameters)?;
        if !found[0].is_finite() {
            return Ok(found[0]);
        }
        let penalty = if self.model.has_free_scale() { scale_penalty(parameters) } else { 0.0 };
        Ok(found[0] - 0.5 * distance(&found[1..], margins).norm_squared() - penalty)
    }

    fn derivatives(&self) -> Derivatives {
        match &self.shortcut {
            Shortcut::Surrogate(surrogate) if !surrogate.has_failed() => {
                Derivatives::GradientAndInformation
            }
            _ => Derivatives::None,
        }
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        gradient.fill(f64::NAN);
        self.slopes(x, false)?.inspect(|(found, _)| gradient.copy_from_slice(found.as_slice()));
        Ok(())
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        self.slopes(x, true)?.inspect(|(_, found)| information.copy_from_slice(found.as_slice()));
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.points.sweeps()
    }

    fn settle(&mut self) -> bool {
        let Shortcut::Surrogate(surrogate) = &mut self.shortcut else { return false };
        surrogate.settle()
    }
}
