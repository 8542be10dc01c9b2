//! Refits each end, and the curve, from other starting values: does another branch pass overhead?

use super::scan::scan_level;
use super::union::{Set, MOST_BRANCHES};
use super::witnesses::{grow, Effort};
use crate::continuation::{follow, Path, Solved, Traced};
use crate::heuristic::Heuristic;
use crate::linear::{random_normal, Vector};
use crate::precision::Accuracy;
use crate::search::{spread_out, Optima};
use crate::sqp::{Fit, Point};
use proflik_model::{watch, Random};

/// A bound within this many times the region's radius may be touched by another branch. At most
/// `MOST_BOUNDS` are tried.
const NEAR_BOUND: f64 = 1.5;
const MOST_BOUNDS: usize = 4;

/// Where the region has been sampled, each recheck also sets out from this many of those points.
const SAMPLED_STARTS: usize = 5;

/// A restart lies about this many widths from the maximum in each parameter.
const RESTART_DISTANCE: f64 = 3.0;

/// Of the curve's points within `NEAR_SET` of the cutoff, one in this many is scanned, and all if
/// that shows a surprise.
const SCAN_SPACING: usize = 4;
const NEAR_SET: f64 = 2.0;

/// A neighbour whose squared distance from a fit's tangent is above this may be on another branch.
const OFF_TANGENT: f64 = 0.1;

/// Fits whose squared distance is above this may lie on different branches.
const UNLIKE: f64 = 2.0;

/// Grows any branch that passes over an end. `beneath` are optima that lie under the profile.
pub fn recheck_ends(
    path: &mut Path,
    set: &mut Set,
    optima: &Optima,
    beneath: &[Fit],
    effort: Effort,
) -> Traced<()> {
    let (mut checked, mut random) = (Vec::new(), Random::new(3));
    let origin = set.parts[0].branch.origin().warm_start().clone();
    let sampled = spread_out(optima.witnesses(), SAMPLED_STARTS * effort.rechecks);
    loop {
        let unchecked = set.ends_on_cutoff().find(|end| !checked.contains(&end.value()));
        let Some(end) = unchecked.cloned() else { return Ok(()) };
        checked.push(end.value());
        path.problem().trace.phase = "recheck";
        let starts = restarts(path, [&origin, &end], optima, effort.rechecks, &mut random);
        for starts in watch::jobs([starts]) {
            let mut others = if effort.scans && Heuristic::EndScans.is_on() {
                scan_level(path, &end)?
            } else {
                Vec::new()
            };
            for optimum in beneath.iter().filter(|fit| set.joins(fit.value(), end.value())) {
                others.extend(follow(path, optimum, end.value(), Accuracy::Rough)?);
            }
            for x in starts.into_iter().chain(path.problem().neighbours(end.x())) {
                let guide = path.transplant(&origin, Point { x: x.clone(), ..origin.point() })?;
                if let Some(site) = path.on_level(&guide, x, end.value())? {
                    let guide = path.transplant(&origin, site.point.clone())?;
                    others.push(path.correct_beside(&guide, site, std::slice::from_ref(&end))?);
                }
            }
            for x in sampled.iter().filter(|_| Heuristic::SampleRestarts.is_on()) {
                let Some(guide) = path.begin_at(x, origin.noise())? else { continue };
                if let Some(site) = path.on_level(&guide, x.clone(), end.value())? {
                    others.push(path.correct_beside(&guide, site, std::slice::from_ref(&end))?);
                }
            }
            set.restarts += others.len();
            if Heuristic::EndPlateaus.is_on() {
                others.push(path.leave_plateau(&end)?);
            }
            if let Some(seed) = best_lead(path, &end, others)? {
                set.improved += 1;
                grow(path, set, seed)?;
            }
        }
    }
}

