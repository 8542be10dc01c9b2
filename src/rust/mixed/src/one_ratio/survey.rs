//! The maxima of a curve, and the spike that a singular K can put beyond them.

use super::axis::Share;
use super::curve::{bracket, descend, Curve, Frame, Local, Sample};
use super::jet::Jet;
use proflik_model::{Caveat, Error, Result};

/// A maximum this far below the best, in deviance, is in no confidence set.
pub const NEGLIGIBLE: f64 = 60.0;

/// The low point of the likelihood between the regular maxima and the spike.
#[derive(Clone, Copy, Debug)]
pub struct Valley {
    pub share: Share,
    local: Local,
}

impl Valley {
    /// What stands in for the spike: the likelihood stays level from the valley on. A set that
    /// reaches the valley therefore runs on to a residual variance of 0.
    pub fn continued(&self, share: Share) -> Local {
        let Jet { value, slope, .. } = self.local.log_quadratic;
        Local {
            deviance: Jet::line(self.local.deviance.value, 0.0),
            log_quadratic: Jet::line(value, slope).shifted(share.above(self.share)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Survey {
    /// The regular maxima, best first.
    pub maxima: Vec<(Share, Local)>,
    pub valley: Option<Valley>,
}

impl Survey {
    pub fn of(curve: &mut impl Curve) -> Result<Self> {
        let mut samples = curve.scan()?;
        if samples.iter().any(|sample| !sample.deviance.is_finite()) {
            return Err(Error::refused("response", "The fixed effects fit the response exactly."));
        }
        let frame = *curve.frame();
        let has_spike = ends_in_spike(&frame, &samples);
        let mut valley = None;
        if has_spike {
            let index = valley_index(&frame, &samples).ok_or_else(|| no_maximum(&frame))?;
            valley = Some(find_valley(curve, &samples, index)?);
            samples.truncate(index + 1);
        }
        let mut maxima = Vec::new();
        for index in dips(&samples, rounding(&frame)) {
            let (share, _) = descend(|w| Ok(curve.at(w)?.deviance), bracket(&samples, index))?;
            maxima.push((share, curve.at(share)?));
        }
        maxima.sort_by(|a, b| a.1.deviance.value.total_cmp(&b.1.deviance.value));
        Ok(Self { maxima, valley })
    }

    pub fn caveat(&self) -> Option<Caveat> {
        self.valley.map(|valley| Caveat {
            check: "spike",
            detail: format!(
                "The relationship matrix is singular, and the likelihood rises without limit as \
                 the residual variance goes to 0. That spike is no estimate: the regular maximum \
                 is used, and the likelihood is held level where the residual's share of the \
                 variance is below {:.2e}.",
                valley.share.residual
            ),
        })
    }
}

/// Differences in deviance below this are noise.
fn rounding(frame: &Frame) -> f64 {
    1e-9 + 1e-12 * frame.freedom
}

/// As V becomes singular its log determinant falls without limit, and only a growing quadratic
/// form can make up for that. Under REML the fixed effects may also absorb the fall.
pub fn ends_in_spike(frame: &Frame, samples: &[Sample]) -> bool {
    let [.., before, last] = samples else { return false };
    if !frame.axis.is_singular() {
        return false;
    }
    let run = (before.share.residual / last.share.residual).ln();
    let falling = last.deviance - before.deviance < -0.5 * run;
    falling || (!frame.reml && last.log_quadratic - before.log_quadratic < 0.5 * run)
}

/// The last sample to which the deviance rises, or none if it falls all the way.
pub fn valley_index(frame: &Frame, samples: &[Sample]) -> Option<usize> {
    (1..samples.len()).rfind(|&i| samples[i].deviance > samples[i - 1].deviance + rounding(frame))
}

fn find_valley(curve: &mut impl Curve, samples: &[Sample], index: usize) -> Result<Valley> {
    let mut share = samples[index].share;
    if samples[index].deviance < least_deviance(&samples[..index]) + NEGLIGIBLE {
        share = descend(|w| Ok(curve.at(w)?.deviance * -1.0), bracket(samples, index))?.0;
    }
    Ok(Valley { share, local: curve.at(share)? })
}

fn no_maximum(frame: &Frame) -> Error {
    let hint = if frame.reml {
        "Look for duplicated records."
    } else {
        "Use `method = \"REML\"`, which has no such spike when K is centred."
    };
    Error::refused(
        "unbounded",
        format!(
            "The likelihood has no regular maximum: the relationship matrix is singular, and the \
             likelihood rises without limit as the residual variance goes to 0. {hint}"
        ),
    )
}

pub fn least_deviance(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.deviance).fold(f64::INFINITY, f64::min)
}

/// The samples that are local minima of the deviance, by more than `noise`, and may matter.
pub fn dips(samples: &[Sample], noise: f64) -> Vec<usize> {
    let mut found = Vec::new();
    let (mut extreme, mut falling) = (0, true);
    for (i, sample) in samples.iter().enumerate() {
        let rise = sample.deviance - samples[extreme].deviance;
        if rise.abs() > noise {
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
