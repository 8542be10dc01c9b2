//! The likelihood and its derivatives in the (co)variances, on any back end.
//!
//! Vᵢ is the derivative of V along the i-th entry of a point θ. V is linear in θ unless a block has
//! its parameters there.

use super::evaluation::{Coefficients, Evaluation, Order, Slopes};
use super::reduced::ReducedModel;
use super::solvable::StandIns;
use crate::algebra::small::{entries, pairs, Small};
use crate::algebra::{add_scaled, cross_product, dot};
use crate::covariance::{Parameters, Placed};
use crate::resources::Workers;
use crate::solve::{Plan, Solver};
use crate::spec::block::Block;
use crate::spec::layout::{Layout, Response};
use crate::spec::products::{add_image, Effect};
use crate::spec::Model;
use faer::{Mat, Par};
use nalgebra::DVector;
use proflik_model::{watch, Error, Random, Result};
use std::collections::VecDeque;
use std::sync::Arc;

/// Points whose entries differ by less than this share take their steps from one factorisation.
const BESIDE: f64 = 3e-5;
const REMEMBERED: usize = 256;

/// All that traits with the same records share.
pub struct Prepared<'a> {
    pub blocks: Arc<[Block<'a>]>,
    pub layout: Arc<Layout>,
    pub parameters: Parameters,
    pub plan: Arc<dyn Plan<'a> + 'a>,
    /// In the plan's coordinates.
    pub effects: Vec<Effect<'a>>,
    /// Each fixed effect that is a parameter: its trait, its column, and the weights of its
    /// least-squares estimate in the plan's coordinates.
    pub coefficients: Vec<(usize, usize, Vec<f64>)>,
    /// The entries that REML cannot see. They are taken as 0, since large ones would add rounding.
    pub unseen: Vec<bool>,
    /// Each such entry, with what a unit of it adds to the covariance of those fixed effects.
    unseen_covariances: Vec<(usize, Small)>,
    pub stand_ins: Vec<StandIns>,
}

