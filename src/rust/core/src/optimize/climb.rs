//! The fit: sequential quadratic programming that stays within the bounds and on the level set.
//!
//! Curvature is carried by secant updates, and measured afresh when it predicts badly or must
//! vouch for a result.

use super::convex::secant_update;
use super::derivatives::{measure_curvature, measure_gradients};
use super::direct;
use super::line_search::{visit, LineSearch};
use super::linear::{Matrix, Vector};
use super::quadratic::{Quadratic, Solution};
use super::scaling::measure_noise;
use super::state::{Outcome, State};
use super::surface::Surface;
use proflik_model::{watch, Derivatives, Result};

/// Beyond this many parameters, differencing a whole Hessian to vouch for each end costs too much.
const MOST_VERIFIED: usize = 40;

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
    let mut fit =
        Fit { surface, state, goal, informed, radius: 1.0, age: 0, strikes: 0, gains: [0.0; 4] };
    let mut next = Next::Secant;
    let limit = if goal.fallback.is_some() { 300 + 10 * size } else { 50 + 3 * size };
    for _ in 0..limit {
        watch::checkpoint()?;
        next = match fit.iterate(next)? {
            Next::Stalled if fit.runs_away(&first_widths) => break,
            Next::Stalled => fit.recover()?,
            other => other,
        };
        if let Next::Done(outcome) = next {
            fit.state.outcome = outcome;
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
enum Next {
    Secant,
    /// Central gradients, under curvature measured a very short step ago.
    Confirm,
    Refresh,
    /// Fresh information, corrected by the last step because it predicted that step badly.
    Correct,
    Stalled,
    Done(Outcome),
}

struct Fit<'s, 'a, 'k> {
    surface: &'s mut Surface<'a>,
    state: State,
    goal: Goal<'k>,
    /// Whether the model's information makes fresh curvature free.
    informed: bool,
    /// The share of the reach that the next step may use.
    radius: f64,
    /// Iterations since the curvature was measured.
    age: usize,
    /// Steps in a row that gained next to nothing of what fresh curvature promised.
    strikes: usize,
    gains: [f64; 4],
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
        if constrained {
            self.newton();
        }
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

    fn distance_from_aim(&self) -> f64 {
        self.goal.aim.map_or(0.0, |aim| (self.state.loglik + self.state.gain - aim).abs().min(1.0))
    }

    fn strict_tolerance(&self) -> f64 {
        self.goal.tolerance.max(self.state.resolution())
    }

    fn tolerance(&self) -> f64 {
        self.strict_tolerance().max(3e-3 * self.distance_from_aim().powi(2))
    }

    fn must_verify(&self) -> bool {
        let affordable = !self.goal.constrained || self.state.x.len() <= MOST_VERIFIED;
        self.goal.verify && affordable && self.distance_from_aim() < 1e-3 + 10.0 * self.state.noise
    }

    /// The model promises no more. Looks for a way off a saddle, then takes the last small step.
    fn conclude(&mut self, step: &Vector, escape: Option<Vector>, fresh: bool) -> Result<Next> {
        if self.must_verify() && !fresh {
            return Ok(Next::Refresh);
        }
        let (state, constrained) = (&mut self.state, self.goal.constrained);
        if let Some(direction) = escape {
            let longest = direction.component_div(&state.reach).amax().recip().min(1.0);
            for length in [0.3, -0.3, 0.02, -0.02] {
                let x = self.surface.displace(&state.x, &direction, length * longest);
                let enough = state.loglik + self.goal.tolerance + 10.0 * state.resolution();
                if let Some(site) =
                    visit(self.surface, state, x, constrained)?.filter(|s| s.loglik > enough)
                {
                    state.move_to(site);
                    return Ok(Next::Refresh);
                }
            }
        }
        if self.state.gain > self.strict_tolerance() {
            return Ok(Next::Done(Outcome::Rough));
        }
        if self.goal.aim.is_none() && self.goal.tolerance < 1e-8 {
            self.polish(step)?;
        }
        let vouched = fresh || self.state.x.len() > MOST_VERIFIED;
        Ok(Next::Done(if vouched { Outcome::Verified } else { Outcome::Converged }))
    }

    /// Takes a step too small to test, which sharpens the parameters and settles them on a bound.
    fn polish(&mut self, step: &Vector) -> Result<()> {
        let state = &mut self.state;
        let x = self.surface.displace(&state.x, step, 1.0);
        let snapped = self.surface.snap(&x, |i| 1e-6 * state.width(i));
        let candidates = if snapped == x { vec![x] } else { vec![snapped, x] };
        for x in candidates {
            if x == state.x {
                break;
            }
            let least = state.loglik - 4.0 * state.resolution() - 1e-11;
            if let Some(site) =
                visit(self.surface, state, x, self.goal.constrained)?.filter(|s| s.loglik >= least)
            {
                state.score -= &state.curvature * (&site.x - &state.x);
                state.measured_at = Some(site.x.clone());
                state.move_to(site);
                break;
            }
        }
        Ok(())
    }

    /// Whether the fit still gains in earnest after its scales have changed beyond all reason.
    fn runs_away(&self, first_widths: &Vector) -> bool {
        let state = &self.state;
        let extreme = |i: usize| {
            state.width(i) < 1e-9 * first_widths[i] || state.reach[i] > 1e15 * first_widths[i]
        };
        let recent: f64 = self.gains.iter().sum();
        // The climb out of a dreadful start also gains much, but by shrinking a huge deficit.
        let recovering = -state.loglik > 1e3 && recent > -0.01 * state.loglik;

        state.loglik > self.goal.record + 3.0
            && !recovering
            && recent > 0.5
            && (0..state.x.len()).any(extreme)
    }

    /// Fresh derivatives lead nowhere. The cause is noise, a kink, or the edge of the domain.
    fn recover(&mut self) -> Result<Next> {
        let promised = std::mem::take(&mut self.state.gain);
        if self.surface.derivatives() != Derivatives::None && promised < 1e-6 && self.strikes == 0 {
            return Ok(Next::Done(Outcome::Verified));
        }
        let noise = measure_noise(self.surface, &self.state)?;
        (self.strikes, self.radius) = (0, 1.0);
        if noise > 4.0 * self.state.noise && noise < 0.1 {
            self.state.noise = noise;
            return Ok(Next::Refresh);
        }
        if promised > 0.0 && promised < 30.0 * self.state.resolution() {
            return Ok(Next::Done(Outcome::Verified));
        }
        let Some(widths) = self.goal.fallback else { return Ok(Next::Done(Outcome::Unfinished)) };
        let (site, settled) =
            direct::search(self.surface, &self.state, widths, self.goal.constrained)?;
        let gained = site.as_ref().map_or(0.0, |site| site.loglik - self.state.loglik);
        if let Some(site) = site {
            self.state.move_to(site);
        }
        // What was measured across a kink or an edge is no guide to anything.
        self.state.curvature = Matrix::from_diagonal(&widths.map(|w| w.powi(-2)));
        self.state.measured_at = None;
        self.gains = [0.0; 4];
        if gained > 0.1 && settled {
            return Ok(Next::Refresh);
        }
        Ok(Next::Done(if settled { Outcome::Cornered } else { Outcome::Unfinished }))
    }
}
