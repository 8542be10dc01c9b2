//! The maxima of a curve, and the spike that a singular K can put beyond them.

use super::axis::Share;
use super::curve::{bracket, descend, Curve, Frame, Local, ShareSample};
use super::jet::Jet;
use crate::solve::spike::{no_regular_maximum, spike_caveat, Cause, Rates};
use proflik_model::{Caveat, Error, Result};

/// A maximum this far below the best, in deviance, is in no confidence set.
const NEGLIGIBLE: f64 = 60.0;

/// The low point of the likelihood between the regular maxima and the spike.
#[derive(Clone, Copy, Debug)]
struct Valley {
    share: Share,
    local: Local,
}

#[derive(Clone, Debug)]
pub struct Survey {
    /// The regular maxima, best first.
    pub maxima: Vec<(Share, Local)>,
    valley: Option<Valley>,
    /// The last two samples, if K is singular.
    tail: Option<[ShareSample; 2]>,
}

impl Survey {
    pub fn of(curve: &mut impl Curve) -> Result<Self> {
        let mut samples = curve.scan()?;
        if samples.iter().any(|sample| !sample.deviance.is_finite()) {
            return Err(Error::refused("response", "The fixed effects fit the response exactly."));
        }
        let frame = *curve.frame();
        let tail = samples.last_chunk().copied().filter(|_| frame.axis.is_singular());
        let mut valley = None;
        if ends_in_spike(&frame, &samples) {
            let index = valley_index(&frame, &samples)
                .ok_or_else(|| no_regular_maximum(Cause::SingularMatrix, frame.reml))?;
            valley = Some(find_valley(curve, &samples, index)?);
            samples.truncate(index + 1);
        }
        let mut maxima = Vec::new();
        for index in dips(&frame, &samples) {
            let (share, _) = descend(|w| Ok(curve.at(w)?.deviance), bracket(&samples, index))?;
            maxima.push((share, curve.at(share)?));
        }
        maxima.sort_by(|a, b| a.1.deviance.value.total_cmp(&b.1.deviance.value));
        Ok(Self { maxima, valley, tail })
    }

    /// What stands in for the curve where it is not to be evaluated.
    ///
    /// In place of a spike the likelihood stays level, so a set that reaches the valley runs on
    /// to a residual variance of 0. Past the end of a singular K's axis, both functions are
    /// linear in the logarithm of the residual share.
    pub fn continued(&self, share: Share) -> Option<Local> {
        if let Some(valley) = self.valley {
            let (Jet { value, slope, .. }, step) =
                (valley.local.log_quadratic, share.above(valley.share));
            return (step > 0.0).then(|| Local {
                deviance: Jet::line(valley.local.deviance.value, 0.0),
                log_quadratic: Jet::line(value, slope).shifted(step),
            });
        }
        let [before, last] = self.tail.filter(|[_, last]| share.residual < last.share.residual)?;
        let run = (Jet::line(share.residual, -1.0) * last.share.residual.recip()).ln()
            * (last.share.residual / before.share.residual).ln().recip();
        let extend = |before: f64, last: f64| Jet::line(last, 0.0) + run * (last - before).max(0.0);
        Some(Local {
            deviance: extend(before.deviance, last.deviance),
            log_quadratic: extend(before.log_quadratic, last.log_quadratic),
        })
    }

    pub fn caveat(&self) -> Option<Caveat> {
        self.valley.map(|valley| spike_caveat(Cause::SingularMatrix, valley.share.residual))
    }
}

pub fn ends_in_spike(frame: &Frame, samples: &[ShareSample]) -> bool {
    let [.., before, last] = samples else { return false };
    if !frame.axis.is_singular() {
        return false;
    }
    let run = (before.share.residual / last.share.residual).ln();
    let quadratic = (last.log_quadratic - before.log_quadratic) / run;
    let log_det = (before.deviance - last.deviance) / run + frame.freedom * quadratic;
    Rates { log_det, quadratic }.show_spike(frame.freedom, frame.reml)
}

/// The last sample to which the deviance rises, or none if it falls all the way.
pub fn valley_index(frame: &Frame, samples: &[ShareSample]) -> Option<usize> {
    (1..samples.len())
        .rfind(|&i| samples[i].deviance > samples[i - 1].deviance + frame.noise(samples[i].share))
}

fn find_valley(curve: &mut impl Curve, samples: &[ShareSample], index: usize) -> Result<Valley> {
    let mut share = samples[index].share;
    if samples[index].deviance < least_deviance(&samples[..index]) + NEGLIGIBLE {
        share = descend(|w| Ok(curve.at(w)?.deviance * -1.0), bracket(samples, index))?.0;
    }
    Ok(Valley { share, local: curve.at(share)? })
}

fn least_deviance(samples: &[ShareSample]) -> f64 {
    samples.iter().map(|sample| sample.deviance).fold(f64::INFINITY, f64::min)
}

/// The samples that are local minima of the deviance, by more than rounding, and may matter.
pub fn dips(frame: &Frame, samples: &[ShareSample]) -> Vec<usize> {
    let mut found = Vec::new();
    let (mut extreme, mut falling) = (0, true);
    for (i, sample) in samples.iter().enumerate() {
        let rise = sample.deviance - samples[extreme].deviance;
        if rise.abs() > frame.noise(sample.share) {
            if falling && rise > 0.0 {
                found.push(extreme);
            }
            (extreme, falling) = (i, rise < 0.0);
        }
    }
    found.extend(falling.then_some(extreme));
    // Between samples, a dip is no deeper than its neighbours are high.
    let limit = least_deviance(samples) + NEGLIGIBLE;
    found.retain(|&i| {
        let around = &samples[i.saturating_sub(1)..samples.len().min(i + 2)];
        around.iter().any(|other| 2.0 * samples[i].deviance - other.deviance < limit)
    });
    found
}
