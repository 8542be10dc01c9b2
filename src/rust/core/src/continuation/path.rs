//! The corrector: constrained fits of one quantity.

use super::reference::Reference;
use super::scales::Scales;
use crate::domain::Domain;
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::problem::{Problem, Subject};
use crate::sqp::{
    chord_steps, confirm_far_fit, error_bound, fit_others, hold, is_cancellation, leave_plateau,
    loose_parameters, maximise, retract, take_to, toward_apex, try_begin, Fit, Goal, Point, Stop,
    Traverse,
};
use crate::thresholds::{ON_SLOPES, SAME_VALUE};
use proflik_model::{Error, Result};

/// A fit that cannot be brought within this share of its value takes the value that it has.
const GROSS_MISS: f64 = 1e-2;

/// A quantity that changes by this many spreads over a width may be near a singular point.
const SINGULAR_STEEPNESS: f64 = 100.0;
const STEEPER_THAN_USUAL: f64 = 10.0;

/// A lead must be this many times the error in a fit.
const LEAD_IN_ERRORS: f64 = 30.0;

/// Why profiling stopped early.
pub enum Interrupt {
    /// A point above the maximum, from which everything must be redone.
    Higher(Box<Fit>),
    Failed(Error),
}

impl From<Error> for Interrupt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Traced<T> = std::result::Result<T, Interrupt>;

/// A point, and the quantity there.
#[derive(Clone)]
pub struct ValuedPoint {
    pub point: Point,
    pub value: f64,
}

pub struct Path<'p, 'a> {
    problem: &'p mut Problem<'a>,
    subject: Subject,
    reference: Reference<'p>,
    scales: Scales,
    /// Whether a point above the maximum interrupts the profile.
    adopts: bool,
}

impl<'p, 'a> Path<'p, 'a> {
    pub(super) fn new(
        problem: &'p mut Problem<'a>,
        subject: Subject,
        reference: Reference<'p>,
        scales: Scales,
        adopts: bool,
    ) -> Self {
        Self { problem, subject, reference, scales, adopts }
    }

