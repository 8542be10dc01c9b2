//! The score of all pairs of records, and its variance, from products with the kernels alone.
//!
//! With the residuals z and their slopes Q, the products zz' have the mean M + Σ hB over the terms.
//! Here M leaves what the fixed effects do not fit, h is a term's share of the variance, and B is
//! M(QKQ - D)M. The diagonal D takes out each record's product with itself.

use super::marginal::Marginal;
use crate::algebra::small::{map_eigenvalues, Small};
use crate::algebra::sparse::Sparse;
use crate::algebra::{add_scaled, dot};
use crate::kernel::genotypes::Digits;
use crate::resources::{Resources, Workers};
use crate::spec::block::Block;
use crate::spec::products::Loading;
use nalgebra::DVector;
use proflik_model::{Error, Random, Result};

/// The traces are exact if that takes no more operations than this.
const AFFORDABLE: f64 = 1e10;
/// Otherwise this many probes keep their error below a tenth of a standard error.
const PROBES: usize = 100;
/// The vectors that are held at a time.
const BATCH: usize = 128;
/// The score is of first order in the correlations. It is refused for a pair that stands out by
/// this many standard deviations of the markers' noise, and is at least second-degree relatives.
/// From the second of these correlations, any pair is.
const OUTSTANDING: f64 = 7.5;
const CLOSE: [f64; 2] = [0.177, 0.7];
/// The standard deviation of a normal law, over its median absolute value.
const PER_MEDIAN: f64 = 1.4826;
/// The score has no variance along an eigenvalue below this share of the greatest.
const SINGULAR: f64 = 1e-10;

struct Term<'t> {
    block: &'t Block<'t>,
    marginal: &'t Marginal,
    workers: &'t Workers,
    /// QZ and D.
    sloped: Loading,
    diagonal: Vec<f64>,
}

impl Term<'_> {
    /// K times each vector over the records, with `loading` on both sides.
    fn related(&self, vectors: &[Vec<f64>], loading: &Loading) -> Result<Vec<Vec<f64>>> {
        let gathered = Vec::from_iter(vectors.iter().map(|vector| loading.gather(vector)));
        let products = self.block.kernel.times_each(&gathered, Digits::Single, self.workers)?;
        let spread = |product: Vec<f64>| {
            let mut all = vec![0.0; self.diagonal.len()];
            loading.spread(&product, &mut all);
            all
        };
        Ok(products.into_iter().map(spread).collect())
    }

    /// B times each of some vectors that M leaves as they are.
    fn times(&self, vectors: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
        let mut products = self.related(vectors, &self.sloped)?;
        for (product, vector) in products.iter_mut().zip(vectors) {
            (0..vector.len()).for_each(|i| product[i] -= self.diagonal[i] * vector[i]);
            self.marginal.fixed.remove_from(product);
        }
        Ok(products)
    }

    /// D is the diagonal of MQKQM over that of M, so that B has no trace.
    fn find_diagonal(&mut self) -> Result<()> {
        let Marginal { fixed, shares, .. } = self.marginal;
        let (mut diagonal, kernel) = (self.diagonal.clone(), &self.block.kernel);
        self.sloped
            .transposed
            .triplets()
            .for_each(|(level, i, q)| diagonal[i] = q * q * kernel.diagonal[level]);
        for batch in Vec::from_iter(0..fixed.rank()).chunks(BATCH) {
            let basis = Vec::from_iter(batch.iter().map(|&j| fixed.orthonormal(j)));
            for (column, product) in basis.iter().zip(self.related(&basis, &self.sloped)?) {
                let mut left = product.clone();
                fixed.remove_from(&mut left);
                for (i, entry) in column.iter().enumerate() {
                    diagonal[i] -= entry * (product[i] + left[i]);
                }
            }
        }
        self.diagonal = diagonal.iter().zip(shares).map(|(entry, share)| entry / share).collect();
        Ok(())
    }

    /// The records that are likeliest to have a close relative. The records are dealt at random into
    /// groups, each with a sign, and a relative stands out in the sum of one's relationships with its
    /// group. It is lost in that sum only where the distant pairs far outweigh it in the score too.
    fn suspects(&self) -> Result<Vec<usize>> {
        let (count, kernel, mut random) = (self.diagonal.len(), &self.block.kernel, Random::new(1));
        let dealt = Vec::from_iter((0..count).map(|_| (random.uniform() * PROBES as f64) as usize));
        let mut groups = vec![vec![0.0; count]; PROBES];
        for (i, group) in dealt.into_iter().enumerate() {
            groups[group % PROBES][i] = (random.uniform() - 0.5).signum();
        }
        let sums = self.related(&groups, &loading(self.block, &vec![1.0; count]))?;
        let prominence = |i: usize| {
            let own = kernel.level(0, i).map_or(0.0, |level| kernel.diagonal[level]);
            let squares = sums.iter().zip(&groups).map(|(sum, of)| (sum[i] - own * of[i]).powi(2));
            let (most, total) = squares.fold((0.0, 0.0), |(m, t), s| (s.max(m), t + s));
            // Among the barely related, a sum counts by its size too.
            most / (total + CLOSE[0].powi(2) * own * own).max(f64::MIN_POSITIVE)
        };
        let mut ranked = Vec::from_iter((0..count).map(|i| (prominence(i), i)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.into_iter().take(PROBES).map(|(_, i)| i).collect())
    }

    /// Looks at the relatives of some records.
    fn check_distant(&self, records: &[usize]) -> Result<()> {
        let (count, mean) = (self.diagonal.len(), self.block.kernel.mean_diagonal);
        let columns = self.related(
            &Vec::from_iter(records.iter().map(|&i| unit(i, count))),
            &loading(self.block, &vec![1.0; count]),
        )?;
        for (&record, mut column) in records.iter().zip(columns) {
            column[record] = 0.0;
            let (other, closest) =
                column.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).expect("a record");
            let correlation = closest / mean;
            if correlation > CLOSE[0] {
                let median = column
                    .select_nth_unstable_by(count / 2, |a, b| a.abs().total_cmp(&b.abs()))
                    .1
                    .abs();
                if correlation > (OUTSTANDING * PER_MEDIAN * median / mean).min(CLOSE[1]) {
                    return Err(close_relatives([record, other], correlation));
                }
            }
        }
        Ok(())
    }
}

