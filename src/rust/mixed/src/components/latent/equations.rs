//! The posterior from the sparse mixed-model equations, in the scaled effects of the Gaussian ones.

use super::posterior::Posterior;
use super::relatives::{Reach, Relatives};
use crate::components::block::Block;
use crate::components::equations::Prior;
use crate::components::small::{map_eigenvalues, Small};
use crate::resources::{Resources, Workers};
use crate::sparse::{fill_reducing_order, Factor, Pivots, Sparse, Structure, DOUBLES_PER_ENTRY};
use faer::Mat;
use proflik_model::{watch, Error, Result};

/// A pair's covariance needs its place in the factor. These are tried in turn, until the pairs and
/// their factor are affordable. The last is always taken.
const REACHES: [Reach; 4] = [
    Reach { distance: 3, crowd: 60 },
    Reach { distance: 2, crowd: 20 },
    Reach { distance: 2, crowd: 6 },
    Reach { distance: 1, crowd: 20 },
];
const AFFORDABLE_PAIRS: f64 = 2e5;
/// A factor is affordable with this many entries over the square of the number of effects, since
/// more of those need many more points, or with this many times the entries of the plain one.
const AFFORDABLE_ENTRIES: f64 = 1e6;
const AFFORDABLE_GROWTH: f64 = 3.0;

/// An analysed pattern, with the positions in its factor of what is added or read.
struct Pattern {
    structure: Structure,
    column_of: Vec<u32>,
    prior: Vec<(usize, f64)>,
    /// For each record, the lower triangle among its equations.
    records: Vec<usize>,
}

impl Pattern {
    fn new(
        graph: &Sparse,
        precision: &Sparse,
        rows: &Sparse,
        resources: Resources,
    ) -> Result<Self> {
        let order = fill_reducing_order(graph, graph.width(), resources)?;
        let admit = |entries| resources.require(DOUBLES_PER_ENTRY * entries);
        let (structure, column_of) = Structure::analyse(graph, &order, order.len(), admit)?;
        let mut pattern = Self { structure, column_of, prior: Vec::new(), records: Vec::new() };
        for (i, j, value) in precision.triplets().filter(|(i, j, _)| i >= j) {
            pattern.prior.push((pattern.position(i as u32, j as u32), value));
        }
        for own in (0..rows.width()).map(|record| rows.rows(record)) {
            for (a, b) in (0..own.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                pattern.records.push(pattern.position(own[a], own[b]));
            }
        }
        Ok(pattern)
    }

    fn position(&self, i: u32, j: u32) -> usize {
        let [i, j] = [i, j].map(|equation| self.column_of[equation as usize] as usize);
        self.structure.position(i, j)
    }
}

/// The random blocks, as loadings on independent sets of equations.
pub struct Loadings<'a> {
    blocks: Vec<Block<'a>>,
    priors: Vec<Prior>,
    /// For each block through a supplied matrix, its root with a column for each level.
    roots: Vec<Option<Sparse>>,
    records: usize,
}

impl<'a> Loadings<'a> {
    pub fn new(blocks: Vec<Block<'a>>, records: usize, resources: Resources) -> Result<Self> {
        let priors = blocks.iter().map(|block| Prior::new(&block.kernel, false, resources));
        let priors: Vec<Prior> = priors.collect::<Result<_>>()?;
        let roots = priors.iter().map(|own| own.loading.as_ref().map(Sparse::transpose)).collect();
        Ok(Self { blocks, priors, roots, records })
    }

    pub fn blocks(&self) -> &[Block<'a>] {
        &self.blocks
    }

    /// Equations by records, given a root of each covariance. The pattern is the same for all.
    fn rows(&self, factors: &[Small]) -> Sparse {
        let size = self.blocks.iter().map(|own| own.size() * own.kernel.size()).sum();
        Sparse::build(size, self.records, |record, entries| {
            let mut first = 0;
            for ((block, factor), root) in self.blocks.iter().zip(factors).zip(&self.roots) {
                for part in 0..block.size() {
                    for (index, column) in block.columns.iter().enumerate() {
                        let Some(level) = block.kernel.level(column.member, record) else {
                            continue;
                        };
                        let weight = column.value(record) * factor[(index, part)];
                        match root {
                            None => entries.add(first + level, weight),
                            Some(root) => entries
                                .add_all(root.column(level).map(|(i, t)| (first + i, t * weight))),
                        }
                    }
                    first += block.kernel.size();
                }
            }
        })
    }

