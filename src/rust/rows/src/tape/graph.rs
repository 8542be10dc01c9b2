//! The nodes of expressions. A node of length 1 stands for its value in any number of rows.

use super::op::{Blocks, Numbers, Op, MOST_OPERANDS};
use super::term::Term;
use crate::special::sum;
use rustc_hash::FxHashMap;
use std::cell::{Ref, RefCell};
use std::sync::Arc;

/// A node's position. Its operands come before it.
pub type Id = u32;

/// Data are worked on by their distinct values if each of those stands for this many rows.
const LEAST_REPEATS: usize = 3;

/// A linear map that reads all of its operand.
#[derive(Clone)]
pub enum Map {
    Sum,
    CumulativeSum,
    /// By columns, and whether all of it is finite.
    Matrix(Arc<[f64]>, bool),
}

impl Map {
    pub fn matrix(entries: Arc<[f64]>) -> Self {
        let is_finite = entries.iter().all(|entry| entry.is_finite());
        Self::Matrix(entries, is_finite)
    }

    pub fn apply(&self, operand: &[f64], results: &mut [f64]) {
        match self {
            Self::Sum => results[0] = sum(operand),
            Self::CumulativeSum => {
                let mut total = 0.0;
                for (result, value) in results.iter_mut().zip(operand) {
                    total += value;
                    *result = total;
                }
            }
            Self::Matrix(entries, is_finite) => {
                results.fill(0.0);
                for (column, &factor) in entries.chunks(results.len()).zip(operand) {
                    if factor != 0.0 || !is_finite {
                        results.iter_mut().zip(column).for_each(|(sum, x)| *sum += factor * x);
                    }
                }
            }
        }
    }
}

#[derive(Clone)]
pub enum Kind {
    Constant(Arc<[f64]>),
    /// Is given its values before each run.
    Input,
    /// The last operand is repeated to fill the array. The count is that of the true ones.
    Apply(Op, [Id; MOST_OPERANDS], u8),
    Gather(Id, Arc<[u32]>),
    /// Each part with the length that it stands for.
    Join(Arc<[(Id, usize)]>),
    Map(Id, Map),
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub len: usize,
}

impl Node {
    pub fn operands(&self) -> Vec<Id> {
        match &self.kind {
            Kind::Constant(_) | Kind::Input => Vec::new(),
            Kind::Apply(_, operands, count) => operands[..usize::from(*count)].to_vec(),
            Kind::Gather(source, _) | Kind::Map(source, _) => vec![*source],
            Kind::Join(parts) => parts.iter().map(|part| part.0).collect(),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Number(u64),
    Data(Vec<u64>),
    Apply(Op, [Id; MOST_OPERANDS]),
    /// The positions by their address.
    Gather(Id, usize),
    Join(Arc<[(Id, usize)]>),
}

/// A node as a shorter one, and where each of its elements lies in that.
type Levels = (Id, Arc<[u32]>);

#[derive(Default)]
pub struct Graph {
    nodes: RefCell<Vec<Node>>,
    known: RefCell<FxHashMap<Key, Id>>,
    /// One copy of each list of positions, so that equal lists have one address.
    positions: RefCell<FxHashMap<Arc<[u32]>, ()>>,
    /// Of the nodes that repeat a few values.
    levels: RefCell<FxHashMap<Id, Levels>>,
}

impl Graph {
    pub fn nodes(&self) -> Ref<'_, Vec<Node>> {
        self.nodes.borrow()
    }

    pub(super) fn term(&self, id: Id) -> Term<'_> {
        Term { graph: self, id }
    }

