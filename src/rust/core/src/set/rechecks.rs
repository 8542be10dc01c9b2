//! Refits each end, and the curve, from other starting values: does another branch pass overhead?

use super::scan::scan_level;
use super::union::Set;
use super::witnesses::{grow, Effort};
use crate::continuation::{follow, Path, Solved, Traced};
use crate::endpoint::{Basis, FoundEnd, CLOSED_FAR_OUT};
use crate::heuristic::Heuristic;
use crate::linear::{random_normal, Vector};
use crate::precision::Accuracy;
use crate::search::{find_kinks, spread_out, Optima};
use crate::sqp::{leads_at_infinity, Fit, Point, Stop, Traverse};
use crate::thresholds::{BEYOND_REGION, FEW_PARAMETERS, MOST_BRANCHES, SAME_PLACE, VALLEY_DEPTH};
use proflik_model::{watch, Random};

/// Another branch may lie on a bound near an end. At most this many are tried.
const MOST_BOUNDS: usize = 8;

/// They are tried from the end, and then from the best other optima, up to this many fits.
const MOST_BASES: usize = 3;

/// Where the region has been sampled, each recheck also sets out from this many of those points.
const SAMPLED_STARTS: usize = 4;

/// And this many parameters are traversed.
const MOST_TRAVERSED: usize = 2;

/// Of the curve's points in or near the set, one in this many is scanned, and all after a surprise.
const SCAN_SPACING: usize = 4;

/// Points at a greater squared distance, in standard errors, may lie on different branches.
const DETOUR_SPACING: f64 = 2.0;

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
    loop {
        let unchecked = set.crossings().find(|end| !checked.contains(&end.fit.value()));
        let Some(end) = unchecked.cloned() else { return Ok(()) };
        checked.push(end.fit.value());
        path.problem().trace.phase = "recheck";
        let is_jump = end.verdict.basis == Basis::DevianceJump;
        let Some(end) = fit_to_beat(path, set, end)? else { continue };
        // The general search has scattered its own starts, and sampled the region if there was
        // cause.
        let count = if optima.is_general() { 0 } else { effort.rechecks };
        let starts = restarts(path, origin.x(), optima, count, &mut random);
        for starts in watch::jobs([starts]) {
            // In a sampled region, the traverses below look further than a scan does.
            let scans = effort.scans && !optima.is_sampled() && Heuristic::EndScans.is_on();
            let mut others = if scans { scan_level(path, &end)? } else { Vec::new() };
            for optimum in beneath.iter().filter(|fit| set.joins(fit.value(), end.value())) {
                others.extend(follow(path, optimum, end.value(), Accuracy::Rough)?);
            }
            if effort.rechecks > 0 && Heuristic::BoundRestarts.is_on() {
                others.extend(refits_from_bounds(path, &end)?);
            }
            for x in starts.into_iter().chain(path.problem().neighbours(end.x())) {
                let guide = path.transplant(&origin, Point { x: x.clone(), ..origin.point() })?;
                if let Some(site) = path.on_level(&guide, x, end.value())? {
                    let guide = path.transplant(&origin, site.point.clone())?;
                    others.push(path.correct_beside(&guide, site, std::slice::from_ref(&end))?);
                }
            }
            for x in distant_starts(path, set, optima, &end, effort.rechecks)? {
                let Some(guide) = path.begin_at(&x, origin.noise())? else { continue };
                if let Some(site) = path.on_level(&guide, guide.x().clone(), end.value())? {
                    others.push(path.correct_beside(&guide, site, std::slice::from_ref(&end))?);
                }
            }
            // The start and the whole sample may lie on the end's plateau too.
            if effort.rechecks > 0 && optima.is_sampled() && Heuristic::FarRestarts.is_on() {
                others.extend(path.refit_from_apex(&end)?);
            }
            if effort.rechecks > 0 && Heuristic::EndTraverses.is_on() {
                for traverse in traverses(path, &end, &others, optima)? {
                    others.extend(path.traverse(&end, &traverse)?);
                }
            }
            set.restarts += others.len();
            let lead = best_lead(path, &end, others)?;
            if let Some(seed) = lead.filter(|seed| !is_jump || path.reference().is_inside(seed)) {
                set.improved += 1;
                grow(path, set, seed)?;
            }
        }
    }
}

/// The fit that a branch must pass over to reach beyond an end. Where the deviance jumps, it lies
/// on the far side, since the end's own fit is well inside the set.
fn fit_to_beat(path: &mut Path, set: &mut Set, end: FoundEnd) -> Traced<Option<Fit>> {
    if end.verdict.basis != Basis::DevianceJump {
        return Ok(Some(end.fit));
    }
    let value = end.verdict.value;
    let beyond = value + end.side * 2.0 * CLOSED_FAR_OUT * path.scales().spread(value);
    Ok(set.solve(path, beyond, Accuracy::Rough)?.fit())
}

