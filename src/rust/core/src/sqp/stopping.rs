//! Decides whether a fit is finished, and what to do when it stalls.

use super::course::Course;
use super::direct;
use super::fit::Fit;
use super::goal::{Goal, Stop};
use super::noise::measure_noise;
use super::quadratic::Quadratic;
use super::retraction::visit;
use crate::heuristic::Heuristic;
use crate::linear::{Matrix, Vector};
use crate::precision::Accuracy;
use crate::problem::Problem;
use proflik_model::{Derivatives, Result};

/// Beyond this many parameters, differencing a whole Hessian to vouch for each end costs too much.
const MOST_VERIFIED: usize = 40;

/// Curvature that was carried this far may be much too high, and hide any slope.
const STALE_WIDTHS: f64 = 100.0;

/// Away from its aim, a fit may leave behind this share of its squared distance from it.
const ROUGH_SHARE: f64 = 3e-3;

/// Within this of its aim, a fit is the one that counts, and is verified.
const AT_AIM: f64 = 1e-3;

/// Up to this gain, a Gauss-Newton step that goes as predicted leaves a small share of it behind.
const LAST_ROUGH_GAIN: f64 = 0.3;

/// The lengths, in standard errors, at which a way off a saddle is tried.
const ESCAPE_LENGTHS: [f64; 4] = [0.3, -0.3, 0.02, -0.02];

/// A parameter within this many widths of a bound is put on it.
const SNAP_WIDTHS: f64 = 1e-6;

/// Noise above this leaves nothing to fit, and is more likely a jump or a kink.
const MOST_NOISE: f64 = 0.1;

/// A width that has shrunk below this share of its usual size may be due to a kink, which steps of
/// `KINK_STEP` standard errors then reveal by losing less than `KINK_STEP` of what was predicted.
const SHARPENED: f64 = 0.2;
const KINK_STEP: f64 = 0.3;

/// A fit runs away if it is this far above the record and still gains this much in a few steps,
/// after a width has shrunk or a radius has grown by these factors.
const RUNAWAY_LEAD: f64 = 3.0;
const RUNAWAY_GAIN: f64 = 0.5;
const RUNAWAY_SCALES: (f64, f64) = (1e-9, 1e15);

fn can_verify(problem: &Problem, fit: &Fit) -> bool {
    fit.x.len() <= MOST_VERIFIED
        || problem.derivatives() != Derivatives::None
        || fit.levels.is_empty()
}

impl Fit {
    /// Whether the fit has been checked as well as the size of the problem allows.
    pub fn is_vouched_for(&self, problem: &Problem) -> bool {
        matches!(self.stop, Stop::Verified | Stop::DerivativeFree)
            || (self.stop == Stop::Converged && !can_verify(problem, self))
    }
}

/// Where a fit's curvature comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum CurvatureSource {
    Differences,
    /// The model's own, which costs nothing.
    Information,
    /// The Jacobian of a model of observations, which costs as much as a gradient.
    Jacobian,
}

pub enum Conclusion {
    Remeasure,
    Stop(Stop),
}

pub struct Stopping<'k> {
    goal: Goal<'k>,
    source: CurvatureSource,
    can_verify: bool,
    first_widths: Vector,
    /// What the last few steps gained, the latest first.
    gains: [f64; 4],
}

impl<'k> Stopping<'k> {
    pub fn new(problem: &Problem, fit: &Fit, goal: Goal<'k>, source: CurvatureSource) -> Self {
        let (can_verify, widths) = (can_verify(problem, fit), fit.geometry.widths());
        Self { goal, source, can_verify, first_widths: widths, gains: [0.0; 4] }
    }

    fn distance_from_aim(&self, fit: &Fit) -> f64 {
        self.goal.aim.map_or(0.0, |aim| (fit.expected_loglik() - aim).abs().min(1.0))
    }

    fn strict_tolerance(&self, fit: &Fit) -> f64 {
        let precision = fit.precision();
        match self.goal.accuracy {
            // Fresh information makes the predicted gain trustworthy, so less margin is needed.
            Accuracy::Curve if self.source == CurvatureSource::Information => precision.tie(),
            accuracy if self.source == CurvatureSource::Jacobian => precision.last_step(accuracy),
            accuracy => precision.tolerance(accuracy),
        }
    }

    pub fn tolerance(&self, fit: &Fit) -> f64 {
        self.strict_tolerance(fit).max(ROUGH_SHARE * self.distance_from_aim(fit).powi(2))
    }

    pub fn is_small(&self, fit: &Fit) -> bool {
        fit.gain <= self.tolerance(fit)
    }

