//! One number that R's code computes from some inputs, with its gradient.

use super::code::{Call, Code};
use crate::tape::{Ancestry, Graph, Machine, Place};
use proflik_model::Result;

#[derive(Clone)]
pub struct Expression {
    machine: Machine,
    inputs: Vec<Option<Place>>,
    value: Place,
    slopes: Vec<Place>,
    /// Whether it can jump or has kinks.
    pub is_rough: bool,
}

impl Expression {
    /// One for each element of the value of the call numbered `result`.
    pub fn each(calls: &[Call], result: usize, inputs: usize) -> Result<Vec<Self>> {
        let graph = &Graph::default();
        let inputs = Vec::from_iter((0..inputs).map(|_| graph.input(1)));
        let whole = Ancestry::of(graph, &[Code::read(graph, calls, &inputs)?.values[result]]);
        let element = |row: usize| {
            let value = whole.row(row)[0];
            let ancestry = Ancestry::of(graph, &[value]);
            let slope = |&input: &_| ancestry.slopes(input)[0].unwrap_or(graph.number(0.0));
            let slopes = Vec::from_iter(inputs.iter().map(slope));
            let machine = Machine::new(graph, &[vec![value], slopes.clone()]);
            Self {
                inputs: inputs.iter().map(|&input| machine.input(input)).collect(),
                value: machine.output(value),
                slopes: slopes.iter().map(|&slope| machine.output(slope)).collect(),
                machine,
                is_rough: ancestry.is_rough(),
            }
        };
        Ok((0..calls[result].len).map(element).collect())
    }

    pub fn value(&mut self, x: &[f64]) -> f64 {
        self.machine.set(&self.inputs, x);
        self.machine.run(0);
        self.machine.read(self.value)[0]
    }

    pub fn gradient(&mut self, x: &[f64]) -> Vec<f64> {
        self.value(x);
        self.machine.run(1);
        self.slopes.iter().map(|&slope| self.machine.read(slope)[0]).collect()
    }
}
