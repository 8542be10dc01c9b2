//! One subject's states through time, between the records.

use super::dosing::Pending;
use super::lookout::first_break;
use super::radau::State;
use super::solver::Coefficients;
use super::system::{Integrator, System};
use super::{Solved, Undefined};
use proflik_model::watch;

/// From one stop to the next, so many steps follow hundreds of oscillations. A solve that needs
/// more is blowing up, or chattering at a switch.
const MOST_ATTEMPTS: usize = 5000;

/// A steady state is reached once the states have this share of themselves left to go, and the
/// sensitivities this share of the greatest. A state that dies out is measured by a share of its
/// peak.
const STEADY_SHARES: [f64; 2] = [1e-10, 1e-7];
const VANISHED_SHARE: f64 = 1e-4;

/// Without doses, each stretch of the way to it is so many times as long as the last, up to the
/// second number. Two in a row must change nothing, since a short one does not show a slow rate.
const STRETCHES: (f64, f64) = (8.0, 1e18);

/// Stretches grow only by this factor where each period of the clock costs steps.
const PERIODIC_STRETCH: f64 = 2.0;

/// So many steps cover some tens of periods. If those change nothing, later ones are taken not to.
const QUIET_ATTEMPTS: usize = 300;

#[derive(Clone)]
pub struct Course {
    pub system: System,
    pub state: State,
    pub coefficients: Coefficients,
    pub pending: Vec<Pending>,
    /// The switches, and after them the triggers as they were last seen.
    pub modes: Vec<f64>,
    /// The watched expression's greatest value so far, and its time.
    pub best: Option<State>,
    pub is_watching: bool,
    /// Whether no time has passed since a reset. Its states are then no extreme, since a dose may
    /// yet replace them.
    pub is_fresh: bool,
    /// When something last happened at a time that the parameters move.
    pub moving_time: f64,
}

impl Course {
    /// Takes the covariates of a row.
    pub fn load(&mut self, row: usize) {
        if !self.coefficients.load(row) {
            return;
        }
        let State { y, slopes, .. } = &self.coefficients.loaded;
        self.system.functions().for_each(|function| function.set_coefficients(y, slopes));
        if let Integrator::Linear(exponential, entries) = &mut self.system.integrator {
            let found = entries.with_slopes(&self.state, &self.coefficients.still);
            (exponential.matrix.values, exponential.matrix.slopes) = (found.y, found.slopes);
            exponential.renew();
        }
    }

    /// Gives the states their initial values.
    pub fn reset(&mut self, time: f64, row: usize) -> Solved {
        let (width, State { y, slopes, .. }) = (self.state.width(), &mut self.state);
        let kept = self.system.window_total.filter(|_| self.is_watching);
        for i in (0..y.len()).filter(|&i| Some(i) != kept) {
            y[i] = 0.0;
            slopes[i * width..][..width].fill(0.0);
        }
        for i in (0..self.system.infusions.len()).filter(|&i| Some(i) != kept) {
            y[i] = self.coefficients.initial(i, row, &mut slopes[i * width..][..width]);
        }
        self.system.constant.iter().for_each(|&i| y[i] = 1.0);
        (self.state.time, self.moving_time, self.is_fresh) = (time, f64::NAN, true);
        self.pending.clear();
        self.load(row);
        if let Integrator::General(radau) = &mut self.system.integrator {
            radau.forget();
        }
        self.modes.clear();
        self.modes.resize(self.system.mode_count, 0.0);
        self.modes.extend(self.system.events.iter().map(|event| f64::from(!event.may_be_first)));
        self.jump(None, |_| ())
    }

    /// Follows the equations and their switches, but gives no doses.
    pub fn advance(&mut self, end: f64) -> Solved {
        if let Integrator::General(radau) = &mut self.system.integrator {
            radau.attempts = 0;
        }
        if self.state.time < end && std::mem::take(&mut self.is_fresh) && self.is_watching {
            self.note_extreme(&self.coefficients.still.clone());
        }
        while self.state.time < end {
            let longest = self.system.longest_step(&self.state);
            let System { integrator, rates, guards, .. } = &mut self.system;
            let radau = match integrator {
                Integrator::Linear(exponential, _) => {
                    return exponential.advance(&mut self.state, end)
                }
                Integrator::General(radau) if radau.attempts > MOST_ATTEMPTS => {
                    return Err(Undefined)
                }
                Integrator::General(radau) => radau,
            };
            let (state, mut y) = (&mut self.state, Vec::new());
            let (reached, length) = (radau.find_step(rates, state, end, longest)?, radau.length);
            let broken = (guards.count() > 0).then(|| {
                first_break(guards.count(), |share, values| {
                    radau.states_at(state, share, &mut y);
                    values.extend(guards.run(reached.min(state.time + share * length), &y));
                })
            });
            let Some((share, guard)) = broken.flatten() else {
                radau.take_step(state, reached);
                if let Some((spent, rate)) = radau.spent_state(rates, state) {
                    self.empty(spent, rate)?;
                }
                continue;
            };
            let switch = (state.time + share * length).max(state.time.next_up()).min(reached);
            while state.time < switch && radau.attempts <= MOST_ATTEMPTS {
                let reached = radau.find_step(rates, state, switch, longest)?;
                radau.take_step(state, reached);
            }
            self.cross(guard, length)?;
        }
        Ok(())
    }

