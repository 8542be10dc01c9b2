//! The pattern of the equations, and their entries up to a coefficient each.

use super::forms::{Forms, Links};
use super::nodes::Nodes;
use super::patterns::Pattern;
use crate::algebra::compensated_sum;
use crate::algebra::sparse::{fill_reducing_order, FactorStructure, Sparse, DOUBLES_PER_ENTRY};
use crate::kernel::prior::Prior;
use crate::resources::Resources;
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use proflik_model::{watch, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// The cross-products of two design columns over one pattern's records, which share their
/// coefficients.
pub struct Class {
    pub pattern: usize,
    pub design_columns: [usize; 2],
    /// Whether each is of a node with itself, and so lies on the diagonal.
    pub within_node: bool,
    /// Its place among the plan's `products`.
    pub values: Range<usize>,
    /// For each value, where its two nodes' equations meet, by columns.
    pub positions: Vec<usize>,
}

pub struct EquationPlan<'a> {
    pub(super) blocks: Arc<[Block<'a>]>,
    pub(super) traits: usize,
    /// Of each term but the residual.
    pub(super) priors: Arc<[Prior]>,
    pub(super) nodes: Nodes,
    pub(super) structure: FactorStructure,
    pub(super) column_of: Vec<u32>,
    /// The columns whose determinant the likelihood has: for ML, those of the random effects.
    pub(super) leading: usize,
    pub(super) classes: Vec<Class>,
    /// Halved for a predictor with itself, since each stands for its mirror image too.
    pub(super) products: Vec<f64>,
    /// Only if the records are to be weighted anew.
    pub(super) forms: Option<Forms>,
    /// For each section: the position and value of each entry of Q's lower triangle, for each of a
    /// node's equations.
    pub(super) prior_entries: Vec<Vec<(usize, f64)>>,
    /// Predictors by records.
    pub(super) incidence: Sparse,
    pub(super) loading: Option<Sparse>,
    /// What the priors and the records' weights add to the log determinant.
    pub(super) log_det: f64,
    /// Each observation's trait and record.
    pub(super) observations: Vec<(u8, u32)>,
    pub(super) patterns: Vec<Pattern>,
    /// Each record's pattern and weight.
    pub(super) records: Vec<(usize, f64)>,
    pub(super) least_eigenvalues: Vec<f64>,
}

/// Where the fixed effects are eliminated.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    Anywhere,
    Last,
    Absent,
}

