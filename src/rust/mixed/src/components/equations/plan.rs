//! The pattern of the equations, and their entries up to a coefficient each.

use super::nodes::{Nodes, Slot};
use super::prior::Prior;
use crate::components::kernel::Kernel;
use crate::components::layout::Layout;
use crate::resources::Resources;
use crate::sparse::{fill_reducing_order, Sparse, Structure, DOUBLES_PER_ENTRY};
use proflik_model::{watch, Result};

/// The traits that a record may have.
pub const PATTERNS: [[bool; 2]; 3] = [[true, false], [false, true], [true, true]];

/// Entries of the cross-products that share a coefficient.
pub struct Class {
    pub pattern: usize,
    pub slots: [Slot; 2],
    pub diagonal: bool,
    pub entries: Vec<(usize, f64)>,
}

pub struct EquationPlan {
    pub(super) nodes: Nodes,
    pub(super) structure: Structure,
    pub(super) column_of: Vec<u32>,
    /// The columns whose determinant the likelihood has: for ML, those of the random effects.
    pub(super) leading: usize,
    pub(super) classes: Vec<Class>,
    pub(super) prior_entries: Vec<(usize, f64)>,
    /// The weight of each level and column of X in each record.
    pub(super) incidence: Sparse,
    pub(super) loading: Option<Sparse>,
    pub(super) precision: Sparse,
    pub(super) prior_log_det: f64,
    /// Each observation's trait and record, and each record's pattern if it has one.
    pub(super) observations: Vec<(u8, u32)>,
    pub(super) patterns: Vec<Option<u8>>,
    pub(super) pattern_counts: [usize; 3],
    pub(super) mean_diagonals: Vec<f64>,
    pub(super) least_eigenvalues: Vec<f64>,
}

impl EquationPlan {
    pub fn new(kernels: &[Kernel], layout: &Layout, resources: Resources) -> Result<Self> {
        let effects = &kernels[..kernels.len() - 1];
        let nodes = Nodes::new(effects, layout);
        let per_item = (40 * layout.traits().pow(2)) as f64;
        let vectors = per_item * (nodes.count() + layout.records) as f64;
        resources.require(vectors + 8.0 * layout.x.entries() as f64)?;
        watch::progress("ordering the equations", 0.0)?;

        let centred = layout.reml
            && layout.parts.iter().all(|part| part.fixed.spans(vec![1.0; part.records.len()]));
        let priors = effects.iter().map(|kernel| Prior::new(kernel, centred, resources));
        let priors: Vec<Prior> = priors.collect::<Result<_>>()?;
        let (precision, loading) = join(&priors, layout.x.width());
        let (incidence, patterns) = incidence(effects, &nodes, layout);
        let mut pattern_counts = [0; 3];
        patterns.iter().flatten().for_each(|&pattern| pattern_counts[pattern as usize] += 1);
        let mut products = Vec::new();
        for pattern in (0..PATTERNS.len()).filter(|&pattern| pattern_counts[pattern] > 0) {
            let records = (0..layout.records).filter(|&r| patterns[r] == Some(pattern as u8));
            products
                .push((pattern, cross_products(&incidence, records.collect(), loading.as_ref())?));
        }

        let terms: Vec<&Sparse> = products.iter().map(|term| &term.1).chain([&precision]).collect();
        let graph = Sparse::sum(&terms);
        let leading = if layout.reml { nodes.count() } else { nodes.fixed().start };
        let order = fill_reducing_order(&graph, leading, resources)?;
        let leading = (0..leading).map(|node| nodes.equations(node).count()).sum();
        let besides = vectors + (6 * graph.entries() * layout.traits().pow(2)) as f64;
        let admit = |entries: f64| resources.require(besides + DOUBLES_PER_ENTRY * entries);
        let (graph, order) = nodes.expand(graph, order);
        let (structure, column_of) = Structure::analyse(&graph, &order, leading, admit)?;
        drop(graph);

        let standing_in = |(prior, kernel): (&Prior, &Kernel)| match kernel.surplus() {
            0 => prior.least_eigenvalue,
            _ => 0.0,
        };
        let mut plan = Self {
            prior_log_det: layout.traits() as f64 * priors.iter().map(|p| p.log_det).sum::<f64>(),
            least_eigenvalues: priors.iter().zip(effects).map(standing_in).collect(),
            mean_diagonals: effects.iter().map(|kernel| kernel.mean_diagonal).collect(),
            observations: layout.observations().map(|(own, r)| (own as u8, r as u32)).collect(),
            classes: Vec::new(),
            prior_entries: Vec::new(),
            nodes,
            structure,
            column_of,
            leading,
            incidence,
            loading,
            precision,
            patterns,
            pattern_counts,
        };
        for (pattern, product) in &products {
            watch::checkpoint()?;
            plan.classes.extend(plan.classify(*pattern, product));
        }
        let prior = plan.entries(&plan.precision).filter(|(_, [a, b], ..)| a == b);
        plan.prior_entries = prior.map(|(entry, ..)| entry).collect();
        Ok(plan)
    }

