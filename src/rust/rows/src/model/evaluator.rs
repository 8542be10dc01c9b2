//! A machine, with the solvers of any differential equations whose states it reads.

use crate::ode::Solver;
use crate::tape::{Ancestry, Graph, Machine, Place, Term};

/// A solver, and the inputs that stand for its results.
pub struct Solution<'g> {
    pub solver: Solver,
    /// Each with one input for its derivative in each of the solver's directions.
    pub results: Vec<(Term<'g>, Vec<Term<'g>>)>,
    pub rows: usize,
}

#[derive(Clone)]
struct Coupling {
    solver: Solver,
    is_wanted: Vec<bool>,
    /// The places of the results that are read, by their positions. Then the same for the
    /// derivatives.
    places: [Vec<(usize, Place)>; 2],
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
        let coupling = |Solution { solver, results, rows }: &Solution<'g>| {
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
            (!places[0].is_empty()).then(|| Coupling { solver: solver.clone(), is_wanted, places })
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

    /// The derivatives need the values to have been run at the same point. The inputs are the
    /// numbers `x`, and then the `vectors`.
    pub fn run(&mut self, x: &[f64], vectors: &[Vec<f64>], with_slopes: bool) {
        let (phase, machine) = (usize::from(with_slopes), &mut self.machine);
        if self.couplings.is_empty() && vectors.is_empty() {
            machine.set(&self.inputs, x);
            return machine.run(phase);
        }
        let inputs = Vec::from_iter(x.chunks(1).chain(vectors.iter().map(Vec::as_slice)));
        machine.set_each(&self.inputs, &inputs);
        for Coupling { solver, is_wanted, places } in
            self.couplings.iter_mut().filter(|one| !one.places[phase].is_empty())
        {
            solver.solve(&inputs, with_slopes, is_wanted, |row, found| {
                let found = if with_slopes { &found.slopes } else { &found.y };
                places[phase].iter().for_each(|&(k, place)| machine.write(place)[row] = found[k]);
            });
        }
        machine.run(phase);
    }
}
