//! The likelihood and its derivatives in the (co)variances, on either back end.
//!
//! A point θ lists each effect's entries in the order of `pairs`. V is linear in it, and Vᵢ is the
//! derivative along its i-th entry.

use super::evaluation::{Evaluation, Slopes};
use super::kernel::Kernel;
use super::layout::{Layout, Response};
use super::solver::{Plan, Solver};
use super::square::{pairs, Square};
use crate::algebra::{add_scaled, cross_product, dot};
use crate::resources::Workers;
use faer::{Mat, Par};
use proflik_model::Result;
use std::collections::VecDeque;
use std::sync::Arc;

/// The equations lose digits as the residual vanishes. They are solved where it is at least this
/// share of an effect that can stand in for it, and the rest of the way is a Taylor step.
const LEAST_RESIDUAL: f64 = 1e-5;
/// That step is also no more than this share of the least eigenvalue of V.
const LONGEST_STEP: f64 = 1e-3;
/// Beside an effect this many times larger, rounding is worse, and the step is lengthened.
const DWARFING: f64 = 100.0;
const MOST_LENGTHENING: f64 = 30.0;
const REMEMBERED: usize = 256;

/// All that traits with the same records share.
pub struct Prepared<'a> {
    pub kernels: Arc<[Kernel<'a>]>,
    pub layout: Layout,
    pub plan: Arc<dyn Plan>,
}

pub struct Evaluator<'a> {
    pub prepared: Arc<Prepared<'a>>,
    pub response: Response,
    pub solver: Box<dyn Solver>,
    pub factorisations: usize,
    /// The entries that have no effect. They are taken as 0, since large ones would add rounding.
    unseen: Vec<bool>,
    /// The points evaluated, latest first; `None` where V is singular.
    known: VecDeque<(Vec<f64>, Option<Evaluation>)>,
    /// Py at the latest of them, whose factor the solver holds.
    projected: Mat<f64>,
}

impl<'a> Evaluator<'a> {
    pub fn new(prepared: Arc<Prepared<'a>>, response: Response, workers: Workers) -> Self {
        let solver = prepared.plan.clone().solver(workers);
        let (known, projected) = (VecDeque::new(), Mat::new());
        let Prepared { kernels, layout, .. } = &*prepared;
        let entries =
            |blind: Vec<bool>| pairs(blind.len()).iter().map(move |&(a, b)| blind[a] || blind[b]);
        let unseen =
            kernels.iter().map(|kernel| layout.is_blind_to(kernel)).flat_map(entries).collect();
        Self { prepared, response, solver, factorisations: 0, unseen, known, projected }
    }

    pub fn layout(&self) -> &Layout {
        &self.prepared.layout
    }

    pub fn covariances(&self, point: &[f64]) -> Vec<Square> {
        point.chunks(pairs(self.layout().traits()).len()).map(Square::symmetric).collect()
    }

    pub fn point(&self, covariances: &[Square]) -> Vec<f64> {
        let pairs = pairs(self.layout().traits());
        covariances.iter().flat_map(|own| pairs.iter().map(|&pair| own[pair])).collect()
    }

    /// The point itself, or the nearest one with as much residual as the back end needs.
    pub fn solvable(&self, point: &[f64]) -> Vec<f64> {
        let mut covariances = self.covariances(point);
        let (residual, effects) = covariances.split_last_mut().expect("a residual");
        let (kernels, traits) = (&self.prepared.kernels, self.layout().traits());
        let size =
            |effect: usize, own: usize| effects[effect][(own, own)] * kernels[effect].mean_diagonal;
        let floors = effects.iter().enumerate().map(|(effect, &covariance)| {
            let most = LEAST_RESIDUAL * kernels[effect].mean_diagonal;
            let share = most.min(LONGEST_STEP * self.prepared.plan.least_eigenvalue(effect));
            let others =
                (0..effects.len()).flat_map(|other| (0..traits).map(move |own| (other, own)));
            let dwarfed =
                others.map(|(other, own)| size(other, own) / size(effect, own) / DWARFING);
            covariance * (share * dwarfed.fold(1.0, f64::max).min(MOST_LENGTHENING))
        });
        *residual = *residual + residual.shortfall(floors.sum(), traits);
        self.point(&covariances)
    }

    pub fn evaluate(&mut self, point: &[f64], with_slopes: bool) -> Result<Option<Evaluation>> {
        let point = &self.seen(point.iter().copied())[..];
        let solvable = self.solvable(point);
        if solvable == point {
            return self.recall(point, with_slopes);
        }
        let step: Vec<f64> = point.iter().zip(&solvable).map(|(to, from)| to - from).collect();
        let freedom = self.layout().freedom();
        Ok(self.recall(&solvable, true)?.map(|there| there.stepped(&step, freedom)))
    }

