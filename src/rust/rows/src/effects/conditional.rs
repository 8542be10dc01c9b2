//! Each subject's log-likelihood at given effects, with some of its derivatives.

use crate::model::{jacobians, Code, Evaluator, Output, Spec};
use crate::tape::{Graph, Op, Place, Term};
use proflik_model::Result;
use std::sync::Arc;

/// Numbers for each subject, in columns.
pub type Columns = Vec<Vec<f64>>;

/// The rows of one formula, with what they add to some of the columns.
#[derive(Clone)]
struct Part {
    subjects: Arc<[usize]>,
    sums: Vec<(usize, Place)>,
}

#[derive(Clone)]
pub struct Conditional {
    evaluator: Evaluator,
    parts: Vec<Part>,
    /// The log-likelihood, and then the derivatives.
    pub columns: Columns,
    /// Their number.
    pub effects: usize,
    pub is_rough: bool,
}

/// Each row's score in each input, and its information for each pair of the last `count` by
/// columns.
fn row_derivatives<'g>(
    output: &Output<'g>,
    code: &Code<'_, 'g>,
    count: usize,
) -> Result<[Vec<Term<'g>>; 2]> {
    let (terms, zero, inputs) =
        (&output.terms, output.terms.log.graph.number(0.0), code.inputs.len());
    let (jacobians, first) = (jacobians(output, code)?, inputs - count);
    let (mut scores, mut information) = (vec![zero; inputs], vec![zero; count * count]);
    for (columns, slope) in jacobians.iter().zip(&terms.slopes) {
        columns.iter().for_each(|&(j, rate)| scores[j] = scores[j] + slope.with(Op::Chain, rate));
    }
    let of_effects = |k: usize| {
        jacobians[k].iter().filter_map(move |&(j, rate)| Some((j.checked_sub(first)?, rate)))
    };
    for &([k, l], weight) in &terms.weights {
        for ((i, left), (j, right)) in
            of_effects(k).flat_map(|left| of_effects(l).map(move |right| (left, right)))
        {
            for entry in
                [(i, j), (j, i)].into_iter().take(1 + usize::from(k != l)).filter(|(i, j)| i >= j)
            {
                let sum = &mut information[entry.0 + count * entry.1];
                *sum = *sum + weight * left * right;
            }
        }
    }
    Ok([scores, information])
}

impl Conditional {
    /// The first has the scores in the effects, and then the lower triangle of their information.
    /// The second has the scores in the parameters, and then in the effects.
    pub fn both(spec: &Spec) -> Result<[Self; 2]> {
        Self::on(&Graph::default(), spec)
    }

    fn on<'g>(graph: &'g Graph, spec: &Spec) -> Result<[Self; 2]> {
        let code = Code::read(graph, &spec.tape)?;
        let (outputs, effects) = (code.outputs(spec), &code.inputs[spec.tape.parameters..]);
        let count = effects.len();
        let rows = outputs.iter().map(|output| row_derivatives(output, &code, count));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let with = |pick: &dyn Fn(&[Vec<Term<'g>>; 2]) -> Vec<Term<'g>>| {
            let derivatives = Vec::from_iter(rows.iter().map(pick));
            let logs = outputs.iter().map(|output| output.terms.log).collect();
            let evaluator = code.evaluator([logs, derivatives.concat()]);
            let place = |term: Term| evaluator.machine.output(term);
            let part = |(output, terms): (&Output, &Vec<Term>)| {
                let moving = terms
                    .iter()
                    .enumerate()
                    .filter_map(|(k, term)| Some((1 + k, place(term.unless_zero()?))));
                let sums = [(0, place(output.terms.log))].into_iter().chain(moving);
                Part { subjects: output.subjects.clone(), sums: sums.collect() }
            };
            Self {
                parts: outputs.iter().zip(&derivatives).map(part).collect(),
                columns: vec![vec![0.0; effects[0].len()]; 1 + derivatives[0].len()],
                effects: count,
                is_rough: code.is_rough(spec, &outputs),
                evaluator,
            }
        };
        let of_effects = |[scores, information]: &[Vec<Term<'g>>; 2]| {
            [&scores[scores.len() - count..], information].concat()
        };
        Ok([with(&of_effects), with(&|all| all[0].clone())])
    }

    pub fn same_for_all(&self, effect: impl Fn(usize) -> f64) -> Columns {
        (0..self.effects).map(|k| vec![effect(k); self.columns[0].len()]).collect()
    }

    pub fn run(&mut self, x: &[f64], effects: &[Vec<f64>], with_slopes: bool) {
        let wanted = if with_slopes { self.columns.len() } else { 1 };
        self.columns[..wanted].iter_mut().for_each(|column| column.fill(0.0));
        self.evaluator.run_phases(x, effects, 0..1 + usize::from(with_slopes));
        for Part { subjects, sums } in &self.parts {
            for &(column, place) in sums.iter().take(wanted) {
                let (sums, values) =
                    (&mut self.columns[column], self.evaluator.machine.read(place));
                match values {
                    [value] => subjects.iter().for_each(|&i| sums[i] += value),
                    _ => subjects.iter().zip(values).for_each(|(&i, value)| sums[i] += value),
                }
            }
        }
    }
}
