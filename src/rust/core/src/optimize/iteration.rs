//! One iteration of a fit: measure, take the Newton step, and plan the next.
//!
//! Curvature is carried by secant updates, and measured afresh when it predicts badly or must
//! vouch for a result.

use super::climber::{Climber, Next};
use super::convex::secant_update;
use super::curvature::measure_curvature;
use super::derivatives::measure_gradients;
use super::line_search::LineSearch;
use super::linear::Vector;
use super::quadratic::{Quadratic, Solution};
use super::state::Outcome;
use proflik_model::Result;

impl Climber<'_, '_, '_> {
    pub fn iterate(&mut self, plan: Next) -> Result<Next> {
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
            self.learn_from_step(x, score, normal);
        }
        self.state.isolate_flat();
        Ok(escape)
    }

    /// Updates the curvature by the change in the gradients since they were measured at `x`.
    fn learn_from_step(&mut self, x: Vector, score: Vector, mut normal: Vector) {
        let state = &mut self.state;
        // Over a very short step, the change in a differenced gradient is mostly its error.
        if state.distance_squared(&x) > 1e-7 + 100.0 * state.noise {
            // Only the turn of the normal bends the level set; a great change in its length does
            // not.
            let growth = state.quantity_width() / state.change_over_widths(&normal);
            if growth.is_normal() && growth.ln().abs() > 0.7 {
                normal *= growth;
            }
            let fall = (score - &state.score) - (normal - &state.normal) * state.multiplier;
            secant_update(&mut state.curvature, &(&state.x - x), fall);
        }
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
        // Far from the optimum, a jump onto a bound often lands where other parameters lose their
        // effect.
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
