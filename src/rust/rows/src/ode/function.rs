//! Some numbers as functions of the states, the time, the coefficients and the switches, with their
//! sparse derivatives.

use super::radau::{add_product, Equations, State};
use crate::tape::{Ancestry, Graph, Machine, Place, Term};

/// The inputs of a system's functions, each one number.
pub struct Variables<'g> {
    pub states: Vec<Term<'g>>,
    pub time: Term<'g>,
    pub coefficients: Vec<Term<'g>>,
    pub modes: Vec<Term<'g>>,
}

/// The entries of a sparse matrix, and where a machine leaves them.
#[derive(Clone, Default)]
pub struct Partials {
    pub entries: Vec<[usize; 2]>,
    places: Vec<Place>,
}

#[derive(Clone)]
pub struct Function {
    machine: Machine,
    /// For the states, the time, the coefficients and the modes.
    inputs: [Vec<Option<Place>>; 4],
    values: Vec<Place>,
    /// In the first three of those.
    pub partials: [Partials; 3],
    /// A row of derivatives in the parameters for each coefficient.
    coefficient_slopes: Vec<f64>,
    scratch: Vec<f64>,
}

/// Those that are not 0, by their rows and columns.
pub fn partials<'g>(terms: &[Term<'g>], inputs: &[Term<'g>]) -> Vec<([usize; 2], Term<'g>)> {
    let Some(first) = terms.first() else { return Vec::new() };
    let (ancestry, mut found) = (Ancestry::of(first.graph, terms), Vec::new());
    for (j, &input) in inputs.iter().enumerate() {
        found.extend(
            ancestry
                .slopes(input)
                .iter()
                .enumerate()
                .filter_map(|(i, &slope)| Some(([i, j], slope?))),
        );
    }
    found
}

impl Function {
    pub fn new<'g>(graph: &'g Graph, variables: &Variables<'g>, terms: &[Term<'g>]) -> Self {
        let Variables { states, time, coefficients, modes } = variables;
        let groups = [&states[..], &[*time], coefficients, modes];
        let slopes = [0, 1, 2].map(|k| partials(terms, groups[k]));
        let only_terms = |k: usize| slopes[k].iter().map(|slope| slope.1);
        let phases =
            [terms.to_vec(), only_terms(0).collect(), only_terms(1).chain(only_terms(2)).collect()];
        let machine = Machine::new(graph, &phases);
        Self {
            inputs: groups.map(|group| group.iter().map(|&input| machine.input(input)).collect()),
            values: terms.iter().map(|&term| machine.output(term)).collect(),
            partials: slopes.map(|slopes| {
                let (entries, places) =
                    slopes.iter().map(|slope| (slope.0, machine.output(slope.1))).unzip();
                Partials { entries, places }
            }),
            coefficient_slopes: Vec::new(),
            scratch: Vec::new(),
            machine,
        }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn set_coefficients(&mut self, values: &[f64], slopes: &[f64]) {
        self.machine.set(&self.inputs[2], values);
        slopes.clone_into(&mut self.coefficient_slopes);
    }

    pub fn set_modes(&mut self, modes: &[f64]) {
        self.machine.set(&self.inputs[3], modes);
    }

    #[inline]
    pub fn run(&mut self, time: f64, y: &[f64]) -> impl Iterator<Item = f64> + '_ {
        self.machine.set(&self.inputs[0], y);
        self.machine.set(&self.inputs[1], &[time]);
        self.machine.run(0);
        self.values.iter().map(|&place| self.machine.number(place))
    }

    fn add_partials(&mut self, group: usize, to: &mut [f64], from: Option<&[f64]>, width: usize) {
        let Partials { entries, places } = &self.partials[group];
        self.scratch.clear();
        self.scratch.extend(places.iter().map(|&place| self.machine.number(place)));
        add_product(to, entries, &self.scratch, from.unwrap_or(&self.coefficient_slopes), width);
    }

    /// The values, and a row of derivatives in the parameters for each. `shift` is that of the
    /// time.
    pub fn with_slopes(&mut self, at: &State, shift: &[f64]) -> State {
        let (y, width) = (self.run(at.time, &at.y).collect(), at.width());
        let mut slopes = vec![0.0; self.count() * width];
        if width > 0 {
            (1..3).for_each(|phase| self.machine.run(phase));
            for (group, from) in [Some(&at.slopes[..]), Some(shift), None].into_iter().enumerate() {
                self.add_partials(group, &mut slopes, from, width);
            }
        }
        State { time: at.time, y, slopes }
    }

    /// How fast each value changes with time, where the states change at these `rates`.
    pub fn along(&mut self, at: &State, rates: &[f64]) -> Vec<f64> {
        let mut changes = Vec::from_iter(self.run(at.time, &at.y).map(|_| 0.0));
        (1..3).for_each(|phase| self.machine.run(phase));
        self.add_partials(0, &mut changes, Some(rates), 1);
        self.add_partials(1, &mut changes, Some(&[1.0]), 1);
        changes
    }
}

impl Equations for Function {
    #[inline]
    fn rates(&mut self, time: f64, y: &[f64], rates: &mut [f64]) {
        rates.iter_mut().zip(self.run(time, y)).for_each(|(to, rate)| *to = rate);
    }

    fn slopes(&mut self, time: f64, y: &[f64], jacobian: &mut [f64], forcing: &mut [f64]) {
        let _ = self.run(time, y);
        self.machine.run(1);
        jacobian
            .iter_mut()
            .zip(&self.partials[0].places)
            .for_each(|(to, &at)| *to = self.machine.number(at));
        if !forcing.is_empty() {
            self.machine.run(2);
            forcing.fill(0.0);
            self.add_partials(2, forcing, None, forcing.len() / y.len());
        }
    }
}
