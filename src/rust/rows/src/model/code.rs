//! R's code as `R/tape.R` writes it down: a list of calls, each of earlier ones.

use super::evaluator::{Evaluator, Solution, Source};
use super::functions;
use super::likelihood::Spec;
use super::outside::Outside;
use crate::density::Terms;
use crate::ode::{Solver, Statement};
use crate::tape::{Ancestry, Graph, Map, Term};
use proflik_model::{Error, Result};
use std::sync::Arc;

pub struct Call<'a> {
    pub name: &'a str,
    pub operands: Vec<usize>,
    /// The length of its value in R.
    pub len: usize,
    /// The values of `data`, the positions of `gather` and `rows`, the matrix of `%*%`, or the
    /// typical size of each operand of `outside`.
    pub numbers: &'a [f64],
}

pub struct Tape<'a> {
    pub parameters: usize,
    pub calls: Vec<Call<'a>>,
    /// Differential equations, by the positions of their calls.
    pub systems: Vec<Statement<usize>>,
}

/// One formula of a model, by the positions of its calls.
pub struct Formula {
    /// Calls of `argument`, through which alone the density depends on the parameters.
    pub arguments: Vec<usize>,
    pub log_densities: usize,
    /// Whether the arguments are a normal law's mean and standard deviation.
    pub is_normal: bool,
    /// If not, the one argument is the whole log-likelihood.
    pub is_by_rows: bool,
    /// The places of those that are probabilities, and of those that are positive.
    pub ranges: [Vec<usize>; 2],
    /// That of each row, in a model with random effects.
    pub subjects: Arc<[usize]>,
}

/// Rows whose log densities depend on their own `arguments` alone.
pub struct Output<'g> {
    pub rows: usize,
    pub arguments: Vec<Term<'g>>,
    pub terms: Terms<'g>,
    /// As in `Formula`.
    pub subjects: Arc<[usize]>,
}

pub struct Code<'a, 'g> {
    graph: &'g Graph,
    calls: &'a [Call<'a>],
    /// The parameters, and then any random effects.
    pub inputs: Vec<Term<'g>>,
    pub values: Vec<Term<'g>>,
    solutions: Vec<Solution<'g>>,
}

impl<'a, 'g> Code<'a, 'g> {
    pub fn read(graph: &'g Graph, tape: &'a Tape<'a>) -> Result<Self> {
        let (calls, parameters) =
            (&tape.calls, &Vec::from_iter((0..tape.parameters).map(|_| graph.input(1))));
        let mut code = Self {
            graph,
            calls,
            inputs: parameters.clone(),
            values: Vec::new(),
            solutions: Vec::new(),
        };
        for call in calls {
            let value = code
                .value_of(graph, call, parameters)
                .ok_or_else(|| Error::refused("compile", format!("`{}()`", call.name)))?;
            code.inputs.extend((call.name == "effect").then_some(value));
            code.values.push(value);
        }
        for system in &tape.systems {
            let given = system.mapped(|call| code.values[call]);
            let (solver, rows) =
                (Solver::new(graph, &given, &code.inputs)?, calls[system.time].len);
            let extreme = given.watched.iter().flat_map(|watched| &watched[1..]);
            let results = given.equations.iter().map(|one| &one.state).chain(extreme);
            code.add_source(Source::Equations(solver.into()), results.copied(), rows);
        }
        for (index, call) in calls.iter().enumerate().filter(|call| call.1.name == "outside") {
            let operands =
                Vec::from_iter(call.operands.iter().map(|&k| (code.values[k], call.len)));
            let outside = Outside::new(graph, graph.join(&operands), call.numbers, &code.inputs);
            code.add_source(Source::Outside(outside.into()), [code.values[index]], call.len);
        }
        Ok(code)
    }

    fn add_source(
        &mut self,
        source: Source,
        results: impl IntoIterator<Item = Term<'g>>,
        rows: usize,
    ) {
        let slopes = || source.directions().iter().map(|_| self.graph.input(rows)).collect();
        let results = results.into_iter().map(|result| (result, slopes())).collect();
        self.solutions.push(Solution { source, results, rows });
    }