/// Points that are spread over an end's own piece of the region, and points at infinity.
fn distant_starts(
    path: &mut Path,
    set: &Set,
    optima: &Optima,
    end: &Fit,
    rechecks: usize,
) -> Traced<Vec<Vector>> {
    let mut near = Vec::new();
    for x in optima.witnesses().iter().filter(|_| Heuristic::SampleRestarts.is_on()) {
        if rechecks > 0 && !set.divides(path, x, end)? {
            near.push(x.clone());
        }
    }
    let mut starts = spread_out(&near, SAMPLED_STARTS * rechecks);
    if Heuristic::FarRestarts.is_on() {
        let start = optima.top().is_on_plateau().then(|| path.start());
        starts.extend(start.into_iter().chain(optima.at_infinity()).take(2 * rechecks).cloned());
    }
    if optima.is_sampled() {
        starts.extend(twins(path, set, optima, end)?.into_iter().take(rechecks + rechecks / 2));
    }
    if rechecks > 0 && optima.is_sampled() && Heuristic::Asymptotes.is_on() {
        starts.extend(leads_at_infinity(path.problem(), end)?.into_iter().take(rechecks));
    }
    Ok(starts)
}

/// The images of an end under the symmetries, and then those of other ends, the nearest first. A
/// twin's branch may have ended early, at a valley that another branch has got beyond.
fn twins(path: &mut Path, set: &Set, optima: &Optima, end: &Fit) -> Traced<Vec<Vector>> {
    let mut twins = Vec::new();
    for other in set.parts.iter().flat_map(|part| &part.ends).map(|other| other.fit.x()) {
        for x in optima.with_images(path.problem(), other).split_off(1) {
            let distance = (path.quantity(&x)? - end.value()).abs() * f64::from(other != end.x());
            twins.extend((!set.divides(path, &x, end)?).then_some((distance, x)));
        }
    }
    twins.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(twins.into_iter().map(|twin| twin.1).collect())
}

/// The parameters along which another optimum may lie near an end: those with kinks and, in an
/// irregular region, those that trade off most against the others. Where the `refits` have shown
/// a second optimum, there may be one for every corner, and all are taken.
fn traverses(path: &mut Path, end: &Fit, refits: &[Fit], optima: &Optima) -> Traced<Vec<Traverse>> {
    let (fit, mut kinked) = (end.warm_start(), optima.kinked().to_vec());
    // An irregular region may reach kinks that are far from the maximum.
    if optima.is_sampled() && kinked.is_empty() {
        kinked = find_kinks(path.problem(), fit)?.traverses;
    }
    let errors = fit.covariance_on_levels().diagonal().map(f64::sqrt);
    let inflation = |i: &usize| errors[*i] / fit.geometry().width(*i);
    let mut order = Vec::from_iter((0..errors.len()).filter(|&i| errors[i] > 0.0));
    order.sort_by(|a, b| inflation(b).total_cmp(&inflation(a)));
    let is_rival = |fit: &Fit| {
        fit.stop().is_converged()
            && is_unlike(fit, end)
            && fit.loglik() > end.loglik() - VALLEY_DEPTH
    };
    let count = if refits.iter().any(is_rival) { FEW_PARAMETERS } else { MOST_TRAVERSED };
    let paced = order.into_iter().enumerate().filter_map(|(rank, i)| {
        let smooth = (optima.is_sampled() && rank < count).then(|| Traverse::smooth(i));
        kinked.iter().find(|traverse| traverse.index == i).cloned().or(smooth)
    });
    Ok(paced.collect())
}

/// Fits at an end's value from each bound nearby, and again from the other optima that those reach.
/// What the data hardly hold may have an optimum in any corner of its range.
fn refits_from_bounds(path: &mut Path, end: &Fit) -> Traced<Vec<Fit>> {
    let (mut refits, mut bases) = (Vec::new(), vec![end.clone()]);
    while bases.len() <= MOST_BASES {
        let base = &bases[bases.len() - 1];
        for bound in near_bounds(path, base) {
            refits.extend(path.refit_from_bound(base, bound, VALLEY_DEPTH)?);
        }
        let is_new =
            |fit: &&Fit| fit.stop().is_converged() && bases.iter().all(|base| is_unlike(base, fit));
        let best = refits.iter().filter(is_new).max_by(|a, b| a.loglik().total_cmp(&b.loglik()));
        match best.filter(|best| (0.0..VALLEY_DEPTH).contains(&(end.loglik() - best.loglik()))) {
            Some(best) => bases.push(best.clone()),
            None => break,
        }
    }
    Ok(refits)
}

pub fn is_unlike(first: &Fit, second: &Fit) -> bool {
    (first.loglik() - second.loglik()).abs() > 10.0 * second.precision().branch_gap()
}

