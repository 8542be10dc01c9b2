//! The fit: sequential quadratic programming that stays within the bounds and on the level set.
//!
//! Curvature is carried by secant updates, and measured afresh when it predicts badly or must
//! vouch for a result.

use super::convex::secant_update;
use super::curvature::measure_curvature;
use super::derivatives::measure_gradients;
use super::line_search::LineSearch;
use super::linear::Vector;
use super::quadratic::{Quadratic, Solution};
use super::scaling::measure_noise;
use super::state::{Outcome, State};
use super::surface::Surface;
use proflik_model::{watch, Derivatives, Result};

#[derive(Clone, Copy)]
pub struct Goal<'k> {
    /// Whether the quantity is held at the state's `q`.
    pub constrained: bool,
    /// The gain in log-likelihood that may be left behind.
    pub tolerance: f64,
    pub verify: bool,
    /// The log-likelihood that matters. Far from it, a rough answer will do.
    pub aim: Option<f64>,
    /// The parameters' scales for a search without derivatives. `None` gives up at a stall instead.
    pub fallback: Option<&'k Vector>,
    /// The greatest log-likelihood found so far. Nothing below it shows the model to be unbounded.
    pub record: f64,
    /// Optima already found. The fit stops as soon as it nears one.
    pub known: &'k [State],
}

pub fn climb(surface: &mut Surface, state: State, goal: Goal) -> Result<State> {
    let size = state.x.len();
    let informed = surface.derivatives() == Derivatives::GradientAndInformation
        && (!goal.constrained || size <= 12 || surface.ratio().is_some());
    let first_widths = Vector::from_fn(size, |i, _| state.width(i));
    let mut quiet_widths = first_widths.clone();
    let mut fit = Fit {
        surface,
        state,
        goal,
        informed,
        radius: 1.0,
        age: 0,
        steps: 0,
        strikes: 0,
        gains: [0.0; 4],
    };
    let (mut next, mut inland) = (Next::Secant, None::<Box<State>>);
    let limit = if goal.fallback.is_some() { 300 + 10 * size } else { 50 + 3 * size };
    for _ in 0..limit {
        watch::checkpoint()?;
        next = match fit.iterate(next)? {
            Next::Stalled if fit.runs_away(&first_widths) => break,
            Next::Stalled => fit.recover()?,
            other => other,
        };
        if inland.is_none()
            && !goal.constrained
            && fit.state.inland.is_none()
            && (1e-7..0.02).contains(&fit.gains[3])
        {
            inland = Some(Box::new(fit.state.clone()));
        }
        // Far out on a ridge, cancellation grows until it outweighs what is left to gain.
        let strayed = |i: usize| (fit.state.width(i) / quiet_widths[i]).ln().abs() > 1.0;
        if fit.state.pivots.is_some() && fit.gains[3] < 1e-4 && (0..size).any(strayed) && !informed
        {
            quiet_widths = Vector::from_fn(size, |i, _| fit.state.width(i));
            fit.state.noise =
                fit.state.noise.max(measure_noise(fit.surface, &fit.state)?.min(1e-3));
        }
        if let Next::Done(outcome) = next {
            fit.state.outcome = outcome;
            fit.state.inland = inland
                .filter(|inland| inland.distance_squared(&fit.state.x) > 3.0)
                .or(fit.state.inland);
            return Ok(fit.state);
        }
    }
    if fit.runs_away(&first_widths) {
        return Err(fit.surface.unbounded(&fit.state.x));
    }
    fit.state.gain = 0.0;
    Ok(fit.state)
}

/// What the next iteration does about derivatives, or why there is none.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Secant,
    /// Central gradients, under curvature measured a very short step ago.
    Confirm,
    Refresh,
    /// Fresh information, corrected by the last step because it predicted that step badly.
    Correct,
    Stalled,
    Done(Outcome),
}

pub(super) struct Fit<'s, 'a, 'k> {
    pub surface: &'s mut Surface<'a>,
    pub state: State,
    pub goal: Goal<'k>,
    /// Whether the model's information makes fresh curvature free.
    pub informed: bool,
    /// The share of the reach that the next step may use.
    pub radius: f64,
    /// Iterations since the curvature was measured.
    pub age: usize,
    /// Iterations in all.
    pub steps: usize,
    /// Steps in a row that gained next to nothing of what fresh curvature promised.
    pub strikes: usize,
    pub gains: [f64; 4],
}

