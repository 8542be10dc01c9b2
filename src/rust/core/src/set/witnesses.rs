//! Gathers the branches of a set. Witnesses come from other optima, the far side of poles and jumps,
//! probes around the maximum, refits of each end, and the curve.

use super::band::Band;
use super::gaps::{inspect_humps, split_at_gaps};
use super::rechecks::{is_unlike, recheck_ends};
use super::union::{BranchInSet, Set};
use crate::continuation::{follow, origin_near, Branch, Path, Traced};
use crate::endpoint::{find_end, Basis, FoundEnd, Status, CLOSED_FAR_OUT};
use crate::heuristic::Heuristic;
use crate::linear::{random_normal, Vector};
use crate::precision::Accuracy;
use crate::search::Optima;
use crate::sqp::{is_cancellation, other_signs, Fit};
use crate::thresholds::{BEYOND_REGION, CLEAR_CHANGE, MOST_BRANCHES, VISIBLE};
use proflik_model::{watch, Random};

/// The far side of a pole or a jump is tried at these multiples of the step that led to it.
const FAR_SIDES: [f64; 5] = [0.5, 0.1, 1e-2, 1e-4, 1e-7];

/// Probes lie at these multiples of the region's radius. The local search uses only the first.
const PROBE_RADII: [f64; 4] = [0.92, 0.7, 1.3, 2.5];

/// These look for a place where a quantity that is constant around the maximum changes. A fit there
/// is then brought to these shares of its distance from the set.
const DISTANT_RADII: [f64; 3] = [1.5, 3.0, 6.0];
const APPROACHES: [f64; 6] = [0.3, 0.1, 1e-2, 1e-3, 1e-5, 1e-5];

/// The probes at each radius: a base, more for each parameter, and a ceiling.
const PROBES: (usize, usize, usize) = (8, 2, 40);

/// At most this many optima that lie under the profile are followed to each end.
const MOST_FOLLOWED: usize = 5;

/// How hard to look for branches that pass over the ends.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Refits of each end from other starting values.
    pub rechecks: usize,
    /// Whether the level set around each end is scanned.
    pub scans: bool,
    /// Whether it sets out from the ends of its neighbour in a band, which vouches for it.
    pub is_led: bool,
    /// Whether the next quantity is such a neighbour of this one.
    pub leads: bool,
}

/// Fills an empty set.
pub fn find_set(
    path: &mut Path,
    set: &mut Set,
    origin: &Fit,
    optima: &Optima,
    (effort, band): (Effort, &mut Band),
) -> Traced<()> {
    let mut part = BranchInSet { branch: Branch::new(origin.clone()), ends: Vec::new() };
    let mut is_led = true;
    for side in watch::jobs([-1.0, 1.0]) {
        path.problem().trace.phase = "band";
        let led = band.find_end(path, origin, side)?;
        led.iter().for_each(|end| part.branch.insert(end.fit.clone()));
        is_led &= led.is_some();
        let afresh = || find_end(path, &mut part.branch, (origin.clone(), None), side);
        let end = led.map_or_else(afresh, Ok)?;
        part.ends.push(end);
    }
    watch::share()?;
    // The paths to a neighbour's ends join these, and leave no room for a hump.
    if !is_led {
        inspect_humps(path, &mut part)?;
    }
    add_part(path, set, part)?;
    let mut beneath = Vec::new();
    for optimum in optima.others() {
        path.problem().trace.phase = "other branches";
        let Some(seed) = origin_near(path, optimum)? else { continue };
        if is_above(path, set, &seed)? {
            grow(path, set, seed)?;
        } else if Heuristic::LowerOptima.is_on()
            && !set.parts.iter().any(|part| is_copy(part.branch.origin(), &seed))
        {
            beneath.push(seed);
        }
    }
    let beneath = most_unlike(beneath);
    // A ratio of sums has one piece for each pole, and those have been crossed.
    let radii =
        if optima.is_general() { PROBE_RADII.len() } else { usize::from(!path.has_closed_form()) };
    let mut points = optima.witnesses().to_vec();
    points.extend(optima.at_infinity().cloned());
    points.extend(probes(
        path,
        origin.warm_start(),
        &PROBE_RADII[..radii * usize::from(Heuristic::Probes.is_on())],
    ));
    for x in &points {
        try_witness(path, set, x.clone(), 0.0)?;
    }
    look_beyond_bounds(path, set)?;
    // On a kink the widths collapse, and no probe gets far along that parameter.
    let across = optima.kinked().iter().flat_map(|traverse| traverse.points_from(origin.x()));
    points.extend(across.map(|x| path.domain().toward(origin.x(), x)));
    approach_extremes(path, set, points)?;
    if effort.rechecks > 0 || !beneath.is_empty() || path.problem().may_level_off() {
        recheck_ends(path, set, optima, &beneath, effort)?;
    }
    Ok(())
}

