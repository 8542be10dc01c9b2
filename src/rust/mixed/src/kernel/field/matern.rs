//! The Matérn correlation 2 (x/2)^ν K_ν(x) / Γ(ν), where x is the distance over the range.
//!
//! It is the mean of exp(-x² / 4g) over a gamma variable g of shape ν (Matérn 1960, section 2.4).
//! What is computed is 1 less that, the *semivariance*, which keeps its digits at any range.

/// The trapezoid rule in log g has this step at ν = 1, for an error of about 1e-13.
const STEP: f64 = 0.3;
/// Beside 1, the exponential of minus this is rounding.
const NEGLIGIBLE: f64 = 36.0;
/// The rule runs until the log density has fallen this far, which serves semivariances down to 1e-30.
const DEEPEST: f64 = 105.0;

struct Node {
    /// 1 / 4g.
    rate: f64,
    weight: f64,
    /// The weight of this node and all later ones.
    tail: f64,
}

pub struct Matern {
    smoothness: f64,
    /// In increasing order of the rates. Empty where there is a closed form.
    rule: Vec<Node>,
}

impl Matern {
    pub fn new(smoothness: f64) -> Self {
        let mut rule = Vec::new();
        if ![0.5, 1.5, 2.5].contains(&smoothness) {
            let step = STEP / smoothness.sqrt().max(1.0);
            // The log density of t = log(g / ν), below that at its mode.
            let fall = |t: f64| smoothness * (t.exp() - 1.0 - t);
            let steps = |sign: f64| {
                (0..).map(move |k| sign * f64::from(k) * step).take_while(|&t| fall(t) < DEEPEST)
            };
            let mut places = Vec::from_iter(steps(1.0).chain(steps(-1.0).skip(1)));
            places.sort_by(f64::total_cmp);
            let (total, mut tail) = (places.iter().map(|&t| (-fall(t)).exp()).sum::<f64>(), 0.0);
            for t in places {
                let weight = (-fall(t)).exp() / total;
                tail += weight;
                rule.push(Node { rate: 0.25 * (-t).exp() / smoothness, weight, tail });
            }
            rule.reverse();
        }
        Self { smoothness, rule }
    }

    /// The semivariance at a positive distance, and the correlation's derivative along the range.
    pub fn at(&self, distance: f64, range: f64) -> [f64; 2] {
        let x = distance / range;
        if x > 4.0 * NEGLIGIBLE {
            return [1.0, 0.0];
        }
        // With x times its derivative along x.
        let lost = -(-x).exp_m1();
        let kept = 1.0 - lost;
        let [semivariance, rise] = match self.smoothness {
            0.5 => [lost, x * kept],
            1.5 => [after_slope(x, lost), x * x * kept],
            2.5 => [after_slope(x, lost) - x * x * kept / 3.0, x * x * (1.0 + x) * kept / 3.0],
            _ => {
                let near = self.rule.partition_point(|node| x * x * node.rate < NEGLIGIBLE);
                let beyond = self.rule.get(near).map_or(0.0, |node| node.tail);
                self.rule[..near].iter().fold([beyond, 0.0], |sums, node| {
                    let power = x * x * node.rate;
                    let lost = -(-power).exp_m1();
                    [
                        sums[0] + node.weight * lost,
                        sums[1] + 2.0 * power * node.weight * (1.0 - lost),
                    ]
                })
            }
        };
        [semivariance, rise / range]
    }
}

/// 1 - (1 + x) exp(-x), given 1 - exp(-x). For a small x that difference cancels, and a series does not.
fn after_slope(x: f64, lost: f64) -> f64 {
    if x > 0.1 {
        return lost - x * (1.0 - lost);
    }
    let series = (3..12).rev().fold(1.0, |sum, k| 1.0 + sum * x / f64::from(k));
    (1.0 - lost) * 0.5 * x * x * series
}
