//! The optima found so far, and the order in which more are sought.

use super::ascent::ascend;
use super::extremes::fits_at_extremes;
use super::kinks::find_kinks;
use super::multistart::scatter;
use super::sample::{around, sample, START_FOLDS, WALKERS};
use super::survey::{subjects, survey, Surveys};
use super::symmetry::{is_as_high, is_image, screen, Symmetry};
use crate::heuristic::Heuristic;
use crate::linear::{along_axis, Vector};
use crate::precision::Accuracy;
use crate::problem::Problem;
use crate::sqp::{
    begin, error_bound, is_cancellation, leads_at_infinity, maximise, settle_lead, try_begin,
    with_apex, Fit, Goal, Stop, Traverse, FAR_OUT,
};
use crate::thresholds::{
    BEYOND_REGION, CLEAR_CHANGE, MOST_TRIES, ON_SLOPES, SMALL_GAIN, VALLEY_DEPTH,
};
use proflik_model::{watch, Derivatives, Error, Result};
use std::collections::VecDeque;

/// A surface that keeps showing new peaks gets up to this many rounds of scattered starts.
const MOST_SCATTERINGS: u64 = 5;

/// A peak this far below the maximum explains the data in no comparable way.
const FAR_BELOW: f64 = 100.0;

/// A model that asks for more rechecks than this has few data. If its maximum then lies on a bound,
/// its own starts are not enough.
const USUAL_RECHECKS: usize = 2;

/// A point is near the region if its deviance is less than twice this many cutoffs.
const NEAR_REGION: f64 = 1.25;

/// The search starts again from a better optimum up to this many times.
const MOST_PASSES: usize = 3;

/// Enough for every order of four terms, with one change of sign.
const MOST_COPIES: usize = 48;

/// An optimum whose error is above this, and far above the maximum's, is an accident of rounding.
const MOST_ERROR: f64 = 1e-5;

pub struct Optima {
    /// Best first.
    pub(super) found: Vec<Fit>,
    /// Where the searches ended that stayed too low to matter at this cutoff, and how high.
    pub(super) lesser: Vec<(f64, Vector)>,
    /// The starting points tried besides the first.
    pub(super) starts: Vec<Vector>,
    /// Points in the region or near it. There are many if the region is irregular.
    pub(super) witnesses: Vec<Vector>,
    /// The parameters in which the log-likelihood has kinks near the maximum.
    pub(super) kinked: Vec<Traverse>,
    /// Those under which the maximum, or else the next optimum, has a twin.
    pub(super) symmetries: Vec<Symmetry>,
    /// The heights of the distinct, well-defined peaks met, however low.
    pub(super) peaks: Vec<f64>,
    /// How many searches came to an optimum that was known.
    pub(super) merged: usize,
    /// How many searches were made, the first fit included.
    pub(super) tried: usize,
    /// Whether those came from the general search, and not from the model.
    pub(super) general: bool,
    /// Optima whose deviance exceeds this by far are dropped.
    pub(super) cutoff: f64,
}

impl Optima {
    /// Fits from `start`, and makes about `count - 1` other searches.
    pub fn search(
        problem: &mut Problem,
        start: &Vector,
        count: usize,
        cutoff: f64,
    ) -> Result<Self> {
        let mut optima = Self::fit(problem, start, cutoff)?;
        optima.search_further(problem, start, count, 0)?;
        Ok(optima)
    }

    /// Only the optimum that `start` leads to.
    pub fn fit(problem: &mut Problem, start: &Vector, cutoff: f64) -> Result<Self> {
        Self::fit_with_noise(problem, start.clone(), None, cutoff)
    }

    pub(super) fn fit_with_noise(
        problem: &mut Problem,
        start: Vector,
        noise: Option<f64>,
        cutoff: f64,
    ) -> Result<Self> {
        problem.trace.phase = "maximum";
        watch::progress("Finding the maximum", 0.0)?;
        let first = begin(problem, start.clone(), noise)?;
        let top = ascend(problem, first)?;
        if top.gives_up_jacobians(problem) {
            return Self::fit_with_noise(problem, start, noise, cutoff);
        }
        Ok(Self {
            found: vec![top],
            lesser: Vec::new(),
            starts: Vec::new(),
            witnesses: Vec::new(),
            kinked: Vec::new(),
            symmetries: Vec::new(),
            peaks: Vec::new(),
            merged: 0,
            tried: 1,
            general: false,
            cutoff,
        })
    }