/// The few optima that are followed to each end. Many that are equally high may be one plateau, so
/// each height has its turn first, and a fit with a way back from there comes before one without.
fn most_unlike(mut optima: Vec<Fit>) -> Vec<Fit> {
    optima.sort_by_key(|fit| !fit.is_on_plateau());
    let repeats = |k: usize| optima[..k].iter().filter(|fit| !is_unlike(fit, &optima[k])).count();
    let mut order = Vec::from_iter(0..optima.len());
    order.sort_by_key(|&k| repeats(k));
    order.into_iter().take(MOST_FOLLOWED).map(|k| optima[k].clone()).collect()
}

/// Tries the model's neighbours of each end that is short of the cutoff, also of those that they add.
fn look_beyond_bounds(path: &mut Path, set: &mut Set) -> Traced<()> {
    let mut next = 0;
    while let Some(part) = set.parts.get(next) {
        let short = part.ends.iter().filter(|end| end.verdict.status != Status::Crossing);
        // The fit at a barrier's value may have moved off the bound that stopped the path.
        let stops = short.flat_map(|end| {
            [end.fit.x()].into_iter().chain(end.barrier.as_ref().map(|barrier| &barrier.x))
        });
        for x in Vec::from_iter(stops.flat_map(|x| path.problem().neighbours(x))) {
            try_witness(path, set, x, 0.0)?;
        }
        next += 1;
    }
    Ok(())
}

/// Adds the branch through a fit inside the set, and any branches across its poles and jumps.
pub fn grow(path: &mut Path, set: &mut Set, seed: Fit) -> Traced<()> {
    // Such an end is known only so closely, and a fit within that margin adds nothing.
    let margin = CLOSED_FAR_OUT * path.scales().spread(seed.value());
    let is_beside = |end: &FoundEnd| {
        end.verdict.basis == Basis::DevianceJump
            && (end.verdict.value - seed.value()).abs() < margin
    };
    let lead = path.reference().miss(&seed).abs() / 2.0 + seed.precision().branch_gap();
    if set.parts.iter().flat_map(|part| &part.ends).any(is_beside)
        || is_cancellation(path.problem(), seed.x(), lead)?
    {
        return Ok(());
    }
    if set.parts.len() == MOST_BRANCHES {
        set.incomplete = true;
        return Ok(());
    }
    let mut part = BranchInSet { branch: Branch::new(seed.clone()), ends: Vec::new() };
    for side in [-1.0, 1.0] {
        part.ends.push(find_end(path, &mut part.branch, (seed.clone(), None), side)?);
    }
    inspect_humps(path, &mut part)?;
    add_part(path, set, part)
}

fn add_part(path: &mut Path, set: &mut Set, mut part: BranchInSet) -> Traced<()> {
    split_at_gaps(path, &mut part, &set.parts)?;
    let barriers = Vec::from_iter(part.ends.iter().filter_map(|end| end.barrier.clone()));
    let on_plateaus = part.ends.iter().filter(|end| end.verdict.basis == Basis::Plateau);
    let mirrored =
        Vec::from_iter(on_plateaus.flat_map(|end| other_signs(path.problem(), end.fit.x())));
    set.parts.push(part);
    for x in mirrored {
        try_witness(path, set, x, 0.0)?;
    }
    for (x, across) in
        barriers.into_iter().filter_map(|barrier| Some(barrier.x).zip(barrier.across))
    {
        for length in FAR_SIDES {
            // The barrier's point is no fit, and the far side may be only just within the region.
            if try_witness(path, set, path.domain().displace(&x, &across, length), CLEAR_CHANGE)? {
                break;
            }
        }
    }
    Ok(())
}

/// Grows a branch from a point whose value is not yet in the set, if the fit there is inside the
/// region. No fit is made if the point is more than `slack` too low.
fn try_witness(path: &mut Path, set: &mut Set, x: Vector, slack: f64) -> Traced<bool> {
    let value = path.quantity(&x)?;
    if !value.is_finite() || set.covers(value) {
        return Ok(false);
    }
    let (point, origin) = (path.site(x, value)?.point, set.parts[0].branch.origin().warm_start());
    // A point on the cutoff will do, since the fit at its value lies higher.
    if point.loglik + slack <= path.reference().threshold(value) - origin.precision().branch_gap() {
        return Ok(false);
    }
    let Some(seed) = path.begin_at(&point.x, origin.noise())? else { return Ok(false) };
    let seed = path.refit(&seed, Accuracy::End)?;
    if path.reference().miss(&seed) > -2.0 * seed.precision().branch_gap() {
        return Ok(false);
    }
    grow(path, set, seed)?;
    Ok(true)
}

/// Whether the profiles through two optima agree to second order, as under a symmetry of the
/// likelihood that the quantity shares.
fn is_copy(known: &Fit, fit: &Fit) -> bool {
    has_same_value(known, fit)
        && (known.loglik() - fit.loglik()).abs() < fit.precision().tie()
        && (fit.standard_error() / known.standard_error() - 1.0).abs() < VISIBLE
}

