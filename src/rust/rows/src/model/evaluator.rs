//! A machine, with the sources of any values that it reads and does not compute.

use super::outside::Outside;
use crate::ode::Solver;
use crate::tape::{Ancestry, Graph, Machine, Place, Term};
use std::ops::Range;

#[derive(Clone)]
pub enum Source {
    Equations(Box<Solver>),
    Outside(Box<Outside>),
}

impl Source {
    /// The inputs that move its results, by their positions.
    pub fn directions(&self) -> &[usize] {
        match self {
            Self::Equations(solver) => &solver.directions,
            Self::Outside(outside) => &outside.directions,
        }
    }
}

/// A source, and the inputs that stand for its results.
pub struct Solution<'g> {
    pub source: Source,
    /// Each with one input for its derivative in each of the source's directions.
    pub results: Vec<(Term<'g>, Vec<Term<'g>>)>,
    pub rows: usize,
}

#[derive(Clone)]
struct Coupling {
    source: Source,
    is_wanted: Vec<bool>,
    /// The places of the results that are read, by their positions. Then the same for the
    /// derivatives.
    places: [Vec<(usize, Place)>; 2],
}

impl Coupling {
    fn write(&mut self, machine: &mut Machine, inputs: &[&[f64]], phases: Range<usize>) {
        let [values, slopes] =
            [0, 1].map(|phase| if phases.contains(&phase) { &self.places[phase][..] } else { &[] });
        match &mut self.source {
            _ if values.is_empty() && slopes.is_empty() => (),
            Source::Equations(solver) => {
                // Only a search for the subjects' modes asks for both, and it moves few at a time.
                let reuses = phases.len() > 1;
                solver.solve(inputs, !slopes.is_empty(), reuses, &self.is_wanted, |row, found| {
                    values.iter().for_each(|&(k, at)| machine.write(at)[row] = found.y[k]);
                    slopes.iter().for_each(|&(k, at)| machine.write(at)[row] = found.slopes[k]);
                })
            }
            Source::Outside(outside) => {
                outside.set(inputs, !slopes.is_empty());
                for &(_, at) in values {
                    machine.write(at).copy_from_slice(&outside.values());
                }
                for &(k, at) in slopes {
                    machine.write(at).copy_from_slice(&outside.slopes(k));
                }
            }
        }
    }
}

#[derive(Clone)]
pub struct Evaluator {
    pub machine: Machine,
    inputs: Vec<Option<Place>>,
    couplings: Vec<Coupling>,
}

impl Evaluator {
    /// The first phase has values, and the second their derivatives.
    pub fn new<'g>(
        graph: &'g Graph,
        inputs: &[Term<'g>],
        solutions: &[Solution<'g>],
        phases: [Vec<Term<'g>>; 2],
    ) -> Self {
        let machine = Machine::new(graph, &phases);
        let coupling = |Solution { source, results, rows }: &Solution<'g>| {
            let [values, slopes]: [Vec<_>; 2] = [
                results.iter().map(|one| one.0).collect(),
                results.iter().flat_map(|one| one.1.clone()).collect(),
            ];
            let used = |terms: &[Term]| {
                Vec::from_iter(
                    terms
                        .iter()
                        .enumerate()
                        .filter_map(|(k, &term)| Some((k, machine.input(term)?))),
                )
            };
            let is_wanted = Ancestry::of(graph, &phases[0]).rows_read(&values, *rows);
            let places = [used(&values), used(&slopes)];
            (!places[0].is_empty()).then(|| Coupling { source: source.clone(), is_wanted, places })
        };
        Self {
            inputs: inputs.iter().map(|&input| machine.input(input)).collect(),
            couplings: solutions.iter().filter_map(coupling).collect(),
            machine,
        }
    }

    pub fn is_solving(&self) -> bool {
        !self.couplings.is_empty()
    }

    /// The derivatives need the values to have been run at the same point.
    pub fn run(&mut self, x: &[f64], with_slopes: bool) {
        let phase = usize::from(with_slopes);
        if self.is_solving() {
            return self.run_phases(x, &[], phase..phase + 1);
        }
        self.machine.set(&self.inputs, x);
        self.machine.run(phase);
    }

    /// The inputs are the numbers `x`, and then the `vectors`.
    pub fn run_phases(&mut self, x: &[f64], vectors: &[Vec<f64>], phases: Range<usize>) {
        let inputs = Vec::from_iter(x.chunks(1).chain(vectors.iter().map(Vec::as_slice)));
        self.machine.set_each(&self.inputs, &inputs);
        for coupling in &mut self.couplings {
            coupling.write(&mut self.machine, &inputs, phases.clone());
        }
        phases.for_each(|phase| self.machine.run(phase));
    }
}