    fn push(&self, kind: Kind, len: usize) -> Term<'_> {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Node { kind, len });
        self.term(nodes.len() as Id - 1)
    }

    fn once<'g>(&'g self, key: Key, make: impl FnOnce() -> Term<'g>) -> Term<'g> {
        let known = self.known.borrow().get(&key).copied();
        let id = known.unwrap_or_else(|| {
            let id = make().id;
            self.known.borrow_mut().insert(key, id);
            id
        });
        self.term(id)
    }

    pub fn input(&self, len: usize) -> Term<'_> {
        self.push(Kind::Input, len)
    }

    pub fn number(&self, value: f64) -> Term<'_> {
        self.once(Key::Number(value.to_bits()), || self.push(Kind::Constant([value].into()), 1))
    }

    fn constant(&self, values: &[f64]) -> Term<'_> {
        match values.iter().all(|value| value.to_bits() == values[0].to_bits()) {
            true => self.number(values[0]),
            false => self.push(Kind::Constant(values.into()), values.len()),
        }
    }

    /// A column. What depends on no other, such as a curve at a few doses, is then computed once
    /// for each of its distinct values.
    pub fn data(&self, values: &[f64]) -> Term<'_> {
        self.once(Key::Data(values.iter().map(|value| value.to_bits()).collect()), || {
            let (mut distinct, mut known) = (Vec::new(), FxHashMap::default());
            let level = |value: &f64| {
                let level = *known.entry(value.to_bits()).or_insert_with(|| {
                    distinct.push(*value);
                    distinct.len() as u32 - 1
                });
                (LEAST_REPEATS * distinct.len() <= values.len()).then_some(level)
            };
            match values.iter().map(level).collect::<Option<Vec<u32>>>() {
                Some(levels) => self.gather(self.constant(&distinct), levels),
                None => self.constant(values),
            }
        })
    }

    /// The operands have one length, or length 1.
    pub fn apply<'g>(&'g self, op: Op, operands: &[Term<'g>]) -> Term<'g> {
        if let Some(simpler) = simplified(op, operands) {
            return simpler;
        }
        let ids = std::array::from_fn(|k| operands[k.min(operands.len() - 1)].id);
        self.once(Key::Apply(op, ids), || {
            let len = operands.iter().map(|operand| operand.len()).max().unwrap_or(1);
            if let Some((levels, positions)) = self.shared_levels(operands) {
                self.gather_at(self.apply(op, &levels), positions)
            } else if operands.iter().all(|operand| operand.values().is_some()) {
                self.fold(op, ids, len)
            } else {
                self.push(Kind::Apply(op, ids, operands.len() as u8), len)
            }
        })
    }

    fn fold(&self, op: Op, operands: [Id; MOST_OPERANDS], len: usize) -> Term<'_> {
        let values = operands.map(|id| self.term(id).values().expect("a constant"));
        if len == 1 {
            return self.number(op.apply(Numbers(&values.map(|value| value[0]), &[0, 1, 2, 3])));
        }
        let values = values.map(|all| if all.len() == 1 { vec![all[0]; len].into() } else { all });
        let mut results = vec![0.0; len];
        op.apply(Blocks(&mut results, values.each_ref().map(|values| &values[..])));
        self.constant(&results)
    }

    /// The operands' distinct values, if all that vary repeat them alike.
    fn shared_levels<'g>(&'g self, operands: &[Term<'g>]) -> Option<(Vec<Term<'g>>, Arc<[u32]>)> {
        let first = operands.iter().find(|operand| operand.len() > 1)?;
        let known = self.levels.borrow();
        let (inner, positions) = known.get(&first.id)?;
        let level = |operand: &Term<'g>| match known.get(&operand.id) {
            Some((id, at)) => {
                let is_alike = self.term(*id).len() == self.term(*inner).len();
                (is_alike && Arc::ptr_eq(at, positions)).then(|| self.term(*id))
            }
            None => (operand.len() == 1).then_some(*operand),
        };
        Some((operands.iter().map(level).collect::<Option<_>>()?, positions.clone()))
    }

    /// The elements of `source` at some positions, of which there is at least one.
    pub fn gather<'g>(&'g self, mut source: Term<'g>, mut positions: Vec<u32>) -> Term<'g> {
        while let Some((inner, moved)) = self.nearer_source(source, &positions) {
            (source, positions) = (self.term(inner), moved);
        }
        if source.len() == 1 {
            return source;
        } else if positions.iter().all(|&position| position == positions[0]) {
            positions.truncate(1);
        }
        if positions.len() == source.len() && positions.iter().copied().eq(0..source.len() as u32) {
            return source;
        }
        let shared =
            self.positions.borrow_mut().entry(positions.into()).insert_entry(()).key().clone();
        self.gather_at(source, shared)
    }

    /// The node in which the elements themselves lie, if `source` only rearranges them.
    fn nearer_source(&self, source: Term, positions: &[u32]) -> Option<(Id, Vec<u32>)> {
        let through = |at: &[u32]| positions.iter().map(|&i| at[i as usize]).collect();
        if let Some((inner, at)) = self.levels.borrow().get(&source.id) {
            return Some((*inner, through(at)));
        }
        match &self.nodes()[source.id as usize].kind {
            Kind::Gather(inner, at) if at.len() > 1 => Some((*inner, through(at))),
            Kind::Join(parts) => {
                let mut end = 0;
                let (part, len) = parts.iter().find(|part| {
                    end += part.1 as u32;
                    positions[0] < end
                })?;
                let span = end - *len as u32..end;
                let moved = positions.iter().map(|i| span.contains(i).then(|| i - span.start));
                Some((*part, moved.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// The same for positions that a node of this graph already has.
    pub(super) fn gather_at<'g>(&'g self, source: Term<'g>, positions: Arc<[u32]>) -> Term<'g> {
        if source.len() == 1 {
            return source;
        }
        self.once(Key::Gather(source.id, positions.as_ptr() as usize), || {
            let gathered = match source.values() {
                Some(values) => {
                    self.constant(&Vec::from_iter(positions.iter().map(|&i| values[i as usize])))
                }
                None => self.push(Kind::Gather(source.id, positions.clone()), positions.len()),
            };
            if LEAST_REPEATS * source.len() <= gathered.len() {
                self.levels.borrow_mut().insert(gathered.id, (source.id, positions));
            }
            gathered
        })
    }

    /// The parts one after another, each as long as is said.
    pub fn join<'g>(&'g self, parts: &[(Term<'g>, usize)]) -> Term<'g> {
        if let [(only, _)] = parts {
            return *only;
        }
        let ids: Arc<[_]> = parts.iter().map(|(part, len)| (part.id, *len)).collect();
        self.once(Key::Join(ids.clone()), || {
            let mut joined = Vec::new();
            for (part, len) in parts {
                let Some(values) = part.values() else {
                    return self.push(Kind::Join(ids), parts.iter().map(|part| part.1).sum());
                };
                joined.extend(values.iter().cycle().take(*len));
            }
            self.constant(&joined)
        })
    }

    /// Takes an operand that stands for `from` numbers to `to` numbers.
    pub fn map<'g>(&'g self, map: &Map, operand: Term<'g>, [from, to]: [usize; 2]) -> Term<'g> {
        match (map, operand.values()) {
            (Map::Sum, _) if operand.len() == 1 => operand * from as f64,
            (Map::Matrix(column, _), _) if from == 1 => self.data(column) * operand,
            (_, Some(values)) => {
                let mut results = vec![0.0; to];
                map.apply(&Vec::from_iter(values.iter().copied().cycle().take(from)), &mut results);
                self.constant(&results)
            }
            _ if operand.len() < from => {
                let copies = self.push(Kind::Join([(operand.id, from)].into()), from);
                self.push(Kind::Map(copies.id, map.clone()), to)
            }
            _ => self.push(Kind::Map(operand.id, map.clone()), to),
        }
    }
}

/// Only rules that hold at NaN and at infinities too.
fn simplified<'g>(op: Op, operands: &[Term<'g>]) -> Option<Term<'g>> {
    let number = |k: usize| operands.get(k).and_then(|operand| operand.as_number());
    let is_plain = |k: usize| number(k).is_some_and(f64::is_normal);
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    Some(match (op, number(0), number(1)) {
        (Op::Add, Some(0.0), _) | (Op::Multiply, Some(1.0), _) => last,
        (Op::Chain, _, Some(0.0)) => last,
        (Op::Add | Op::Subtract, _, Some(0.0)) => first,
        (Op::Multiply | Op::Divide | Op::Power | Op::Require, _, Some(1.0)) => first,
        (Op::Multiply, Some(-1.0), _) => -last,
        (Op::Multiply, _, Some(-1.0)) => -first,
        (Op::Power, _, Some(2.0)) => first.to(Op::Square),
        (Op::Chain, ..) if is_plain(0) || is_plain(1) => first * last,
        (Op::Select, Some(0.0), _) => last,
        (Op::Select, Some(1.0), _) => operands[1],
        (Op::Share, Some(0.0), _) => first,
        (Op::Negate, None, _) => match first.graph.nodes()[first.id as usize].kind {
            Kind::Apply(Op::Negate, [inner, ..], _) => first.graph.term(inner),
            _ => return None,
        },
        _ => return None,
    })
}