    /// Makes about `count - 1` other searches, and more if the region proves irregular. A model
    /// that knows where its optima lie says by its `rechecks` how well.
    pub fn search_further(
        &mut self,
        problem: &mut Problem,
        start: &Vector,
        count: usize,
        rechecks: usize,
    ) -> Result<()> {
        problem.trace.phase = "other optima";
        if count < 2 || start.is_empty() {
            return Ok(());
        }
        let Some(model_starts) = problem.other_starts()? else {
            self.scatter_widely(problem, start, count)?;
            return self.search_around(problem, start, count);
        };
        self.tried += model_starts.len();
        self.explore_all(problem, model_starts)?;
        if rechecks > USUAL_RECHECKS && problem.domain().is_on_boundary(self.top().x()) {
            let starts = scatter(problem, self.top(), start, 2 * rechecks, 1)?;
            self.tried += starts.len();
            self.explore_all(problem, starts)?;
        }
        Ok(())
    }

    /// Whether the region is so unlike an ellipsoid that a profile may have branches of its own: it
    /// has a plateau, a kink, a rival optimum, a parameter that the data hold hardly or not at all, or terms that
    /// can change places and are not far from merging.
    fn is_irregular(&self, problem: &Problem, surveys: &Surveys) -> bool {
        let top = self.top();
        let is_rival = |fit: &Fit| top.loglik() - fit.loglik() > top.precision().branch_gap();
        let geometry = top.geometry();
        let is_idle = |i: usize| geometry.conditional_error(i) > FAR_OUT * geometry.radius()[i];
        surveys.is_weak
            || (0..top.x().len()).any(is_idle)
            || (surveys.is_shallow && !self.symmetries.is_empty())
            || problem.highest_stall > top.loglik() - self.cutoff
            || self.found.iter().any(|fit| fit.is_on_plateau() || is_rival(fit))
    }

    /// Spreads points over the region, from which the refits of each end set out.
    fn sample_region(
        &mut self,
        problem: &mut Problem,
        start: &Vector,
        surveys: Surveys,
        count: usize,
    ) -> Result<()> {
        watch::share()?;
        problem.trace.phase = "sample";
        let (top, least) =
            (self.top().warm_start(), self.top().loglik() - NEAR_REGION * self.cutoff);
        let mut known = vec![top.x().clone(), start.clone()];
        let others = self.others().iter().filter(|fit| !is_image(fit, self.top()));
        known.extend(others.take(count / 2).map(|fit| fit.warm_start().x().clone()));
        let passed = Vec::from_iter(surveys.passed.iter().filter(|point| point.0 > least));
        known.extend(passed.iter().step_by(passed.len() / count + 1).map(|point| point.1.clone()));
        let mut points = sample(problem, &known, start, &top.geometry().marginal_widths())?;
        points.extend(surveys.passed);
        self.add_witnesses(points.into_iter().filter(|point| point.0 > least).map(|point| point.1));
        Ok(())
    }

    /// The more rivals the maximum has, the more starts each extreme gets. A fit there is set free unless it is too low to matter.
    fn try_extremes(&mut self, problem: &mut Problem, start: &Vector) -> Result<()> {
        problem.trace.phase = "extremes";
        if Heuristic::RangeEnds.is_on() {
            let is_distinct = |pair: &&[Fit]| pair[0].loglik() - pair[1].loglik() > SMALL_GAIN;
            let rivals = self.found.windows(2).filter(is_distinct).count().min(MOST_TRIES);
            let starts = around(
                problem,
                start,
                &self.top().warm_start().geometry().marginal_widths(),
                (rivals, START_FOLDS),
            );
            for fit in fits_at_extremes(problem, self.top(), &starts)? {
                self.witnesses.extend(self.is_inside(&fit).then(|| fit.x().clone()));
                if self.contends(fit.loglik()) {
                    self.pursue(problem, fit.cautious(), true)?;
                }
            }
        }
        Ok(())
    }

    /// Whether the region proved irregular. Only a sample leaves so many witnesses.
    pub fn is_sampled(&self) -> bool {
        self.general && self.witnesses.len() >= WALKERS
    }

    pub fn kinked(&self) -> &[Traverse] {
        &self.kinked
    }