/// Each parameter and bound that lie near together at a fit, on a linear or a logarithmic scale.
fn near_bounds(path: &Path, fit: &Fit) -> Vec<(usize, f64)> {
    let (x, variances) = (fit.warm_start().x(), fit.warm_start().covariance_on_levels().diagonal());
    let distance = |&(i, bound): &(usize, f64)| {
        (bound - x[i]).abs().min((x[i] * (bound / x[i]).ln()).abs()) / variances[i].sqrt()
    };
    let bounds = (0..variances.len())
        .flat_map(|i| <[f64; 2]>::from(path.domain().bounds(i)).map(|bound| (i, bound)));
    let mut near = Vec::from_iter(
        bounds.filter(|bound| (f64::MIN_POSITIVE..BEYOND_REGION).contains(&distance(bound))),
    );
    near.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    near.truncate(MOST_BOUNDS);
    near
}

/// Points scattered around the maximum, and starts of the search for other optima.
fn restarts(
    path: &Path,
    centre: &Vector,
    optima: &Optima,
    count: usize,
    random: &mut Random,
) -> Vec<Vector> {
    let (size, domain) = (centre.len(), path.domain());
    let restart = |k: usize| {
        let jolt =
            random_normal(size, random).component_mul(path.scales().widths()) * BEYOND_REGION;
        let room = |i: usize| domain.room_toward(centre, i, jolt[i]).max(f64::MIN_POSITIVE);
        let jolt = Vector::from_fn(size, |i, _| jolt[i] / (1.0 + jolt[i].abs() / room(i)));
        match optima.starts() {
            known if k % 2 == 1 && !known.is_empty() => known[random.below(known.len())].clone(),
            _ => domain.displace(centre, &jolt, 1.0),
        }
    };
    (0..count).filter(|_| size > 1).map(restart).collect()
}

/// The best of other fits at the same value, refitted, if it is clearly above `fit`.
pub fn best_lead(path: &mut Path, fit: &Fit, mut others: Vec<Fit>) -> Traced<Option<Fit>> {
    others.sort_by(|a, b| b.loglik().total_cmp(&a.loglik()));
    let gap = fit.precision().branch_gap();
    for mut other in others.into_iter().filter(|other| other.loglik() > fit.loglik() + gap) {
        // Refits set out from the warm start, whose value the last steps to an end leave behind.
        if other.value() != fit.value() && other.value() == fit.warm_start().value() {
            other = follow(path, &other, fit.value(), Accuracy::Curve)?.unwrap_or(other);
        }
        if other.value() == fit.value() && path.exceeds(&other, fit.loglik(), gap)? {
            return path.refit(&other, Accuracy::Exact).map(Some);
        }
    }
    Ok(None)
}

/// Raises the fits of a curve that lie under another branch. Each fit is carried to a neighbour
/// that is off its tangent, so that a branch found at one value is followed for as long as it
/// leads.
pub fn recheck_curve(path: &mut Path, set: &mut Set, curve: &mut [Solved]) -> Traced<()> {
    path.problem().trace.phase = "recheck";
    let reference = path.reference();
    let mut fits = Vec::from_iter(
        curve
            .iter_mut()
            .filter_map(Solved::fit_mut)
            .filter(|fit| reference.miss(fit) < VALLEY_DEPTH),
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
            surprised |= others
                .iter()
                .any(|other| other.stop() != Stop::Merged && is_unlike(other, fits[index]));
            others.push(path.leave_plateau(fits[index])?);
            surprised |= raise(path, set, fits[index], others)?;
        }
    }
    let forth = (1..fits.len()).map(|index| (index - 1, index));
    for (from, to) in watch::jobs(forth.clone().chain(forth.rev().map(|(from, to)| (to, from)))) {
        let (guide, change) = (fits[from].warm_start(), fits[to].value() - fits[from].value());
        let aside = fits[to].warm_start().x() - guide.tangent(path.domain(), change, 1.0).step;
        if set.covers(guide.value() + change / 2.0)
            && guide.distance_squared(&aside) > SAME_PLACE
            && Heuristic::CurveNeighbours.is_on()
        {
            let other = follow(path, fits[from], fits[to].value(), Accuracy::Rough)?;
            raise(path, set, fits[to], Vec::from_iter(other))?;
        }
    }
    Ok(())
}

/// Puts the best of the others in a fit's place, if it leads, and tells whether it did.
fn raise(path: &mut Path, set: &mut Set, fit: &mut Fit, others: Vec<Fit>) -> Traced<bool> {
    let Some(better) = best_lead(path, fit, others)? else { return Ok(false) };
    for part in set.parts.iter_mut().filter(|part| part.branch.has(fit.value())) {
        part.branch.insert(better.clone());
    }
    set.improved += 1;
    if set.detours.len() < MOST_BRANCHES
        && set.detours.iter().all(|x| better.distance_squared(x) > DETOUR_SPACING)
    {
        set.detours.push(better.x().clone());
    }
    *fit = better;
    Ok(true)
}
