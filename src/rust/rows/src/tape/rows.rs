//! Expressions on some of their rows, or at one moment of a solution.

use super::graph::{Kind, Node};
use super::op::Op;
use super::slopes::Ancestry;
use super::term::Term;
use rustc_hash::{FxHashMap, FxHashSet};

/// A part over the rows, and the input that stands for it in one row.
type Coefficient<'g> = (Term<'g>, Term<'g>);

impl<'g> Term<'g> {
    /// One element, for which nothing else is computed if the term goes row by row.
    pub fn element(mut self, mut row: u32) -> Self {
        loop {
            let kind = self.graph.nodes()[self.id as usize].kind.clone();
            let Kind::Gather(source, positions) = kind else { break };
            (self, row) = (self.graph.term(source), positions[row as usize % positions.len()]);
        }
        Ancestry::of(self.graph, &[self]).rows(&[row])[0]
    }
}

impl<'g> Ancestry<'g> {
    pub fn holds(&self, term: Term) -> bool {
        self.nodes.binary_search_by_key(&term.id, |node| node.0).is_ok()
    }

    /// Some rows of each term. What goes row by row is then computed for those rows alone.
    pub fn rows(&self, rows: &[u32]) -> Vec<Term<'g>> {
        let is_rowwise = |node: &Node| matches!(node.kind, Kind::Apply(..)) && node.len > 1;
        let mut wanted = FxHashSet::from_iter(self.terms.iter().map(|term| term.id));
        for (id, node, operands) in self.nodes.iter().rev() {
            if is_rowwise(node) && wanted.contains(id) {
                wanted.extend(operands);
            }
        }
        let mut found = FxHashMap::default();
        for (id, node, operands) in self.nodes.iter().filter(|node| wanted.contains(&node.0)) {
            let picked = match is_rowwise(node) {
                true => self.remake(node, &Vec::from_iter(operands.iter().map(|id| found[id]))),
                false => self.graph.gather(self.graph.term(*id), rows.to_vec()),
            };
            found.insert(*id, picked);
        }
        self.terms.iter().map(|term| found[&term.id]).collect()
    }

    /// Which of the `count` rows of some inputs are read.
    pub fn rows_read(&self, inputs: &[Term<'g>], count: usize) -> Vec<bool> {
        let mut is_read = vec![self.terms.iter().any(|term| inputs.contains(term)); count];
        let is_input = |&id: &_| inputs.contains(&self.graph.term(id));
        for (_, node, _) in self.nodes.iter().filter(|node| node.2.iter().any(is_input)) {
            match &node.kind {
                Kind::Gather(_, positions) => {
                    positions.iter().for_each(|&row| is_read[row as usize] = true)
                }
                _ => is_read.fill(true),
            }
        }
        is_read
    }

    /// The terms in one row, where the first of each `moving` pair is the second. Each greatest
    /// part that depends on none of those becomes an input. `None` if the rows of one are combined.
    pub fn of_one_row(
        &self,
        moving: &[(Term<'g>, Term<'g>)],
    ) -> Option<(Vec<Term<'g>>, Vec<Coefficient<'g>>)> {
        let (mut coefficients, mut known, mut is_rowwise) =
            (Vec::new(), FxHashMap::default(), true);
        let mut as_input = |part: Term<'g>| match part.as_number() {
            Some(_) => part,
            None => *known.entry(part.id).or_insert_with(|| {
                coefficients.push((part, self.graph.input(1)));
                coefficients[coefficients.len() - 1].1
            }),
        };
        let found = self.follow(moving, |_, node, operands| {
            is_rowwise &= matches!(node.kind, Kind::Apply(..));
            let operands = operands.iter().map(|&(old, new)| new.unwrap_or_else(|| as_input(old)));
            is_rowwise.then(|| self.remake(node, &Vec::from_iter(operands)))
        });
        let terms =
            found.iter().zip(&self.terms).map(|(new, &old)| new.unwrap_or_else(|| as_input(old)));
        is_rowwise.then_some((terms.collect(), coefficients))
    }

    /// The terms, with what `apply` makes of each operation that depends on the `inputs`.
    pub fn rewritten(
        &self,
        inputs: &[Term<'g>],
        mut apply: impl FnMut(Op, &[Term<'g>]) -> Term<'g>,
    ) -> Vec<Term<'g>> {
        let same = Vec::from_iter(inputs.iter().map(|&input| (input, input)));
        self.rebuilt(&same, |node, operands| match node.kind {
            Kind::Apply(op, ..) => apply(op, operands),
            _ => self.remake(node, operands),
        })
    }

    /// The terms where the `inputs` are 0, if all else is finite. `None` stands for 0.
    pub fn at_zero(&self, inputs: &[Term<'g>]) -> Vec<Option<Term<'g>>> {
        let zero = self.graph.number(0.0);
        let zeros = Vec::from_iter(inputs.iter().map(|&input| (input, zero)));
        let terms = self.rebuilt(&zeros, |node, operands| match node.kind {
            Kind::Apply(Op::Multiply, ..) if operands.contains(&zero) => zero,
            Kind::Apply(Op::Divide | Op::Negate, ..) if operands[0] == zero => zero,
            _ => self.remake(node, operands),
        });
        terms.into_iter().map(Term::unless_zero).collect()
    }
}
