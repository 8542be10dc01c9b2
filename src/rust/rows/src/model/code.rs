//! R's code as `R/tape.R` writes it down: a list of calls, each of earlier ones.

use super::functions;
use crate::density::Terms;
use crate::tape::{Ancestry, Graph, Map, Term};
use proflik_model::{Error, Result};

pub struct Call<'a> {
    pub name: &'a str,
    pub operands: Vec<usize>,
    /// The length of its value in R.
    pub len: usize,
    /// The values of `data`, the positions of `gather`, or the matrix of `%*%`.
    pub numbers: &'a [f64],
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
}

/// Rows whose log densities depend on their own `arguments` alone.
pub struct Output<'g> {
    pub rows: usize,
    pub arguments: Vec<Term<'g>>,
    pub terms: Terms<'g>,
}

pub struct Code<'a, 'g> {
    calls: &'a [Call<'a>],
    pub values: Vec<Term<'g>>,
}

impl<'a, 'g> Code<'a, 'g> {
    pub fn read(graph: &'g Graph, calls: &'a [Call<'a>], parameters: &[Term<'g>]) -> Result<Self> {
        let mut code = Self { calls, values: Vec::with_capacity(calls.len()) };
        for call in calls {
            let value = code
                .value_of(graph, call, parameters)
                .ok_or_else(|| Error::refused("compile", format!("`{}()`", call.name)))?;
            code.values.push(value);
        }
        Ok(code)
    }

    fn value_of(&self, graph: &'g Graph, call: &Call, parameters: &[Term<'g>]) -> Option<Term<'g>> {
        let operands =
            Vec::from_iter(call.operands.iter().map(|&k| (self.values[k], self.calls[k].len)));
        let mapped = |map: Map| graph.map(&map, operands[0].0, [operands[0].1, call.len]);
        Some(match call.name {
            "parameters" => graph.join(&Vec::from_iter(parameters.iter().map(|&one| (one, 1)))),
            "data" => graph.data(call.numbers),
            "argument" => graph.input(call.len),
            "c" => graph.join(&operands),
            "gather" => {
                graph.gather(operands[0].0, call.numbers.iter().map(|&i| i as u32 - 1).collect())
            }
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

    pub fn output(&self, formula: &Formula) -> Output<'g> {
        let pair = |&k: &usize| (self.values[k], self.values[self.calls[k].operands[0]]);
        let pairs = Vec::from_iter(formula.arguments.iter().map(pair));
        let (inputs, arguments): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let mut terms = Terms::of(self.values[formula.log_densities], &inputs);
        if formula.is_normal {
            // Unlike the observed information, the expected is positive however bad the fit.
            let precision = 1.0 / inputs[1].square();
            terms.weights = vec![([0, 0], precision), ([1, 1], 2.0 * precision)];
        }
        Output {
            rows: self.calls[formula.log_densities].len,
            arguments,
            terms: terms.replaced(&pairs),
        }
    }
}

impl Output<'_> {
    pub fn is_rough(&self) -> bool {
        Ancestry::of(self.terms.log.graph, &[self.terms.log]).is_rough()
    }
}