impl<'a> Prepared<'a> {
    /// `plan` is given the effects, and may rotate them.
    pub fn new(
        model: &Model,
        blocks: Arc<[Block<'a>]>,
        layout: Layout,
        plan: impl FnOnce(&Arc<Layout>, &mut [Effect<'a>]) -> Result<Arc<dyn Plan<'a> + 'a>>,
    ) -> Result<Self> {
        let layout = Arc::new(layout);
        let mut effects: Vec<Effect> =
            blocks.iter().map(|block| Effect::new(block, &layout)).collect();
        let parameters = model.parameters();
        let mut unseen = vec![false; parameters.entry_count()];
        let mut unseen_pairs = Vec::new();
        for (k, placed) in parameters.blocks.iter().enumerate().filter(|(_, b)| b.is_in_entries()) {
            let blind =
                |index| layout.reml && is_within_fixed(&blocks[k], &effects[k], index, &layout);
            let blind: Vec<bool> = (0..placed.rows()).map(blind).collect();
            // A covariance with an effect that is seen moves the estimates of the fixed effects.
            let is_inert = model.coefficients.is_empty() || !blind.contains(&false);
            for (entry, (a, b)) in placed.entries.clone().zip(pairs(placed.rows())) {
                unseen[entry] = is_inert && (blind[a] || blind[b]);
                unseen_pairs.extend(unseen[entry].then_some((entry, k, (a, b))));
            }
        }
        let plan = plan(&layout, &mut effects)?;
        model.resources.require(4.0 * (layout.size() * model.coefficients.len()) as f64)?;
        let coefficient = |&(trait_index, column): &(usize, usize)| {
            let (part, mut weights) = (&layout.parts[trait_index], vec![0.0; layout.size()]);
            if !part.fixed.kept.contains(&column) {
                let message = "A quantity uses a fixed effect that these records cannot estimate.";
                return Err(Error::refused("response", message));
            }
            weights[part.observations.clone()].copy_from_slice(&part.fixed.estimator(column));
            Ok((trait_index, column, plan.rotate(weights)))
        };
        let coefficients: Vec<_> =
            model.coefficients.iter().map(coefficient).collect::<Result<_>>()?;
        let weights = Vec::from_iter(coefficients.iter().map(|(_, _, weights)| &weights[..]));
        let unseen_covariances = unseen_pairs
            .into_iter()
            .map(|(entry, k, at)| (entry, effects[k].forms(at, &weights)))
            .collect();
        let stand_ins = StandIns::all(&blocks, |k| plan.least_eigenvalue(k) > 0.0);
        Ok(Self {
            blocks,
            layout,
            parameters,
            plan,
            effects,
            coefficients,
            unseen,
            unseen_covariances,
            stand_ins,
        })
    }
}

impl Prepared<'_> {
    pub fn is_iterative(&self) -> bool {
        self.plan.clone().as_iterative().is_some()
    }

    /// The fixed effects that are parameters, from the coefficients of the layout's design.
    pub fn held_estimates(&self, all: &[f64]) -> DVector<f64> {
        let estimate = |&(trait_index, column, _): &(usize, usize, _)| {
            let part = &self.layout.parts[trait_index];
            part.fixed.to_given(&all[part.columns.clone()])[column]
        };
        Vec::from_iter(self.coefficients.iter().map(estimate)).into()
    }
}

/// What some `values` of a coefficient's levels add to the observations.
fn image_of(effect: &Effect, index: usize, layout: &Layout, values: Vec<f64>) -> Vec<f64> {
    let mut image = vec![0.0; layout.size()];
    effect.loadings[index].spread(&values, &mut image);
    image
}

/// Whether a coefficient's effects lie within the fixed ones, so that REML cannot see them.
fn is_within_fixed(block: &Block, effect: &Effect, index: usize, layout: &Layout) -> bool {
    let mut random = Random::new(0);
    let probe = (0..effect.kernel.size()).map(|_| random.uniform() - 0.5).collect();
    let image = image_of(effect, index, layout, effect.kernel.times(probe));
    let part = &layout.parts[block.coefficient(index).0];
    part.fixed.spans(image[part.observations.clone()].to_vec())
}

pub struct Evaluator<'a> {
    pub prepared: Arc<Prepared<'a>>,
    /// With its residuals in the plan's coordinates.
    pub response: Response,
    pub solver: Box<dyn Solver + 'a>,
    pub factorisations: usize,
    /// The points evaluated, latest first; `None` where V is singular.
    known: VecDeque<(Vec<f64>, Option<Evaluation>)>,
    /// At the latest of them, whose factor the solver holds: Py, then the weights of the best
    /// estimate of each fixed effect that is a parameter.
    projected: Mat<f64>,
    /// There too, between the score and the information: each VᵢPy.
    working: Mat<f64>,
    /// There too, if some kernel has parameters.
    effects: Option<Vec<Effect<'a>>>,
    /// The fields that may lose their constants.
    pub centred: Vec<usize>,
    pub reduced: Option<ReducedModel<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(prepared: Arc<Prepared<'a>>, mut response: Response, workers: Workers) -> Self {
        let solver = prepared.plan.clone().solver(workers);
        response.residuals = prepared.plan.rotate(response.residuals);
        let (known, projected) = (VecDeque::new(), Mat::new());
        let has_fields = prepared.blocks.iter().any(|block| block.kernel.field().is_some());
        let effects = has_fields.then(|| prepared.effects.clone());
        Self {
            prepared,
            response,
            solver,
            factorisations: 0,
            known,
            projected,
            working: Mat::new(),
            effects,
            centred: Vec::new(),
            reduced: None,
        }
    }

    /// For the likelihood alone, which under REML is blind to what the fixed effects can fit.
    pub fn centre_fields(&mut self) {
        let Prepared { blocks, effects, layout, coefficients, .. } = &*self.prepared;
        let is_blind = |&k: &usize| {
            let Some(field) = blocks[k].kernel.field() else { return false };
            let by_patch =
                |level| Random::new(field.lattice.first_in_patch(level) as u64).uniform();
            let image =
                image_of(&effects[k], 0, layout, (0..field.lattice.size()).map(by_patch).collect());
            let is_apart = |(.., weights): &(usize, usize, Vec<f64>)| {
                dot(weights, &image).powi(2)
                    <= f64::EPSILON * dot(weights, weights) * dot(&image, &image)
            };
            coefficients.iter().all(is_apart) && layout.parts[0].fixed.spans(image)
        };
        let count = if layout.reml { blocks.len() } else { 0 };
        self.centred = (0..count).filter(is_blind).collect();
    }

    /// With their kernels as they are at the point last factorised.
    pub fn effects(&self) -> &[Effect<'a>] {
        self.effects.as_ref().unwrap_or(&self.prepared.effects)
    }

    /// For the iterative back end: the model that from now on gives all evaluations. Those so far
    /// are forgotten, since the caller may change it.
    pub fn reduced(&mut self) -> Result<&mut ReducedModel<'a>> {
        self.known.clear();
        if self.reduced.is_none() {
            let plan = self.prepared.plan.clone().as_iterative().expect("an iterative plan");
            let model = ReducedModel::new(self.prepared.clone(), &self.response, plan.operator())?;
            self.reduced = Some(model);
        }
        Ok(self.reduced.as_mut().expect("one was made"))
    }

