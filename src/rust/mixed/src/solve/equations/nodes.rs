//! The numbering of nodes and equations: the blocks' levels, then the columns of X.

use crate::algebra::sparse::Sparse;
use crate::spec::block::Block;
use std::ops::Range;

/// The nodes of one block, or of one trait's fixed effects.
pub struct Section {
    pub nodes: Range<usize>,
    first_equation: usize,
    /// The equations of each node.
    pub width: usize,
}

impl Section {
    /// Those of a node, counted within the section.
    pub fn equations(&self, level: usize) -> Range<usize> {
        self.first_equation + level * self.width..self.first_equation + (level + 1) * self.width
    }
}

/// One column of a section's design, with a *predictor* for each node: its column of Z or X, over
/// the records.
pub struct DesignColumn {
    pub section: usize,
    pub column: usize,
    pub predictors: Range<usize>,
}

pub struct Nodes {
    pub sections: Vec<Section>,
    pub design_columns: Vec<DesignColumn>,
}

impl Nodes {
    /// `fixed` has each trait's number of fixed effects.
    pub fn new(blocks: &[Block], fixed: impl Iterator<Item = usize>) -> Self {
        let random =
            blocks.iter().map(|block| (block.kernel.size(), block.rank, block.columns.len()));
        let mut all = Self { sections: Vec::new(), design_columns: Vec::new() };
        for (section, (size, width, columns)) in random.chain(fixed.map(|p| (p, 1, 1))).enumerate()
        {
            let (first, first_equation) = (all.count(), all.equation_count());
            all.sections.push(Section { nodes: first..first + size, first_equation, width });
            for column in 0..columns {
                let first = all.predictor_count();
                all.design_columns.push(DesignColumn {
                    section,
                    column,
                    predictors: first..first + size,
                });
            }
        }
        all
    }

    pub fn count(&self) -> usize {
        self.sections.last().map_or(0, |last| last.nodes.end)
    }

    pub fn equation_count(&self) -> usize {
        self.sections.last().map_or(0, |last| last.equations(last.nodes.len()).start)
    }

    pub fn predictor_count(&self) -> usize {
        self.design_columns.last().map_or(0, |last| last.predictors.end)
    }

    /// A predictor's design column, and its node within the section.
    pub fn locate(&self, predictor: usize) -> (usize, usize) {
        let design_column = self
            .design_columns
            .partition_point(|design_column| design_column.predictors.end <= predictor);
        (design_column, predictor - self.design_columns[design_column].predictors.start)
    }

    pub fn equations(&self, node: usize) -> Range<usize> {
        let section =
            &self.sections[self.sections.partition_point(|section| section.nodes.end <= node)];
        section.equations(node - section.nodes.start)
    }

    /// The pattern over nodes of some matrices over predictors, and of `precision`.
    pub fn graph<'p>(
        &self,
        products: impl Iterator<Item = &'p Sparse> + Clone,
        precision: &Sparse,
    ) -> Sparse {
        let nodes =
            |design_column: &DesignColumn| self.sections[design_column.section].nodes.clone();
        let node_of: Vec<usize> = self.design_columns.iter().flat_map(nodes).collect();
        let predictors =
            Sparse::build(self.count(), node_of.len(), |j, column| column.add(node_of[j], 0.0));
        let predictors = predictors.transpose();
        Sparse::build(self.count(), self.count(), |j, column| {
            column.add_all(precision.column(j));
            for &predictor in predictors.rows(j) {
                let rows = products.clone().flat_map(|product| product.rows(predictor as usize));
                column.add_all(rows.map(|&i| (node_of[i as usize], 0.0)));
            }
        })
    }

    /// The pattern and order of the equations, from those of the nodes.
    pub fn expand(&self, graph: Sparse, order: Vec<u32>) -> (Sparse, Vec<u32>) {
        if self.equation_count() == self.count() {
            return (graph, order);
        }
        let equations = |node: &u32| self.equations(*node as usize);
        let owners: Vec<u32> =
            (0..self.count() as u32).flat_map(|node| equations(&node).map(move |_| node)).collect();
        let expanded = Sparse::build(owners.len(), owners.len(), |j, column| {
            column.add_all(
                graph.rows(owners[j] as usize).iter().flat_map(equations).map(|i| (i, 0.0)),
            );
        });
        (expanded, order.iter().flat_map(equations).map(|equation| equation as u32).collect())
    }
}
