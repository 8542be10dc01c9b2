//! One connected family of constrained fits, from which fits at further values set out.

use super::path::{Path, Traced};
use super::travel::{between, travel, Solved};
use crate::heuristic::Heuristic;
use crate::linear::Vector;
use crate::precision::Accuracy;
use crate::sqp::{Fit, Stop};
use crate::thresholds::{ON_SLOPES, VISIBLE};

/// The interpolating polynomial goes through at most this many fits. Through fewer than
/// `LEAST_NODES`, it only says where a fit should begin.
const MOST_NODES: usize = 6;
const LEAST_NODES: usize = 4;

/// As multiples of the gap to be filled: how far apart its nodes must be, and how far they may lie.
const NODE_SPACING: (f64, f64) = (0.3, 6.0);

/// A branch is followed to this many cutoffs, unless the user asks for a value beyond.
const OFF_THE_PLOT: f64 = 4.0;

pub struct Branch {
    origin: Fit,
    /// In increasing order of the quantity.
    fits: Vec<Fit>,
}

impl Branch {
    pub fn new(origin: Fit) -> Self {
        Self { fits: vec![origin.clone()], origin }
    }

    pub fn origin(&self) -> &Fit {
        &self.origin
    }

    pub fn fits(&self) -> &[Fit] {
        &self.fits
    }

    /// The index of the first fit at or above a value.
    fn position(&self, value: f64) -> usize {
        self.fits.partition_point(|fit| fit.value() < value)
    }

    pub fn has(&self, value: f64) -> bool {
        self.fits.get(self.position(value)).is_some_and(|fit| fit.value() == value)
    }

    /// Adds a fit, in place of any earlier one at its value.
    pub fn insert(&mut self, fit: Fit) {
        let index = self.position(fit.value());
        match self.has(fit.value()) {
            true => self.fits[index] = fit,
            false => self.fits.insert(index, fit),
        }
    }

    pub fn remove(&mut self, index: usize) -> Fit {
        self.fits.remove(index)
    }

    /// Adds a fit unless one at another value lies within `spacing`.
    fn insert_apart(&mut self, fit: &Fit, spacing: f64) {
        let mut neighbours =
            self.fits.iter().skip(self.position(fit.value()).saturating_sub(1)).take(2);
        if !neighbours
            .any(|near| near.value() != fit.value() && (near.value() - fit.value()).abs() < spacing)
        {
            self.insert(fit.clone());
        }
    }

    /// The fit at a value, which the branch keeps.
    pub fn solve(&mut self, path: &mut Path, value: f64, accuracy: Accuracy) -> Traced<Solved> {
        let exact = accuracy == Accuracy::Exact;
        let spacing = if exact { VISIBLE * (value - self.origin.value()).abs() } else { 0.0 };
        let index = self.position(value);
        let solved = match (index.checked_sub(1).map(|i| &self.fits[i]), self.fits.get(index)) {
            (_, Some(same)) if same.value() == value => {
                // A search without derivatives is confirmed only near the cutoff.
                let is_confirmed = same.stop() == Stop::DerivativeFree
                    && path.reference().miss(same).abs() < ON_SLOPES;
                let done = same.stop() == Stop::Verified
                    || is_confirmed
                    || (accuracy < Accuracy::Curve && same.stop().is_converged());
                Solved::at(if done && !exact { same.clone() } else { path.refit(same, accuracy)? })
            }
            (Some(below), Some(above)) => {
                let nodes = self.nodes(path, index, value);
                match (accuracy == Accuracy::Curve)
                    .then(|| interpolated(path, &nodes, value))
                    .transpose()?
                    .flatten()
                {
                    Some(fit) => Solved::at(fit),
                    None => between(path, [below, above], value, guess(&nodes, value), accuracy)?,
                }
            }
            (below, above) => {
                let from = below.or(above).unwrap_or(&self.origin).clone();
                let cutoffs = if exact { f64::INFINITY } else { OFF_THE_PLOT };
                let goal = (value, cutoffs * path.reference().largest_cutoff());
                travel(path, &from, goal, accuracy, &mut |fit| self.insert_apart(fit, spacing))?
            }
        };
        if let Solved::At(fit) = &solved {
            self.insert_apart(fit, spacing);
        }
        Ok(solved)
    }

