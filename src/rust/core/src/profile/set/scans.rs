//! Scans the level set around a fit for points that may lead to a higher one.

use crate::optimize::{Course, Site, State, Vector};
use crate::profile::tracer::{Purpose, Traced, Tracer};
use proflik_model::Result;
use std::f64::consts::{LN_10, LN_2};

/// The level set is scanned for models with at most this many parameters.
const MOST_SCANNED: usize = 12;

/// Each point of a scan lies this many times further out than the one before.
const SCAN_GROWTH: f64 = 2.2;

/// A point that is less than this below a fit may lead to a higher one.
const NEARLY: f64 = 2.0;

impl Tracer<'_, '_> {
    /// Rough fits from the points of a fit's level set that lie much higher than its curvature
    /// says.
    pub fn scan_level(&mut self, fit: &State) -> Traced<Vec<State>> {
        let mut rivals = Vec::new();
        if !(2..=MOST_SCANNED).contains(&fit.x.len()) || !fit.is_smooth() {
            return Ok(rivals);
        }
        for (index, direction) in level_directions(fit) {
            for side in [-1.0, 1.0] {
                let excess = direction.component_div(&fit.reach).amax().max(1.0);
                let step = &direction * (side / excess);
                if let Some(site) = self.scan(fit, index, &step)? {
                    rivals.push(self.fit_afresh(fit, site, Purpose::Scout)?);
                }
                let Some((course, pace)) = self.way_inland(fit, index, &step, excess) else {
                    continue;
                };
                if let Some(guide) = self.scan_inland(fit, &course, pace)? {
                    rivals.push(self.fit_afresh(&guide, guide.site(), Purpose::Scout)?);
                }
            }
        }
        Ok(rivals)
    }

    /// The furthest point along a direction that is nearly as high as the fit, and should not be.
    fn scan(&mut self, fit: &State, index: usize, direction: &Vector) -> Result<Option<Site>> {
        let expected = |site: &Site| fit.distance_squared(&site.x) / 2.0;
        let fall = |site: &Site| fit.loglik - site.loglik;
        let mut sites: Vec<Site> = Vec::new();
        for k in 0..6 {
            let x = self.surface.displace(&fit.x, direction, SCAN_GROWTH.powi(k));
            let Some(site) = self.on_level(fit, x, fit.q)? else { break };
            let (reached, fallen) =
                sites.last().map_or((0.0, 0.0), |last| (expected(last), fall(last)));
            let blocked = expected(&site) <= 1.2 * reached;
            let past_peak = fallen < fall(&site).min(0.0);
            if fall(&site) > NEARLY || blocked || past_peak {
                break;
            }
            sites.push(site);
        }
        // The effect of a parameter may saturate, and the others then have no need to follow it.
        if sites.first().is_some_and(|first| fall(first) < 0.8 * expected(first)) {
            let mut x = fit.x.clone();
            x[index] += 30.0 * direction[index];
            let far = self.on_level(fit, x, fit.q)?.filter(|far| fall(far) < NEARLY);
            sites.extend(far.filter(|_| sites.iter().all(|site| fall(site) > 0.0)));
        }
        let surprises = |site: &Site| expected(site) > 0.05 && fall(site) < 0.4 * expected(site);
        Ok(sites.into_iter().rfind(surprises))
    }

    /// Far out on a plateau, no slope shows what lies inland. So a parameter that is hardly
    /// determined is shrunk, step by step, to the highest point or else to the last that is level.
    fn scan_inland(&mut self, fit: &State, course: &Course, pace: f64) -> Result<Option<State>> {
        let (mut guide, mut best) = (fit.clone(), None::<State>);
        for k in 1..=20 {
            let x = course.at(self.surface, pace * f64::from(k));
            guide.move_to(Site { x: x.clone(), pivots: course.pivots.clone(), ..fit.site() });
            let Some(site) = self.on_level(&guide, x, fit.q)? else { break };
            let record = best.as_ref().unwrap_or(fit).loglik;
            if site.loglik < record - 0.01 - 10.0 * fit.noise {
                break;
            }
            let reach = guide.marginal_widths().inf(&site.x.abs().sup(&guide.widths()));
            best = Some(State { x: site.x, loglik: site.loglik, reach, ..guide.clone() });
        }
        Ok(best)
    }

    /// The course on which a step shrinks a parameter, and the length of one stage: a decade along
    /// a ridge, or a halving of a parameter that has lost all effect. `error` steps make a standard
    /// error.
    fn way_inland(
        &self,
        fit: &State,
        index: usize,
        step: &Vector,
        error: f64,
    ) -> Option<(Course, f64)> {
        let x = fit.x[index];
        let effect = fit.curvature[(index, index)] * fit.reach[index].max(x.abs()).powi(2);
        if step[index] * x < 0.0 && effect < 0.01 {
            return Some((Course::shrinking(&fit.x, index), LN_2));
        }
        let (course, _) = Course::geometric(self.surface, fit, step);
        let pivot = course.pivots.as_ref()?[index];
        let folds = ((x - pivot) / (course.at(self.surface, 1.0)[index] - pivot)).ln();
        (folds * error > 0.5).then(|| (course, LN_10 / folds))
    }
}

/// For each parameter, a step of one standard error in which the others follow at the least cost
/// and the quantity stays. Steps that repeat an earlier one are left out.
fn level_directions(fit: &State) -> Vec<(usize, Vector)> {
    let mut covariance = fit.covariance();
    let free = covariance.diagonal();
    let across = &covariance * &fit.normal;
    covariance.ger(-across.dot(&fit.normal).recip(), &across, &across, 1.0);
    let mut directions: Vec<(usize, Vector)> = Vec::new();
    for i in (0..fit.x.len()).filter(|&i| covariance[(i, i)] > 1e-8 * free[i]) {
        let direction = covariance.column(i) / covariance[(i, i)].sqrt();
        let pull = &fit.curvature * &direction;
        if directions.iter().all(|(_, earlier)| earlier.dot(&pull).abs() < 0.98) {
            directions.push((i, direction));
        }
    }
    directions
}