/// The end with a parameter put on a bound that the region may touch, then scattered points.
fn restarts(
    path: &Path,
    [origin, end]: [&Fit; 2],
    optima: &Optima,
    count: usize,
    random: &mut Random,
) -> Vec<Vector> {
    let (centre, size, domain, widths) =
        (origin.x(), end.x().len(), path.domain(), path.scales().widths());
    if count == 0 || size < 2 {
        return Vec::new();
    }
    let reach = NEAR_BOUND * path.reference().cutoff(end.value()).sqrt();
    let touched = (0..size)
        .filter(|&i| domain.room(centre, i) < reach * widths[i])
        .take(MOST_BOUNDS)
        .filter(|_| Heuristic::BoundRestarts.is_on());
    let on_bound = |i: usize| {
        Vector::from_fn(size, |j, _| {
            if j == i {
                domain.nearer_bound(centre, i)
            } else {
                end.warm_start().x()[j]
            }
        })
    };
    let mut starts = Vec::from_iter(
        touched.map(on_bound).filter(|x| x != end.x()).map(|x| domain.toward(end.x(), x)),
    );
    for k in (0..count).filter(|_| Heuristic::RandomRestarts.is_on()) {
        let jolt = random_normal(size, random).component_mul(widths) * RESTART_DISTANCE;
        let room = |i: usize| domain.room_toward(centre, i, jolt[i]).max(f64::MIN_POSITIVE);
        let jolt = Vector::from_fn(size, |i, _| jolt[i] / (1.0 + jolt[i].abs() / room(i)));
        starts.push(match optima.starts() {
            known if k % 2 == 1 && !known.is_empty() => known[random.below(known.len())].clone(),
            _ => domain.displace(centre, &jolt, 1.0),
        });
    }
    starts
}

/// The best of other fits at the same value, refitted, if it is clearly above `fit`.
pub fn best_lead(path: &mut Path, fit: &Fit, mut others: Vec<Fit>) -> Traced<Option<Fit>> {
    others.sort_by(|a, b| b.loglik().total_cmp(&a.loglik()));
    for other in others.iter().filter(|other| other.value() == fit.value()) {
        if path.exceeds(other, fit.loglik(), fit.precision().branch_gap())? {
            return path.refit(other, Accuracy::Exact).map(Some);
        }
    }
    Ok(None)
}

/// Raises the fits of a curve that lie under another branch. Each fit is carried to a neighbour that
/// is off its tangent, so that a branch found at one value is followed for as long as it leads.
pub fn recheck_curve(path: &mut Path, set: &mut Set, curve: &mut [Solved]) -> Traced<()> {
    path.problem().trace.phase = "recheck";
    let reference = path.reference();
    let mut fits = Vec::from_iter(
        curve.iter_mut().filter_map(Solved::fit_mut).filter(|fit| reference.miss(fit) < NEAR_SET),
    );
    let mut surprised = false;
    for sampled in [true, false] {
        let is_due = |index: usize| (index % SCAN_SPACING == SCAN_SPACING / 2) == sampled;
        let due = Vec::from_iter(
            (0..fits.len())
                .filter(|&i| is_due(i) && (sampled || surprised) && Heuristic::CurveScans.is_on()),
        );
        for index in watch::jobs(due) {
            let mut others = scan_level(path, fits[index])?;
            surprised |= !others.is_empty();
            others.push(path.leave_plateau(fits[index])?);
            raise(path, set, fits[index], others)?;
        }
    }
    let forth = (1..fits.len()).map(|index| (index - 1, index));
    for (from, to) in watch::jobs(forth.clone().chain(forth.rev().map(|(from, to)| (to, from)))) {
        let (guide, change) = (fits[from].warm_start(), fits[to].value() - fits[from].value());
        let aside = fits[to].warm_start().x() - guide.tangent(path.domain(), change, 1.0).step;
        if set.covers(guide.value() + change / 2.0)
            && guide.distance_squared(&aside) > OFF_TANGENT
            && Heuristic::CurveNeighbours.is_on()
        {
            let other = follow(path, fits[from], fits[to].value(), Accuracy::Rough)?;
            raise(path, set, fits[to], Vec::from_iter(other))?;
        }
    }
    Ok(())
}

/// Puts the best of the others in a fit's place, if it leads.
fn raise(path: &mut Path, set: &mut Set, fit: &mut Fit, others: Vec<Fit>) -> Traced<()> {
    let Some(better) = best_lead(path, fit, others)? else { return Ok(()) };
    for part in set.parts.iter_mut().filter(|part| part.branch.has(fit.value())) {
        part.branch.insert(better.clone());
    }
    set.improved += 1;
    if set.detours.len() < MOST_BRANCHES
        && set.detours.iter().all(|x| better.distance_squared(x) > UNLIKE)
    {
        set.detours.push(better.x().clone());
    }
    *fit = better;
    Ok(())
}