impl Fit<'_, '_, '_> {
    fn iterate(&mut self, plan: Next) -> Result<Next> {
        let fresh = self.informed || plan == Next::Refresh;
        let escape = self.measure(plan, fresh)?;
        let mut newton = self.newton();
        if newton.gain <= self.tolerance() && self.radius < 1.0 {
            self.radius = 1.0;
            newton = self.newton();
        }
        self.state.gain = newton.gain.max(0.0);
        if newton.gain <= self.tolerance() {
            return self.conclude(&newton.step, escape, fresh || plan == Next::Confirm);
        }
        let mut search = LineSearch {
            surface: self.surface,
            state: &self.state,
            constrained: self.goal.constrained,
        };
        let found = search.run(&newton.step, newton.gain)?;
        let Some(accepted) = found else {
            return Ok(if fresh { Next::Stalled } else { Next::Refresh });
        };
        let gained = accepted.site.loglik - self.state.loglik;
        let used = (&accepted.site.x - &self.state.x).component_div(&self.state.reach).amax();
        self.radius =
            if accepted.length < 0.3 { 2.0 * used } else { 4.0 * self.radius }.clamp(1e-6, 1.0);
        self.state.pivots = None;
        self.state.move_to(accepted.site);
        self.gains.rotate_left(1);
        self.gains[3] = gained;
        let agreement = gained / newton.gain;
        self.strikes =
            if agreement < 1e-2 || accepted.length < 1e-2 { self.strikes + 1 } else { 0 };
        Ok(self.plan_after(fresh, newton.gain, agreement))
    }

    fn plan_after(&self, fresh: bool, promised: f64, agreement: f64) -> Next {
        let (state, size) = (&self.state, self.state.x.len());
        let poor = (agreement - 1.0).abs() > 0.2;
        if self.goal.known.iter().any(|known| known.overlooks(state, 0.3)) {
            Next::Done(Outcome::Unfinished)
        } else if self.strikes >= 4 || state.x.amax() > 1e100 {
            Next::Stalled
        } else if self.informed {
            if poor && promised < 0.5 {
                Next::Correct
            } else {
                Next::Refresh
            }
        } else if fresh && promised < 1e-4 && !poor {
            Next::Confirm
        } else if (promised < 1e-6 && self.must_verify())
            || (poor && self.age > size)
            || self.age > 2 * size + 3
            || (self.strikes > 0 && 3 * self.age >= size)
        {
            Next::Refresh
        } else {
            Next::Secant
        }
    }

    fn measure(&mut self, plan: Next, fresh: bool) -> Result<Option<Vector>> {
        let constrained = self.goal.constrained;
        let before = self
            .state
            .measured_at
            .take()
            .filter(|x| *x != self.state.x && (!fresh || plan == Next::Correct));
        let before = before.map(|x| (x, self.state.score.clone(), self.state.normal.clone()));
        let lines = measure_gradients(
            self.surface,
            &mut self.state,
            constrained,
            fresh || plan == Next::Confirm,
        )?;
        if (constrained && (fresh || before.is_some())) || (fresh && lines.is_some()) {
            self.state.gain = self.newton().gain;
        }
        self.steps += 1;
        self.age = if fresh { 0 } else { self.age + 1 };
        let escape = match fresh {
            true => measure_curvature(self.surface, &mut self.state, lines, constrained)?,
            false => None,
        };
        if let Some((x, score, normal)) = before.filter(|_| plan != Next::Confirm) {
            let state = &mut self.state;
            // Only the turn of the normal bends the level set; a great change in its length does not.
            let growth = state.quantity_width()
                / (0..x.len()).map(|i| (normal[i] * state.width(i)).abs()).sum::<f64>();
            let normal = if growth.is_normal() && growth.ln().abs() > 0.7 {
                normal * growth
            } else {
                normal
            };
            let fall = (score - &state.score) - (normal - &state.normal) * state.multiplier;
            // Over a very short step, the change in a differenced gradient is mostly its error.
            if state.distance_squared(&x) > 1e-7 + 100.0 * state.noise {
                secant_update(&mut state.curvature, &(&state.x - x), fall);
            }
        }
        self.state.isolate_flat();
        Ok(escape)
    }

    /// The Newton step within the bounds and the reach. Also sets the multiplier.
    fn newton(&mut self) -> Solution {
        let (state, surface) = (&self.state, &*self.surface);
        let solve = |share: f64| {
            let side = |sign: f64| {
                Vector::from_fn(state.x.len(), |i, _| {
                    sign * (share * surface.room_toward(&state.x, i, sign))
                        .min(self.radius * state.reach[i])
                })
            };
            let equality = self.goal.constrained.then_some((&state.normal, 0.0));
            let (lower, upper) = (side(-1.0), side(1.0));
            Quadratic { curvature: &state.curvature, score: &state.score, equality, lower, upper }
                .solve()
        };
        let mut solution = solve(1.0);
        // Far from the optimum, a jump onto a bound often lands where other parameters lose their effect.
        if solution.gain > 2.0 {
            let cautious = solve(0.8);
            if cautious.gain > 0.5 * solution.gain {
                solution = cautious;
            }
        }
        self.state.multiplier = solution.multiplier;
        solution
    }
}
