//! The multinomial logit.

use super::terms::Terms;
use crate::tape::{Op, Term};

/// `shares` has a term for each class, and `logits` for each but the first. All is measured from
/// the likeliest class, whose chance then keeps its digits under separation.
pub fn multinomial<'g>(shares: &[Term<'g>], logits: &[Term<'g>]) -> Terms<'g> {
    let zero = shares[0].graph.number(0.0);
    let sum = |terms: &mut dyn Iterator<Item = Term<'g>>| terms.fold(zero, |sum, term| sum + term);
    let top = logits.iter().fold(zero, |top, &logit| top.with(Op::Max, logit));
    let gaps = Vec::from_iter([zero].iter().chain(logits).map(|&logit| logit - top));
    let is_top = |gap: Term<'g>| gap.test(Op::Equal, 0.0);
    let rest = (sum(&mut gaps.iter().map(|&gap| is_top(gap))) - 1.0)
        + sum(&mut gaps.iter().map(|&gap| is_top(gap).select(0.0, gap.exp())));
    let log = sum(&mut shares.iter().zip(&gaps).map(|(&y, &gap)| gap.with(Op::Chain, y)));
    let chances = Vec::from_iter(gaps[1..].iter().map(|gap| gap.exp() / (1.0 + rest)));
    let (mut slopes, mut weights) = (Vec::new(), Vec::new());
    for (k, (&chance, &share)) in chances.iter().zip(&shares[1..]).enumerate() {
        let others = is_top(gaps[k + 1]).select(rest / (1.0 + rest), 1.0 - chance);
        slopes.push(share * others - (1.0 - share) * chance);
        weights.extend((0..k).map(|l| ([k, l], -chance * chances[l])));
        weights.push(([k, k], chance * others));
    }
    Terms { log: log - rest.to(Op::Log1p), slopes, weights }
}
