//! The rows' log densities to second order in their arguments.

use crate::tape::{Ancestry, Term};

#[derive(Clone)]
pub struct Terms<'g> {
    pub log: Term<'g>,
    /// The derivative in each argument.
    pub slopes: Vec<Term<'g>>,
    /// Minus the second derivatives, or their expectations, for each pair of arguments that has
    /// one. The first of a pair is the later argument.
    pub weights: Vec<([usize; 2], Term<'g>)>,
}

impl<'g> Terms<'g> {
    /// Each row of `log` must depend on the `arguments`, which are inputs, in that row alone.
    pub fn of(log: Term<'g>, arguments: &[Term<'g>]) -> Self {
        let (graph, of_log) = (log.graph, Ancestry::of(log.graph, &[log]));
        let slope = |&argument: &Term<'g>| of_log.slopes(argument)[0].unwrap_or(graph.number(0.0));
        let slopes = Vec::from_iter(arguments.iter().map(slope));
        let mut weights = Vec::new();
        for (k, &argument) in arguments.iter().enumerate() {
            let bends = Ancestry::of(graph, &slopes[..=k]).slopes(argument);
            weights
                .extend(bends.iter().enumerate().filter_map(|(l, &bend)| Some(([k, l], -bend?))));
        }
        Self { log, slopes, weights }
    }

    /// Takes the curvature along the logits of the `arguments` at the first `places`, and along the
    /// logs of those at the second. Along a probability or a mean itself, a count of 0 has almost
    /// none.
    pub fn bend_by_links(
        &mut self,
        arguments: &[Term<'g>],
        [chances, positives]: &[Vec<usize>; 2],
    ) {
        let of_logit = |p: Term<'g>| (1.0 - 2.0 * p) / (p * (1.0 - p) + f64::EPSILON);
        let chances = chances.iter().map(|&k| (k, of_logit(arguments[k])));
        let positives = positives.iter().map(|&k| (k, 1.0 / (arguments[k] + f64::MIN_POSITIVE)));
        self.weights
            .extend(chances.chain(positives).map(|(k, turn)| ([k, k], -turn * self.slopes[k])));
    }

    pub fn all(&self) -> Vec<Term<'g>> {
        let weights = self.weights.iter().map(|weight| weight.1);
        [self.log].into_iter().chain(self.slopes.iter().copied()).chain(weights).collect()
    }

    /// With the terms of `all` changed to these.
    fn changed_to(&self, terms: impl IntoIterator<Item = Term<'g>>) -> Self {
        let mut terms = terms.into_iter();
        let mut next = || terms.next().expect("a term");
        Self {
            log: next(),
            slopes: self.slopes.iter().map(|_| next()).collect(),
            weights: self.weights.iter().map(|weight| (weight.0, next())).collect(),
        }
    }

    pub fn times(&self, factor: Term<'g>) -> Self {
        self.changed_to(self.all().into_iter().map(|term| factor * term))
    }

    /// With the first of each pair replaced by the second.
    pub fn replaced(&self, pairs: &[(Term<'g>, Term<'g>)]) -> Self {
        self.changed_to(Ancestry::of(self.log.graph, &self.all()).replaced(pairs))
    }
}
