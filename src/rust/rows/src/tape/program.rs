//! The order in which nodes are computed, and where their values are kept.
//!
//! Operations on rows run together over one block of rows after another, so that their intermediate
//! values stay in the cache and need no more memory than a block.

use super::graph::{Graph, Id, Kind, Map, Node};
use super::op::{Op, MOST_OPERANDS};
use super::slopes::Ancestry;
use super::term::Term;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Thirty such blocks fit in the first-level cache, and each repays the choice of its operation.
pub const BLOCK: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Number(u32),
    Constant(usize),
    /// A vector that has all rows.
    Stored(usize),
    /// A vector that has the present block.
    Register(usize),
}

pub enum Operation {
    Apply(Op, [Place; MOST_OPERANDS]),
    Gather(Place, Arc<[u32]>),
}

pub enum Step {
    /// Each has its operands and its result among the numbers.
    Numbers(Vec<(Op, [u32; MOST_OPERANDS], u32)>),
    /// Some registers are first filled with one number each.
    Rows {
        len: usize,
        filled: Vec<(usize, u32)>,
        operations: Vec<(Operation, Place)>,
    },
    Element(Place, usize, u32),
    Join(Vec<(Place, usize)>, usize),
    Map(Place, Map, Place),
}

#[derive(Default)]
pub struct Program {
    pub phases: Vec<Vec<Step>>,
    pub numbers: Vec<f64>,
    pub constants: Vec<Arc<[f64]>>,
    /// The length of each stored vector and register.
    pub lengths: Vec<usize>,
    places: FxHashMap<Id, Place>,
}

/// The nodes of one stage are computed together: its phase, its depth, and its number of rows, or 0
/// for a node that is a step of its own.
type Stage = (usize, usize, usize);

fn rows_of(node: &Node) -> usize {
    match node.kind {
        Kind::Apply(..) => node.len,
        Kind::Gather(..) if node.len > 1 => node.len,
        _ => 0,
    }
}

/// Each node that must be computed, in the first phase that needs it and as early as it can be.
fn stages<'g>(graph: &'g Graph, phases: &[Vec<Term<'g>>]) -> FxHashMap<Id, Stage> {
    let mut stages = FxHashMap::<Id, Stage>::default();
    for (phase, terms) in phases.iter().enumerate() {
        for (id, node, operands) in Ancestry::of(graph, terms).nodes {
            let (rows, is_rowwise) = (rows_of(&node), matches!(node.kind, Kind::Apply(..)));
            let before = operands.iter().filter_map(|id| stages.get(id)).filter(|s| s.0 == phase);
            let depth =
                before.map(|stage| stage.1 + usize::from(!is_rowwise || stage.2 != rows)).max();
            if !operands.is_empty() {
                // Waiting for the numbers keeps the rows' operations in one stage.
                stages.entry(id).or_insert((
                    phase,
                    depth.unwrap_or(0).max(usize::from(rows > 1)),
                    rows,
                ));
            }
        }
    }
    stages
}

impl Program {
    /// Each phase computes its terms, and may use all that the phases before it have computed.
    pub fn new<'g>(graph: &'g Graph, phases: &[Vec<Term<'g>>]) -> Self {
        let stages = stages(graph, phases);
        let mut order = Vec::from_iter(stages.iter().map(|(&id, &stage)| (stage, id)));
        order.sort_unstable();
        let nodes = graph.nodes();
        // The last use of each node, or none if it must outlast its stage.
        let mut last_uses = FxHashMap::<Id, Option<Id>>::default();
        last_uses.extend(phases.iter().flatten().map(|term| (term.id, None)));
        for &(stage, id) in &order {
            for operand in nodes[id as usize].operands() {
                let last = last_uses.entry(operand).or_insert(Some(id));
                *last = last.and((stages.get(&operand) == Some(&stage)).then_some(id));
            }
        }
        let mut builder =
            Builder { program: Self::default(), nodes: &nodes, last_uses, free: Vec::new() };
        builder.program.phases.resize_with(phases.len(), Vec::new);
        for group in order.chunk_by(|a, b| a.0 == b.0 && a.0 .2 > 0) {
            let (ids, (phase, _, rows)) =
                (Vec::from_iter(group.iter().map(|node| node.1)), group[0].0);
            let step = match rows {
                0 => builder.whole(ids[0]),
                1 => builder.numbers(&ids),
                _ => builder.rows(&ids, rows),
            };
            builder.program.phases[phase].push(step);
        }
        for term in phases.iter().flatten() {
            builder.place(term.id);
        }
        builder.program
    }

