//! The log-likelihood in (genetic, residual), with exact derivatives, from a curve in the share.

use super::axis::Share;
use super::curve::{Curve, Frame, Local};
use super::survey::Survey;
use crate::kernel::indefinite;
use proflik_model::{Bounds, Caveat, Derivatives, Likelihood, Probes, Result};
use std::f64::consts::TAU;

pub struct OneRatio<C> {
    curve: C,
    bounds: Bounds,
    survey: Option<Survey>,
    /// The last share evaluated. A fit at a fixed heritability never leaves it.
    recent: Option<(Share, Local)>,
    has_changed: bool,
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
        Self {
            curve,
            bounds: Bounds::uniform(2, 0.0, f64::INFINITY),
            survey: None,
            recent: None,
            has_changed: false,
        }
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
        let (freedom, [genetic, residual]) = (self.curve.frame().freedom, self.variances(x));
        let (share, total) = (Share::of(genetic, residual), genetic + residual);
        if !(residual >= 0.0 && total > 0.0 && total.is_finite()) {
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

    /// The genetic and residual variances as the curve counts them.
    fn variances(&self, x: &[f64]) -> [f64; 2] {
        let Frame { mean_diagonal, deficit, .. } = *self.curve.frame();
        [mean_diagonal * x[0], x[1] - deficit * mean_diagonal * x[0]]
    }

    /// For each parameter, the derivatives of the log total and of the share.
    fn rates(&self, at: &Polar) -> [(f64, f64); 2] {
        [[1.0, 0.0], [0.0, 1.0]].map(|unit| {
            let [genetic, residual] = self.variances(&unit).map(|change| change / at.total);
            (genetic + residual, genetic * at.share.residual - residual * at.share.genetic)
        })
    }

    fn maxima(&mut self) -> Result<Vec<Vec<f64>>> {
        let Frame { freedom, mean_diagonal, deficit, .. } = *self.curve.frame();
        let point = |(share, local): &(Share, Local)| {
            let total = local.log_quadratic.value.exp() / freedom;
            let genetic = total * share.genetic;
            vec![genetic / mean_diagonal, total * share.residual + deficit * genetic]
        };
        Ok(self.survey()?.maxima.iter().map(point).collect())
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
            for (entry, (t, w)) in gradient.iter_mut().zip(self.rates(&e)) {
                *entry = -0.5 * (e.t * t + e.w * w);
            }
        }
        Ok(())
    }

    fn information(&mut self, x: &[f64], information: &mut [f64]) -> Result<()> {
        if let Some(e) = self.expand(x)? {
            let rates = self.rates(&e);
            for (index, entry) in information.iter_mut().enumerate() {
                let ((ti, wi), (tj, wj)) = (rates[index % 2], rates[index / 2]);
                let across = (e.tw - e.w) * (wi * tj + wj * ti);
                *entry = 0.5 * ((e.tt - e.t) * ti * tj + across + e.ww * wi * wj);
            }
        }
        Ok(())
    }

    fn evaluations(&self) -> usize {
        self.curve.factorisations()
    }

    fn add_probes(&mut self, error_share: f64) -> Result<()> {
        if self.curve.add_probes(error_share)? {
            (self.survey, self.recent, self.has_changed) = (None, None, true);
        }
        Ok(())
    }

    fn settle(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn probes(&self) -> Probes {
        Probes { count: self.curve.probe_errors(Share::of(0.0, 1.0)).len(), centre: Vec::new() }
    }

    fn probe_errors(&self, x: &[f64]) -> Vec<f64> {
        let [genetic, residual] = self.variances(x);
        self.curve.probe_errors(Share::of(genetic, residual))
    }

    fn caveats(&self) -> Vec<Caveat> {
        let spike = self.survey.iter().filter_map(Survey::caveat);
        spike.chain(indefinite::caveat(self.curve.frame().deficit)).collect()
    }
}
