//! Scans the level set around a fit for points that may lead to a higher one.

use crate::continuation::{Path, Traced, ValuedPoint};
use crate::linear::Vector;
use crate::sqp::Fit;
use crate::thresholds::{FEW_PARAMETERS, VALLEY_DEPTH};
use proflik_model::Result;

/// The points of a scan lie at these multiples of a standard error.
const DISTANCES: [f64; 6] = [1.5, 3.0, 6.0, 12.0, 25.0, 50.0];

/// A point surprises if it loses less than this share of what the curvature says.
const SURPRISE: f64 = 0.4;

/// Directions whose correlation is above this are one.
const PARALLEL: f64 = 0.98;

/// Rough fits from the points of a fit's level set that lie much higher than its curvature says.
pub fn scan_level(path: &mut Path, fit: &Fit) -> Traced<Vec<Fit>> {
    let (mut others, centre) = (Vec::new(), fit.warm_start());
    if !(2..=FEW_PARAMETERS).contains(&fit.x().len()) || !fit.stop().is_smooth() {
        return Ok(others);
    }
    for (index, direction) in level_directions(centre) {
        let excess = direction.component_div(centre.geometry().radius()).amax().max(1.0);
        for side in [-1.0, 1.0] {
            if let Some(site) = scan(path, centre, index, &(&direction * (side / excess)))? {
                let guide = path.transplant(centre, site.point.clone())?;
                others.push(path.correct_beside(&guide, site, std::slice::from_ref(fit))?);
            }
        }
    }
    Ok(others)
}

/// The furthest point along a direction that is nearly as high as the fit, and should not be.
fn scan(
    path: &mut Path,
    fit: &Fit,
    index: usize,
    direction: &Vector,
) -> Result<Option<ValuedPoint>> {
    let expected = |site: &ValuedPoint| fit.distance_squared(&site.point.x) / 2.0;
    let fall = |site: &ValuedPoint| fit.loglik() - site.point.loglik;
    let mut sites: Vec<ValuedPoint> = Vec::new();
    for distance in DISTANCES {
        let Some(site) = path.on_level(fit, fit.x() + direction * distance, fit.value())? else {
            break;
        };
        let (reached, fallen) =
            sites.last().map_or((0.0, 0.0), |last| (expected(last), fall(last)));
        let (blocked, past_peak) =
            (expected(&site) <= 1.2 * reached, fallen < fall(&site).min(0.0));
        if fall(&site) > VALLEY_DEPTH || blocked || past_peak {
            break;
        }
        // A fall that keeps to the parabola will be too deep at the next point.
        let regular =
            fall(&site) > 2.0 * SURPRISE * expected(&site) && fall(&site) > VALLEY_DEPTH / 4.0;
        if regular && sites.is_empty() {
            return Ok(None);
        }
        sites.push(site);
    }
    // The effect of a parameter may saturate, and the others then have no need to follow it.
    if !sites.is_empty() && sites.iter().all(|site| fall(site) > 0.0) {
        let mut x = fit.x().clone();
        x[index] += DISTANCES[DISTANCES.len() - 2] * direction[index];
        sites.extend(path.on_level(fit, x, fit.value())?.filter(|far| fall(far) < VALLEY_DEPTH));
    }
    Ok(sites
        .into_iter()
        .rfind(|site| expected(site) > SURPRISE / 10.0 && fall(site) < SURPRISE * expected(site)))
}

/// For each parameter, a step of one standard error in which the others follow at the least cost
/// and the quantity stays. Steps that repeat an earlier one are left out.
fn level_directions(fit: &Fit) -> Vec<(usize, Vector)> {
    let covariance = fit.covariance_on_levels();
    let mut directions: Vec<(usize, Vector)> = Vec::new();
    for i in (0..fit.x().len()).filter(|&i| covariance[(i, i)] > 0.0) {
        let direction = covariance.column(i) / covariance[(i, i)].sqrt();
        let pull = fit.geometry().curvature() * &direction;
        if directions.iter().all(|(_, earlier)| earlier.dot(&pull).abs() < PARALLEL) {
            directions.push((i, direction));
        }
    }
    directions
}