    fn seen(&self, entries: impl Iterator<Item = f64>) -> Vec<f64> {
        entries.zip(&self.unseen).map(|(entry, &unseen)| if unseen { 0.0 } else { entry }).collect()
    }

    /// A multiple of a known point needs no factorisation.
    fn recall(&mut self, point: &[f64], with_slopes: bool) -> Result<Option<Evaluation>> {
        let found = self.known.iter().enumerate().find_map(|(age, (other, evaluation))| {
            let enough = evaluation.as_ref().is_none_or(|e| e.slopes.is_some() || !with_slopes);
            Some((age, multiple(point, other)?)).filter(|_| enough || age == 0)
        });
        let (age, factor) = match found {
            Some(found) => found,
            None => self.factorise(point).map(|_| (0, 1.0))?,
        };
        if with_slopes && self.known[age].1.as_ref().is_some_and(|e| e.slopes.is_none()) {
            let slopes = Some(self.slopes()?);
            self.known[age].1.iter_mut().for_each(|own| own.slopes.clone_from(&slopes));
        }
        let freedom = self.layout().freedom();
        Ok(self.known[age].1.clone().map(|evaluation| evaluation.rescaled(factor, freedom)))
    }

    /// Makes the solver hold this point. Gives Py and the fixed effects, unless V is singular.
    pub fn factorise(&mut self, point: &[f64]) -> Result<Option<(&[f64], Vec<f64>)>> {
        self.factorisations += 1;
        // After an interrupt the solver holds nothing, which this entry says by matching no point.
        self.known.truncate(REMEMBERED);
        self.known.push_front((vec![f64::NAN; point.len()], None));
        let log_det = self.solver.factorise(&self.covariances(point))?;
        self.known[0].0 = point.to_vec();
        let Some(log_det) = log_det else { return Ok(None) };
        let y = &self.response.residuals;
        self.projected = Mat::from_fn(y.len(), 1, |i, _| y[i]);
        let mut fit = self.solver.project(&mut self.projected).remove(0);
        let (log_det, quadratic) = (log_det + self.layout().log_det, fit.quadratic);
        let evaluation =
            Evaluation { log_det, quadratic, rough: self.solver.is_rough(), slopes: None };
        self.known[0].1 = Some(evaluation).filter(|_| (log_det + quadratic).is_finite());
        add_scaled(&mut fit.coefficients, 1.0, &self.response.coefficients);
        Ok(Some((self.projected.col_as_slice(0), fit.coefficients)))
    }

    fn slopes(&mut self) -> Result<Slopes> {
        let Prepared { kernels, layout, .. } = &*self.prepared;
        let (pairs, projected) = (pairs(layout.traits()), self.projected.col_as_slice(0));
        let mut working = Mat::zeros(layout.size(), kernels.len() * pairs.len());
        for (effect, kernel) in kernels.iter().enumerate() {
            let related: Vec<_> =
                layout.parts.iter().map(|p| p.relate(kernel, projected)).collect();
            for (index, &(a, b)) in pairs.iter().enumerate() {
                if self.unseen[effect * pairs.len() + index] {
                    continue;
                }
                let column = working.col_as_slice_mut(effect * pairs.len() + index);
                layout.parts[a].spread(kernel, 1.0, &related[b], column);
                if a != b {
                    layout.parts[b].spread(kernel, 1.0, &related[a], column);
                }
            }
        }
        let squares =
            (0..working.ncols()).map(|i| dot(working.col_as_slice(i), projected)).collect();
        let mut solved = working.clone();
        self.solver.project(&mut solved);
        let products = cross_product(working.as_ref(), solved.as_ref(), Par::Seq);
        let products = 0.5 * (&products + products.transpose());
        let entry = |d: Square, a, b| if a == b { d[(a, a)] } else { d[(a, b)] + d[(b, a)] };
        let traces = self.solver.traces()?.into_iter();
        let traces =
            self.seen(traces.flat_map(|d| pairs.iter().map(move |&(a, b)| entry(d, a, b))));
        Ok(Slopes { traces, squares, products })
    }
}

/// The factor by which `point` is a multiple of `other`, up to rounding.
fn multiple(point: &[f64], other: &[f64]) -> Option<f64> {
    let size = |point: &[f64]| point.iter().map(|value| value.abs()).sum::<f64>();
    let factor = size(point) / size(other);
    let close = |(own, other): (&f64, &f64)| (own - factor * other).abs() <= 1e-14 * own.abs();
    (factor > 0.0 && point.iter().zip(other).all(close)).then_some(factor)
}