    /// Whether a Gauss-Newton step that gained as predicted leaves too little for another Jacobian.
    pub fn ends_with(&self, fit: &Fit, gain: f64) -> bool {
        let distance = self.goal.aim.map(|aim| (fit.loglik + gain - aim).abs());
        let allowed = match self.goal.accuracy {
            Accuracy::Survey => LAST_ROUGH_GAIN,
            Accuracy::End => distance.filter(|&distance| distance > 2.0 * AT_AIM).unwrap_or(0.0),
            _ => 0.0,
        };
        self.source == CurvatureSource::Jacobian && gain < allowed.min(LAST_ROUGH_GAIN)
    }

    pub fn is_lost_in_noise(&self, fit: &Fit) -> bool {
        fit.gain > 0.0 && fit.gain < 3.0 * fit.precision().resolution()
    }

    pub fn must_verify(&self, fit: &Fit) -> bool {
        let counts = self.distance_from_aim(fit) < AT_AIM + fit.precision().margin();
        self.goal.accuracy >= Accuracy::End && self.can_verify && counts
    }

    pub fn note_gain(&mut self, gain: f64) {
        self.gains.rotate_right(1);
        self.gains[0] = gain;
    }

    /// The model promises no more. Looks for a way off a saddle, then takes the last small step.
    /// `vouched` tells whether the curvature is fresh.
    pub fn conclude(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        step: &Vector,
        escape: Option<Vector>,
        vouched: bool,
    ) -> Result<Conclusion> {
        if !vouched && (self.must_verify(fit) || fit.geometry.carried > STALE_WIDTHS) {
            return Ok(Conclusion::Remeasure);
        }
        let mut ways = Vec::from_iter(problem.escapes(&fit.x)?.iter().map(|x| x - &fit.x));
        let doubted = self.source != CurvatureSource::Jacobian || self.must_verify(fit);
        if let Some(direction) = escape.filter(|_| doubted) {
            let excess = direction.component_div(&fit.geometry.radius).amax().max(1.0);
            ways.extend(ESCAPE_LENGTHS.map(|length| &direction * (length / excess)));
        }
        let enough = fit.loglik + self.strict_tolerance(fit) + fit.precision().margin();
        for way in ways {
            let point = visit(problem, fit, &Course::straight(&fit.x, way), 1.0)?;
            if let Some(point) = point.filter(|point| point.loglik > enough) {
                fit.move_to(point);
                return Ok(Conclusion::Remeasure);
            }
        }
        if fit.gain > self.strict_tolerance(fit) {
            return Ok(Conclusion::Stop(Stop::Rough));
        }
        let careful = self.source == CurvatureSource::Differences
            && vouched
            && self.goal.accuracy >= Accuracy::End;
        if careful && Heuristic::KinkTest.is_on() && self.is_on_kink(problem, fit)? {
            return self.search_directly(problem, fit);
        }
        if careful
            || self.goal.accuracy == Accuracy::Exact
            || (self.goal.accuracy == Accuracy::Curve
                && self.source != CurvatureSource::Information)
            || (self.goal.accuracy == Accuracy::End && self.source == CurvatureSource::Jacobian)
        {
            polish(problem, fit, step)?;
            // What a Jacobian promised and the step did not give was its error.
            fit.gain *= f64::from(self.source != CurvatureSource::Jacobian);
        }
        let verified = vouched && self.goal.accuracy >= Accuracy::Curve;
        Ok(Conclusion::Stop(if verified { Stop::Verified } else { Stop::Converged }))
    }

    /// The cause of a stall is an unbounded likelihood, noise, a kink, or the edge of a region where
    /// the model is undefined. `repeated` tells whether several steps failed, or only the last.
    pub fn explain_stall(
        &mut self,
        problem: &mut Problem,
        fit: &mut Fit,
        repeated: bool,
    ) -> Result<Conclusion> {
        self.check_bounded(problem, fit)?;
        let is_lost = self.is_lost_in_noise(fit);
        let predicted = std::mem::take(&mut fit.gain);
        let exact = problem.derivatives() != Derivatives::None;
        if exact && !repeated && predicted < fit.precision().tie() {
            return Ok(Conclusion::Stop(Stop::Verified));
        }
        let noise = measure_noise(problem, fit)?;
        if (4.0 * fit.noise..MOST_NOISE).contains(&noise) && noise > 0.0 {
            fit.noise = noise;
            return Ok(Conclusion::Remeasure);
        }
        if is_lost {
            return Ok(Conclusion::Stop(Stop::Verified));
        }
        self.search_directly(problem, fit)
    }

