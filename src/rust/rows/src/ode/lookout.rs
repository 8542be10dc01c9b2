//! What a step's error does not show: a pulse or a wave in time that falls between its stages, and
//! a guard that is broken only briefly.

use super::collocation::{RADAU, STAGES};
use super::radau::State;
use super::system::System;

/// A step covers at most so many radians of a wave, which then turns at most once in it.
const MOST_RADIANS: f64 = 2.0;

/// A function such as `exp()` does what is notable within this distance of an argument of 0. A step
/// that comes from afar ends there at the latest, so that its last stage sees it.
const BEND_WIDTH: f64 = 1.0;

/// A switch is located on a step's polynomial to this share of the step.
const SWITCH_SHARE: f64 = 1e-9;

/// The bottom of a guard's dip is located to this share. The depth then errs by its square.
const DIP_SHARE: f64 = 1e-5;

/// Where a golden section cuts.
const GOLDEN_SHARE: f64 = 0.381_966_011_250_105;

impl System {
    /// The longest step that passes over no wave, and the same for the bends that lie ahead.
    fn paces(&mut self, at: &State) -> [f64; 2] {
        let mut longest = [f64::INFINITY; 2];
        if self.phases.count() == 0 {
            return longest;
        }
        let values = Vec::from_iter(self.phases.run(at.time, &at.y));
        for (k, pair) in values.chunks(2).enumerate().filter(|(_, pair)| pair[1].is_finite()) {
            let (phase, speed) = (pair[0], pair[1]);
            if k < self.wave_count {
                longest[0] = longest[0].min(MOST_RADIANS / speed.abs());
            } else if phase * speed < 0.0 && phase.abs() > BEND_WIDTH {
                longest[1] = longest[1].min((phase.abs() + BEND_WIDTH) / speed.abs());
            }
        }
        longest
    }

    pub fn longest_step(&mut self, at: &State) -> f64 {
        let [of_waves, of_bends] = self.paces(at);
        of_waves.min(of_bends)
    }

    /// Whether the clock keeps bringing waves, or switches that come round again.
    pub fn is_periodic(&mut self, at: &State) -> bool {
        let speeds = self.guard_speeds(at);
        self.paces(at)[0].is_finite()
            || speeds.iter().zip(&self.recurs).any(|(&speed, &recurs)| recurs && speed < 0.0)
    }

    /// Whether the clock is heading for a bend, or for a switch that comes once.
    pub fn has_more_to_come(&mut self, at: &State) -> bool {
        let speeds = self.guard_speeds(at);
        self.paces(at)[1].is_finite()
            || speeds.iter().zip(&self.recurs).any(|(&speed, &recurs)| !recurs && speed < 0.0)
    }

    fn guard_speeds(&mut self, at: &State) -> Vec<f64> {
        self.guards.along(at, &vec![0.0; at.y.len()])
    }
}

/// The first share of a step at which one of `count` guards is below 0, and that guard. `guards`
/// appends their values at a share.
pub fn first_break(
    count: usize,
    mut guards: impl FnMut(f64, &mut Vec<f64>),
) -> Option<(f64, usize)> {
    let shares: [f64; STAGES + 1] =
        std::array::from_fn(|j| j.checked_sub(1).map_or(0.0, |j| RADAU.nodes[j]));
    let (mut table, mut values) = (Vec::with_capacity(count * shares.len()), Vec::new());
    shares.iter().for_each(|&share| guards(share, &mut table));
    let at_stage = table[count..].iter().position(|&value| value < 0.0);
    let mut broken = at_stage.map(|k| (shares[1 + k / count], k % count));
    for guard in 0..count {
        let seen: [f64; STAGES + 1] = std::array::from_fn(|j| table[j * count + guard]);
        let dip = first_dip(&shares, &seen, |share| {
            values.clear();
            guards(share, &mut values);
            values[guard]
        });
        if let Some(share) = dip.filter(|&share| broken.is_none_or(|first| share < first.0)) {
            broken = Some((share, guard));
        }
    }
    let (mut high, mut guard) = broken?;
    let mut low = shares.into_iter().rfind(|&share| share < high).unwrap_or(0.0);
    while high - low > SWITCH_SHARE {
        values.clear();
        guards(low.midpoint(high), &mut values);
        match values.iter().position(|&value| value < 0.0) {
            Some(first) => (high, guard) = (low.midpoint(high), first),
            None => low = low.midpoint(high),
        }
    }
    Some((high, guard))
}

/// A share at which a guard is below 0, between `shares` at which it was `seen` not to be.
fn first_dip(
    shares: &[f64; STAGES + 1],
    seen: &[f64; STAGES + 1],
    mut guard: impl FnMut(f64) -> f64,
) -> Option<f64> {
    let highest = seen.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (0..=STAGES).find_map(|j| {
        let (before, after) = (j.saturating_sub(1), STAGES.min(j + 1));
        // A smooth guard dips between the stages by less than it varies over them.
        let is_near = seen[j] >= 0.0 && seen[j] < highest - seen[j];
        if !(is_near && seen[j] <= seen[before] && seen[j] <= seen[after]) {
            return None;
        }
        let (mut low, mut high) = (shares[before], shares[after]);
        let mut best = shares[j].clamp(DIP_SHARE, 1.0 - DIP_SHARE);
        let mut least = guard(best);
        if best != shares[j] && least >= seen[j] {
            return None;
        }
        while least >= 0.0 && high - low > DIP_SHARE {
            let far = if high - best > best - low { high } else { low };
            let mut other = best + GOLDEN_SHARE * (far - best);
            let value = guard(other);
            if value < least {
                (least, best, other) = (value, other, best);
            }
            *(if other < best { &mut low } else { &mut high }) = other;
        }
        (least < 0.0).then_some(best)
    })
}