    pub fn add_witnesses(&mut self, points: impl IntoIterator<Item = Vector>) {
        for x in points {
            if !self.witnesses.contains(&x) {
                self.witnesses.push(x);
            }
        }
    }

    /// Half of the searches are surveys, two to a parameter. The rest start at scattered points, or
    /// at the most promising images of the maximum.
    fn scatter_widely(
        &mut self,
        problem: &mut Problem,
        start: &Vector,
        count: usize,
    ) -> Result<()> {
        let (surveyed, mirrored) = (count / 4, count / 8);
        let (mut fruitless, mut tried) = (0, count);
        for round in 0..MOST_SCATTERINGS {
            let (known, size) = (
                self.peaks.len(),
                if round == 0 { count - 1 - 2 * surveyed - mirrored } else { count },
            );
            watch::share()?;
            let starts = scatter(
                problem,
                self.top().warm_start(),
                start,
                size * usize::from(Heuristic::Scatter.is_on()),
                round,
            )?;
            self.explore_all(problem, starts)?;
            fruitless = if self.peaks.len() > known { 0 } else { fruitless + 1 };
            if !self.is_rugged() || fruitless == 2 || !Heuristic::Rounds.is_on() {
                break;
            }
            tried += count;
        }
        (self.general, self.tried) = (true, tried);
        Ok(())
    }

    /// The searches that set out from the maximum. They begin again if one of them displaces it.
    fn search_around(&mut self, problem: &mut Problem, start: &Vector, count: usize) -> Result<()> {
        for _ in 0..MOST_PASSES {
            let top = self.top().clone();
            let stands = |optima: &Self| optima.top().loglik() < top.loglik() + SMALL_GAIN;
            problem.trace.phase = "images";
            let images = count / 8 * usize::from(Heuristic::Images.is_on());
            let screening = screen(problem, top.warm_start(), images)?;
            self.symmetries = screening.exact;
            self.add_copies(problem)?;
            self.explore_all(problem, screening.images)?;
            problem.trace.phase = "infinity";
            if Heuristic::Asymptotes.is_on() {
                let leads = leads_at_infinity(problem, &top)?.into_iter().take(count / 4);
                let leads = leads.map(|x| settle_lead(problem, x, &top)).collect::<Result<_>>()?;
                self.explore_all(problem, leads)?;
            }
            let surveys = self.survey_from(problem, &top, count / 4)?;
            self.cross_kinks(problem)?;
            let is_worth_sampling = start.len() > 1 && stands(self) && Heuristic::Sample.is_on();
            if is_worth_sampling && self.is_irregular(problem, &surveys) {
                self.sample_region(problem, start, surveys, count)?;
                self.try_extremes(problem, start)?;
                // Where two terms have merged, the maximum is its own twin and shows no symmetry.
                if let Some(other) = self.others().first().filter(|_| self.symmetries.is_empty()) {
                    self.symmetries = screen(problem, other, 0)?.exact;
                }
            }
            self.add_copies(problem)?;
            if stands(self) {
                break;
            }
            watch::share()?;
        }
        Ok(())
    }

    fn survey_from(&mut self, problem: &mut Problem, top: &Fit, count: usize) -> Result<Surveys> {
        problem.trace.phase = "surveys";
        let mut surveys = Surveys::default();
        for subject in subjects(problem, top.warm_start(), count) {
            survey(problem, top, subject, &mut surveys)?;
            for fit in std::mem::take(&mut surveys.leads) {
                self.starts.push(fit.x().clone());
                self.witnesses.extend(self.is_inside(&fit).then(|| fit.x().clone()));
                self.pursue(problem, fit.cautious(), true)?;
            }
        }
        Ok(surveys)
    }

    /// Only the maximum decides which parameters are stepped, so that no set depends on the others.
    pub(super) fn note_kinks(&mut self, problem: &mut Problem) -> Result<()> {
        let kinks = find_kinks(problem, self.top().warm_start())?;
        (self.kinked, problem.stepped) = (kinks.traverses, kinks.stepped);
        Ok(())
    }

    /// Optima that only a kink divides are too near for a survey, or to be told apart by distance.
    fn cross_kinks(&mut self, problem: &mut Problem) -> Result<()> {
        problem.trace.phase = "kinks";
        let top = self.top().clone();
        self.note_kinks(problem)?;
        let goal = Goal::plain(Accuracy::Rough, top.loglik());
        for traverse in self.kinked.clone().into_iter().filter(|_| Heuristic::TopTraverses.is_on())
        {
            for lead in traverse.leads(problem, &top, goal)? {
                self.pursue(problem, lead, false)?;
            }
        }
        Ok(())
    }

