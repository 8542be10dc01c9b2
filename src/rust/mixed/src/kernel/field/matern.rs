//! The Matérn correlation 2 (x/2)^ν K_ν(x) / Γ(ν), where x is the distance over the range.
//!
//! It is the mean of exp(-x² / 4g) over a gamma variable g of shape ν (Matérn 1960, section 2.4).

/// The trapezoid rule in log g has this step at ν = 1, for an error of about 1e-13.
const STEP: f64 = 0.3;
/// Terms below the exponential of minus this are left out.
const NEGLIGIBLE: f64 = 34.0;

pub struct Matern {
    smoothness: f64,
    /// 1 / 4g in increasing order, with its weight. Empty where there is a closed form.
    rule: Vec<(f64, f64)>,
}

impl Matern {
    pub fn new(smoothness: f64) -> Self {
        let mut rule = Vec::new();
        if ![0.5, 1.5, 2.5].contains(&smoothness) {
            let step = STEP / smoothness.sqrt().max(1.0);
            // The log density, below that at its mode.
            let fall = |t: f64| smoothness * (t.exp() - 1.0 - t);
            let steps = |sign: f64| {
                (0..).map(move |k| sign * f64::from(k) * step).take_while(|&t| fall(t) < NEGLIGIBLE)
            };
            let node = |t: f64| (0.25 / (smoothness * t.exp()), (-fall(t)).exp());
            rule.extend(steps(1.0).chain(steps(-1.0).skip(1)).map(node));
            rule.sort_by(|a, b| a.0.total_cmp(&b.0));
            let total: f64 = rule.iter().map(|node| node.1).sum();
            rule.iter_mut().for_each(|node| node.1 /= total);
        }
        Self { smoothness, rule }
    }

    /// The correlation at a positive distance, and its derivative along the range.
    pub fn at(&self, distance: f64, range: f64) -> [f64; 2] {
        let x = distance / range;
        if x > NEGLIGIBLE * NEGLIGIBLE {
            return [0.0; 2];
        }
        // With minus x times the derivative along x.
        let [value, fall] = match self.smoothness {
            0.5 => [1.0, x].map(|factor| factor * (-x).exp()),
            1.5 => [1.0 + x, x * x].map(|factor| factor * (-x).exp()),
            2.5 => [1.0 + x + x * x / 3.0, x * x * (1.0 + x) / 3.0].map(|f| f * (-x).exp()),
            _ => {
                let nodes = self.rule.iter().map(|&(rate, weight)| (x * x * rate, weight));
                nodes.take_while(|node| node.0 < NEGLIGIBLE).fold(
                    [0.0; 2],
                    |sums, (power, weight)| {
                        let term = weight * (-power).exp();
                        [sums[0] + term, sums[1] + 2.0 * power * term]
                    },
                )
            }
        };
        [value, fall / range]
    }
}
