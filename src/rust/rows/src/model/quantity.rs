//! One number that R's code computes from some inputs, with its gradient.

use super::code::{Code, Tape};
use super::evaluator::Evaluator;
use crate::tape::{Ancestry, Graph, Place, Term};
use proflik_model::Result;

#[derive(Clone)]
pub struct Expression {
    evaluator: Evaluator,
    value: Place,
    slopes: Vec<Place>,
    /// Whether it can jump or has kinks, other than those of a solution.
    pub is_rough: bool,
}

impl Expression {
    fn new<'g>(code: &Code<'_, 'g>, value: Term<'g>, with_slopes: bool) -> Self {
        let (graph, ancestry) = (value.graph, Ancestry::of(value.graph, &[value]));
        let slope = |k: usize| ancestry.tangents(&code.rates(k))[0].unwrap_or(graph.number(0.0));
        let slopes = Vec::from_iter((0..code.inputs.len()).filter(|_| with_slopes).map(slope));
        let evaluator = code.evaluator([vec![value], slopes.clone()]);
        Self {
            value: evaluator.machine.output(value),
            slopes: slopes.iter().map(|&slope| evaluator.machine.output(slope)).collect(),
            is_rough: ancestry.is_rough(),
            evaluator,
        }
    }

    /// One for each element of the value of the call numbered `result`.
    pub fn each(tape: &Tape, result: usize) -> Result<Vec<Self>> {
        let graph = &Graph::default();
        let code = Code::read(graph, tape)?;
        let element = |row: usize| Self::new(&code, code.values[result].element(row as u32), true);
        Ok((0..tape.calls[result].len).map(element).collect())
    }

    /// All of that value, without derivatives.
    pub fn whole(tape: &Tape, result: usize) -> Result<Self> {
        let graph = &Graph::default();
        let code = Code::read(graph, tape)?;
        Ok(Self::new(&code, code.values[result], false))
    }

    pub fn is_costly(&self) -> bool {
        self.evaluator.is_solving()
    }

    /// One number if all are the same.
    pub fn values(&mut self, x: &[f64]) -> &[f64] {
        self.evaluator.run(x, false);
        self.evaluator.machine.read(self.value)
    }

    pub fn value(&mut self, x: &[f64]) -> f64 {
        self.values(x)[0]
    }

    pub fn gradient(&mut self, x: &[f64]) -> Vec<f64> {
        self.value(x);
        self.evaluator.run(x, true);
        self.slopes.iter().map(|&slope| self.evaluator.machine.number(slope)).collect()
    }
}
