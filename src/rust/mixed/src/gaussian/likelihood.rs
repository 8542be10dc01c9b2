//! The profiler's view of a mixed model.

use super::centre::Centre;
use super::evaluation::{Evaluation, Order};
use super::evaluator::Evaluator;
use super::spike::Spike;
use super::starts;
use super::surrogate::Surrogate;
use crate::algebra::krylov::more_probes;
use crate::covariance::{EntrySlopes, Escapes, OfCovariances, Parameters};
use crate::kernel::indefinite;
use nalgebra::DVector;
use proflik_model::{Bounds, Caveat, Derivatives, Error, Likelihood, Probes, Result};
use std::f64::consts::TAU;

/// A correlation with less information than this moves the likelihood by next to nothing.
const WITHOUT_EFFECT: f64 = 1e-4;

pub struct Gaussian<'a> {
    evaluator: Evaluator<'a>,
    escapes: Escapes,
    bounds: Bounds,
    spikes: Vec<Spike>,
    surrogate: Option<Surrogate>,
    /// Only for the iterative back end.
    centre: Option<Centre>,
    has_changed: bool,
    /// The point of the first start.
    first: Option<Vec<f64>>,
    /// That of the latest fit to end.
    stationary: Option<Vec<f64>>,
}

impl<'a> Gaussian<'a> {
    /// Only the iterative back end uses `probes` and a `centre`.
    pub fn new(
        mut evaluator: Evaluator<'a>,
        bounds: Bounds,
        probes: usize,
        centre: Option<&[f64]>,
    ) -> Result<Self> {
        evaluator.centre_fields();
        let spikes = Spike::all(&mut evaluator, &bounds)?;
        let surrogate = Surrogate::new(&evaluator);
        let is_iterative = evaluator.prepared.is_iterative();
        let centre = is_iterative
            .then(|| Centre::open(&mut evaluator, &bounds, centre, probes))
            .transpose()?;
        let (escapes, has_changed, first, stationary) = Default::default();
        Ok(Self {
            evaluator,
            escapes,
            bounds,
            spikes,
            surrogate,
            centre,
            has_changed,
            first,
            stationary,
        })
    }

    /// The fits so far are void, and so is what was kept from them.
    fn mark_changed(&mut self) {
        (self.has_changed, self.escapes) = (true, Escapes::default());
    }

    /// The point at which to evaluate in place of one within a spike.
    fn beside_spike(&self, point: &[f64]) -> Option<Vec<f64>> {
        self.spikes.iter().fold(None, |moved: Option<Vec<f64>>, spike| {
            spike.nearest_regular(&self.evaluator, moved.as_deref().unwrap_or(point)).or(moved)
        })
    }

    /// Its slopes are along the point's entries, and then any fixed effects.
    fn evaluate(&mut self, x: &[f64], order: Order) -> Result<Option<Evaluation>> {
        let point = self.parameters().to_point(x);
        let point = self.beside_spike(&point).unwrap_or(point);
        let found = match &mut self.surrogate {
            Some(surrogate) => surrogate.evaluate(&mut self.evaluator, &point, order)?,
            None => self.evaluator.evaluate(&point, order)?,
        };
        Ok(found
            .filter(|evaluation| !evaluation.rough)
            .and_then(|evaluation| evaluation.holding(&x[self.parameters().count()..])))
    }

    /// The parameters at a point, with the fixed effects of `x`.
    fn moved_to(&self, point: &[f64], x: &[f64]) -> Vec<f64> {
        let mut moved =
            [&self.parameters().at_point(point), &x[self.parameters().count()..]].concat();
        self.bounds.clamp(&mut moved);
        moved
    }

    /// The parameters at a point, with the fixed effects fitted.
    fn fitted_at(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let mut x = self.moved_to(point, &vec![0.0; self.bounds.dimension()]);
        let count = self.parameters().count();
        if x.len() > count {
            if let Some(fit) = self.evaluate(&x, Order::Information)? {
                x[count..].copy_from_slice(fit.coefficients.estimates.as_slice());
            }
        }
        Ok(x)
    }
}

impl OfCovariances for Gaussian<'_> {
    fn parameters(&self) -> &Parameters {
        &self.evaluator.prepared.parameters
    }

    /// With these, a block would have all of its traits' variance.
    fn units(&self, block: usize) -> Vec<f64> {
        let Evaluator { prepared, response, .. } = &self.evaluator;
        prepared.blocks[block].contributing(&response.total).diagonal().map(f64::sqrt).data.into()
    }

    fn entry_slopes(&mut self, x: &[f64], block: usize) -> Result<Option<EntrySlopes>> {
        let entries = self.parameters().blocks[block].entries.clone();
        Ok(self.evaluate(x, Order::Information)?.map(|evaluation| EntrySlopes {
            score: evaluation.score()[entries.clone()].to_vec(),
            information: Some(
                evaluation.slopes().products.view_range(entries.clone(), entries) * 0.5,
            ),
        }))
    }

    /// The variance goes to the residual, or from that to the first block.
    fn compensated(&self, x: &[f64], block: usize, row: usize) -> Vec<f64> {
        let blocks = &self.evaluator.prepared.blocks;
        let point = self.parameters().to_point(x);
        let mut covariances = self.evaluator.covariances(&point);
        let variance = covariances[block][(row, row)] * blocks[block].weight(row);
        let takes =
            |&k: &usize| if blocks[block].is_residual { k == 0 } else { blocks[k].is_residual };
        for k in (0..blocks.len()).filter(takes) {
            if let Some(first) = blocks[k].first_of(blocks[block].coefficient(row).0) {
                covariances[k][(first, first)] += variance / blocks[k].weight(first);
            }
        }
        self.moved_to(&self.parameters().point_of(&covariances, Some(&point)), x)
    }
}