impl<'a> EquationPlan<'a> {
    pub fn new(
        blocks: Arc<[Block<'a>]>,
        priors: Arc<[Prior]>,
        layout: &Layout,
        placement: Placement,
        links: Option<Links>,
        resources: Resources,
    ) -> Result<Self> {
        let (random, residual) =
            blocks.split_at(blocks.partition_point(|block| !block.is_residual));
        let fixed = layout
            .parts
            .iter()
            .map(|part| part.columns.len() * usize::from(placement != Placement::Absent));
        let nodes = Nodes::new(random, fixed);
        let most = |count: fn(&Block) -> usize| blocks.iter().map(count).max().unwrap_or(1);
        let squares = most(|block| block.rank.pow(2));
        let vectors =
            (40 * most(|block| block.vectors)) as f64 * (nodes.count() + layout.records) as f64;
        resources.require(vectors + 8.0 * layout.x.entries() as f64)?;
        watch::progress("ordering the equations", 0.0)?;

        let (precision, loading) = join(random, &priors, &nodes);
        let (incidence, patterns) =
            (incidence(random, &nodes, layout), Pattern::all(&blocks, layout));
        let variances = &residual[0].kernel.diagonal;
        let mut records: Vec<(usize, f64)> =
            variances.iter().map(|variance| (0, variance.recip())).collect();
        let mut products = Vec::new();
        for (index, pattern) in patterns.iter().enumerate() {
            pattern.records.iter().for_each(|&record| records[record as usize].0 = index);
            products.push(cross_products(
                &incidence,
                &pattern.records,
                variances,
                loading.as_ref(),
            )?);
        }

        if let Some(links) = &links {
            links.widen(&mut products[0], &incidence, loading.as_ref(), resources)?;
        }
        let graph = nodes.graph(products.iter(), &precision);
        let first_fixed = nodes.sections[random.len()].nodes.start;
        let leading = if placement == Placement::Last { first_fixed } else { nodes.count() };
        let order = fill_reducing_order(&graph, leading, resources)?;
        let leading = nodes.equation_count() - (nodes.count() - leading);
        let besides = vectors + (6 * graph.entries() * squares) as f64;
        let admit = |entries: f64| {
            links.iter().try_for_each(|links| links.admit(entries))?;
            resources.require(besides + DOUBLES_PER_ENTRY * entries)
        };
        let (graph, order) = nodes.expand(graph, order);
        let (structure, column_of) = FactorStructure::analyse(&graph, &order, leading, admit)?;
        drop(graph);

        let least_eigenvalue = |block: &Block| match block.is_residual {
            true => 0.0,
            false => priors[block.term].least_eigenvalue,
        };
        let log_dets = random.iter().map(|block| block.rank as f64 * priors[block.term].log_det);
        let mut plan = Self {
            log_det: compensated_sum(
                log_dets.chain(layout.observations().map(|(_, r)| variances[r].ln())),
            ),
            least_eigenvalues: blocks.iter().map(least_eigenvalue).collect(),
            observations: layout
                .observations()
                .map(|(trait_index, r)| (trait_index as u8, r as u32))
                .collect(),
            traits: layout.traits(),
            classes: Vec::new(),
            products: Vec::new(),
            forms: None,
            prior_entries: vec![Vec::new(); nodes.sections.len()],
            blocks: blocks.clone(),
            priors,
            nodes,
            structure,
            column_of,
            leading,
            incidence,
            loading,
            patterns,
            records,
        };
        let mut cells = links.is_some().then(Vec::new);
        for (pattern, product) in products.iter().enumerate() {
            watch::checkpoint()?;
            plan.classify(pattern, product, cells.as_mut());
        }
        plan.forms = links.zip(cells).map(|(links, cells)| {
            Forms::new(&plan.incidence, plan.loading.as_ref(), links.pairs, &cells)
        });
        for (i, j, value) in precision.triplets().filter(|&(i, j, _)| i >= j) {
            let section = plan.nodes.sections.partition_point(|section| section.nodes.end <= j);
            for (a, b) in plan.nodes.equations(i).zip(plan.nodes.equations(j)) {
                let position = plan.position(a, b);
                plan.prior_entries[section].push((position, value));
            }
        }
        Ok(plan)
    }

    pub(super) fn position(&self, a: usize, b: usize) -> usize {
        self.structure.position(self.column_of[a] as usize, self.column_of[b] as usize)
    }

    /// The entries of its factor.
    pub fn factor_length(&self) -> usize {
        self.structure.length()
    }

    /// Adds the classes of one pattern, and to `cells` the two predictors of each product.
    fn classify(
        &mut self,
        pattern: usize,
        product: &Sparse,
        mut cells: Option<&mut Vec<[u32; 2]>>,
    ) {
        let mut classes = BTreeMap::<_, (Vec<f64>, Vec<usize>, Vec<[u32; 2]>)>::new();
        for (i, j, value) in product.triplets().filter(|&(i, j, _)| i >= j) {
            let [(a, rows), (b, columns)] = [i, j].map(|predictor| {
                let (design_column, level) = self.nodes.locate(predictor);
                (
                    design_column,
                    self.nodes.sections[self.nodes.design_columns[design_column].section]
                        .equations(level),
                )
            });
            let (values, positions, predictors) =
                classes.entry(([a, b], rows == columns)).or_default();
            values.push(if i == j { value / 2.0 } else { value });
            columns.for_each(|b| positions.extend(rows.clone().map(|a| self.position(a, b))));
            predictors.extend(cells.is_some().then_some([i as u32, j as u32]));
        }
        for ((design_columns, within_node), (products, positions, predictors)) in classes {
            let values = self.products.len()..self.products.len() + products.len();
            self.classes.push(Class { pattern, design_columns, within_node, values, positions });
            self.products.extend(products);
            cells.iter_mut().for_each(|cells| cells.extend(&predictors));
        }
    }
}

/// Q over all nodes, and T over all predictors.
fn join(random: &[Block], priors: &[Prior], nodes: &Nodes) -> (Sparse, Option<Sparse>) {
    let prior = |section: usize| random.get(section).map(|block| &priors[block.term]);
    let diagonal =
        |section: usize, value| Sparse::diagonal(nodes.sections[section].nodes.len(), value);
    let precision = |k| prior(k).map_or_else(|| diagonal(k, 0.0), |prior| prior.precision.clone());
    let precisions: Vec<Sparse> = (0..nodes.sections.len()).map(precision).collect();
    let loading = priors.iter().any(|prior| prior.loading.is_some()).then(|| {
        let section_loading = |k| {
            prior(k).and_then(|prior| prior.loading.clone()).unwrap_or_else(|| diagonal(k, 1.0))
        };
        Sparse::block_diagonal(&Vec::from_iter(
            nodes.design_columns.iter().map(|design_column| section_loading(design_column.section)),
        ))
    });
    (Sparse::block_diagonal(&precisions), loading)
}

fn incidence(random: &[Block], nodes: &Nodes, layout: &Layout) -> Sparse {
    let (design_columns, fixed) =
        nodes.design_columns.split_at(nodes.design_columns.len() - layout.traits());
    let record_of: Vec<u32> = layout.observations().map(|(_, record)| record as u32).collect();
    let first = fixed[0].predictors.start;
    let columns: Vec<u32> = (0..(nodes.predictor_count() - first) as u32).collect();
    let rows_of_x = layout.x.select(&record_of, layout.records, &columns).transpose();
    Sparse::build(nodes.predictor_count(), layout.records, |record, entries| {
        for design_column in design_columns {
            let block = &random[design_column.section];
            let column = &block.columns[design_column.column];
            let level = block
                .kernel
                .level(column.member, record)
                .map(|level| design_column.predictors.start + level);
            entries.add_all(level.zip(Some(column.value(record)).filter(|&z| z != 0.0)));
        }
        entries.add_all(rows_of_x.column(record).map(|(j, value)| (first + j, value)));
    })
}

fn cross_products(
    incidence: &Sparse,
    records: &[u32],
    variances: &[f64],
    loading: Option<&Sparse>,
) -> Result<Sparse> {
    let size = incidence.height();
    let part = Sparse::build(size, records.len(), |j, column| {
        let scale = variances[records[j] as usize].sqrt().recip();
        column.add_all(incidence.column(records[j] as usize).map(|(i, value)| (i, scale * value)));
    });
    let products = part.product(&part.transpose())?;
    let Some(loading) = loading else { return Ok(products) };
    // The zeros put in the pattern what the prediction errors of levels without records need.
    let padded = Sparse::sum(&[&products, &Sparse::diagonal(size, 0.0)]);
    loading.transpose().product(&padded.product(loading)?)
}