    /// How fast the input at `index`, and the solutions' results, change with that input.
    pub fn rates(&self, index: usize) -> Vec<(Term<'g>, Term<'g>)> {
        let mut rates = vec![(self.inputs[index], self.graph.number(1.0))];
        for Solution { source, results, .. } in &self.solutions {
            if let Some(direction) = source.directions().iter().position(|&input| input == index) {
                rates.extend(results.iter().map(|(result, slopes)| (*result, slopes[direction])));
            }
        }
        rates
    }

    pub fn evaluator(&self, phases: [Vec<Term<'g>>; 2]) -> Evaluator {
        Evaluator::new(self.graph, &self.inputs, &self.solutions, phases)
    }

    /// Whether the formulas among its `outputs`, or any differential equations, can jump or have
    /// kinks.
    pub fn is_rough(&self, spec: &Spec, outputs: &[Output<'g>]) -> bool {
        let logs = Vec::from_iter(outputs[..spec.formulas.len()].iter().map(|one| one.terms.log));
        let is_rough = |one: &Solution| matches!(&one.source, Source::Equations(s) if s.is_rough);
        Ancestry::of(self.graph, &logs).is_rough() || self.solutions.iter().any(is_rough)
    }

    fn value_of(&self, graph: &'g Graph, call: &Call, parameters: &[Term<'g>]) -> Option<Term<'g>> {
        let operands =
            Vec::from_iter(call.operands.iter().map(|&k| (self.values[k], self.calls[k].len)));
        let mapped = |map: Map| graph.map(&map, operands[0].0, [operands[0].1, call.len]);
        let positions = || Vec::from_iter(call.numbers.iter().map(|&i| i as u32 - 1));
        Some(match call.name {
            "parameters" => graph.join(&Vec::from_iter(parameters.iter().map(|&one| (one, 1)))),
            "data" => graph.data(call.numbers),
            "argument" | "state" | "effect" | "outside" => graph.input(call.len),
            "rows" => Ancestry::of(graph, &[operands[0].0]).rows(&positions())[0],
            "c" => graph.join(&operands),
            "gather" => graph.gather(operands[0].0, positions()),
            "sum" => mapped(Map::Sum),
            "cumsum" => mapped(Map::CumulativeSum),
            "%*%" => mapped(Map::matrix(call.numbers.into())),
            name => {
                let recycled = |&(term, len): &(Term<'g>, usize)| match term.len() == 1
                    || len == call.len
                {
                    true => term,
                    false => graph.gather(term, (0..call.len).map(|i| (i % len) as u32).collect()),
                };
                functions::call(name, &Vec::from_iter(operands.iter().map(recycled)))?
            }
        })
    }

    /// Those of the formulas, and then those of the tables.
    pub fn outputs(&self, spec: &Spec) -> Vec<Output<'g>> {
        let tables = spec.tables.iter().flat_map(|table| table.outputs(self.graph, self));
        spec.formulas.iter().map(|formula| self.output(formula)).chain(tables).collect()
    }

    fn output(&self, formula: &Formula) -> Output<'g> {
        let pair = |&k: &usize| (self.values[k], self.values[self.calls[k].operands[0]]);
        let pairs = Vec::from_iter(formula.arguments.iter().map(pair));
        let (inputs, arguments): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let mut terms = Terms::of(self.values[formula.log_densities], &inputs);
        if formula.is_normal {
            // Unlike the observed information, the expected is positive however bad the fit.
            let precision = 1.0 / inputs[1].square();
            terms.weights = vec![([0, 0], precision), ([1, 1], 2.0 * precision)];
        }
        if !formula.subjects.is_empty() {
            terms.bend_by_links(&inputs, &formula.ranges);
        }
        Output {
            rows: self.calls[formula.log_densities].len,
            arguments,
            terms: terms.replaced(&pairs),
            subjects: formula.subjects.clone(),
        }
    }
}
