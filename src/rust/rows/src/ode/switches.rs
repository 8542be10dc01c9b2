//! What changes at one moment: switches, events and the extreme that is watched for.
//!
//! If the parameters move that moment, the sensitivities are first made those along the moving
//! moment, by adding the rates times its derivatives. Whatever happens then acts on them as on the
//! states. Afterwards the new rates are taken off again.

use super::course::Course;
use super::radau::State;
use super::system::{Integrator, System};
use super::{add_scaled, Solved, Undefined};

/// Switches and events that set each other off more often than this do so for ever.
const MOST_CASCADES: usize = 100;

/// A correction of a switch's time by more than this share of the step is no crossing but a graze.
const MOST_CORRECTION: f64 = 1e-4;

/// The moment is then moved on by a rounding error, and by four times as much, up to so many times.
const MOST_NUDGES: i32 = 10;

impl Course {
    fn rates(&mut self) -> Vec<f64> {
        self.system.rates.run(self.state.time, &self.state.y).collect()
    }

    fn shift_slopes(&mut self, sign: f64, shift: &[f64]) {
        if shift.iter().any(|&slope| slope != 0.0) {
            let rates = self.rates();
            let rows = self.state.slopes.chunks_mut(shift.len()).zip(rates);
            rows.for_each(|(slopes, rate)| add_scaled(slopes, sign * rate, shift));
            self.moving_time = self.state.time;
        }
    }

    /// Lets `change` happen at a time whose derivatives are `shift`, if it has any.
    pub fn jump(&mut self, shift: Option<&[f64]>, change: impl FnOnce(&mut Self)) -> Solved {
        if let Integrator::General(radau) = &mut self.system.integrator {
            radau.restart();
        }
        if shift.is_none() && self.modes.is_empty() {
            change(self);
            return Ok(());
        }
        let is_fixed = shift.is_none();
        let shift = shift.unwrap_or(&self.coefficients.still).to_vec();
        self.shift_slopes(1.0, &shift);
        self.note_extreme(&shift);
        change(self);
        self.settle(&shift)?;
        self.note_extreme(&shift);
        self.shift_slopes(-1.0, &shift);
        if is_fixed && self.is_on_moving_switch() {
            self.state.slopes.fill(f64::NAN);
        }
        Ok(())
    }

    /// There the solution has a kink in the parameters.
    fn is_on_moving_switch(&mut self) -> bool {
        let (width, count) = (
            self.state.width(),
            self.system.guards.count() - usize::from(self.system.watched.is_some()),
        );
        if width == 0
            || !self
                .system
                .guards
                .run(self.state.time, &self.state.y)
                .take(count)
                .any(|guard| guard == 0.0)
        {
            return false;
        }
        let guards = self.system.guards.with_slopes(&self.state, &self.coefficients.still);
        (0..count).any(|k| {
            guards.y[k] == 0.0 && guards.slopes[k * width..][..width].iter().any(|&s| s != 0.0)
        })
    }

    /// Sets the switches as the states ask, and lets each event happen whose trigger has become
    /// true.
    fn settle(&mut self, shift: &[f64]) -> Solved {
        let (count, width) = (self.system.mode_count, shift.len());
        for _ in 0..MOST_CASCADES {
            self.system.functions().for_each(|function| function.set_modes(&self.modes));
            let tests = Vec::from_iter(self.system.tests.run(self.state.time, &self.state.y));
            // A switch that reads another is wrong, and may be NaN, until that one is right.
            if let Some(first) =
                (0..count).find(|&k| tests[k] != self.modes[k] && !tests[k].is_nan())
            {
                self.modes[first..count].copy_from_slice(&tests[first..count]);
                continue;
            }
            let fired = Vec::from_iter(
                (count..tests.len()).filter(|&k| tests[k] == 1.0 && self.modes[k] != 1.0),
            );
            self.modes = tests;
            if fired.is_empty() {
                return Ok(());
            }
            let before = self.state.clone();
            for event in fired.into_iter().map(|k| k - count) {
                let values = self.system.assignments[event].with_slopes(&before, shift);
                for (k, &(i, ())) in self.system.events[event].assignments.iter().enumerate() {
                    self.state.y[i] = values.y[k];
                    self.state.slopes[i * width..][..width]
                        .copy_from_slice(&values.slopes[k * width..][..width]);
                }
            }
        }
        Err(Undefined)
    }

    pub fn note_extreme(&mut self, shift: &[f64]) {
        let is_open = self.is_watching && !self.is_fresh;
        let Some(watched) = self.system.watched.as_mut().filter(|_| is_open) else {
            return;
        };
        let State { time, y, slopes } = watched.with_slopes(&self.state, shift);
        if self.best.as_ref().is_none_or(|best| y[0] > best.y[0] || y[0].is_nan()) {
            self.best =
                Some(State { time, y: vec![y[0], time], slopes: [&slopes, shift].concat() });
        }
    }

    /// Throws the switches that are due at this very moment, as that of `time >= 3` is at 3. Their
    /// guards are 0, and so not yet broken.
    pub fn meet_switches(&mut self) -> Solved {
        let (System { tests, guards, mode_count, .. }, at) = (&mut self.system, &self.state);
        let differs = |(test, &mode): (f64, &f64)| test != mode && !test.is_nan();
        if *mode_count == 0
            || !tests.run(at.time, &at.y).zip(&self.modes[..*mode_count]).any(differs)
        {
            return Ok(());
        }
        let due = guards.run(at.time, &at.y).position(|guard| guard <= 0.0);
        due.map_or(Ok(()), |guard| self.cross(guard, f64::MIN_POSITIVE))
    }

    /// From a moment that is nearly that at which a `guard` is 0, in a step of this `length`.
    pub fn cross(&mut self, guard: usize, length: f64) -> Solved {
        let rates = self.rates();
        let change = self.system.guards.along(&self.state, &rates)[guard];
        let guards = self.system.guards.with_slopes(&self.state, &self.coefficients.still);
        let (width, correction) = (self.state.width(), -guards.y[guard] / change);
        let is_crossing = correction.abs() < MOST_CORRECTION * length;
        let before = self.state.clone();
        for nudges in (0..=MOST_NUDGES).filter(|_| is_crossing) {
            let nudge =
                f64::EPSILON * before.time.abs().max(length) * (4f64.powi(nudges) - 1.0) / 3.0;
            self.state.clone_from(&before);
            self.state.time += correction + nudge;
            add_scaled(&mut self.state.y, correction + nudge, &rates);
            let tests = self.system.tests.run(self.state.time, &self.state.y);
            if tests.zip(&self.modes[..self.system.mode_count]).any(|(test, &mode)| test != mode) {
                break;
            }
        }
        let slopes = guards.slopes[guard * width..][..width].iter();
        let shift =
            Vec::from_iter(slopes.map(|slope| if is_crossing { -slope / change } else { 0.0 }));
        self.jump(Some(&shift), |_| ())
    }
}
