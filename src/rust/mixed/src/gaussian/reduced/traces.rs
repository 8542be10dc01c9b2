//! The log determinant and its slopes at the centre, from all probes.
//!
//! With w = V^(-1/2) z, a probe z gives z' log(V) z and w'Vᵢw. The controls are the z'Vᵢz.

use crate::algebra::dot;
use crate::algebra::krylov::{Average, PROBES_PER_CONTROL};
use crate::algebra::small::Small;
use nalgebra::DVector;

/// What one probe gives, per dimension of V.
#[derive(Clone)]
pub struct Probed {
    pub log_form: f64,
    pub slopes: Vec<f64>,
    pub whitened: Vec<f64>,
}

/// Per dimension of V. An error has an entry for each probe, as `Average::errors` gives it.
#[derive(Default)]
pub struct Traces {
    pub log_det: f64,
    pub log_det_errors: DVector<f64>,
    pub slopes: DVector<f64>,
    /// A column for each slope.
    pub slope_errors: Small,
}

/// For each entry: the mean of z'Vᵢz if that is known, and its value for each probe.
pub struct Controls {
    pub means: Vec<Option<f64>>,
    pub by_probe: Vec<Vec<f64>>,
}

impl Controls {
    /// The control z'Vz for these weights of the entries whose means are known.
    fn combined(&self, weight: impl Fn(usize) -> f64) -> (Vec<f64>, f64) {
        let known = self.means.iter().enumerate();
        let weights = Vec::from_iter(known.map(|(i, mean)| mean.map_or(0.0, |_| weight(i))));
        let means = Vec::from_iter(self.means.iter().map(|mean| mean.unwrap_or(0.0)));
        (self.by_probe.iter().map(|forms| dot(forms, &weights)).collect(), dot(&means, &weights))
    }

    /// With every control if the probes have room for them. Otherwise with those two that tell most
    /// of one `entry`'s slope: its own, and that of the whole of V.
    fn average(&self, centre: &[f64], entry: Option<usize>) -> Average {
        let count = self.by_probe.len();
        let has_room = self.means.iter().flatten().count() * PROBES_PER_CONTROL <= count;
        let entries = (0..centre.len()).filter(|&i| has_room || entry == Some(i));
        let single = entries.map(|i| self.combined(|j| f64::from(i == j)));
        Average::new(count, single.chain((!has_room).then(|| self.combined(|j| centre[j]))))
    }

    pub fn traces(&self, centre: &[f64], probes: &[Probed]) -> Traces {
        let estimate = |entry: Option<usize>| {
            let of_probe = |probe: &Probed| entry.map_or(probe.log_form, |i| probe.slopes[i]);
            let (average, values) =
                (self.average(centre, entry), Vec::from_iter(probes.iter().map(of_probe)));
            (average.of(&values), DVector::from_vec(average.errors(&values)))
        };
        let (log_det, log_det_errors) = estimate(None);
        let (slopes, errors): (Vec<_>, Vec<_>) =
            (0..centre.len()).map(|entry| estimate(Some(entry))).unzip();
        // Along the centre itself the slope is exactly 1.
        let slopes = DVector::from_column_slice(&slopes) / dot(&slopes, centre);
        let errors = Small::from_columns(&errors);
        let slope_errors =
            &errors - &errors * DVector::from_column_slice(centre) * slopes.transpose();
        Traces { log_det, log_det_errors, slopes, slope_errors }
    }
}
