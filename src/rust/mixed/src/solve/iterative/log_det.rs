//! Each probe's estimate z' log(V) z of the log determinant, with its exact derivatives.
//!
//! With Lanczos's vectors Q and T = UΘU', the derivative along Vᵢ is the trace of DQ'VᵢQ, where
//! U'DU has the divided differences of log at Θ, weighted by U's first row (Higham 2008, 3.2). D has
//! a low rank, so a few further products give all derivatives.

use super::operator::Variance;
use crate::algebra::add_scaled;
use crate::algebra::krylov::{
    advance, probe, unconverged, GaussRule, Lanczos, Operator, MOST_STEPS,
};
use crate::algebra::small::Small;
use nalgebra::DVector;
use proflik_model::Result;
use std::ops::Range;

/// With an eigenvalue below this share of the mean one, V is taken for singular.
const SINGULAR: f64 = 1e-9;
/// Probes are run in groups whose vectors fit in the memory for this many steps.
const USUAL_STEPS: f64 = 150.0;

/// Per dimension of the operator.
pub struct Probed {
    pub value: f64,
    /// For each block, as `Solver::traces` gives them.
    pub traces: Vec<Small>,
}

/// `tolerance` is the relative error of each. `None` where V is singular.
pub fn probed(
    variance: &Variance,
    probes: Range<usize>,
    tolerance: f64,
) -> Result<Option<Vec<Probed>>> {
    let (resources, size) = (variance.plan.resources, variance.size() as f64);
    let fits = |&width: &usize| resources.holds(USUAL_STEPS * size * width as f64);
    let width = (1..=variance.width()).rfind(fits).unwrap_or(1);
    let mut all = Vec::new();
    for group in Vec::from_iter(probes).chunks(width) {
        let start = |&index| probe(variance, index, variance.plan.layout.reml).keeping_vectors();
        let mut runs = variance.workers.map(group, start)?;
        if !converge(variance, &mut runs, tolerance)? {
            return Ok(None);
        }
        let (values, factors): (Vec<_>, Vec<_>) =
            variance.workers.map(runs, |run| value_and_factor(run, tolerance))?.into_iter().unzip();
        let columns = Vec::from_iter(factors.iter().flatten().map(|column| &column[..]));
        let mut forms = variance.forms(&columns)?.into_iter();
        for (value, factor) in values.into_iter().zip(&factors) {
            let add = |sums: Vec<Small>, forms: Vec<Small>| {
                sums.into_iter().zip(forms).map(|(sum, form)| sum + form).collect()
            };
            let traces = forms.by_ref().take(factor.len()).reduce(add).expect("a column");
            all.push(Probed { value, traces });
        }
    }
    Ok(Some(all))
}

/// Each run stops by itself, so the grouping changes nothing. False if V is singular.
fn converge(variance: &Variance, runs: &mut [Lanczos], tolerance: f64) -> Result<bool> {
    let mut open = Vec::from_iter(runs);
    for step in 1..=MOST_STEPS {
        variance.plan.resources.require((step * open.len() * variance.size()) as f64)?;
        advance(variance, open.iter_mut().map(|run| &mut **run))?;
        let residual = |run: &Lanczos| {
            let recurrence = run.recurrence();
            recurrence.squared_residual(-SINGULAR * recurrence.diagonal[0], 1.0)
        };
        if open.iter().any(|run| residual(run).is_none()) {
            return Ok(false);
        }
        open.retain(|run| residual(run) > Some(tolerance));
        if open.is_empty() {
            return Ok(true);
        }
    }
    Err(unconverged())
}

/// The factor has the columns of QC, where D = CC'.
fn value_and_factor(run: Lanczos, tolerance: f64) -> (f64, Vec<Vec<f64>>) {
    let rule = run.recurrence().rule();
    let combine = |column: DVector<f64>| {
        let weights = &rule.vectors * faer::ColRef::from_slice(column.as_slice());
        let mut sum = vec![0.0; run.vectors[0].len()];
        run.vectors
            .iter()
            .zip(weights.iter())
            .for_each(|(vector, &w)| add_scaled(&mut sum, w, vector));
        sum
    };
    let value = rule.points().map(|(node, weight)| weight * node.ln()).sum();
    (value, derivative_factor(&rule, tolerance).into_iter().map(combine).collect())
}

/// Cholesky's factor of U'DU, with pivots, cut where the rest is that share of the whole.
fn derivative_factor(rule: &GaussRule, tolerance: f64) -> Vec<DVector<f64>> {
    let (nodes, first, size) = (&rule.nodes, rule.vectors.row(0), rule.nodes.len());
    let entry = |a: usize, b: usize| {
        let (low, gap) = (nodes[a].min(nodes[b]), (nodes[a] - nodes[b]).abs());
        first[a] * first[b] * if gap > 0.0 { (gap / low).ln_1p() / gap } else { low.recip() }
    };
    let mut left = DVector::from_fn(size, |a, _| entry(a, a));
    let mut columns: Vec<DVector<f64>> = Vec::new();
    loop {
        let (pivot, share) = left.component_mul(&DVector::from_column_slice(nodes)).argmax();
        if share < tolerance {
            return columns;
        }
        let mut column = DVector::from_fn(size, |a, _| entry(a, pivot));
        columns.iter().for_each(|earlier| column.axpy(-earlier[pivot], earlier, 1.0));
        column /= left[pivot].sqrt();
        left -= column.component_mul(&column);
        columns.push(column);
    }
}