    fn pattern(&self) -> Sparse {
        self.rows(&Vec::from_iter(
            self.blocks.iter().map(|own| Small::zeros(own.size(), own.size())),
        ))
    }

    /// The products that one pass over the records takes.
    pub fn products(&self) -> f64 {
        let rows = self.pattern();
        (0..self.records).map(|record| (rows.rows(record).len() as f64).powi(2) / 2.0).sum()
    }
}

pub struct EquationPlan<'a> {
    loadings: Loadings<'a>,
    log_det: f64,
    plain: Pattern,
    /// The pattern that has the pairs too, unless the plain one has.
    wide: Option<Pattern>,
    pairs: Vec<(u32, u32)>,
    /// For each pair, the first record's equations by the second's.
    positions: Vec<usize>,
    omitted_share: f64,
}

impl<'a> EquationPlan<'a> {
    pub fn new(loadings: Loadings<'a>, resources: Resources) -> Result<Self> {
        watch::progress("ordering the equations", 0.0)?;
        resources.require(6.0 * loadings.products() + 60.0 * loadings.records as f64)?;
        let each = || loadings.blocks.iter().zip(&loadings.priors);
        let precisions = each().flat_map(|(own, prior)| vec![prior.precision.clone(); own.size()]);
        let precision = Sparse::block_diagonal(&Vec::from_iter(precisions));
        let log_det = each().map(|(own, prior)| own.size() as f64 * prior.log_det).sum();
        let (rows, records) = (loadings.pattern(), loadings.records);
        let columns = rows.transpose();
        let graph = Sparse::sum(&[&precision, &rows.product(&columns)?]);
        let plain = Pattern::new(&graph, &precision, &rows, resources)?;

        let relatives = Relatives::new(&loadings.blocks, records)?;
        let effects: usize = loadings.blocks.iter().map(Block::size).sum();
        let entries = (AFFORDABLE_ENTRIES / effects.pow(2) as f64)
            .max(AFFORDABLE_GROWTH * plain.structure.length() as f64);
        let widen = |reach: Reach, is_last: bool| {
            let (count, omitted_share) = relatives.count(reach);
            if count > AFFORDABLE_PAIRS && !is_last {
                return Ok(None);
            }
            let pairs = relatives.pairs(reach);
            let mut next = pairs.iter().peekable();
            let later = Sparse::build(records, records, |i, column| {
                while let Some(pair) = next.next_if(|pair| pair.0 as usize == i) {
                    column.add(pair.1 as usize, 0.0);
                }
            });
            let half = rows.product(&later)?.product(&columns)?;
            let wider = Sparse::sum(&[&graph, &half, &half.transpose()]);
            if wider.entries() == graph.entries() {
                return Ok(Some((pairs, None, omitted_share)));
            }
            let allowed =
                if is_last { resources } else { resources.within(DOUBLES_PER_ENTRY * entries) };
            match Pattern::new(&wider, &precision, &rows, allowed) {
                Err(Error::Refused { kind: "memory", .. }) if !is_last => Ok(None),
                wide => wide.map(|wide| Some((pairs, Some(wide), omitted_share))),
            }
        };
        let mut tried = (1..).zip(REACHES).map(|(k, reach)| widen(reach, k == REACHES.len()));
        let (pairs, wide, omitted_share) =
            tried.find_map(Result::transpose).expect("the last reach")?;
        let (pattern, mut positions) = (wide.as_ref().unwrap_or(&plain), Vec::new());
        for &(i, j) in &pairs {
            for &a in rows.rows(i as usize) {
                positions.extend(rows.rows(j as usize).iter().map(|&b| pattern.position(a, b)));
            }
        }
        Ok(Self { loadings, log_det, plain, wide, pairs, positions, omitted_share })
    }
}

impl Resources {
    fn within(self, doubles: f64) -> Self {
        Self { memory: self.memory.min(8.0 * doubles / f64::from(1 << 30)), ..self }
    }
}

#[derive(Default)]
struct Inverted {
    factor: Factor,
    inverse: Vec<f64>,
}

pub struct EquationPosterior<'p, 'a> {
    plan: &'p EquationPlan<'a>,
    workers: Workers,
    rows: Sparse,
    /// The products of each record's loadings, in the order of a pattern's `records`, and whether
    /// each stands for its mirror image too.
    products: Vec<(u32, bool, f64)>,
    precisions: Vec<f64>,
    plain: Inverted,
    wide: Inverted,
}