    fn traces(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let mut slopes = Vec::new();
        for (k, trace) in self.solver.traces()?.iter().enumerate() {
            let placed = &self.prepared.parameters.blocks[k];
            slopes.extend(placed.slopes(point, trace));
            if !placed.kernel_entries().is_empty() {
                slopes.extend(self.solver.field_traces(k, &self.covariances(point)[k]));
            }
        }
        Ok(self.seen(slopes.into_iter()))
    }

    pub fn layout(&self) -> &Layout {
        &self.prepared.layout
    }

    pub fn covariances(&self, point: &[f64]) -> Vec<Small> {
        self.prepared.parameters.covariances(point)
    }

    pub fn evaluate(&mut self, point: &[f64], order: Order) -> Result<Option<Evaluation>> {
        let seen = self.seen(point.iter().copied());
        let mut found = match self.short_of_random_walks(&seen) {
            Some((moved, slopes)) => self.evaluate_seen(&moved, order)?.map(|e| e.through(&slopes)),
            None => self.evaluate_seen(&seen, order)?,
        };
        for (entry, unit) in &self.prepared.unseen_covariances {
            let Some(Evaluation { coefficients, slopes, .. }) = &mut found else { break };
            coefficients.covariance += unit * point[*entry];
            slopes
                .iter_mut()
                .for_each(|slopes| slopes.coefficients[*entry].covariance.clone_from(unit));
        }
        Ok(found)
    }

    fn evaluate_seen(&mut self, point: &[f64], order: Order) -> Result<Option<Evaluation>> {
        if !point.iter().all(|entry| entry.is_finite()) || self.is_lost_in_rounding(point) {
            return Ok(None);
        }
        let solvable = self.solvable(point);
        if solvable == point {
            return self.recall(point, order);
        }
        // Rounding there could hide the gain of a fit's last step, which so sets out from the same point.
        let mut sizes = Vec::from_iter(solvable.iter().map(|entry| entry.abs()));
        // A field's correlation counts by its gap from ±1.
        for place in self.prepared.parameters.blocks.iter().flat_map(Placed::kernel_entries) {
            sizes[place] = sizes[place].min((1.0 - sizes[place]).abs());
        }
        let is_beside = |other: &[f64]| {
            other
                .iter()
                .zip(&solvable)
                .zip(&sizes)
                .all(|((a, b), size)| (a - b).abs() <= BESIDE * size)
        };
        let beside =
            self.known.iter().find(|(other, _)| is_beside(other)).map(|(near, _)| near.clone());
        let solvable = beside.unwrap_or(solvable);
        let step: Vec<f64> = point.iter().zip(&solvable).map(|(to, from)| to - from).collect();
        let freedom = self.layout().freedom();
        Ok(self.recall(&solvable, Order::Information)?.map(|there| there.stepped(&step, freedom)))
    }

