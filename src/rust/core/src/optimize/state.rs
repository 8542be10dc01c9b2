//! A point, with all that has been learnt of the surface around it.

use super::linear::{factor, quadratic_form, Matrix, Vector};
use super::surface::Site;

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Unfinished,
    /// Near enough to the optimum to steer by.
    Rough,
    /// The gradient vanishes, to the tolerance asked for.
    Converged,
    /// It does so under freshly measured curvature, which shows no way up.
    Verified,
    /// At a kink or the edge of the domain, where a search without derivatives finds no way up.
    Cornered,
}

#[derive(Clone, Debug)]
pub struct State {
    pub x: Vector,
    pub loglik: f64,
    pub q: f64,
    /// The gradient of the log-likelihood.
    pub score: Vector,
    /// The gradient of the quantity.
    pub normal: Vector,
    /// Where the gradients were measured, if they can serve a secant update.
    pub measured_at: Option<Vector>,
    /// Minus the Hessian of the Lagrangian, made positive definite.
    pub curvature: Matrix,
    /// How far each parameter may move in one step. It grows with the steps that succeed.
    pub reach: Vector,
    /// The pivots of geometric steps, while those do better than straight ones.
    pub pivots: Option<Vector>,
    /// The measured noise in the log-likelihood beyond rounding, as from an ODE solver.
    pub noise: f64,
    /// A change in the quantity that counts as large.
    pub spread: f64,
    /// The slope of the profile log-likelihood in the quantity.
    pub multiplier: f64,
    /// What one more Newton step is predicted to add to the log-likelihood.
    pub gain: f64,
    pub outcome: Outcome,
    /// For a free fit that ran far out on a plateau: where it was when the slopes could still be
    /// seen.
    pub inland: Option<Box<State>>,
}

impl State {
    pub fn new(x: Vector, loglik: f64, curvature: Matrix, reach: Vector) -> Self {
        Self {
            score: Vector::zeros(x.len()),
            normal: Vector::zeros(x.len()),
            x,
            loglik,
            q: f64::NAN,
            measured_at: None,
            curvature,
            reach,
            pivots: None,
            noise: 0.0,
            spread: f64::INFINITY,
            multiplier: 0.0,
            gain: 0.0,
            outcome: Outcome::Unfinished,
            inland: None,
        }
    }

    pub fn site(&self) -> Site {
        Site { x: self.x.clone(), loglik: self.loglik, q: self.q, pivots: self.pivots.clone() }
    }

    pub fn move_to(&mut self, site: Site) {
        if let Some(pivots) = &site.pivots {
            self.stretch(pivots, &site.x);
        }
        self.pivots = site.pivots.or(self.pivots.take());
        for (i, pivot) in self.pivots.iter_mut().flatten().enumerate() {
            // A parameter that comes near its pivot must be free to cross it.
            if (site.x[i] - *pivot).abs() * self.curvature[(i, i)].sqrt() < 1.0 {
                *pivot = f64::NAN;
            }
        }
        for i in 0..self.x.len() {
            self.reach[i] = self.reach[i].max(3.0 * (site.x[i] - self.x[i]).abs());
        }
        (self.x, self.loglik, self.q) = (site.x, site.loglik, site.q);
        (self.gain, self.outcome) = (0.0, Outcome::Unfinished);
    }

    /// A move so short that the curvature predicts the new score.
    pub fn creep_to(&mut self, site: Site) {
        self.score -= &self.curvature * (&site.x - &self.x);
        self.move_to(site);
    }

    /// Carries the derivatives along a geometric step, on which they are steady in logarithms.
    fn stretch(&mut self, pivots: &Vector, x: &Vector) {
        for i in 0..x.len() {
            let ratio = (x[i] - pivots[i]) / (self.x[i] - pivots[i]);
            let curvature = self.curvature[(i, i)] / ratio / ratio;
            if ratio > 0.0 && (1e-280..1e280).contains(&curvature) {
                self.curvature.row_mut(i).unscale_mut(ratio);
                self.curvature.column_mut(i).unscale_mut(ratio);
                self.score[i] /= ratio;
                self.normal[i] /= ratio;
                if let Some(before) = &mut self.measured_at {
                    before[i] =
                        x[i] - (x[i] - pivots[i]) * ratio.ln() - (self.x[i] - before[i]) * ratio;
                }
            }
        }
    }