    pub(super) fn position(&self, a: usize, b: usize) -> usize {
        self.structure.position(self.column_of[a] as usize, self.column_of[b] as usize)
    }

    /// One triangle of a matrix over nodes, spread over the equations: the position and value, the
    /// slots, and whether it is on the diagonal.
    fn entries<'a>(
        &'a self,
        matrix: &'a Sparse,
    ) -> impl Iterator<Item = ((usize, f64), [Slot; 2], bool)> + 'a {
        matrix.triplets().filter(|(i, j, _)| i >= j).flat_map(move |(i, j, value)| {
            self.nodes.equations(i).flat_map(move |(a, first)| {
                let lower = self.nodes.equations(j).filter(move |&(b, _)| a >= b);
                lower
                    .map(move |(b, second)| ((self.position(a, b), value), [first, second], a == b))
            })
        })
    }

    fn classify(&self, pattern: usize, product: &Sparse) -> Vec<Class> {
        let slots = 2 * self.nodes.groups.len();
        let mut classes: Vec<Option<Class>> = (0..2 * slots * slots).map(|_| None).collect();
        self.entries(product).for_each(|(entry, pair, diagonal)| {
            let [first, second] = pair.map(|(group, own)| 2 * group + own);
            let class = &mut classes[2 * (first * slots + second) + usize::from(diagonal)];
            let empty = || Class { pattern, slots: pair, diagonal, entries: Vec::new() };
            class.get_or_insert_with(empty).entries.push(entry);
        });
        classes.into_iter().flatten().collect()
    }
}

/// Q and T over all nodes.
fn join(priors: &[Prior], fixed: usize) -> (Sparse, Option<Sparse>) {
    let precisions = priors.iter().map(|prior| prior.precision.clone());
    let precisions: Vec<Sparse> = precisions.chain([Sparse::diagonal(fixed, 0.0)]).collect();
    let loading = priors.iter().any(|prior| prior.loading.is_some()).then(|| {
        let own =
            |p: &Prior| p.loading.clone().unwrap_or(Sparse::diagonal(p.precision.width(), 1.0));
        let blocks: Vec<Sparse> =
            priors.iter().map(own).chain([Sparse::diagonal(fixed, 1.0)]).collect();
        Sparse::block_diagonal(&blocks)
    });
    (Sparse::block_diagonal(&precisions), loading)
}

fn incidence(effects: &[Kernel], nodes: &Nodes, layout: &Layout) -> (Sparse, Vec<Option<u8>>) {
    let mut observed = vec![[None; 2]; layout.records];
    layout.observations().enumerate().for_each(|(o, (own, r))| observed[r][own] = Some(o as u32));
    let rows_of_x = layout.x.transpose();
    let incidence = Sparse::build(nodes.count(), layout.records, |record, column| {
        for (kernel, group) in effects.iter().zip(&nodes.groups) {
            column.add_all(kernel.level(record).map(|level| (group.start + level, 1.0)));
        }
        for &o in observed[record].iter().flatten() {
            column.add_all(rows_of_x.column(o as usize).map(|(j, v)| (nodes.fixed().start + j, v)));
        }
    });
    let pattern = |observed: &[Option<u32>; 2]| {
        PATTERNS.iter().position(|&seen| seen == observed.map(|o| o.is_some())).map(|p| p as u8)
    };
    (incidence, observed.iter().map(pattern).collect())
}

fn cross_products(
    incidence: &Sparse,
    records: Vec<usize>,
    loading: Option<&Sparse>,
) -> Result<Sparse> {
    let size = incidence.height();
    let part = Sparse::build(size, records.len(), |j, column| {
        column.add_all(incidence.column(records[j]));
    });
    let products = part.product(&part.transpose())?;
    let Some(loading) = loading else { return Ok(products) };
    // The zeros put in the pattern what the prediction errors of levels without records need.
    let padded = Sparse::sum(&[&products, &Sparse::diagonal(size, 0.0)]);
    loading.transpose().product(&padded.product(loading)?)
}
