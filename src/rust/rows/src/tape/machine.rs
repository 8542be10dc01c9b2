//! A program with its own memory. A copy can run on another thread.

use super::graph::Graph;
use super::op::{Blocks, Numbers};
use super::program::{Operation, Place, Program, Step, BLOCK};
use super::term::Term;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub struct Machine {
    program: Arc<Program>,
    memory: Memory,
}

#[derive(Clone)]
struct Memory {
    numbers: Vec<f64>,
    /// Empty until the first run, so that a machine that is only copied costs little.
    vectors: Vec<Vec<f64>>,
}

impl Machine {
    /// Each phase computes its terms, and may use what those before it have computed.
    pub fn new<'g>(graph: &'g Graph, phases: &[Vec<Term<'g>>]) -> Self {
        let program = Arc::new(Program::new(graph, phases));
        Self { memory: Memory { numbers: program.numbers.clone(), vectors: Vec::new() }, program }
    }

    /// Where a term of one of the phases is read.
    pub fn output(&self, term: Term) -> Place {
        self.program.place(term).expect("a term of this program")
    }

    /// Where an input is written, unless nothing uses it.
    pub fn input(&self, term: Term) -> Option<Place> {
        self.program.place(term)
    }

    /// One number if the term is the same in all rows.
    pub fn read(&self, place: Place) -> &[f64] {
        self.memory.read(&self.program, place)
    }

    #[inline(always)]
    pub fn number(&self, place: Place) -> f64 {
        self.element(place, 0)
    }

    #[inline(always)]
    pub fn element(&self, place: Place, row: usize) -> f64 {
        match place {
            Place::Number(index) => self.memory.numbers[index as usize],
            _ => self.read(place)[row],
        }
    }

    pub fn set_each(&mut self, inputs: &[Option<Place>], values: &[&[f64]]) {
        for (input, values) in inputs.iter().zip(values) {
            input.iter().for_each(|&place| self.write(place).copy_from_slice(values));
        }
    }

    #[inline]
    pub fn write(&mut self, place: Place) -> &mut [f64] {
        self.allocate();
        match place {
            Place::Number(index) => std::slice::from_mut(&mut self.memory.numbers[index as usize]),
            Place::Stored(index) => &mut self.memory.vectors[index],
            Place::Constant(_) | Place::Register(_) => unreachable!("no input"),
        }
    }

    /// Gives each of some inputs one number.
    pub fn set(&mut self, inputs: &[Option<Place>], values: &[f64]) {
        for (input, &value) in inputs.iter().zip(values) {
            if let Some(Place::Number(index)) = input {
                self.memory.numbers[*index as usize] = value;
            }
        }
    }

    #[inline]
    fn allocate(&mut self) {
        if self.memory.vectors.len() < self.program.lengths.len() {
            self.memory.vectors = self.program.lengths.iter().map(|&len| vec![0.0; len]).collect();
        }
    }

    pub fn run(&mut self, phase: usize) {
        self.allocate();
        self.program.phases[phase].iter().for_each(|step| self.memory.take(&self.program, step));
    }
}

impl Memory {
    fn read<'m>(&'m self, program: &'m Program, place: Place) -> &'m [f64] {
        match place {
            Place::Number(index) => std::slice::from_ref(&self.numbers[index as usize]),
            Place::Constant(index) => &program.constants[index],
            Place::Stored(index) | Place::Register(index) => &self.vectors[index],
        }
    }

    /// Lets `body` fill one vector while it reads the others.
    fn fill(&mut self, index: usize, body: impl FnOnce(&Self, &mut [f64])) {
        let mut results = std::mem::take(&mut self.vectors[index]);
        body(self, &mut results);
        self.vectors[index] = results;
    }

    fn take(&mut self, program: &Program, step: &Step) {
        match step {
            Step::Numbers(instructions) => {
                for (op, operands, result) in instructions {
                    self.numbers[*result as usize] = op.apply(Numbers(&self.numbers, operands));
                }
            }
            Step::Rows { len, filled, operations } => {
                for &(register, number) in filled {
                    self.vectors[register][..BLOCK.min(*len)].fill(self.numbers[number as usize]);
                }
                for first in (0..*len).step_by(BLOCK) {
                    for (operation, result) in operations {
                        self.operate(program, operation, *result, first..(first + BLOCK).min(*len));
                    }
                }
            }
            Step::Element(source, position, result) => {
                self.numbers[*result as usize] = self.read(program, *source)[*position];
            }
            Step::Join(parts, result) => self.fill(*result, |memory, mut results| {
                for &(part, len) in parts {
                    let stretch = results.split_off_mut(..len).expect("room for each part");
                    match memory.read(program, part) {
                        &[value] => stretch.fill(value),
                        values => stretch.copy_from_slice(values),
                    }
                }
            }),
            Step::Map(source, map, Place::Number(result)) => {
                let mut value = [0.0];
                map.apply(self.read(program, *source), &mut value);
                self.numbers[*result as usize] = value[0];
            }
            Step::Map(source, map, result) => self.fill(vector_of(*result), |memory, results| {
                map.apply(memory.read(program, *source), results)
            }),
        }
    }

    fn operate(&mut self, program: &Program, operation: &Operation, to: Place, rows: Range<usize>) {
        let span = |place: Place| match place {
            Place::Register(_) => 0..rows.len(),
            _ => rows.clone(),
        };
        self.fill(vector_of(to), |memory, results| match operation {
            Operation::Apply(op, [a, b, c, d]) => {
                let block = |place: &Place| &memory.read(program, *place)[span(*place)];
                op.apply(Blocks(&mut results[span(to)], [block(a), block(b), block(c), block(d)]));
            }
            Operation::Gather(source, positions) => {
                let values = memory.read(program, *source);
                for (result, &at) in results[span(to)].iter_mut().zip(&positions[rows.clone()]) {
                    *result = values[at as usize];
                }
            }
        });
    }
}

fn vector_of(result: Place) -> usize {
    match result {
        Place::Stored(index) | Place::Register(index) => index,
        Place::Number(_) | Place::Constant(_) => unreachable!("no vector of results"),
    }
}