    fn is_inside(&self, fit: &Fit) -> bool {
        fit.loglik() > self.top().loglik() - self.cutoff / 2.0
    }

    /// Whether there are peaks enough to suspect more. Those far below the maximum count only if
    /// its own basin is hard to find.
    fn is_rugged(&self) -> bool {
        let is_easy = 2 * self.merged > self.starts.len();
        let counts = |peak: &&f64| !is_easy || **peak > self.top().loglik() - FAR_BELOW;
        self.peaks.iter().filter(counts).count() >= 2
    }

    /// Adds every image of the optima under the symmetries, which needs no fit.
    fn add_copies(&mut self, problem: &mut Problem) -> Result<()> {
        let symmetries = self.symmetries.clone();
        let mut pending = VecDeque::from(self.found.clone());
        while let Some(optimum) = pending
            .pop_front()
            .filter(|_| self.found.len() < MOST_COPIES && Heuristic::Copies.is_on())
        {
            for copy in symmetries
                .iter()
                .map(|symmetry| optimum.mirrored(&symmetry.matrix, &symmetry.shift))
            {
                if !self.knows(&copy) && is_as_high(problem, &copy)? {
                    self.add(copy.clone());
                    pending.push_back(copy);
                }
            }
        }
        Ok(())
    }

    /// A point and its images under the symmetries, which are presumably as high.
    pub fn with_images(&self, problem: &Problem, x: &Vector) -> Vec<Vector> {
        let images = self.symmetries.iter().map(|symmetry| &symmetry.matrix * x + &symmetry.shift);
        let domain = problem.domain();
        let allowed = images.filter(|x| domain.in_box(x) && domain.meets_constraints(x));
        [x.clone()].into_iter().chain(allowed).collect()
    }

    pub fn top(&self) -> &Fit {
        &self.found[0]
    }

    pub fn others(&self) -> &[Fit] {
        &self.found[1..]
    }

    /// The optima that lie far out on a plateau. Paths set out from further in, and may not return.
    pub fn at_infinity(&self) -> impl Iterator<Item = &Vector> {
        self.found.iter().filter(|fit| fit.is_on_plateau()).map(Fit::x)
    }

    pub fn starts(&self) -> &[Vector] {
        &self.starts
    }

    pub fn witnesses(&self) -> &[Vector] {
        &self.witnesses
    }

    pub fn tried(&self) -> usize {
        self.tried
    }

    pub fn is_general(&self) -> bool {
        self.general
    }

    fn explore_all(&mut self, problem: &mut Problem, starts: Vec<Vector>) -> Result<()> {
        for (k, x) in watch::jobs(starts.iter().enumerate()) {
            watch::progress("Searching for other optima", k as f64 / starts.len() as f64)?;
            self.explore(problem, x.clone())?;
        }
        self.starts.extend(starts);
        Ok(())
    }

    pub fn explore(&mut self, problem: &mut Problem, x: Vector) -> Result<()> {
        try_begin(problem, x, self.top().noise())?
            .map_or(Ok(()), |fit| self.pursue(problem, fit, true))
    }

    /// Fits roughly, and refines and keeps the optimum if it is new and high enough.
    fn pursue(&mut self, problem: &mut Problem, fit: Fit, may_merge: bool) -> Result<()> {
        let outcome = self.climb(problem, fit, may_merge);
        let Err(Error::Unbounded { point }) = &outcome else { return outcome };
        let x = problem.reduce(point);
        let lead = problem.loglik(&x)? - self.top().loglik();
        if is_cancellation(problem, &x, lead)? {
            Ok(())
        } else {
            outcome
        }
    }