    fn seen(&self, entries: impl Iterator<Item = f64>) -> Vec<f64> {
        let unseen = &self.prepared.unseen;
        entries.zip(unseen).map(|(entry, &unseen)| if unseen { 0.0 } else { entry }).collect()
    }

    /// A multiple of a known point needs no factorisation, where V is linear.
    fn recall(&mut self, point: &[f64], order: Order) -> Result<Option<Evaluation>> {
        let is_linear = self.prepared.parameters.are_in_entries();
        let multiple = |point: &[f64], other: &[f64]| match is_linear {
            true => multiple(point, other),
            false => (point == other).then_some(1.0),
        };
        let found = self.known.iter().enumerate().find_map(|(age, (other, evaluation))| {
            let enough = evaluation.as_ref().is_none_or(|e| e.order() >= order);
            Some((age, multiple(point, other)?)).filter(|_| enough || age == 0)
        });
        let (age, factor) = match found {
            Some(found) => found,
            None => self.remember(point).map(|()| (0, 1.0))?,
        };
        // Only the latest point can lack anything, and the solver still holds it.
        if let Some(mut evaluation) = self.known[age].1.clone().filter(|e| e.order() < order) {
            let mut slopes = match evaluation.slopes.take() {
                Some(slopes) => slopes,
                None => self.slopes(&self.known[0].0.clone())?,
            };
            if order == Order::Information {
                // An interrupt must not leave the slopes without their vectors.
                self.known[age].1 = Some(evaluation.clone());
                let working = std::mem::replace(&mut self.working, Mat::new());
                slopes.products = symmetric_part(&self.solver.projected_products(working)?);
            }
            self.known[age].1 = Some(Evaluation { slopes: Some(slopes), ..evaluation });
        }
        let freedom = self.layout().freedom();
        Ok(self.known[age].1.clone().map(|evaluation| evaluation.rescaled(factor, freedom)))
    }

    fn remember(&mut self, point: &[f64]) -> Result<()> {
        let Some(reduced) = &self.reduced else { return self.factorise(point).map(drop) };
        watch::checkpoint()?;
        self.known.truncate(REMEMBERED);
        self.known.push_front((point.to_vec(), reduced.evaluate(point)));
        Ok(())
    }

    /// Makes the solver hold this point. Gives Py and the fixed effects, unless V is singular.
    pub fn factorise(&mut self, point: &[f64]) -> Result<Option<(&[f64], Vec<f64>)>> {
        self.factorisations += 1;
        // After an interrupt the solver holds nothing, which this entry says by matching no point.
        self.known.truncate(REMEMBERED);
        self.known.push_front((vec![f64::NAN; point.len()], None));
        let covariances = self.covariances(point);
        let placed = &self.prepared.parameters.blocks;
        for (k, effect) in self.effects.iter_mut().flatten().enumerate() {
            effect.kernel =
                effect.kernel.at(&point[placed[k].kernel_entries()], self.centred.contains(&k));
            effect.kernel.field().inspect(|&field| self.solver.use_field(k, field.clone()));
        }
        let log_det = self.solver.factorise(&covariances)?;
        self.known[0].0 = point.to_vec();
        let Some(log_det) = log_det else { return Ok(None) };

        // If w'y is any unbiased estimate, the best one has the weights w - PVw.
        let Prepared { layout, coefficients: held, .. } = &*self.prepared;
        let y = &self.response.residuals;
        let mut images = Mat::zeros(y.len(), 1 + held.len());
        images.col_as_slice_mut(0).copy_from_slice(y);
        for (j, (.., weights)) in held.iter().enumerate() {
            add_image(self.effects(), &covariances, weights, images.col_as_slice_mut(1 + j));
        }
        self.projected = images.clone();
        let mut fit = self.solver.project(&mut self.projected)?.swap_remove(0);
        for (j, (.., weights)) in held.iter().enumerate() {
            let best = self.projected.col_as_slice_mut(1 + j).iter_mut();
            best.zip(weights).for_each(|(best, weight)| *best = weight - *best);
        }
        add_scaled(&mut fit.coefficients, 1.0, &self.response.coefficients);
        let [best, images] = [&self.projected, &images].map(|all| all.subcols(1, held.len()));
        let coefficients = Coefficients {
            estimates: self.prepared.held_estimates(&fit.coefficients),
            covariance: symmetric_part(&cross_product(best, images, Par::Seq)),
        };
        let (log_det, quadratic, rough) =
            (log_det + layout.log_det, fit.quadratic, self.solver.is_rough());
        let evaluation = Evaluation { log_det, quadratic, coefficients, rough, slopes: None };
        self.known[0].1 = Some(evaluation).filter(|_| (log_det + quadratic).is_finite());
        Ok(Some((self.projected.col_as_slice(0), fit.coefficients)))
    }