impl Likelihood for Gaussian<'_> {
    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    /// A field's variance and its reach can grow together, toward a random walk.
    fn may_level_off(&self) -> bool {
        let mut fields =
            self.evaluator.prepared.blocks.iter().filter_map(|block| block.kernel.field());
        fields.any(|field| field.lattice.axis_count() > 0)
    }

    fn overflows(&mut self, x: &[f64]) -> Result<bool> {
        Ok(self.evaluator.is_lost_in_rounding(&self.parameters().to_point(x)))
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        let point = match &self.centre {
            Some(centre) => self.parameters().to_point(&centre.x),
            None => starts::first(&mut self.evaluator, &self.bounds)?,
        };
        self.first = Some(point.clone());
        self.fitted_at(&point)
    }

    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        let mut points = starts::others(&self.evaluator, self.first.as_deref());
        points
            .extend(self.stationary.iter().flat_map(|top| starts::reflected(&self.evaluator, top)));
        points.iter().map(|point| self.fitted_at(point)).collect::<Result<_>>().map(Some)
    }

    fn escapes(&mut self, x: &[f64]) -> Result<Vec<Vec<f64>>> {
        let point = self.parameters().to_point(x);
        if let Some(centre) = &mut self.centre {
            if centre.follow(&mut self.evaluator, &point)? {
                self.mark_changed();
                return Err(Error::Changed);
            }
        }
        self.stationary = Some(point);
        Escapes::find(self, |likelihood| &mut likelihood.escapes, x)
    }

    fn neighbours(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut neighbours = self.singular_neighbours(x);
        let mut blocks = self.evaluator.prepared.blocks.iter().zip(&self.parameters().blocks);
        if blocks.any(|(block, placed)| block.is_residual && placed.roles().next().is_some()) {
            neighbours.extend(self.with_long_reaches(x));
        }
        neighbours
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        let constant = self.evaluator.layout().freedom() * TAU.ln();
        let value =
            |evaluation: Evaluation| -0.5 * (constant + evaluation.log_det + evaluation.quadratic);
        Ok(self.evaluate(x, Order::Value)?.map_or(f64::NEG_INFINITY, value))
    }

    fn derivatives(&self) -> Derivatives {
        Derivatives::GradientAndInformation
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        gradient.fill(f64::NAN);
        if self.beside_spike(&self.parameters().to_point(x)).is_some() {
            return Ok(());
        }
        if let Some(evaluation) = self.evaluate(x, Order::Score)? {
            let score = DVector::from_vec(evaluation.score());
            gradient.copy_from_slice(self.parameters().jacobian(x).tr_mul(&score).as_slice());
        }
        Ok(())
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        let Some(evaluation) = self.evaluate(x, Order::Information)? else { return Ok(()) };
        let jacobian = self.parameters().jacobian(x);
        let mut curvature = self.parameters().curvature(x, &evaluation.score());
        let average = jacobian.tr_mul(&(&evaluation.slopes().products * &jacobian)) * 0.5;
        // A correlation without effect still bends other slopes. That saddle is left to the escapes,
        // since no curvature of its own could make it convex.
        let correlations = self.parameters().correlations();
        for i in correlations.filter(|&i| average[(i, i)] < WITHOUT_EFFECT) {
            let diagonal = curvature[(i, i)];
            curvature.row_mut(i).fill(0.0);
            curvature.column_mut(i).fill(0.0);
            curvature[(i, i)] = diagonal;
        }
        information.copy_from_slice((average - curvature).as_slice());
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.evaluator.reduced.as_ref().map_or(self.evaluator.factorisations, |model| model.steps)
    }

    fn report(&mut self, x: &[f64]) {
        let Evaluator { prepared, reduced, .. } = &mut self.evaluator;
        if let Some(reduced) = reduced {
            reduced.report(prepared.parameters.to_point(x));
        }
    }

    fn confirm(&mut self) -> Result<bool> {
        let stands = self.centre.is_none() || self.evaluator.reduced()?.confirm()?;
        if !stands {
            self.mark_changed();
        }
        Ok(stands)
    }

    fn settle(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn add_probes(&mut self, error_share: f64) -> Result<()> {
        let Some(reduced) = &self.evaluator.reduced else { return Ok(()) };
        if let Some(count) = more_probes(reduced.probes(), reduced.most_probes(), error_share) {
            self.mark_changed();
            self.evaluator.reduced()?.use_probes(count)?;
        }
        Ok(())
    }

    fn probes(&self) -> Probes {
        let count = self.evaluator.reduced.as_ref().map_or(0, |reduced| reduced.probes());
        Probes { count, centre: self.centre.as_ref().map_or(Vec::new(), |at| at.x.clone()) }
    }

    fn probe_errors(&self, x: &[f64]) -> Vec<f64> {
        let point = || self.parameters().to_point(x);
        self.evaluator.reduced.as_ref().map_or(Vec::new(), |model| model.probe_errors(&point()))
    }

    fn caveats(&self) -> Vec<Caveat> {
        let spike = self.spikes.iter().take(1).map(Spike::caveat);
        spike.chain(indefinite::caveat(self.evaluator.prepared.plan.deficit())).collect()
    }
}
