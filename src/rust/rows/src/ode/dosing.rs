//! Doses: their lags, infusions, repeats and steady states.

use super::course::Course;
use super::schedule::{Dose, Input};
use super::{add_scaled, Solved, Undefined};

/// The way to a steady state takes 35 half-lives, so this allows one of 600 dosing intervals.
const MOST_CYCLES: i32 = 20_000;

/// An endless infusion is begun 1, 2, 4 and more units of time ago, up to this power of 2.
const MOST_DOUBLINGS: i32 = 60;

/// Times that differ by less than this share are the same, as 3 × 0.1 and 0.3 are.
pub const SAME_TIME: f64 = 1e-13;

/// The start of a dose, or the end of an infusion, that is yet to come.
#[derive(Clone, Copy)]
pub struct Pending {
    pub time: f64,
    dose: Dose,
    /// That of the dose's record, which gives its lag and its fraction.
    row: usize,
    /// Which of that record's doses it is.
    repeat: u32,
    is_end: bool,
}

impl Course {
    pub fn give(&mut self, dose: Dose, row: usize) -> Solved {
        let time = self.state.time;
        if dose.is_steady {
            self.reset(time, row)?;
            // The way to a steady state is no part of a window.
            let is_watching = std::mem::take(&mut self.is_watching);
            let is_endless =
                dose.interval == 0.0 || dose.amount == 0.0 && matches!(dose.input, Input::Rate(_));
            if is_endless {
                self.infuse_for_ever(dose, row)?;
            } else {
                self.repeat_for_ever(Dose { additional: 0, ..dose }, row)?;
            }
            (self.is_watching, self.is_fresh) = (is_watching, true);
            if is_endless {
                return Ok(());
            }
        }
        self.expect(dose, row)?;
        self.run_to(time, true)
    }

    /// Equations that read the clock get their doses in the past, from ever earlier starts. For
    /// others one interval is like the next, so that each can go on from the last.
    fn repeat_for_ever(&mut self, dose: Dose, row: usize) -> Solved {
        let (time, reads_clock) = (self.state.time, self.system.reads_clock);
        // Until the first dose has arrived, nothing changes although nothing is steady.
        let first = 1.0 + (self.coefficients.lag(dose.state, row, &mut []) / dose.interval).floor();
        self.until_steady(false, |course, count| {
            let cycles = match count {
                _ if reads_clock => first * 2f64.powi(count),
                0 => first,
                _ => 1.0,
            };
            if count >= MOST_CYCLES || !(1.0..f64::from(MOST_CYCLES)).contains(&cycles) {
                return Err(Undefined);
            }
            let origin = if reads_clock { time } else { time + cycles * dose.interval };
            if reads_clock {
                course.reset(time - cycles * dose.interval, row)?;
            }
            for left in (0..cycles as i32).rev() {
                course.expect(dose, row)?;
                course.run_to(origin - f64::from(left) * dose.interval, false)?;
            }
            course.set_clock(time).map(|()| !reads_clock)
        })
    }

    /// Without an infusion it is a pre-equilibration, whose clock runs forward as PEtab's does.
    fn infuse_for_ever(&mut self, dose: Dose, row: usize) -> Solved {
        let time = self.state.time;
        let set = |course: &mut Self, share: f64| {
            if let (Input::Rate(rate), Some(i)) = (dose.input, course.system.infusions[dose.state])
            {
                course.state.y[i] = share * rate;
            }
        };
        if self.system.reads_clock && matches!(dose.input, Input::Rate(_)) {
            self.until_steady(false, |course, count| {
                if count > MOST_DOUBLINGS {
                    return Err(Undefined);
                }
                course.reset(time - 2f64.powi(count), row)?;
                course.jump(None, |course| set(course, 1.0))?;
                // The same stops give the same errors, which then cancel in the comparison.
                (0..count).rev().try_for_each(|power| course.advance(time - 2f64.powi(power)))?;
                course.advance(time).map(|()| false)
            })?;
        } else {
            self.jump(None, |course| set(course, 1.0))?;
            self.equilibrate(false)?;
        }
        self.jump(None, |course| set(course, 0.0))
    }

    fn expect(&mut self, dose: Dose, row: usize) -> Solved {
        let lag = self.coefficients.lag(dose.state, row, &mut []);
        self.pending.push(Pending {
            time: self.state.time + lag,
            dose,
            row,
            repeat: 0,
            is_end: false,
        });
        if lag >= 0.0 {
            Ok(())
        } else {
            Err(Undefined)
        }
    }

    /// Gives the doses that are due before `end`, and if `is_inclusive` those at it.
    pub fn run_to(&mut self, end: f64, is_inclusive: bool) -> Solved {
        let margin = if end.is_finite() { SAME_TIME * end.abs() } else { 0.0 };
        let is_due =
            |time: f64| if is_inclusive { time <= end + margin } else { time < end - margin };
        loop {
            let times = self.pending.iter().map(|pending| pending.time).enumerate();
            match times.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|next| is_due(next.1)) {
                Some((next, time)) => {
                    self.advance(time.min(end))?;
                    let pending = self.pending.remove(next);
                    self.apply(pending)?;
                }
                None if end.is_finite() => {
                    self.advance(end)?;
                    return if is_inclusive { self.meet_switches() } else { Ok(()) };
                }
                None => return self.equilibrate(true),
            }
        }
    }

    fn apply(&mut self, pending: Pending) -> Solved {
        let (Pending { time, dose, row, repeat, is_end }, width) = (pending, self.state.width());
        let mut scratch = std::mem::take(&mut self.coefficients.scratch);
        scratch.resize(2 * width, 0.0);
        let (shift, slopes) = scratch.split_at_mut(width);
        self.coefficients.lag(dose.state, row, shift);
        let fraction = self.coefficients.fraction(dose.state, row, slopes);
        // What the target gains for a fraction of 1, or in any case, and how long for.
        let (scaled, fixed, length) = match dose.input {
            Input::Bolus => (dose.amount, 0.0, None),
            Input::Rate(rate) => (0.0, rate, Some(fraction * dose.amount / rate)),
            Input::Duration(length) => (dose.amount / length, 0.0, Some(length)),
        };
        if is_end && fixed > 0.0 {
            add_scaled(shift, dose.amount / fixed, slopes);
        } else if !is_end {
            self.pending.extend(length.map(|length| Pending {
                time: time + length,
                is_end: true,
                ..pending
            }));
            let next = Pending { time: time + dose.interval, repeat: repeat + 1, ..pending };
            self.pending.extend((repeat < dose.additional).then_some(next));
        }
        let target = length.and(self.system.infusions[dose.state]).unwrap_or(dose.state);
        let is_last = is_end
            && !self.pending.iter().any(|other| other.is_end && other.dose.state == dose.state);
        let (sign, shift) = (
            if is_end { -1.0 } else { 1.0 },
            Some(&*shift).filter(|all| all.iter().any(|&s| s != 0.0)),
        );
        let outcome = self.jump(shift, |course| {
            let (y, of_target) =
                (&mut course.state.y[target], &mut course.state.slopes[target * width..][..width]);
            *y += sign * (scaled * fraction + fixed);
            add_scaled(of_target, sign * scaled, slopes);
            // Rounding must not leave a trickle.
            if is_last {
                *y = 0.0;
                of_target.fill(0.0);
            }
        });
        self.coefficients.scratch = scratch;
        if length.is_some_and(|length| length < 0.0 || length.is_nan()) {
            Err(Undefined)
        } else {
            outcome
        }
    }
}