fn has_same_value(known: &Fit, fit: &Fit) -> bool {
    (known.value() - fit.value()).abs() < VISIBLE * known.standard_error()
}

/// Whether a fit lies clearly above the profile found so far.
fn is_above(path: &mut Path, set: &mut Set, fit: &Fit) -> Traced<bool> {
    let (value, least) = (fit.value(), fit.loglik() - 10.0 * fit.precision().branch_gap());
    let hides_it = |known: &Fit| known.loglik() >= least && has_same_value(known, fit);
    if !set.covers(value) || set.parts.iter().any(|part| hides_it(part.branch.origin())) {
        return Ok(!set.covers(value));
    }
    Ok(set
        .solve(path, value, if fit.is_on_plateau() { Accuracy::Curve } else { Accuracy::Rough })?
        .fit()
        .is_none_or(|known| known.expected_loglik() < least))
}

/// Points around the maximum. Most are dismissed by their quantity, without a call.
fn probes(path: &Path, centre: &Fit, radii: &[f64]) -> Vec<Vector> {
    let factor = (!radii.is_empty()).then(|| centre.geometry().covariance().cholesky());
    let Some(root) = factor.flatten().map(|factor| factor.unpack()) else { return Vec::new() };
    let (size, mut random) = (centre.x().len(), Random::new(2));
    let probe = |radius: &f64| {
        let radius = radius * path.reference().cutoff(centre.value()).sqrt();
        let step = &root * random_normal(size, &mut random).normalize() * radius;
        let longest = BEYOND_REGION.max(radius);
        let length = (longest / step.component_div(path.scales().widths()).amax()).min(1.0);
        path.domain().displace(centre.x(), &step, length)
    };
    let count = radii.len() * (PROBES.0 + PROBES.1 * size).min(PROBES.2);
    radii.iter().cycle().take(count).map(probe).collect()
}

/// Where a quantity stops short of the cutoff, as one does that is constant around the maximum, no
/// slope shows whether it goes further elsewhere. So the highest point whose value lies beyond such an
/// end is followed toward it, in case its path enters the region.
fn approach_extremes(path: &mut Path, set: &mut Set, mut points: Vec<Vector>) -> Traced<()> {
    let stops_short = |end: &&FoundEnd| {
        end.verdict.status == Status::Bound && end.verdict.value.abs() < path.largest_size()
    };
    let ends = set.pieces().into_iter().flatten().filter(stops_short);
    let ends = Vec::from_iter(ends.map(|end| (end.side, end.verdict.value)));
    let origin = set.parts[0].branch.origin().warm_start().clone();
    if ends.is_empty() || path.has_closed_form() || !Heuristic::Extremes.is_on() {
        return Ok(());
    }
    points.extend(probes(path, &origin, &DISTANT_RADII));
    for (side, end) in ends {
        let mut beyond = Vec::new();
        for x in &points {
            let value = path.quantity(x)?;
            let margin = CLOSED_FAR_OUT * path.scales().spread(value).min(value.abs());
            if value.is_finite() && side * (value - end) > margin && !set.covers(value) {
                beyond.push(path.site(x.clone(), value)?);
            }
        }
        let highest = beyond.iter().max_by(|a, b| a.point.loglik.total_cmp(&b.point.loglik));
        let Some(site) = highest else { continue };
        let Some(mut fit) = path.begin_at(&site.point.x, origin.noise())? else { continue };
        fit = path.refit(&fit, Accuracy::Rough)?;
        for share in APPROACHES {
            if path.reference().is_inside(&fit) {
                let seed = path.refit(&fit, Accuracy::End)?;
                grow(path, set, seed)?;
                break;
            }
            match follow(path, &fit, end + share * (site.value - end), Accuracy::Rough)? {
                Some(next) if next.loglik() > fit.loglik() && !set.covers(next.value()) => {
                    fit = next
                }
                _ => break,
            }
        }
    }
    Ok(())
}

/// Mends the set where a curve contradicts it, and tells whether it did.
pub fn learn_from(path: &mut Path, set: &mut Set, curve: &[Fit]) -> Traced<bool> {
    let count = |set: &Set| set.parts.iter().map(|part| part.ends.len()).sum::<usize>();
    let before = count(set);
    for index in 0..set.parts.len() {
        let (earlier, rest) = set.parts.split_at_mut(index);
        inspect_humps(path, &mut rest[0])?;
        split_at_gaps(path, &mut rest[0], earlier)?;
    }
    for fit in curve {
        let open =
            !set.covers(fit.value()) || set.ends_on_cutoff().any(|end| end.value() == fit.value());
        if open
            && path.exceeds(
                fit,
                path.reference().threshold(fit.value()),
                fit.precision().branch_gap(),
            )?
        {
            grow(path, set, fit.clone())?;
        }
    }
    Ok(count(set) > before)
}
