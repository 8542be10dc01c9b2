//! The log-likelihood in (genetic, residual), with exact derivatives, from a curve in the share.

use super::axis::Share;
use super::curve::{Curve, Local};
use super::survey::Survey;
use proflik_model::{Bounds, Caveat, Derivatives, Likelihood, Result};
use std::f64::consts::TAU;

pub struct OneRatio<C> {
    curve: C,
    bounds: Bounds,
    survey: Option<Survey>,
    /// The last share evaluated. A fit at a fixed heritability never leaves it.
    recent: Option<(Share, Local)>,
}

/// Minus twice the log-likelihood, with derivatives in the log total t and the share w.
struct Polar {
    share: Share,
    total: f64,
    value: f64,
    t: f64,
    w: f64,
    tt: f64,
    tw: f64,
    ww: f64,
}

impl<C: Curve> OneRatio<C> {
    pub fn new(curve: C) -> Self {
        Self { curve, bounds: Bounds::uniform(2, 0.0, f64::INFINITY), survey: None, recent: None }
    }

    fn survey(&mut self) -> Result<&Survey> {
        Ok(match &mut self.survey {
            Some(survey) => survey,
            empty => empty.insert(Survey::of(&mut self.curve)?),
        })
    }

    fn local(&mut self, share: Share) -> Result<Option<Local>> {
        if let Some(local) = self.survey()?.continued(share) {
            return Ok(local.deviance.value.is_finite().then_some(local));
        }
        match self.recent {
            // The first point asked for is the estimate, or the only one wanted.
            None => self.curve.anchor(share)?,
            Some((known, local)) => {
                let step = share.above(known);
                if step.abs() <= 1e-7 * known.genetic * known.residual {
                    let deviance = local.deviance.shifted(step);
                    let log_quadratic = local.log_quadratic.shifted(step);
                    return Ok(Some(Local { deviance, log_quadratic }));
                }
            }
        }
        let local = self.curve.at(share)?;
        self.recent = Some((share, local));
        Ok(Some(local))
    }

    fn expand(&mut self, x: &[f64]) -> Result<Option<Polar>> {
        let (freedom, genetic) = (self.curve.frame().freedom, self.scales()[0] * x[0]);
        let (share, total) = (Share::of(genetic, x[1]), genetic + x[1]);
        if !(total > 0.0 && total.is_finite()) {
            return Ok(None);
        }
        Ok(self.local(share)?.map(|local| {
            let log_det = local.deviance - local.log_quadratic * freedom;
            let quadratic = local.log_quadratic.exp() * total.recip();
            let sum = log_det + quadratic;
            Polar {
                share,
                total,
                value: freedom * (TAU * total).ln() + sum.value,
                t: freedom - quadratic.value,
                w: sum.slope,
                tt: quadratic.value,
                tw: -quadratic.slope,
                ww: sum.bend,
            }
        }))
    }

    /// What a unit of each parameter adds to the total.
    fn scales(&self) -> [f64; 2] {
        [self.curve.frame().mean_diagonal, 1.0]
    }

    fn maxima(&mut self) -> Result<Vec<Vec<f64>>> {
        let (freedom, scale) = (self.curve.frame().freedom, self.scales()[0]);
        let point = |(share, local): &(Share, Local)| {
            let total = local.log_quadratic.value.exp() / freedom;
            vec![total * share.genetic / scale, total * share.residual]
        };
        Ok(self.survey()?.maxima.iter().map(point).collect())
    }
}

impl Polar {
    /// The derivatives of the share in the two scaled variances, times the total.
    fn pulls(&self) -> [f64; 2] {
        [self.share.residual, -self.share.genetic]
    }
}

impl<C: Curve> Likelihood for OneRatio<C> {
    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn may_level_off(&self) -> bool {
        false
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        Ok(self.maxima()?.remove(0))
    }

    /// The best maximum is among them, for a fit that did not begin at `start`.
    fn other_starts(&mut self) -> Result<Option<Vec<Vec<f64>>>> {
        let maxima = self.maxima()?;
        Ok(Some(if maxima.len() > 1 { maxima } else { Vec::new() }))
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        Ok(self.expand(x)?.map_or(f64::NEG_INFINITY, |e| -0.5 * e.value))
    }

    fn derivatives(&self) -> Derivatives {
        Derivatives::GradientAndInformation
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<()> {
        if let Some(e) = self.expand(x)? {
            for ((entry, pull), scale) in gradient.iter_mut().zip(e.pulls()).zip(self.scales()) {
                *entry = -0.5 * scale * (e.t + e.w * pull) / e.total;
            }
        }
        Ok(())
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        if let Some(e) = self.expand(x)? {
            let (pulls, scales) = (e.pulls(), self.scales().map(|scale| scale / e.total));
            for (index, entry) in information.iter_mut().enumerate() {
                let (i, j) = (index % 2, index / 2);
                let across = (e.tw - e.w) * (pulls[i] + pulls[j]);
                let second = e.tt - e.t + across + e.ww * pulls[i] * pulls[j];
                *entry = 0.5 * second * scales[i] * scales[j];
            }
        }
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.curve.factorisations()
    }

    fn probe_errors(&self, x: &[f64]) -> Vec<f64> {
        self.curve.probe_errors(Share::of(self.scales()[0] * x[0], x[1]))
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.survey.iter().filter_map(Survey::caveat).collect()
    }
}
