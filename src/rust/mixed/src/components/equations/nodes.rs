//! The numbering of nodes and equations: the effects' levels, then the columns of X.

use crate::components::kernel::Kernel;
use crate::components::layout::Layout;
use crate::sparse::Sparse;
use std::ops::Range;

/// An effect, or the fixed effects after them, and one of the traits' equations there.
pub type Slot = (usize, usize);

pub struct Nodes {
    pub traits: usize,
    /// The nodes of each effect, and then of X.
    pub groups: Vec<Range<usize>>,
    /// The first node of X that belongs to the second trait.
    second: usize,
}

impl Nodes {
    pub fn new(effects: &[Kernel], layout: &Layout) -> Self {
        let sizes = effects.iter().map(Kernel::size).chain([layout.x.width()]);
        let groups: Vec<Range<usize>> =
            sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end)).collect();
        let second = groups[effects.len()].start + layout.parts[0].columns.end;
        Self { traits: layout.traits(), groups, second }
    }

    pub fn fixed(&self) -> Range<usize> {
        self.groups[self.groups.len() - 1].clone()
    }

    pub fn count(&self) -> usize {
        self.fixed().end
    }

    /// A node's equations, each with its slot.
    pub fn equations(&self, node: usize) -> impl Iterator<Item = (usize, Slot)> {
        let (group, random) = (self.groups.partition_point(|g| g.end <= node), self.fixed().start);
        let (first, traits) = match usize::from(node >= self.second) {
            _ if node < random => (node * self.traits, 0..self.traits),
            own => (random * (self.traits - 1) + node, own..own + 1),
        };
        (first..).zip(traits.map(move |own| (group, own)))
    }

    /// For each slot, its nodes paired with their equations.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, impl Iterator<Item = (usize, usize)>)> + '_ {
        let slots =
            (0..self.groups.len()).flat_map(|group| (0..self.traits).map(move |own| (group, own)));
        slots.map(|(group, own)| {
            let Range { start, end } = self.groups[group];
            let (nodes, first, stride) = if group + 1 < self.groups.len() {
                (start..end, start * self.traits + own, self.traits)
            } else {
                let nodes = if own == 0 { start..self.second } else { self.second..end };
                (nodes.clone(), start * (self.traits - 1) + nodes.start, 1)
            };
            ((group, own), nodes.enumerate().map(move |(k, node)| (node, first + k * stride)))
        })
    }

    /// The pattern and order of the equations, from those of the nodes.
    pub fn expand(&self, graph: Sparse, order: Vec<u32>) -> (Sparse, Vec<u32>) {
        if self.traits == 1 {
            return (graph, order);
        }
        let equations = |node: &u32| self.equations(*node as usize).map(|(equation, _)| equation);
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
