//! The points at which a back end that needs inverses can work. From there to a point where the
//! residual vanishes, or where a field is singular, the evaluator takes a Taylor step.

use super::evaluator::{Evaluator, Prepared};
use crate::algebra::small::Small;
use crate::spec::block::{raise_residual, total_of, Block};

/// The equations lose digits as the residual vanishes. They are solved where it is at least this
/// share of an effect that can stand in for it, and the rest of the way is a Taylor step.
const LEAST_RESIDUAL: f64 = 1e-5;
/// That step is also no more than this share of the least eigenvalue of V.
const LONGEST_STEP: f64 = 1e-3;
/// Beside an effect this many times larger, rounding is worse, and the step is lengthened.
const DWARFING: f64 = 100.0;
const MOST_LENGTHENING: f64 = 30.0;
/// A field's inverse has entries as large as the reciprocal of the gap between ρ and ±1. It is taken
/// with at least this gap.
const LEAST_GAP: f64 = 1e-5;
/// To keep the step short, the gap narrows in proportion where a field has over this many times the
/// records' variance, and where an axis is longer than the next.
const LARGE_FIELD: f64 = 10.0;
const LONG_AXIS: f64 = 100.0;
/// Where the gaps of a field's axes multiply to less than this, the equations have lost their digits.
const LEAST_GAPS: f64 = 1e-15;

/// A block of the residual, and the blocks that together can stand in for it, each with the share of
/// its records that it covers.
pub struct StandIns {
    residual: usize,
    blocks: Vec<(usize, f64)>,
}

impl StandIns {
    /// `is_regular` tells whether a block's kernel is.
    pub fn all(blocks: &[Block], is_regular: impl Fn(usize) -> bool) -> Vec<Self> {
        let regular = (0..blocks.len()).filter(|&k| is_regular(k));
        let separated =
            Vec::from_iter(regular.filter_map(|k| Some((k, blocks[k].separated_records()?))));
        let mut is_covered = vec![false; blocks[0].kernel.records()];
        separated.iter().flat_map(|block| &block.1).for_each(|&record| is_covered[record] = true);
        let of_residual = |residual: usize| {
            let is_within = |record: &usize| blocks[residual].columns[0].value(*record) != 0.0;
            let mut records = (0..is_covered.len()).filter(is_within);
            let count = records.clone().count() as f64;
            let share = |(k, records): &(usize, Vec<usize>)| {
                (*k, records.iter().copied().filter(is_within).count() as f64 / count)
            };
            let blocks = separated.iter().map(share).filter(|block| block.1 > 0.0);
            records
                .all(|record| is_covered[record])
                .then(|| Self { residual, blocks: blocks.collect() })
        };
        (0..blocks.len()).filter(|&k| blocks[k].is_residual).filter_map(of_residual).collect()
    }
}

impl Evaluator<'_> {
    /// The point with each field's correlations as far from ±1 as the back end needs, and the least
    /// product of a field's gaps there.
    fn with_gaps(&self, point: &[f64]) -> (Vec<f64>, f64) {
        let Prepared { blocks, plan, parameters, .. } = &*self.prepared;
        let (mut point, mut least) = (point.to_vec(), 1.0_f64);
        for (block, placed) in blocks.iter().zip(&parameters.blocks) {
            let Some(field) = block.kernel.field().filter(|_| plan.needs_inverses()) else {
                continue;
            };
            let variance = point[placed.entries.start] * block.weight(0);
            let (narrowing, mut gaps) =
                ((LARGE_FIELD * self.response.total[0] / variance).min(1.0), 1.0);
            for (rho, lags) in point[placed.kernel_entries()].iter_mut().zip(&field.lattice.lags) {
                let gap = LEAST_GAP * narrowing * (LONG_AXIS / lags.longest).min(1.0);
                *rho = rho.clamp(gap - 1.0, 1.0 - gap);
                gaps *= lags.gap(*rho);
            }
            least = least.min(gaps);
        }
        (point, least)
    }

    /// Whether a field has come so near a random walk that the back end cannot follow it.
    pub fn is_lost_in_rounding(&self, point: &[f64]) -> bool {
        self.with_gaps(point).1 < LEAST_GAPS
    }

    /// The point itself, or the nearest one at which the back end can work.
    pub fn solvable(&self, point: &[f64]) -> Vec<f64> {
        let Prepared { blocks, plan, layout, parameters, stand_ins, .. } = &*self.prepared;
        let point = self.with_gaps(point).0;
        if stand_ins.is_empty() {
            return point;
        }
        let (mut covariances, traits) = (self.covariances(&point), layout.traits());
        let all = total_of(blocks, &covariances, traits, |k| !blocks[k].is_residual);
        let none = Small::zeros(traits, traits);
        for StandIns { residual, blocks: standing } in stand_ins {
            let floor = standing.iter().fold(none.clone(), |floor, &(k, share)| {
                let contribution = blocks[k].contribution(&covariances[k], traits);
                let least = match blocks[k].kernel.field() {
                    Some(field) => {
                        field.least_eigenvalue(&point[parameters.blocks[k].kernel_entries()])
                    }
                    None => plan.least_eigenvalue(k) / blocks[k].kernel.mean_diagonal,
                };
                let dwarfed =
                    blocks[k].traits.iter().map(|&t| all[(t, t)] / contribution[(t, t)] / DWARFING);
                let lengthening = dwarfed.fold(1.0, f64::max).min(MOST_LENGTHENING);
                floor
                    + contribution
                        * (share * LEAST_RESIDUAL.min(LONGEST_STEP * least) * lengthening)
            });
            raise_residual(blocks, &mut covariances, &none, &floor, |k| k == *residual);
        }
        parameters.point_of(&covariances, Some(&point))
    }
}
