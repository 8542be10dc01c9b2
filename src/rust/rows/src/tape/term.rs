//! A node with the arithmetic that makes new ones, so that a formula reads as a formula.

use super::graph::{Graph, Id, Kind};
use super::op::Op;
use crate::special::Law;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Term<'g> {
    pub graph: &'g Graph,
    pub(super) id: Id,
}

/// A term or a number.
pub trait Operand<'g>: Copy {
    fn in_graph(self, graph: &'g Graph) -> Term<'g>;
}

impl<'g> Operand<'g> for Term<'g> {
    fn in_graph(self, _: &'g Graph) -> Self {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn in_graph(self, graph: &'g Graph) -> Term<'g> {
        graph.number(self)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'g, T: Operand<'g>> $name<T> for Term<'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(Op::$op, other)
            }
        }

        impl<'g> $name<Term<'g>> for f64 {
            type Output = Term<'g>;

            fn $method(self, other: Term<'g>) -> Term<'g> {
                other.graph.number(self).with(Op::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.to(Op::Negate)
    }
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'g> Term<'g> {
    pub fn len(self) -> usize {
        self.graph.nodes()[self.id as usize].len
    }

    /// Those of a constant.
    pub fn values(self) -> Option<Arc<[f64]>> {
        match &self.graph.nodes()[self.id as usize].kind {
            Kind::Constant(values) => Some(values.clone()),
            _ => None,
        }
    }

    pub fn as_number(self) -> Option<f64> {
        match &self.graph.nodes()[self.id as usize].kind {
            Kind::Constant(values) if values.len() == 1 => Some(values[0]),
            _ => None,
        }
    }

    /// Whether it is a constant, or is taken for one.
    pub fn is_frozen(self) -> bool {
        let node = &self.graph.nodes()[self.id as usize];
        matches!(node.kind, Kind::Apply(Op::Frozen, ..) | Kind::Constant(_))
    }

    pub fn unless_zero(self) -> Option<Self> {
        (self.as_number() != Some(0.0)).then_some(self)
    }

    pub fn to(self, op: Op) -> Self {
        self.graph.apply(op, &[self])
    }

    pub fn with(self, op: Op, other: impl Operand<'g>) -> Self {
        self.graph.apply(op, &[self, other.in_graph(self.graph)])
    }

    pub fn with_two(self, op: Op, second: impl Operand<'g>, third: impl Operand<'g>) -> Self {
        self.graph.apply(op, &[self, second.in_graph(self.graph), third.in_graph(self.graph)])
    }

    pub fn exp(self) -> Self {
        self.to(Op::Exp)
    }

    pub fn ln(self) -> Self {
        self.to(Op::Log)
    }

    pub fn square(self) -> Self {
        self.to(Op::Square)
    }

    pub fn select(self, yes: impl Operand<'g>, no: impl Operand<'g>) -> Self {
        self.with_two(Op::Select, yes, no)
    }

    /// A comparison that only chooses between two forms of one smooth function, or guards a domain.
    pub fn test(self, op: Op, other: impl Operand<'g>) -> Self {
        self.to(Op::Frozen).with(op, other.in_graph(self.graph).to(Op::Frozen))
    }

    /// NaN unless it is above 0.
    pub fn positive(self) -> Self {
        self.with(Op::Require, self.graph.number(0.0).test(Op::Less, self))
    }

    /// NaN if it is below 0.
    pub fn not_negative(self) -> Self {
        self.with(Op::Require, self.graph.number(0.0).test(Op::LessOrEqual, self))
    }

    pub fn log_below(self, law: Law) -> Self {
        self.with(Op::LogBelow(law), self.to(Op::Shared(law)))
    }

    pub fn log_above(self, law: Law) -> Self {
        (-self).log_below(law.mirrored())
    }
}
