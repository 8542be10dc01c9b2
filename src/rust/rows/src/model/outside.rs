//! A function that only the host can compute, with its derivatives by differences.
//!
//! It is a function of some columns over the rows, and may join a subject's rows in any way. So it
//! is differenced along the change that each input makes in all of those columns together.

use crate::tape::{Ancestry, Graph, Machine, Place, Term};
use std::{cell::RefCell, rc::Rc};

/// A central difference over this share of an operand's size is right to 1e-8, and is smooth enough
/// to be differenced again.
const STEP: f64 = 1e-4;

/// Takes the operands one after the other, and gives so many values, which are NaN if it fails.
pub type Function = dyn Fn(&[f64], usize) -> Vec<f64>;

thread_local! {
    static FUNCTION: RefCell<Option<Rc<Function>>> = const { RefCell::new(None) };
}

/// Restores the earlier function when dropped.
pub struct Installed(Option<Rc<Function>>);

impl Drop for Installed {
    fn drop(&mut self) {
        FUNCTION.set(self.0.take());
    }
}

/// Gives the tapes that run on this thread their function.
pub fn install(function: Rc<Function>) -> Installed {
    Installed(FUNCTION.replace(Some(function)))
}

#[derive(Clone)]
pub struct Outside {
    machine: Machine,
    inputs: Vec<Option<Place>>,
    /// The operands, and then their derivatives in each of the `directions`.
    places: Vec<Place>,
    /// The inputs that move an operand, by their positions.
    pub directions: Vec<usize>,
    /// The typical size of each operand.
    sizes: Vec<f64>,
    rows: usize,
}

impl Outside {
    /// The `operands` are joined, and have a size each.
    pub fn new<'g>(
        graph: &'g Graph,
        operands: Term<'g>,
        sizes: &[f64],
        inputs: &[Term<'g>],
    ) -> Self {
        let ancestry = Ancestry::of(graph, &[operands]);
        let slope = |(k, &input): (usize, &Term<'g>)| Some((k, ancestry.slopes(input)[0]?));
        let (directions, slopes): (Vec<_>, Vec<_>) =
            inputs.iter().enumerate().filter_map(slope).unzip();
        let machine = Machine::new(graph, &[vec![operands], slopes.clone()]);
        Self {
            inputs: inputs.iter().map(|&input| machine.input(input)).collect(),
            places: [operands].into_iter().chain(slopes).map(|term| machine.output(term)).collect(),
            directions,
            sizes: sizes.to_vec(),
            rows: operands.len() / sizes.len(),
            machine,
        }
    }

    pub fn set(&mut self, inputs: &[&[f64]], with_slopes: bool) {
        self.machine.set_each(&self.inputs, inputs);
        (0..=usize::from(with_slopes)).for_each(|phase| self.machine.run(phase));
    }

    fn call(&self, operands: &[f64]) -> Vec<f64> {
        let function = FUNCTION.with_borrow(Clone::clone).expect("the host's function");
        function(operands, self.rows)
    }

    pub fn values(&self) -> Vec<f64> {
        self.call(self.machine.read(self.places[0]))
    }

    pub fn slopes(&self, direction: usize) -> Vec<f64> {
        let at = self.machine.read(self.places[0]);
        let rates = self.machine.read(self.places[1 + direction]).iter().cycle().take(at.len());
        let relative = |(k, rate): (usize, &f64)| rate.abs() / self.sizes[k / self.rows];
        let step = STEP / rates.clone().enumerate().map(relative).fold(0.0, f64::max);
        if step.is_infinite() {
            return vec![0.0; self.rows];
        }
        let [above, below] = [step, -step].map(|step| {
            self.call(&Vec::from_iter(
                at.iter().zip(rates.clone()).map(|(x, rate)| x + step * rate),
            ))
        });
        above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * step)).collect()
    }
}
