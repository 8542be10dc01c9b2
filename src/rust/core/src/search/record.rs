//! What a search for optima found, as plain numbers, so that it need not be made again.

use super::optima::Optima;
use crate::linear::Vector;
use crate::problem::Problem;
use proflik_model::Result;

/// Parameter vectors here cover the fixed ones too.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// A point on the slopes of each optimum met, however low, with the optimum's log-likelihood.
    /// The maximum comes first.
    pub optima: Vec<(f64, Vec<f64>)>,
    pub starts: Vec<Vec<f64>>,
    /// Points in the region, whose values a set must hold.
    pub witnesses: Vec<Vec<f64>>,
    /// How many searches were made.
    pub tried: usize,
    pub noise: f64,
}

impl Optima {
    /// The optima of an earlier search that matter at this cutoff, each fitted again from nearby.
    pub fn restore(problem: &mut Problem, record: &Record, cutoff: f64) -> Result<Self> {
        let top = problem.reduce(&record.optima[0].1);
        let mut optima = Self::fit_with_noise(problem, top, Some(record.noise), cutoff)?;
        problem.trace.phase = "other optima";
        for (loglik, x) in &record.optima[1..] {
            let (x, loglik) =
                (problem.reduce(x), loglik - record.optima[0].0 + optima.top().loglik());
            match optima.contends(loglik) {
                true => optima.explore(problem, x)?,
                false => optima.lesser.push((loglik, x)),
            }
        }
        let reduced = |all: &[Vec<f64>]| all.iter().map(|x| problem.reduce(x)).collect();
        let (starts, witnesses) = (reduced(&record.starts), reduced(&record.witnesses));
        let general = record.tried > 1 && problem.other_starts()?.is_none();
        if general {
            optima.note_kinks(problem)?;
        }
        Ok(Self { starts, witnesses, tried: record.tried, general, ..optima })
    }

    pub fn record(&self, problem: &Problem) -> Record {
        let found = self.found.iter().map(|fit| (fit.loglik(), fit.warm_start().x()));
        let all = found.chain(self.lesser.iter().map(|(loglik, x)| (*loglik, x)));
        let expanded = |all: &[Vector]| all.iter().map(|x| problem.expand(x)).collect();
        Record {
            optima: all.map(|(loglik, x)| (loglik, problem.expand(x))).collect(),
            starts: expanded(&self.starts),
            witnesses: expanded(&self.witnesses),
            tried: self.tried,
            noise: self.top().noise(),
        }
    }
}
