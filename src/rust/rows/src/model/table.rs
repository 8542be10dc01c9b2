//! A fitted model as data: rows, linear predictors and a density.

use super::code::{Code, Output};
use crate::density::{
    multinomial, negative_binomial, poisson, Interval, Latent, Link, Terms, Variance,
};
use crate::special::Law;
use crate::tape::{Graph, Map, Op, Term};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::Hasher;

pub struct Predictor<'a> {
    /// By columns, one for each of the parameters in `columns`.
    pub design: &'a [f64],
    pub columns: Vec<usize>,
    pub offsets: &'a [f64],
}

/// Each says which predictors and which columns of the response it takes.
#[derive(Clone, Copy)]
pub enum Density {
    /// The linear predictor, which has `limits` and the typical size `unit`; and the response.
    Family { link: Link, variance: Variance, limits: [f64; 2], unit: f64 },
    /// The log mean, then any size, then any linear predictor of extra zeros; and the count.
    Counts { has_size: bool, zeros: Option<Law> },
    /// The lower end, the upper end, the location and the log scale; and 1 where it is a point.
    Intervals(Latent),
    /// The logits of all classes but the first; and the share of each class.
    Multinomial,
}

/// A random effect in one of the predictors.
pub struct Effect {
    pub predictor: usize,
    /// The call that gives it for each row.
    pub call: usize,
    /// That of each row, from 1.
    pub subjects: Vec<f64>,
    /// Whether the information is the expected one, for a binomial response or a count.
    pub is_expected: bool,
}

pub struct Table<'a> {
    pub density: Density,
    pub predictors: Vec<Predictor<'a>>,
    /// By columns.
    pub response: &'a [f64],
    /// All above 0.
    pub weights: &'a [f64],
    pub effect: Option<Effect>,
}

