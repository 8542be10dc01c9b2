//! Interpolation of a curve through the shares that have been factorised.
//!
//! In r = exp(u / 2) both functions are analytic on the right half-plane. They are expanded in
//! Newton's form over the products B(r) = Π (r - rⱼ) / (r + rⱼ), so the error is B(r) times a
//! slowly changing factor. Each coefficient measures that factor, since it is the error of the
//! prediction at a new node divided by B there. Unlike a polynomial's, this error falls
//! everywhere with every node, wherever the node is put.

use super::axis::{Share, ShareAxis};
use super::curve::{Frame, Local};
use super::equations::Terms;
use super::jet::Jet;

struct Coefficient {
    root: f64,
    deviance: f64,
    log_quadratic: f64,
}

pub struct CurveExpansion {
    frame: Frame,
    /// Bounds on K's eigenvalues. The tighter they are, the faster the expansion converges.
    least: f64,
    greatest: f64,
    nodes: Vec<(Share, Terms)>,
    coefficients: Vec<Coefficient>,
}

impl CurveExpansion {
    pub fn new(frame: Frame, least: f64, greatest: f64) -> Self {
        Self { frame, least, greatest, nodes: Vec::new(), coefficients: Vec::new() }
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    fn root(&self, share: Share) -> Jet {
        (ShareAxis::new(self.least, self.greatest).position(share) * 0.5).exp()
    }

    /// The interpolated functions and B.
    pub fn predict(&self, share: Share) -> (Local, f64) {
        let root = self.root(share);
        let (mut local, mut product) = (Local::default(), Jet::line(1.0, 0.0));
        for coefficient in &self.coefficients {
            local.deviance = local.deviance + product * coefficient.deviance;
            local.log_quadratic = local.log_quadratic + product * coefficient.log_quadratic;
            product = product * root.blaschke(coefficient.root);
        }
        (local, product.value)
    }

    /// The likely error, where B is `product`, in deviances of up to `reach`.
    pub fn error(&self, product: f64, reach: f64) -> f64 {
        let weight = (reach * self.frame.freedom).sqrt();
        let size = |c: &Coefficient| c.deviance.abs() + weight * c.log_quadratic.abs();
        product.abs() * self.coefficients[1..].iter().rev().take(3).map(size).fold(0.0, f64::max)
    }

    /// The first node must be at a share of 0, and the second at the end of the axis.
    pub fn add(&mut self, share: Share, terms: Terms) {
        self.nodes.push((share, terms));
        let bounds = (self.least, self.greatest);
        self.greatest = self.tightened(self.greatest, 0, |w| (w.genetic, w.residual));
        if self.least > 0.0 {
            self.least = self
                .tightened(self.least.recip(), 1, |w| (w.residual, w.genetic))
                .recip()
                .max(self.least);
        }
        if bounds != (self.least, self.greatest) {
            self.coefficients.clear();
        }
        for &(share, terms) in &self.nodes[self.coefficients.len()..] {
            let log_quadratic = terms.quadratic.ln();
            let deviance = terms.log_det + self.frame.freedom * log_quadratic;
            let (predicted, product) = self.predict(share);
            self.coefficients.push(Coefficient {
                root: self.root(share).value,
                deviance: (deviance - predicted.deviance.value) / product,
                log_quadratic: (log_quadratic - predicted.log_quadratic.value) / product,
            });
        }
    }

    /// A smaller bound on the eigenvalues λ, or on their inverses if `parts` swaps the variances.
    ///
    /// At the ratio γ, the log determinant gives the sum of log(1 + γλ) / γ. Each term falls with
    /// γ, and by more the greater λ is, so no single term can fall by more than the sum does.
    fn tightened(&self, mut bound: f64, origin: usize, parts: fn(Share) -> (f64, f64)) -> f64 {
        let sums = self.nodes.iter().skip(2).map(|&(share, terms)| {
            let (top, bottom) = parts(share);
            let gain = terms.log_det - self.nodes[origin].1.log_det;
            let sum = gain - self.frame.freedom * bottom.ln();
            (top / bottom, sum * bottom / top, self.frame.noise(share) * bottom / top)
        });
        let sums: Vec<_> = sums.collect();
        let [earlier @ .., (ratio, sum, noise)] = &sums[..] else { return bound };
        for (other_ratio, other_sum, other_noise) in earlier {
            let term = |ratio: f64, value: f64| (ratio * value).ln_1p() / ratio;
            let fall = |value| (term(*ratio, value) - term(*other_ratio, value)).abs();
            while bound > 2.0 && fall(bound / 2.0) > (sum - other_sum).abs() + noise + other_noise {
                bound /= 2.0;
            }
        }
        bound
    }
}
