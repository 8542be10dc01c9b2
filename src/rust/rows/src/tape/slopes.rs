//! New expressions from old ones: their derivatives, and copies with some parts replaced.

use super::graph::{Graph, Id, Kind, Node};
use super::op::Op;
use super::partials::partial;
use super::term::Term;
use rustc_hash::{FxHashMap, FxHashSet};

/// Some terms, and all that they are computed from, in order.
pub struct Ancestry<'g> {
    pub(super) graph: &'g Graph,
    pub(super) terms: Vec<Term<'g>>,
    pub(super) nodes: Vec<(Id, Node, Vec<Id>)>,
}

impl<'g> Ancestry<'g> {
    pub fn of(graph: &'g Graph, terms: &[Term<'g>]) -> Self {
        let (mut pending, mut seen) =
            (Vec::from_iter(terms.iter().map(|t| t.id)), FxHashSet::default());
        let mut nodes = Vec::new();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                let node = graph.nodes()[id as usize].clone();
                let operands = node.operands();
                pending.extend(&operands);
                nodes.push((id, node, operands));
            }
        }
        nodes.sort_unstable_by_key(|node| node.0);
        Self { graph, terms: terms.to_vec(), nodes }
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// Whether a term can jump or has a kink.
    pub fn is_rough(&self) -> bool {
        let is_frozen = |&id: &Id| self.graph.term(id).is_frozen();
        self.nodes.iter().any(|(_, node, operands)| {
            matches!(node.kind, Kind::Apply(op, ..) if op.is_rough())
                && !operands.iter().all(is_frozen)
        })
    }

    /// Goes through the nodes that depend on the `seeds`, and notes what `visit` makes of each.
    pub(super) fn follow(
        &self,
        seeds: &[(Term<'g>, Term<'g>)],
        mut visit: impl FnMut(Term<'g>, &Node, &[(Term<'g>, Option<Term<'g>>)]) -> Option<Term<'g>>,
    ) -> Vec<Option<Term<'g>>> {
        let mut found = FxHashMap::from_iter(seeds.iter().map(|(term, seed)| (term.id, *seed)));
        for (id, node, operands) in &self.nodes {
            if operands.iter().any(|id| found.contains_key(id)) && !found.contains_key(id) {
                let pair = |id: &Id| (self.graph.term(*id), found.get(id).copied());
                let operands = Vec::from_iter(operands.iter().map(pair));
                found.extend(visit(self.graph.term(*id), node, &operands).map(|new| (*id, new)));
            }
        }
        self.terms.iter().map(|term| found.get(&term.id).copied()).collect()
    }

    /// The same kind of node, on other operands.
    pub(super) fn remake(&self, node: &Node, operands: &[Term<'g>]) -> Term<'g> {
        match &node.kind {
            Kind::Apply(op, ..) => self.graph.apply(*op, operands),
            Kind::Gather(_, positions) => self.graph.gather_at(operands[0], positions.clone()),
            Kind::Join(parts) => {
                let parts = operands.iter().zip(parts.iter()).map(|(term, part)| (*term, part.1));
                self.graph.join(&Vec::from_iter(parts))
            }
            Kind::Map(source, map) => {
                self.graph.map(map, operands[0], [self.graph.term(*source).len(), node.len])
            }
            Kind::Constant(_) | Kind::Input => unreachable!("a node without operands"),
        }
    }

    /// How fast each term changes as some inputs change at the given rates. `None` stands for 0.
    pub fn tangents(&self, rates: &[(Term<'g>, Term<'g>)]) -> Vec<Option<Term<'g>>> {
        self.follow(rates, |value, node, operands| {
            let zero = self.graph.number(0.0);
            let (values, rates): (Vec<_>, Vec<_>) =
                operands.iter().map(|(value, rate)| (*value, rate.unwrap_or(zero))).unzip();
            let Kind::Apply(op, ..) = node.kind else {
                return self.remake(node, &rates).unless_zero();
            };
            // The branch that is not taken may well be NaN.
            let chosen = (op == Op::Select).then(|| values[0].select(rates[1], rates[2]));
            let moving = (0..rates.len()).filter(|&k| rates[k] != zero);
            let parts = moving
                .filter_map(|k| Some(partial(op, &values, value, k)?.with(Op::Chain, rates[k])));
            parts.chain(chosen).reduce(|sum, part| sum + part)?.unless_zero()
        })
    }

    /// The derivatives in one input, for each of its elements.
    pub fn slopes(&self, input: Term<'g>) -> Vec<Option<Term<'g>>> {
        self.tangents(&[(input, self.graph.number(1.0))])
    }

    /// The terms, with the first of each pair replaced by the second.
    pub fn replaced(&self, pairs: &[(Term<'g>, Term<'g>)]) -> Vec<Term<'g>> {
        self.rebuilt(pairs, |node, operands| self.remake(node, operands))
    }

    /// The same, with what `make` gives for each node whose operands have changed.
    pub(super) fn rebuilt(
        &self,
        pairs: &[(Term<'g>, Term<'g>)],
        mut make: impl FnMut(&Node, &[Term<'g>]) -> Term<'g>,
    ) -> Vec<Term<'g>> {
        let found = self.follow(pairs, |_, node, operands| {
            Some(make(node, &Vec::from_iter(operands.iter().map(|(old, new)| new.unwrap_or(*old)))))
        });
        found.iter().zip(&self.terms).map(|(new, old)| new.unwrap_or(*old)).collect()
    }
}