    fn slopes(&mut self, point: &[f64]) -> Result<Slopes> {
        let (projected, parameters) = (&self.projected, &self.prepared.parameters);
        let (size, held) = (projected.nrows(), projected.ncols() - 1);
        let (mut working, mut forms) = (Mat::zeros(size, point.len()), Vec::new());
        for (k, (effect, placed)) in self.effects().iter().zip(&parameters.blocks).enumerate() {
            // The change in V is Z(C ⊗ K)Z', where either C or K is a derivative.
            let related = |along: Option<usize>| {
                Vec::from_iter(
                    (0..=held).map(|j| effect.relate_along(projected.col_as_slice(j), along)),
                )
            };
            let of_kernel = (0..placed.kernel_entries().len()).map(|along| {
                let covariance = &self.covariances(point)[k];
                (
                    pairs(placed.rows()).zip(entries(covariance)).collect(),
                    Some(related(Some(along))),
                )
            });
            let plain = related(None);
            for (change, related) in
                placed.changes(point).into_iter().map(|c| (c, None)).chain(of_kernel)
            {
                let (entry, mut images) = (forms.len(), Mat::zeros(size, 1 + held));
                let related = related.as_ref().unwrap_or(&plain).iter().enumerate();
                for (j, related) in related.filter(|_| !self.prepared.unseen[entry]) {
                    effect.spread_mixed(&change, related, images.col_as_slice_mut(j));
                }
                working.col_mut(entry).copy_from(images.col(0));
                forms.push(symmetric_part(&cross_product(
                    projected.as_ref(),
                    images.as_ref(),
                    Par::Seq,
                )));
            }
        }
        self.working = working;
        Ok(Slopes::new(self.traces(point)?, &forms, Small::zeros(0, 0)))
    }
}

fn symmetric_part(matrix: &Mat<f64>) -> Small {
    Small::from_fn(matrix.nrows(), matrix.ncols(), |i, j| 0.5 * (matrix[(i, j)] + matrix[(j, i)]))
}

/// The factor by which `point` is a multiple of `other`, up to rounding.
fn multiple(point: &[f64], other: &[f64]) -> Option<f64> {
    // Nearly every other point fails this test of two entries, which needs no division.
    let last = point.len() - 1;
    let crossed = point[0] * other[last];
    if (crossed - point[last] * other[0]).abs() > 1e-13 * crossed.abs() {
        return None;
    }
    let size = |point: &[f64]| point.iter().map(|value| value.abs()).sum::<f64>();
    let factor = size(point) / size(other);
    let close =
        |(entry, other): (&f64, &f64)| (entry - factor * other).abs() <= 1e-14 * entry.abs();
    (factor > 0.0 && point.iter().zip(other).all(close)).then_some(factor)
}