    pub fn problem(&mut self) -> &mut Problem<'a> {
        self.problem
    }

    pub fn domain(&self) -> &Domain {
        self.problem.domain()
    }

    pub fn start(&self) -> &Vector {
        self.problem.start()
    }

    pub fn reference(&self) -> Reference<'p> {
        self.reference
    }

    pub fn scales(&self) -> &Scales {
        &self.scales
    }

    pub(super) fn rescale(&mut self, scales: Scales) {
        self.scales = scales;
    }

    pub fn has_closed_form(&self) -> bool {
        self.problem.has_closed_form(self.subject)
    }

    pub fn largest_size(&self) -> f64 {
        self.problem.largest_size(self.subject)
    }

    pub fn quantity(&mut self, x: &Vector) -> Result<f64> {
        self.problem.quantity(self.subject, x)
    }

    pub fn quantity_drift(&mut self, fit: &Fit) -> Result<f64> {
        Ok(self.problem.quantity_drift(self.subject, fit.x())? / self.scales.spread(fit.value()))
    }

    pub fn quantity_noise(&self) -> f64 {
        self.problem.quantity_noise(self.subject)
    }

    pub fn is_ramp(&self) -> bool {
        self.problem.is_ramp(self.subject)
    }

    pub fn step_at(&mut self, x: &Vector) -> Result<Option<f64>> {
        self.problem.step_at(self.subject, x)
    }

    pub fn site(&mut self, x: Vector, value: f64) -> Result<ValuedPoint> {
        Ok(ValuedPoint {
            point: Point { loglik: self.problem.loglik(&x)?, x, pivots: None },
            value,
        })
    }

    /// Constrains a free fit to the value that the quantity has there.
    pub fn hold(&mut self, fit: Fit) -> Result<Fit> {
        let value = self.quantity(fit.x())?;
        let fit = self.allowing_for_noise(fit);
        hold(self.problem, fit, self.subject, self.scales.spread(value))
    }

    /// Noise in the quantity is noise in the profile, which at an end falls by about 2 for each unit.
    pub(super) fn allowing_for_noise(&self, fit: Fit) -> Fit {
        match 2.0 * self.quantity_noise() / self.scales.unit() {
            noise if noise > fit.noise() => fit.with_noise(noise),
            _ => fit,
        }
    }

    /// The constrained fit that sets out from a point with nothing known, if the model is defined there.
    pub fn begin_at(&mut self, x: &Vector, noise: f64) -> Result<Option<Fit>> {
        let point = Point { loglik: self.problem.loglik(x)?, x: x.clone(), pivots: None };
        // A point of the region must stay within it.
        let room = point.loglik - self.reference.maximum() + self.reference.largest_cutoff() / 2.0;
        let depth = if room > 0.0 { room / 2.0 } else { f64::INFINITY };
        let x = toward_apex(self.problem, point, self.scales.widths(), depth)?.x;
        let fit = try_begin(self.problem, x, noise)?.map(|fit| self.hold(fit)).transpose()?;
        Ok(fit.filter(|fit| fit.value().is_finite()))
    }

    /// What a constrained fit knows of the curvature, at a distant point.
    pub fn transplant(&mut self, fit: &Fit, point: Point) -> Result<Fit> {
        self.hold(fit.placed_at(point).released())
    }

    /// The point near `x` at which the quantity has a value.
    pub fn retract(&mut self, guide: &Fit, x: Vector, value: f64) -> Result<Option<Vector>> {
        let x = self.domain().toward(guide.x(), x);
        retract(self.problem, &guide.clone().with_value(value, self.scales.spread(value)), x)
    }

    /// That point, if the likelihood is defined there.
    pub fn on_level(&mut self, guide: &Fit, x: Vector, value: f64) -> Result<Option<ValuedPoint>> {
        let site = self.retract(guide, x, value)?.map(|x| self.site(x, value)).transpose()?;
        Ok(site.filter(|site| site.point.loglik.is_finite()))
    }

    /// A site that a neighbour's Jacobian has brought nearer to the path, if it has one.
    pub fn settle(&mut self, guide: &Fit, site: ValuedPoint) -> Result<ValuedPoint> {
        if !self.problem.has_observations() || !site.point.loglik.is_finite() {
            return Ok(site);
        }
        let guide = guide.clone().with_value(site.value, self.scales.spread(site.value));
        Ok(ValuedPoint { point: chord_steps(self.problem, &guide, site.point, ON_SLOPES)?, ..site })
    }

    /// The constrained fit at a site, which sets out with what is known at a neighbour. Its value is
    /// the site's, unless that cannot be met.
    pub fn correct(&mut self, guide: &Fit, site: ValuedPoint, accuracy: Accuracy) -> Traced<Fit> {
        let (value, fit) = (site.value, self.fit(guide, site, accuracy, &[])?);
        let doubted = !self.has_closed_form() && accuracy > Accuracy::Survey;
        let Some(length) =
            self.other_sheet(guide, &fit).filter(|_| doubted && Heuristic::OtherSheets.is_on())
        else {
            return Ok(fit);
        };
        let x = self.domain().displace(fit.x(), &(fit.x() - guide.x()), length);
        let guide = self.transplant(guide, Point { x: x.clone(), ..fit.point() })?;
        let Some(site) = self.on_level(&guide, x, value)? else { return Ok(fit) };
        let other = self.fit(&guide, site, accuracy, &[])?;
        Ok(if other.loglik() > fit.loglik() { other } else { fit })
    }

    /// The multiple of its step at which a fit's level set may have a better sheet. The level sets of
    /// a ratio or an angle all meet in one point, which draws a fit in though they go on beyond. And
    /// near a turning point, a fit may slip across to the far side.
    fn other_sheet(&self, guide: &Fit, fit: &Fit) -> Option<f64> {
        let [before, after] =
            [guide, fit].map(|fit| fit.normal().component_mul(self.scales.widths()));
        // Across a ridge the widths are long, and the quantity is steep at the maximum already.
        let steepest = SINGULAR_STEEPNESS.max(STEEPER_THAN_USUAL * self.scales.steepness());
        match after.amax() > steepest * self.scales.spread(fit.value()) {
            true => Some(0.5),
            false => (before.dot(&after) < 0.0).then_some(-0.5),
        }
    }

    /// A rough fit that stops as soon as it enters the basin of a `known` one at its value.
    pub fn correct_beside(&mut self, guide: &Fit, site: ValuedPoint, known: &[Fit]) -> Traced<Fit> {
        self.fit(guide, site, Accuracy::Rough, known)
    }

    fn fit(
        &mut self,
        guide: &Fit,
        site: ValuedPoint,
        accuracy: Accuracy,
        known: &[Fit],
    ) -> Traced<Fit> {
        let value = site.value;
        let mut fit = guide.clone().with_value(value, self.scales.spread(value));
        let patient = accuracy > Accuracy::Rough
            || (accuracy == Accuracy::Rough && guide.stop() == Stop::DerivativeFree);
        let widths = self.scales.widths_at(&site.point.x);
        let goal = Goal { known, ..self.goal(value, accuracy, patient.then_some(&widths)) };
        fit.move_to(site.point);
        fit = maximise(self.problem, fit, goal)?;
        // The site met its value to the neighbour's scale, which may be far coarser than its own.
        let reached = self.quantity(fit.x())?;
        let scale = fit.quantity_width().min(self.scales.spread(value));
        let allowed = SAME_VALUE * (scale + value.abs() / 100.0);
        if (reached - value).abs() > allowed + 2.0 * self.quantity_noise() {
            match self
                .on_level(&fit, fit.x().clone(), value)?
                .filter(|site| site.point.x != *fit.x())
            {
                Some(site) => {
                    fit.move_to(site.point);
                    fit = maximise(self.problem, fit, goal)?;
                }
                None if (reached / value - 1.0).abs() > GROSS_MISS
                    && value != 0.0
                    && fit.stop().is_smooth() =>
                {
                    fit = fit.with_value(reached, self.scales.spread(reached));
                }
                None => (),
            }
        }
        self.unless_higher(fit)
    }

    pub fn refit(&mut self, fit: &Fit, accuracy: Accuracy) -> Traced<Fit> {
        self.correct(fit, ValuedPoint { point: fit.point(), value: fit.value() }, accuracy)
    }

    /// The fit, or a better one at its value that lies further in than its plateau.
    pub fn leave_plateau(&mut self, fit: &Fit) -> Traced<Fit> {
        let goal = self.goal(fit.value(), Accuracy::Rough, None);
        let fit = leave_plateau(self.problem, fit.clone(), goal)?;
        self.unless_higher(fit)
    }

    /// The rough fit that sets out with a parameter on a bound, if that is at most `depth` lower.
    pub fn refit_from_bound(
        &mut self,
        fit: &Fit,
        bound: (usize, f64),
        depth: f64,
    ) -> Traced<Option<Fit>> {
        let (goal, least) = (self.goal(fit.value(), Accuracy::Rough, None), fit.loglik() - depth);
        let Some(start) = take_to(self.problem, fit.warm_start(), bound, least, goal)? else {
            return Ok(None);
        };
        let site = ValuedPoint { point: start.point(), value: fit.value() };
        self.correct_beside(&start.cautious(), site, std::slice::from_ref(fit)).map(Some)
    }

    /// The rough fit that sets out with the loose parameters at zero. The others are fitted first:
    /// at the values that suit the plateau, they would lead straight back out.
    pub fn refit_from_apex(&mut self, fit: &Fit) -> Traced<Option<Fit>> {
        let (loose, value) = (loose_parameters(self.problem, fit), fit.value());
        let x = fit.x().map_with_location(|i, _, x| if loose.contains(&i) { 0.0 } else { x });
        let guide = if loose.is_empty() { None } else { self.begin_at(&x, fit.noise())? };
        let Some(guide) = guide else { return Ok(None) };
        let Some(site) = self.on_level(&guide, x, value)? else { return Ok(None) };
        let mut start = guide.with_value(value, self.scales.spread(value));
        start.move_to(site.point);
        let goal = self.goal(value, Accuracy::Survey, None);
        let start = fit_others(self.problem, start, &loose, goal)?;
        let site = ValuedPoint { point: start.point(), value };
        self.correct_beside(&start.cautious(), site, std::slice::from_ref(fit)).map(Some)
    }

    /// The other optima at a fit's value that a parameter's own profile leads to.
    pub fn traverse(&mut self, fit: &Fit, traverse: &Traverse) -> Traced<Vec<Fit>> {
        let goal = self.goal(fit.value(), Accuracy::Rough, None);
        let leads = traverse.leads(self.problem, fit, goal)?;
        leads.iter().map(|lead| self.refit(lead, Accuracy::Curve)).collect()
    }

    /// The fit, marked as unfinished if it has stopped short on its way to infinity.
    pub fn confirm_far_fit(&mut self, fit: Fit) -> Result<Fit> {
        let goal = self.goal(fit.value(), Accuracy::Rough, None);
        confirm_far_fit(self.problem, fit, (self.scales.centre(), self.scales.widths()), goal)
    }

    /// How far the quantity at a fit is from the fit's value beyond its noise, relative to its spread.
    pub fn level_miss(&mut self, fit: &Fit) -> Result<f64> {
        let miss = (self.quantity(fit.x())? - fit.value()).abs();
        Ok((miss - miss.min(2.0 * self.quantity_noise())) / self.scales.spread(fit.value()))
    }

    /// A bound on what a fit's log-likelihood owes to the arithmetic.
    pub fn error_bound(&mut self, fit: &Fit) -> Result<f64> {
        let from_miss = self.level_miss(fit)? * self.reference.cutoff(fit.value());
        Ok(error_bound(self.problem, fit, self.scales.widths())?.max(from_miss))
    }

    /// Whether a fit is above a log-likelihood by more than `gap`, and by more than its own error.
    pub fn exceeds(&mut self, fit: &Fit, loglik: f64, gap: f64) -> Result<bool> {
        let lead = fit.loglik() - loglik;
        Ok(lead > gap
            && lead > LEAD_IN_ERRORS * self.error_bound(fit)?
            && !is_cancellation(self.problem, fit.x(), lead)?)
    }

    fn goal<'w>(&self, value: f64, accuracy: Accuracy, fallback: Option<&'w Vector>) -> Goal<'w> {
        let aim = match accuracy {
            Accuracy::End => Some(self.reference.threshold(value)),
            Accuracy::Survey => Some(self.reference.maximum()),
            _ => None,
        };
        Goal { accuracy, aim, fallback, record: self.reference.maximum(), known: &[] }
    }

    fn unless_higher(&mut self, fit: Fit) -> Traced<Fit> {
        if self.adopts && self.exceeds(&fit, self.reference.maximum(), self.reference.slack())? {
            return Err(Interrupt::Higher(Box::new(fit.released())));
        }
        Ok(fit)
    }
}