    /// Unties each parameter on a plateau from the others. Its measured ties are mostly error, and
    /// would send it wandering far for no gain.
    pub fn isolate_flat(&mut self) {
        for i in 0..self.x.len() {
            let own = self.curvature[(i, i)];
            if own * (40.0 * self.reach[i]).powi(2) < 1.0 {
                self.curvature.row_mut(i).fill(0.0);
                self.curvature.column_mut(i).fill(0.0);
                self.curvature[(i, i)] = own;
            }
        }
    }

    pub fn is_converged(&self) -> bool {
        !matches!(self.outcome, Outcome::Unfinished | Outcome::Rough)
    }

    pub fn is_verified(&self) -> bool {
        matches!(self.outcome, Outcome::Verified | Outcome::Cornered)
    }

    /// Whether the gradients and the multiplier can be believed.
    pub fn is_smooth(&self) -> bool {
        !matches!(self.outcome, Outcome::Cornered | Outcome::Unfinished)
    }

    pub fn rounding(&self) -> f64 {
        4.0 * f64::EPSILON * (self.loglik.abs() + 1.0)
    }

    /// The least change in the log-likelihood that means anything.
    pub fn resolution(&self) -> f64 {
        self.noise.max(self.rounding())
    }

    /// Two optima whose log-likelihoods differ by less than this are tied.
    pub fn tie_margin(&self) -> f64 {
        5e-7 + 5.0 * self.resolution()
    }

    /// A parameter's standard error with the others held fixed, or its reach if that is less.
    pub fn width(&self, index: usize) -> f64 {
        self.curvature[(index, index)].sqrt().recip().min(self.reach[index])
    }

    pub fn widths(&self) -> Vector {
        Vector::from_fn(self.x.len(), |i, _| self.width(i))
    }

    /// The largest ratio of a parameter's size to its width. Near 1e12, its digits run out.
    pub fn digits_needed(&self) -> f64 {
        (0..self.x.len()).map(|i| self.x[i].abs() / self.width(i)).fold(0.0, f64::max)
    }

    pub fn covariance(&self) -> Matrix {
        factor(&self.curvature, &(0..self.x.len()).collect::<Vec<_>>()).inverse()
    }

    /// Each parameter's standard error with the others free, kept finite in flat directions.
    pub fn marginal_widths(&self) -> Vector {
        let covariance = self.covariance();
        Vector::from_fn(self.x.len(), |i, _| {
            covariance[(i, i)].sqrt().min(100.0 * self.width(i)).min(10.0 * self.reach[i])
        })
    }

    /// How much the quantity changes over the parameters' widths.
    pub fn quantity_width(&self) -> f64 {
        self.change_over_widths(&self.normal)
    }

    pub fn change_over_widths(&self, gradient: &Vector) -> f64 {
        (0..self.x.len()).map(|i| (gradient[i] * self.width(i)).abs()).sum()
    }

    /// Whether another point lies on this optimum's own slopes, at most `depth` below it.
    pub fn overlooks(&self, other: &Self, depth: f64) -> bool {
        let drop = self.loglik - other.loglik;
        (-self.tie_margin()..depth + self.tie_margin()).contains(&drop)
            && self.distance_squared(&other.x) < 0.1 + 2.0 * depth
    }

    /// The distance to another fit in standard errors. What is flat at either does not count.
    pub fn separation(&self, other: &Self) -> f64 {
        self.distance_squared(&other.x).min(other.distance_squared(&self.x)).sqrt()
    }

    /// The squared distance to another point, in standard errors.
    pub fn distance_squared(&self, other: &Vector) -> f64 {
        quadratic_form(&self.curvature, &(other - &self.x))
    }
}
