//! Powers of V times vectors, by Lanczos's recurrence.

use super::operator::Variance;
use crate::algebra::add_scaled;
use crate::algebra::krylov::{advance, unconverged, Lanczos, Operator, MOST_STEPS};
use proflik_model::{Error, Result};

/// Runs go in groups whose vectors fit in the memory for this many steps.
const USUAL_STEPS: f64 = 150.0;
/// Rounding cannot take an eigenvalue of V down to this share of the residual's least variance.
const BELOW_RESIDUAL: f64 = 0.5;

/// V to a negative power, times a vector v.
pub struct Power {
    pub start: Lanczos,
    pub exponent: f64,
    /// The run ends when its error in v'V⁻¹v is below this share of that.
    pub tolerance: f64,
    /// It also ends when v'V⁻¹v is known to be below this.
    pub negligible: f64,
}

pub struct Powered {
    /// For v scaled to a length of 1, as is the next.
    pub vector: Vec<f64>,
    /// v' log(V) v.
    pub log_form: f64,
    /// An upper bound of v'V⁻¹v.
    pub inverse_form: f64,
}

impl Variance<'_> {
    /// Each run stops by itself, so the grouping changes nothing.
    pub fn powers(&self, all: impl IntoIterator<Item = Power>) -> Result<Vec<Powered>> {
        let size = self.size() as f64;
        let fits = |&width: &usize| self.plan.holds(USUAL_STEPS * size * width as f64);
        let width = (1..=self.width()).rfind(fits).unwrap_or(1);
        let (least, mut found) = (self.least_eigenvalue(), Vec::new());
        let mut all = all.into_iter().peekable();
        while all.peek().is_some() {
            let keeping = |power: Power| Power { start: power.start.keeping_vectors(), ..power };
            let mut group = Vec::from_iter(all.by_ref().take(width).map(keeping));
            self.converge(&mut group, least)?;
            found.extend(self.workers.map(group, |power| power.finish(least))?);
        }
        Ok(found)
    }

    fn converge(&self, group: &mut [Power], least: f64) -> Result<()> {
        let mut open = Vec::from_iter(group);
        for step in 1..=MOST_STEPS {
            open.retain(|power| !power.is_done(least));
            if open.is_empty() {
                return Ok(());
            }
            self.require(step * open.len())?;
            advance(self, open.iter_mut().map(|power| &mut power.start))?;
            let is_indefinite = |power: &&mut Power| {
                power.start.recurrence().descent(-BELOW_RESIDUAL * least, 1.0).is_none()
            };
            if open.iter().any(is_indefinite) {
                let message =
                    "A relationship matrix has a negative eigenvalue, so it cannot serve \
                               the iterative back end. Use `profile_control(backend = \"dense\")`.";
                return Err(Error::refused("indefinite", message));
            }
        }
        Err(unconverged())
    }
}

impl Power {
    /// A lower bound of v'V⁻¹v, and the most that it lacks if no eigenvalue is below `least`.
    fn bounds(&self, least: f64) -> (f64, f64) {
        let (form, residual) = self.start.recurrence().descent(0.0, 1.0).expect("a definite V");
        (self.start.squared_length * form, self.start.squared_length * residual / least)
    }

    fn is_done(&self, least: f64) -> bool {
        let (form, error) = self.bounds(least);
        error <= self.tolerance * form || form + error <= self.negligible
    }

    fn finish(self, least: f64) -> Powered {
        let (run, (form, error)) = (&self.start, self.bounds(least));
        let (mut vector, mut log_form) = (vec![0.0; run.vectors[0].len()], 0.0);
        if run.recurrence().steps() > 0 {
            let rule = run.recurrence().rule();
            let powers = faer::Col::from_fn(rule.nodes.len(), |a| {
                rule.vectors[(0, a)] * rule.nodes[a].powf(self.exponent)
            });
            for (basis, &weight) in run.vectors.iter().zip((&rule.vectors * powers).iter()) {
                add_scaled(&mut vector, weight, basis);
            }
            log_form = rule.points().map(|(node, weight)| weight * node.ln()).sum();
        }
        Powered { vector, log_form, inverse_form: form + error }
    }
}