impl Table<'_> {
    /// Rows of one kind share one formula.
    fn kind(&self, row: usize) -> usize {
        match self.density {
            Density::Family { variance, .. } => variance.kind(self.response[row]),
            Density::Counts { zeros, .. } => {
                usize::from(zeros.is_some() && self.response[row] == 0.0)
            }
            Density::Intervals(_) => self.interval(row) as usize,
            Density::Multinomial => 0,
        }
    }

    fn interval(&self, row: usize) -> Interval {
        let is_open = |end: usize| self.predictors[end].offsets[row].is_infinite();
        match (self.response[row] == 1.0, is_open(0), is_open(1)) {
            (true, ..) => Interval::Point,
            (_, true, _) => Interval::Below,
            (_, _, true) => Interval::Above,
            _ => Interval::Between,
        }
    }

    /// The first of each set of equal rows, with their total weight.
    fn distinct_rows(&self) -> Vec<(usize, f64)> {
        let count = self.weights.len();
        let designs =
            self.predictors.iter().flat_map(|p| p.design.chunks(count).chain([p.offsets]));
        let designs = designs.chain(self.effect.iter().map(|effect| &effect.subjects[..]));
        let columns = Vec::from_iter(designs.chain(self.response.chunks(count)));
        let mut hashers = vec![FxHasher::default(); count];
        for column in &columns {
            // The low bits of a round number are all 0, and this hash only carries upward.
            let write =
                |(hasher, x): (&mut FxHasher, &f64)| hasher.write_u64(x.to_bits().swap_bytes());
            hashers.iter_mut().zip(*column).for_each(write);
        }
        let (mut places, mut rows) = (FxHashMap::default(), Vec::<(usize, f64)>::new());
        for (row, hasher) in hashers.iter().enumerate() {
            let place = *places.entry(hasher.finish()).or_insert(rows.len());
            match rows.get_mut(place).filter(|first| columns.iter().all(|x| x[first.0] == x[row])) {
                Some(first) => first.1 += self.weights[row],
                None => rows.push((row, self.weights[row])),
            }
        }
        rows
    }

    pub(super) fn outputs<'g>(&self, graph: &'g Graph, code: &Code<'_, 'g>) -> Vec<Output<'g>> {
        let mut rows = self.distinct_rows();
        rows.sort_by_cached_key(|row| self.kind(row.0));
        let kinds = rows.chunk_by(|a, b| self.kind(a.0) == self.kind(b.0));
        kinds.map(|rows| self.output(graph, code, rows)).collect()
    }

    fn output<'g>(
        &self,
        graph: &'g Graph,
        code: &Code<'_, 'g>,
        rows: &[(usize, f64)],
    ) -> Output<'g> {
        let count = self.weights.len();
        let picked = |column: &[f64]| Vec::from_iter(rows.iter().map(|row| column[row.0]));
        let linear = |predictor: &Predictor| {
            let columns = predictor.design.chunks(count).map(picked).zip(&predictor.columns);
            let (design, factors): (Vec<_>, Vec<_>) = columns
                .filter(|(column, _)| column.iter().any(|&x| x != 0.0))
                .map(|(column, &index)| (column, (code.inputs[index], 1)))
                .unzip();
            let offsets = graph.data(&picked(predictor.offsets));
            if factors.is_empty() {
                return offsets;
            }
            let design = Map::matrix(design.concat().into());
            graph.map(&design, graph.join(&factors), [factors.len(), rows.len()]) + offsets
        };
        let mut predictors = Vec::from_iter(self.predictors.iter().map(linear));
        let mut subjects = Vec::new();
        if let Some(effect) = &self.effect {
            let positions = rows.iter().map(|row| row.0 as u32).collect();
            let fixed = predictors[effect.predictor];
            predictors[effect.predictor] =
                fixed + graph.gather(code.values[effect.call], positions);
            subjects.extend(picked(&effect.subjects).iter().map(|&subject| subject as usize - 1));
        }
        let response = Vec::from_iter(self.response.chunks(count).map(|y| graph.data(&picked(y))));
        let weights = graph.data(&Vec::from_iter(rows.iter().map(|row| row.1)));
        let inputs =
            Vec::from_iter(predictors.iter().map(|predictor| graph.input(predictor.len())));
        let pairs = Vec::from_iter(inputs.iter().copied().zip(predictors.iter().copied()));
        let mut terms = self.terms(rows[0].0, &response, &inputs);
        if self.effect.as_ref().is_some_and(|effect| effect.is_expected) {
            terms.weights = vec![([0, 0], self.expected_information(graph, &inputs))];
        }
        let terms = terms.replaced(&pairs).times(weights);
        Output { rows: rows.len(), arguments: predictors, terms, subjects: subjects.into() }
    }

    /// Along the first predictor. The observed one is linear in a binomial response or a count, so
    /// its expectation is its value at the mean.
    fn expected_information<'g>(&self, graph: &'g Graph, at: &[Term<'g>]) -> Term<'g> {
        let observed = |terms: Terms<'g>| terms.weights[0].1;
        let (link, given) = match self.density {
            Density::Family { link, .. } => {
                let given = |y: f64| Variance::Binomial.terms(link, graph.number(y), at[0]);
                (link, [0.0, 1.0].map(given))
            }
            _ => (Link::Log, [0.0, 1.0].map(|y| self.terms(0, &[graph.number(y)], at))),
        };
        let [at_zero, at_one] = given.map(observed);
        at_zero + link.mean(at[0]) * (at_one - at_zero)
    }

    /// For rows of the kind of `row`.
    fn terms<'g>(&self, row: usize, response: &[Term<'g>], at: &[Term<'g>]) -> Terms<'g> {
        let y = response[0];
        let log = match self.density {
            Density::Family { link, variance, limits, unit } => {
                return within_limits(variance.terms(link, y, at[0]), at[0], link, limits, unit)
            }
            Density::Multinomial => return multinomial(response, at),
            Density::Counts { has_size, zeros } => {
                let mean = at[0].exp();
                let count =
                    if has_size { negative_binomial(y, at[1], mean) } else { poisson(y, mean) };
                let extra = at[at.len() - 1];
                match zeros.map(|law| (law, extra.log_above(law) + count)) {
                    Some((law, counted)) if self.response[row] == 0.0 => {
                        extra.log_below(law).with(Op::LogAddExp, counted)
                    }
                    Some((_, counted)) => counted,
                    None => count,
                }
            }
            Density::Intervals(latent) => {
                let (interval, precision) = (self.interval(row), (-at[3]).exp());
                let log = latent.log_chance(interval, [0, 1].map(|k| (at[k] - at[2]) * precision));
                if interval == Interval::Point {
                    log - at[3]
                } else {
                    log
                }
            }
        };
        Terms::of(log, at)
    }
}

/// A predictor may pass its limits by a rounding error. On a limit of 0, a root has infinite
/// derivatives, which are taken a rounding error inside.
fn within_limits<'g>(
    terms: Terms<'g>,
    eta: Term<'g>,
    link: Link,
    limits: [f64; 2],
    unit: f64,
) -> Terms<'g> {
    if limits.iter().all(|limit| limit.is_infinite()) {
        return terms;
    }
    let from = |least: f64| terms.replaced(&[(eta, eta.with_two(Op::Clamp, least, limits[1]))]);
    let is_root = matches!(link, Link::Power(_)) && limits[0] == 0.0;
    Terms {
        log: from(limits[0]).log,
        ..from(if is_root { f64::EPSILON * unit } else { limits[0] })
    }
}