    fn climb(&mut self, problem: &mut Problem, fit: Fit, may_merge: bool) -> Result<()> {
        let top = &self.found[0];
        let widths = top.warm_start().geometry().marginal_widths();
        let fallback = (top.stop() == Stop::DerivativeFree).then_some(&widths);
        let goal = Goal {
            accuracy: Accuracy::Rough,
            aim: Some(top.loglik()),
            fallback,
            record: top.loglik(),
            known: if may_merge { &self.found } else { &[] },
        };
        let mut fit = maximise(problem, fit, goal)?;
        let is_merged = fit.stop() == Stop::Merged;
        let contends = self.contends(fit.loglik()) && !is_merged && !self.knows(&fit);
        // On its way off a plateau, the refinement may leave this part of the region for good. And
        // two plateaus that are equally high pass for one.
        if self.is_inside(&fit) && (contends || self.at_infinity().next().is_some()) {
            self.witnesses.push(fit.x().clone());
        }
        if contends {
            let beside_top = (fit.loglik() - top.loglik()).abs() < SMALL_GAIN;
            fit = ascend(problem, if beside_top { fit.on_ridge_of(top) } else { fit })?;
        }
        let is_new = contends && !self.knows(&fit);
        let heights = || self.peaks.iter().copied().chain([top.loglik()]);
        let counts = ((is_new && !is_image(&fit, top))
            || heights().all(|peak| (peak - fit.loglik()).abs() > SMALL_GAIN))
            && is_peak(problem, &fit)?;
        let most_error = MOST_ERROR + 100.0 * top.noise();
        self.merged += usize::from(is_merged);
        if !contends && !is_merged && !self.knows(&fit) {
            self.lesser.push((fit.loglik(), fit.warm_start().x().clone()));
        }
        self.peaks.extend(counts.then_some(fit.loglik()));
        if is_new
            && error_bound(problem, &fit, &widths)? <= most_error
            && !is_cancellation(problem, fit.x(), SMALL_GAIN)?
        {
            self.add(with_apex(problem, fit, &widths)?);
        } else if contends && fit.is_on_plateau() {
            // An optimum that was met far out on this plateau may have no way back from there.
            let known = self.found.iter_mut().filter(|known| leads_to(&fit, known));
            known.for_each(|known| known.share_warm_start(&fit));
        }
        Ok(())
    }

    pub(super) fn contends(&self, loglik: f64) -> bool {
        loglik > self.top().loglik() - self.cutoff / 2.0 - VALLEY_DEPTH
    }

    fn knows(&self, fit: &Fit) -> bool {
        self.found.iter().any(|known| leads_to(fit, known))
    }

    /// Makes an optimum that a profile ran into the maximum, and searches around it if it is new.
    pub fn adopt(&mut self, problem: &mut Problem, optimum: Fit, count: usize) -> Result<()> {
        let is_new = self.general && optimum.loglik() > self.top().loglik() + SMALL_GAIN;
        self.found.retain(|known| !leads_to(known, &optimum));
        self.found.insert(0, optimum);
        if is_new {
            self.search_around(problem, &problem.start().clone(), count)?;
        }
        Ok(())
    }

    /// A tie leaves the maximum nearest the user's start.
    fn add(&mut self, optimum: Fit) {
        let least = optimum.loglik() - optimum.precision().tie();
        self.found.retain(|known| known.loglik() >= least || !leads_to(known, &optimum));
        self.found.insert(self.found.partition_point(|known| known.loglik() >= least), optimum);
    }
}

/// Whether a fit has stopped at a well-defined peak. A rough fit may stop on a plateau with
/// curvature that it has carried from the slopes, so the log-likelihood must be seen to fall.
fn is_peak(problem: &mut Problem, fit: &Fit) -> Result<bool> {
    let (geometry, size) = (fit.geometry(), fit.x().len());
    let defined = |i: usize| {
        geometry.width(i) < geometry.radius()[i] && problem.domain().room(fit.x(), i) > 0.0
    };
    if !fit.stop().is_smooth() || fit.is_on_plateau() || !(0..size).all(defined) {
        return Ok(false);
    }
    let is_carried =
        !problem.has_observations() && problem.derivatives() != Derivatives::GradientAndInformation;
    for (i, side) in (0..size).filter(|_| is_carried).flat_map(|i| [(i, -1.0), (i, 1.0)]) {
        let x = problem
            .domain()
            .clamp(fit.x() + along_axis(size, i, side * BEYOND_REGION * geometry.width(i)));
        if problem.loglik(&x)? > fit.loglik() - CLEAR_CHANGE {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a fit is on its way to an optimum. One that has converged well below it is not, however
/// near the curvature makes it seem: on a plateau everything seems near.
fn leads_to(fit: &Fit, optimum: &Fit) -> bool {
    optimum.has_in_basin(fit, if fit.stop().is_converged() { SMALL_GAIN } else { ON_SLOPES })
}