impl<'p, 'a> EquationPosterior<'p, 'a> {
    pub fn new(plan: &'p EquationPlan<'a>, workers: Workers) -> Self {
        let (rows, products, precisions, plain, wide) = Default::default();
        Self { plan, workers, rows, products, precisions, plain, wide }
    }

    fn invert(&mut self, wide: Option<&Pattern>) -> Result<bool> {
        let Pattern { structure, prior, records, .. } = wide.unwrap_or(&self.plan.plain);
        let Inverted { factor, inverse } =
            if wide.is_some() { &mut self.wide } else { &mut self.plain };
        factor.clear(structure);
        prior.iter().for_each(|&(position, value)| factor.values[position] = value);
        for (&position, &(record, _, product)) in records.iter().zip(&self.products) {
            factor.values[position] += self.precisions[record as usize] * product;
        }
        let definite = factor.factorise(structure, Pivots::Positive, &self.workers)?;
        if definite {
            factor.selected_inverse(structure, structure.size(), inverse, &self.workers)?;
        }
        Ok(definite)
    }
}

impl Posterior for EquationPosterior<'_, '_> {
    fn set(&mut self, covariances: &[Small]) {
        let root = |covariance| map_eigenvalues(covariance, |value| value.max(0.0).sqrt());
        self.rows = self.plan.loadings.rows(&Vec::from_iter(covariances.iter().map(root)));
        self.products.clear();
        for record in 0..self.rows.width() {
            for (a, (_, first)) in self.rows.column(record).enumerate() {
                let earlier = self.rows.column(record).take(a + 1).enumerate();
                let product = |(b, (_, second))| (record as u32, a != b, first * second);
                self.products.extend(earlier.map(product));
            }
        }
    }

    fn prior_variances(&mut self) -> Result<Option<Vec<f64>>> {
        let mut variances = vec![0.0; self.rows.width()];
        Ok(self.factorise(&variances.clone(), &mut variances)?.map(|_| variances))
    }

    fn factorise(&mut self, precisions: &[f64], variances: &mut [f64]) -> Result<Option<f64>> {
        precisions.clone_into(&mut self.precisions);
        if !self.invert(None)? {
            return Ok(None);
        }
        let Pattern { structure, records, .. } = &self.plan.plain;
        variances.fill(0.0);
        for (&position, &(record, twice, product)) in records.iter().zip(&self.products) {
            let term = product * self.plain.inverse[position];
            variances[record as usize] += if twice { 2.0 * term } else { term };
        }
        Ok(Some(self.plain.factor.log_det(structure, structure.size()) + self.plan.log_det))
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let Pattern { structure, column_of, .. } = &self.plan.plain;
        let mut side = Mat::zeros(structure.size(), 1);
        let entries = side.col_as_slice_mut(0);
        self.rows.triplets().for_each(|(i, j, z)| entries[column_of[i] as usize] += z * vector[j]);
        self.plain.factor.solve(structure, &mut side, &self.workers);
        let solved = side.col_as_slice(0);
        let own = |j| self.rows.column(j).map(|(i, z)| z * solved[column_of[i] as usize]).sum();
        (0..vector.len()).map(own).collect()
    }

    fn pairs(&mut self, visit: &mut dyn FnMut(usize, usize, f64)) -> Result<()> {
        let plan = self.plan;
        if plan.wide.is_some() && !self.invert(plan.wide.as_ref())? {
            return Err(Error::refused("numerical", "The mixed-model equations are singular."));
        }
        let inverse = if plan.wide.is_some() { &self.wide.inverse } else { &self.plain.inverse };
        let mut positions = plan.positions.iter();
        for (index, &(i, j)) in plan.pairs.iter().enumerate() {
            if index % 1024 == 0 {
                watch::checkpoint()?;
            }
            let (i, j, mut covariance) = (i as usize, j as usize, 0.0);
            for (_, first) in self.rows.column(i) {
                let entries = self.rows.column(j).zip(positions.by_ref());
                covariance += first * entries.map(|((_, z), &at)| z * inverse[at]).sum::<f64>();
            }
            visit(i, j, covariance);
        }
        Ok(())
    }

    fn omitted_share(&self) -> f64 {
        self.plan.omitted_share
    }
}