    /// Fails if the fit still gains in earnest after its scales have changed beyond all reason.
    pub fn check_bounded(&self, problem: &Problem, fit: &Fit) -> Result<()> {
        let extreme = |i: usize| {
            fit.geometry.width(i) < RUNAWAY_SCALES.0 * self.first_widths[i]
                || fit.geometry.radius[i] > RUNAWAY_SCALES.1 * self.first_widths[i]
        };
        let recent: f64 = self.gains.iter().sum();
        // The way out of a dreadful start also gains much, but by shrinking a huge deficit.
        let recovering = -fit.loglik > 1e3 && recent > -0.01 * fit.loglik;
        let rising = fit.loglik > self.goal.record + RUNAWAY_LEAD && recent > RUNAWAY_GAIN;
        match rising && !recovering && (0..fit.x.len()).any(extreme) {
            true => Err(problem.unbounded(&fit.x)),
            false => Ok(()),
        }
    }

    /// Differences across a kink pass for very high curvature, under which any point looks optimal.
    fn is_on_kink(&self, problem: &mut Problem, fit: &Fit) -> Result<bool> {
        let Some(usual) = self.goal.fallback else { return Ok(false) };
        let (geometry, sharpness) = (&fit.geometry, fit.geometry.widths().component_div(usual));
        let mut sharp = Vec::from_iter((0..fit.x.len()).filter(|&i| sharpness[i] < SHARPENED));
        sharp.sort_by(|&a, &b| sharpness[a].total_cmp(&sharpness[b]));
        let equalities = &fit.equalities();
        for &i in sharp.iter().take(2) {
            // The step nearest to one width of this parameter that is open in both directions.
            let (domain, score) =
                (problem.domain(), &(geometry.curvature.column(i) * geometry.width(i)));
            let steps = domain.steps_from(&fit.x, 1.0).within(|j| domain.room(&fit.x, j));
            let open =
                Quadratic { curvature: &geometry.curvature, score, equalities, steps }.solve();
            let predicted = KINK_STEP.powi(2) * geometry.length_squared(&open.step);
            if predicted <= 3.0 * fit.precision().branch_gap() {
                continue;
            }
            let (course, mut loss) = (Course::straight(&fit.x, open.step), 0.0);
            for length in [KINK_STEP, -KINK_STEP] {
                let point = visit(problem, fit, &course, length)?;
                loss += point.map_or(f64::INFINITY, |point| fit.loglik - point.loglik);
            }
            if loss != 0.0 && loss < KINK_STEP * predicted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Finishes without derivatives.
    fn search_directly(&mut self, problem: &mut Problem, fit: &mut Fit) -> Result<Conclusion> {
        (fit.gain, problem.highest_stall) = (0.0, problem.highest_stall.max(fit.loglik));
        let Some(usual) = self.goal.fallback else { return Ok(Conclusion::Stop(Stop::Unfinished)) };
        let widths = direct::measure_widths(problem, fit, usual)?;
        let confirm =
            self.goal.accuracy >= Accuracy::End && self.distance_from_aim(fit) < KINK_STEP;
        let (point, settled) = direct::maximise_loglik(problem, fit, &widths, confirm)?;
        let gain = point.loglik - fit.loglik;
        fit.move_to(point);
        // What was measured across a kink or an edge is no guide to anything.
        fit.geometry.curvature = Matrix::from_diagonal(&widths.map(|width| width.powi(-2)));
        (fit.measured_at, fit.geometry.pivots, self.gains) = (None, None, [0.0; 4]);
        super::gradients::differentiate(problem, fit, None, true)?;
        Ok(match settled {
            true if gain > MOST_NOISE => Conclusion::Remeasure,
            true => Conclusion::Stop(Stop::DerivativeFree),
            false => Conclusion::Stop(Stop::Unfinished),
        })
    }
}

/// Takes a step too small to test, which sharpens the parameters and settles them on a bound.
fn polish(problem: &mut Problem, fit: &mut Fit, step: &Vector) -> Result<()> {
    let x = problem.domain().displace(&fit.x, step, 1.0);
    let mut candidates =
        vec![problem.domain().snap(&x, |i| SNAP_WIDTHS * fit.geometry.width(i)), x];
    candidates.dedup();
    let least =
        fit.loglik - fit.precision().margin() - fit.precision().tolerance(Accuracy::Exact) / 100.0;
    for x in candidates.into_iter().take_while(|x| *x != fit.x).collect::<Vec<_>>() {
        let point = visit(problem, fit, &Course::straight(&x, Vector::zeros(x.len())), 0.0)?;
        if let Some(point) = point.filter(|point| point.loglik >= least) {
            fit.creep_to(point);
            break;
        }
    }
    Ok(())
}