/// A block's Z, with each record's row times its weight.
fn loading(block: &Block, weights: &[f64]) -> Loading {
    let transposed = Sparse::build(block.kernel.size(), weights.len(), |record, column| {
        column.add_all(block.kernel.level(0, record).map(|level| (level, weights[record])));
    });
    Loading::new(0..weights.len(), transposed)
}

fn close_relatives(records: [usize; 2], correlation: f64) -> Error {
    let message = format!(
        "`prevalence` is for distant relatives, but records {} and {} of those used have a relationship of \
         {correlation:.2}. Keep one of each such pair, and fit shared groups as fixed effects. For families, use \
         `proband`, or no `prevalence` if they were not chosen by their outcomes.",
        records[0] + 1,
        records[1] + 1
    );
    Error::refused("relatives", message)
}

fn unit(index: usize, size: usize) -> Vec<f64> {
    (0..size).map(|i| f64::from(i == index)).collect()
}

pub struct PairScore {
    /// z'Bz for each term.
    observed: DVector<f64>,
    /// The traces of the products of each B, then of each B times each B, with their transposes.
    traces: Small,
}

impl PairScore {
    pub fn new(blocks: &[Block], marginal: &Marginal, resources: Resources) -> Result<Self> {
        let (count, size) = (marginal.slopes.len(), blocks.len());
        resources.require((BATCH * count * (size * size + size + 3)) as f64)?;
        let workers = &resources.workers(count);
        let cost =
            (size + 2) as f64 * blocks.iter().map(|block| block.kernel.product_cost()).sum::<f64>();
        let is_exact = count as f64 * cost <= AFFORDABLE || count <= PROBES;
        let vectors = if is_exact { count } else { PROBES };
        let chosen = Vec::from_iter((0..vectors).map(|k| k * count / vectors));
        let mut terms = Vec::new();
        for block in blocks {
            let mut term = Term {
                block,
                marginal,
                workers,
                sloped: loading(block, &marginal.slopes),
                diagonal: vec![0.0; count],
            };
            let suspects = if is_exact { chosen.clone() } else { term.suspects()? };
            suspects.chunks(BATCH).try_for_each(|records| term.check_distant(records))?;
            term.find_diagonal()?;
            terms.push(term);
        }
        let (mut random, mut observed) = (Random::new(0), DVector::zeros(size));
        let mut traces = Small::zeros(size + size * size, size + size * size);
        for batch in chosen.chunks(BATCH) {
            let mut signs = || {
                (0..count)
                    .map(|_| (random.uniform() - 0.5).signum() / (PROBES as f64).sqrt())
                    .collect()
            };
            let mut probes =
                Vec::from_iter(
                    batch.iter().map(|&i| if is_exact { unit(i, count) } else { signs() }),
                );
            probes.push(marginal.residuals.clone());
            probes.iter_mut().for_each(|probe| drop(marginal.fixed.remove_from(probe)));
            let mut images = Vec::new();
            for (k, term) in terms.iter().enumerate() {
                images.push(term.times(&probes)?);
                observed[k] =
                    dot(&images[k].pop().expect("the residuals' image"), &probes[batch.len()]);
            }
            for (k, term) in (0..size).flat_map(|k| terms.iter().map(move |term| (k, term))) {
                images.push(term.times(&images[k])?);
            }
            let product = |a: usize, b: usize| {
                images[a].iter().zip(&images[b]).map(|(a, b)| dot(a, b)).sum::<f64>()
            };
            add_scaled(
                traces.as_mut_slice(),
                1.0,
                Small::from_fn(images.len(), images.len(), product).as_slice(),
            );
        }
        match traces.trace() > 0.0 {
            true => Ok(Self { observed, traces }),
            false => Err(Error::refused(
                "relatives",
                "`prevalence` needs people who are related, if distantly.",
            )),
        }
    }

    /// The score's squared length in its standard deviations, where the terms have these shares.
    pub fn statistic(&self, shares: &[f64]) -> f64 {
        let size = shares.len();
        let score = &self.observed
            - self.traces.view((0, 0), (size, size)) * DVector::from_column_slice(shares);
        // Each column makes (I + Σ hB)B of one term.
        let weights =
            Small::from_fn(self.traces.nrows(), size, |row, k| match row.checked_sub(size) {
                None => f64::from(row == k),
                Some(row) => f64::from(row / size == k) * shares[row % size],
            });
        let variance = weights.tr_mul(&(&self.traces * &weights)) * 2.0;
        let least = SINGULAR * variance.amax();
        score.dot(
            &(map_eigenvalues(&variance, |value| f64::from(value > least) / value.max(least))
                * &score),
        )
    }
}