    /// The fits around a value that share its neighbours' active bounds, the nearest first.
    fn nodes(&self, path: &Path, index: usize, value: f64) -> Vec<&Fit> {
        let is_fitted = |fit: &&Fit| fit.stop() != Stop::Interpolated;
        let below = self.fits[..index].iter().rfind(is_fitted).unwrap_or(&self.fits[index - 1]);
        let above = self.fits[index..].iter().find(is_fitted).unwrap_or(&self.fits[index]);
        let (span, distance) =
            (above.value() - below.value(), |fit: &Fit| (fit.value() - value).abs());
        let on_bound = |fit: &Fit, i: usize| path.domain().room(fit.x(), i) == 0.0;
        let alike = |fit: &Fit| {
            (0..fit.x().len())
                .all(|i| on_bound(fit, i) == (on_bound(below, i) && on_bound(above, i)))
        };
        let smooth = !below.is_on_plateau() && !above.is_on_plateau();
        let usable = |fit: &&Fit| {
            smooth
                && (fit.value() - self.origin.value()) * (value - self.origin.value()) >= 0.0
                && fit.stop().is_converged()
                && !fit.is_on_plateau()
                && distance(fit) < NODE_SPACING.1 * span
        };
        let mut nearby = Vec::from_iter(self.fits.iter().filter(is_fitted).filter(usable));
        nearby.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let mut nodes = vec![below.warm_start(), above.warm_start()];
        for fit in nearby {
            let apart =
                nodes.iter().all(|node| (node.value() - fit.value()).abs() > NODE_SPACING.0 * span);
            if nodes.len() < MOST_NODES && apart && alike(fit) {
                nodes.push(fit);
            }
        }
        nodes
    }
}

/// Lagrange's weights of the nodes at a value.
fn weights(nodes: &[&Fit], value: f64) -> Vec<f64> {
    let weight = |node: &&Fit| -> f64 {
        let others = nodes.iter().map(|other| other.value()).filter(|&other| other != node.value());
        others.map(|other| (value - other) / (node.value() - other)).product()
    };
    nodes.iter().map(weight).collect()
}

fn point_at(nodes: &[&Fit], value: f64) -> Vector {
    // Working in changes keeps a parameter that stays on its bound exactly there.
    let changes = nodes.iter().zip(weights(nodes, value));
    changes.fold(nodes[0].x().clone(), |x, (node, weight)| x + (node.x() - nodes[0].x()) * weight)
}

/// The polynomial's point, unless nodes on a plateau have thrown it further from the chord between
/// the two neighbours than those lie apart.
fn guess(nodes: &[&Fit], value: f64) -> Option<Vector> {
    let (x, geometry) = (point_at(nodes, value), nodes[0].geometry());
    let aside = geometry.extent(&(&x - point_at(&nodes[..2], value)));
    (aside <= geometry.extent(&(nodes[1].x() - nodes[0].x()))).then_some(x)
}

/// The fit at a value, for one call and no derivative, if the nodes foretell it: the furthest of them
/// makes no difference to the point, and the log-likelihood there is the one expected.
fn interpolated(path: &mut Path, nodes: &[&Fit], value: f64) -> Traced<Option<Fit>> {
    let is_sound = |node: &&Fit| node.stop().is_smooth() && node.stop().is_converged();
    if !Heuristic::Interpolation.is_on() || nodes.len() < LEAST_NODES || !nodes.iter().all(is_sound)
    {
        return Ok(None);
    }
    let (x, precision) = (point_at(nodes, value), nodes[0].precision());
    let doubt = &x - point_at(&nodes[..nodes.len() - 1], value);
    if nodes[0].geometry().length_squared(&doubt) > 2.0 * precision.tie() {
        return Ok(None);
    }
    let Some(site) = path.on_level(nodes[0], x, value)? else { return Ok(None) };
    let mut fit = Fit::blend(nodes, &weights(nodes, value));
    let is_foretold = (site.point.loglik - fit.loglik()).abs() < precision.branch_gap();
    fit = fit.with_value(value, path.scales().spread(value));
    fit.creep_to(site.point);
    Ok(is_foretold.then_some(fit))
}