    /// For a term of one of the phases, or an input that they use.
    pub fn place(&self, term: Term) -> Option<Place> {
        self.places.get(&term.id).copied()
    }
}

struct Builder<'n> {
    program: Program,
    nodes: &'n [Node],
    last_uses: FxHashMap<Id, Option<Id>>,
    /// Registers that are not in use.
    free: Vec<usize>,
}

impl Builder<'_> {
    fn vector(&mut self, len: usize) -> usize {
        self.program.lengths.push(len);
        self.program.lengths.len() - 1
    }

    fn register(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| self.vector(BLOCK))
    }

    fn place(&mut self, id: Id) -> Place {
        if let Some(&known) = self.program.places.get(&id) {
            return known;
        }
        let (node, program) = (&self.nodes[id as usize], &mut self.program);
        let place = match (&node.kind, node.len) {
            (kind, 1) => {
                program.numbers.push(if let Kind::Constant(value) = kind { value[0] } else { 0.0 });
                Place::Number(program.numbers.len() as u32 - 1)
            }
            (Kind::Constant(values), _) => {
                program.constants.push(values.clone());
                Place::Constant(program.constants.len() - 1)
            }
            _ if self.last_uses[&id].is_some() => Place::Register(self.register()),
            (_, len) => Place::Stored(self.vector(len)),
        };
        self.program.places.insert(id, place);
        place
    }

    fn number(&mut self, id: Id) -> u32 {
        let Place::Number(index) = self.place(id) else { unreachable!("a vector among numbers") };
        index
    }

    fn whole(&mut self, id: Id) -> Step {
        match (&self.nodes[id as usize].kind, self.place(id)) {
            (Kind::Gather(source, at), Place::Number(to)) => {
                Step::Element(self.place(*source), at[0] as usize, to)
            }
            (Kind::Join(parts), Place::Stored(to)) => {
                Step::Join(parts.iter().map(|&(id, len)| (self.place(id), len)).collect(), to)
            }
            (Kind::Map(source, map), to) => Step::Map(self.place(*source), map.clone(), to),
            _ => unreachable!("an operation on rows"),
        }
    }

    fn numbers(&mut self, ids: &[Id]) -> Step {
        let instruction = |&id: &Id| match self.nodes[id as usize].kind {
            Kind::Apply(op, operands, _) => {
                (op, operands.map(|id| self.number(id)), self.number(id))
            }
            _ => unreachable!("a step of its own"),
        };
        Step::Numbers(ids.iter().map(instruction).collect())
    }

    fn rows(&mut self, ids: &[Id], len: usize) -> Step {
        let (nodes, mut filled, mut operations) = (self.nodes, Vec::new(), Vec::new());
        let mut registers = FxHashMap::default();
        for operand in ids.iter().flat_map(|&id| nodes[id as usize].operands()) {
            if nodes[operand as usize].len == 1 && !registers.contains_key(&operand) {
                filled.push((self.register(), self.number(operand)));
                registers.insert(operand, Place::Register(filled[filled.len() - 1].0));
            }
        }
        for &id in ids {
            let mut place = |id: Id| registers.get(&id).copied().unwrap_or_else(|| self.place(id));
            let operation = match &nodes[id as usize].kind {
                Kind::Apply(op, operands, _) => Operation::Apply(*op, operands.map(&mut place)),
                Kind::Gather(source, at) => Operation::Gather(place(*source), at.clone()),
                _ => unreachable!("a step of its own"),
            };
            operations.push((operation, place(id)));
            for operand in nodes[id as usize].operands() {
                let is_done = self.last_uses[&operand] == Some(id);
                match self.program.places[&operand] {
                    Place::Register(index) if is_done && !self.free.contains(&index) => {
                        self.free.push(index)
                    }
                    _ => (),
                }
            }
        }
        self.free.extend(filled.iter().map(|filled| filled.0));
        Step::Rows { len, filled, operations }
    }
}
