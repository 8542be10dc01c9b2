//! One subject's states through time, between the records.

use super::collocation::RADAU;
use super::dosing::Pending;
use super::radau::State;
use super::solver::Coefficients;
use super::system::{Integrator, System};
use super::{Solved, Undefined};
use proflik_model::watch;

/// From one stop to the next, so many steps follow hundreds of oscillations. A solve that needs more
/// is blowing up, or chattering at a switch.
const MOST_ATTEMPTS: usize = 5000;

/// A switch is located on a step's polynomial to this share of the step.
const SWITCH_SHARE: f64 = 1e-9;

/// A steady state is reached once the states have this share of themselves left to go, and the
/// sensitivities this share of the greatest. A state that dies out is measured by a share of its peak.
const STEADY_SHARES: [f64; 2] = [1e-10, 1e-7];
const VANISHED_SHARE: f64 = 1e-4;

/// Without doses, each stretch of the way to it is so many times as long as the last, up to the second
/// number. Two in a row must change nothing, since a short one does not show a slow rate.
const STRETCHES: (f64, f64) = (8.0, 1e18);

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
        y.fill(0.0);
        slopes.fill(0.0);
        for i in 0..self.system.infusions.len() {
            y[i] = self.coefficients.initial(i, row, &mut slopes[i * width..][..width]);
        }
        self.system.constant.iter().for_each(|&i| y[i] = 1.0);
        (self.state.time, self.moving_time) = (time, f64::NAN);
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
        while self.state.time < end {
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
            let (reached, length) = (radau.find_step(rates, state, end)?, radau.length);
            let mut broken_guard = |share: f64| {
                radau.states_at(state, share, &mut y);
                guards.run(state.time + share * length, &y).position(|guard| guard < 0.0)
            };
            let nodes = if self.modes.is_empty() { &[][..] } else { &RADAU.nodes };
            let broken =
                nodes.iter().enumerate().find_map(|(j, &node)| Some((j, broken_guard(node)?)));
            let Some((j, mut guard)) = broken else {
                radau.take_step(state, reached);
                continue;
            };
            let (mut low, mut high) = (if j == 0 { 0.0 } else { nodes[j - 1] }, nodes[j]);
            while high - low > SWITCH_SHARE {
                match broken_guard(low.midpoint(high)) {
                    Some(first) => (high, guard) = (low.midpoint(high), first),
                    None => low = low.midpoint(high),
                }
            }
            let switch = (state.time + high * length).max(state.time.next_up()).min(reached);
            while state.time < switch && radau.attempts <= MOST_ATTEMPTS {
                let reached = radau.find_step(rates, state, switch)?;
                radau.take_step(state, reached);
            }
            self.cross(guard, length)?;
        }
        Ok(())
    }

    /// Repeats `stretch` until it changes nothing, and sets the clock back after each. It is told how
    /// many came before, and tells whether they are all alike. Totals keep their values unless they
    /// `have_limits` too.
    pub fn until_steady(
        &mut self,
        have_limits: bool,
        mut stretch: impl FnMut(&mut Self, i32) -> Solved<bool>,
    ) -> Solved {
        let (first, width) = (self.state.clone(), self.state.width());
        let (mut peaks, mut last_change) = (vec![0.0; first.y.len()], f64::INFINITY);
        let mut reaches = vec![0f64; width];
        for count in 0.. {
            watch::checkpoint().map_err(|_| Undefined)?;
            let (before, are_alike) = (self.state.clone(), stretch(self, count)?);
            let (now, mut change) = (&mut self.state, 0f64);
            for i in 0..now.y.len() {
                let row = i * width..(i + 1) * width;
                if !have_limits && self.system.is_total.get(i) == Some(&true) {
                    now.y[i] = first.y[i];
                    now.slopes[row.clone()].copy_from_slice(&first.slopes[row.clone()]);
                }
                peaks[i] = now.y[i].abs().max(before.y[i].abs()).max(peaks[i]);
                let scale = now.y[i].abs() + VANISHED_SHARE * peaks[i];
                change = change.max((now.y[i] - before.y[i]).abs() / scale / STEADY_SHARES[0]);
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
            } else if left < 1.0 && last_change < 1.0 {
                break;
            }
            last_change = change;
        }
        self.set_clock(first.time)
    }

    pub fn set_clock(&mut self, time: f64) -> Solved {
        self.pending.iter_mut().for_each(|pending| pending.time += time - self.state.time);
        self.state.time = time;
        self.jump(None, |_| ())
    }

    /// Lets the time run on without end.
    pub fn equilibrate(&mut self, have_limits: bool) -> Solved {
        self.until_steady(have_limits, |course, count| {
            let length = Some(STRETCHES.0.powi(count)).filter(|&length| length < STRETCHES.1);
            course.advance(course.state.time + length.ok_or(Undefined)?).map(|()| false)
        })
    }
}
