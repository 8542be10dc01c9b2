//! Doses: their lags, infusions, repeats and steady states.

use super::course::Course;
use super::schedule::{Dose, Input};
use super::{add_scaled, Solved, Undefined};

/// The way to a steady state takes 35 half-lives, so this allows one of 600 dosing intervals.
const MOST_CYCLES: i32 = 20_000;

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
            if dose.interval == 0.0 {
                return self.infuse_for_ever(dose);
            }
            self.until_steady(false, |course, count| {
                course.expect(Dose { additional: 0, ..dose }, row)?;
                course.run_to(time + dose.interval, false)?;
                course.set_clock(time)?;
                if count < MOST_CYCLES {
                    Ok(true)
                } else {
                    Err(Undefined)
                }
            })?;
        }
        self.expect(dose, row)?;
        self.run_to(time, true)
    }

    fn infuse_for_ever(&mut self, dose: Dose) -> Solved {
        let set = |course: &mut Self, share: f64| {
            if let (Input::Rate(rate), Some(i)) = (dose.input, course.system.infusions[dose.state])
            {
                course.state.y[i] = share * rate;
            }
        };
        self.jump(None, |course| set(course, 1.0))?;
        self.equilibrate(false)?;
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
                None if end.is_finite() => return self.advance(end),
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