    /// Sets a state to 0. If it runs out at a `rate`, the parameters move that moment.
    fn empty(&mut self, state: usize, rate: Option<f64>) -> Solved {
        let width = self.state.width();
        let clear = |course: &mut Self| {
            course.state.y[state] = 0.0;
            course.state.slopes[state * width..][..width].fill(0.0);
        };
        let Some(rate) = rate else {
            clear(self);
            return self.meet_switches();
        };
        let slopes = self.state.slopes[state * width..][..width].iter();
        self.jump(Some(&Vec::from_iter(slopes.map(|slope| -slope / rate))), clear)
    }

    /// Repeats `stretch` until it changes nothing, and then sets the clock back. It is told how
    /// many came before, and tells whether they are all alike. Totals that go on growing get their
    /// first values back. If they must `have_limits` too, it is the end of time, after all that the
    /// clock brings.
    pub fn until_steady(
        &mut self,
        have_limits: bool,
        mut stretch: impl FnMut(&mut Self, i32) -> Solved<bool>,
    ) -> Solved {
        let (first, width) = (self.state.clone(), self.state.width());
        let (mut peaks, mut last_change) = (vec![0.0; first.y.len()], f64::INFINITY);
        let (mut reaches, mut is_restored) = (vec![0f64; width], vec![false; first.y.len()]);
        for count in 0.. {
            watch::checkpoint().map_err(|_| Undefined)?;
            let (before, are_alike) = (self.state.clone(), stretch(self, count)?);
            let (now, mut change) = (&mut self.state, 0f64);
            for (i, peak) in peaks.iter_mut().enumerate() {
                let row = i * width..(i + 1) * width;

                *peak = now.y[i].abs().max(before.y[i].abs()).max(*peak);
                let scale = now.y[i].abs() + VANISHED_SHARE * *peak;
                let own = (now.y[i] - before.y[i]).abs() / scale / STEADY_SHARES[0];
                if !have_limits && self.system.is_total.get(i) == Some(&true) {
                    is_restored[i] = own >= 1.0 || self.system.window_total == Some(i);
                    continue;
                }
                change = change.max(own);
                for (k, reach) in row.zip(&mut reaches).filter(|_| scale > 0.0) {
                    *reach = reach.max(now.slopes[k].abs() / scale);
                    change = change.max(
                        (now.slopes[k] - before.slopes[k]).abs()
                            / scale
                            / *reach
                            / STEADY_SHARES[1],
                    );
                }
            }
            // Changes that shrink by a constant ratio add up to this much more.
            let left = if are_alike && change < last_change {
                change / (1.0 - change / last_change)
            } else {
                change
            };
            if !now.y.iter().all(|y| y.is_finite()) {
                return Err(Undefined);
            } else if left < 1.0 && last_change < 1.0 && !(have_limits && self.may_be_stirred()) {
                break;
            }
            last_change = change;
        }
        for i in (0..first.y.len()).filter(|&i| is_restored[i]) {
            let row = i * width..(i + 1) * width;
            self.state.y[i] = first.y[i];
            self.state.slopes[row.clone()].copy_from_slice(&first.slopes[row]);
        }
        self.set_clock(first.time)
    }

    /// Whether the clock may yet disturb states that the last stretch has left at rest.
    fn may_be_stirred(&mut self) -> bool {
        let Integrator::General(radau) = &self.system.integrator else { return false };
        let is_tried = radau.attempts > QUIET_ATTEMPTS;
        self.system.has_more_to_come(&self.state)
            || !is_tried && self.system.is_periodic(&self.state)
    }

    pub fn set_clock(&mut self, time: f64) -> Solved {
        self.pending.iter_mut().for_each(|pending| pending.time += time - self.state.time);
        self.state.time = time;
        self.jump(None, |_| ())
    }

    /// Lets the time run on without end.
    pub fn equilibrate(&mut self, have_limits: bool) -> Solved {
        let mut length = 1.0;
        self.until_steady(have_limits, |course, _| {
            if length >= STRETCHES.1 {
                return Err(Undefined);
            }
            course.advance(course.state.time + length)?;
            let is_periodic = course.system.is_periodic(&course.state);
            length *= if is_periodic { PERIODIC_STRETCH } else { STRETCHES.0 };
            Ok(false)
        })
    }
}
