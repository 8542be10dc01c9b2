//! The constrained fit at a given value, set out from the fits already made.

use super::travel::Solved;
use crate::optimize::{Site, State, Vector};
use crate::profile::branch::Branch;
use crate::profile::tracer::{Purpose, Traced, Tracer};

impl Tracer<'_, '_> {
    /// The fit at `q` on one branch, which keeps it.
    pub fn solve(&mut self, branch: &mut Branch, q: f64, purpose: Purpose) -> Traced<Solved> {
        // Keeping every fit of a user's fine grid would make the time grow as its square.
        let spacing = if purpose == Purpose::Exact { 1e-3 * (q - self.top.q).abs() } else { 0.0 };
        let (points, index) = (&branch.points, branch.position(q));
        let solved = match (index.checked_sub(1).map(|i| &points[i]), points.get(index)) {
            (_, Some(same)) if same.q == q => {
                let done = match purpose {
                    Purpose::Exact => false,
                    Purpose::Curve => same.is_verified(),
                    _ => same.is_converged(),
                };
                Solved::At(Box::new(if done { same.clone() } else { self.refit(same, purpose)? }))
            }
            (Some(below), Some(above)) => {
                let guess = self.interpolate(points, index, q);
                self.between(below, above, q, Some(guess), purpose)?
            }
            (below, above) => {
                let from = below.or(above).expect("a branch has a point").clone();
                let keep = &mut |state: &State| branch.insert_apart(state, spacing);
                return self.travel(&from, q, purpose, keep);
            }
        };
        if let Solved::At(state) = &solved {
            branch.insert_apart(state, spacing);
        }
        Ok(solved)
    }

    /// The best fit at `q` over the branches that reach it, or else over the nearest on each side.
    pub fn solve_all(
        &mut self,
        branches: &mut [Branch],
        q: f64,
        purpose: Purpose,
    ) -> Traced<Solved> {
        let covered = branches.iter().any(|branch| branch.covers(q));
        let gap = |branch: &Branch, side: f64| branch.gap_to(q, side);
        let nearest = [-1.0, 1.0].map(|side| {
            (side, branches.iter().map(|branch| gap(branch, side)).fold(f64::INFINITY, f64::min))
        });
        let is_neighbour = |branch: &Branch| {
            branch.ends.is_empty()
                || nearest.iter().any(|&(side, least)| {
                    least.is_finite() && gap(branch, side) <= least * (1.0 + 1e-6)
                })
        };
        let mut best = Solved::OutOfRange;
        let serves =
            |branch: &Branch| if covered { branch.covers(q) } else { is_neighbour(branch) };
        for branch in branches.iter_mut().filter(|branch| serves(branch)) {
            best = match (best, self.solve(branch, q, purpose)?) {
                // A tie keeps the earlier branch, so that paths do not flicker between twins.
                (Solved::At(old), Solved::At(new)) if new.loglik < old.loglik + 1e-6 => {
                    Solved::At(old)
                }
                (Solved::OutOfRange, new) | (_, new @ Solved::At(_)) => new,
                (old, _) => old,
            };
        }
        Ok(best)
    }

    /// The fits at the user's values, in the order given. They are made from the estimate outward.
    pub fn fit_values(&mut self, branches: &mut [Branch], values: &[f64]) -> Traced<Vec<Solved>> {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| {
            (values[a] - self.top.q).abs().total_cmp(&(values[b] - self.top.q).abs())
        });
        let mut solved: Vec<Solved> = values.iter().map(|_| Solved::Failed).collect();
        for index in order {
            solved[index] = self.solve_all(branches, values[index], Purpose::Exact)?;
        }
        Ok(solved)
    }

    /// The fit at a value between two others. `from` is the one to trust if they disagree.
    pub fn between(
        &mut self,
        from: &State,
        other: &State,
        q: f64,
        guess: Option<Vector>,
        purpose: Purpose,
    ) -> Traced<Solved> {
        let share = (q - from.q) / (other.q - from.q);
        let (near, far) = if share <= 0.5 { (from, other) } else { (other, from) };
        // Where the quantity turns, its gradient vanishes and does not tell which way is back.
        let (near, far) = if near.quantity_width() < 1e-3 * far.quantity_width() {
            (far, near)
        } else {
            (near, far)
        };
        let tangent = |end: &State| {
            self.surface.displace(&end.x, &self.model_step(end, q - end.q, 1.0).0, 1.0)
        };
        let mut guesses = vec![tangent(near), from.x.lerp(&other.x, share), tangent(far)];
        if (share - 0.5).abs() < 0.25 {
            guesses.swap(0, 1);
        }
        let root = |state: &State| self.deviance(state).max(0.0).sqrt();
        let expected =
            self.summit - (root(from) + share * (root(other) - root(from))).powi(2) / 2.0;
        let mut best: Option<Site> = None;
        for x in guess.into_iter().chain(guesses) {
            best = [best, self.on_level(near, x, q)?]
                .into_iter()
                .flatten()
                .max_by(|a, b| a.loglik.total_cmp(&b.loglik));
            if best.as_ref().is_some_and(|site| site.loglik > expected - 0.2) {
                break;
            }
        }
        let lower = from.loglik.min(other.loglik);
        let Some(site) = best.filter(|site| site.loglik > lower - 10.0) else {
            return self.travel(from, q, purpose, &mut |_| ());
        };
        let fitted = self.fit(near, site, purpose)?;
        if fitted.q != q {
            return self.travel(&fitted, q, purpose, &mut |_| ());
        }
        // A dip between two fits is more often a slip onto a lower branch than a real one.
        if fitted.loglik + fitted.gain < lower - 1e-3 - 10.0 * fitted.noise {
            let higher = if from.loglik >= other.loglik { from } else { other };
            let again = self.travel(higher, q, purpose, &mut |_| ())?;
            if matches!(&again, Solved::At(again) if again.loglik > fitted.loglik) {
                return Ok(again);
            }
        }
        Ok(Solved::At(Box::new(fitted)))
    }

    /// The polynomial through up to five fits around `q` that share its neighbours' active bounds.
    fn interpolate(&self, points: &[State], index: usize, q: f64) -> Vector {
        let (below, above) = (&points[index - 1], &points[index]);
        let span = above.q - below.q;
        let on_bound = |point: &State, i: usize| self.surface.room(&point.x, i) == 0.0;
        let alike = |point: &State| {
            (0..point.x.len())
                .all(|i| on_bound(point, i) == (on_bound(below, i) && on_bound(above, i)))
        };
        let mut nodes = vec![below, above];
        let mut nearby: Vec<&State> =
            points.iter().filter(|p| p.is_converged() && (p.q - q).abs() < 6.0 * span).collect();
        nearby.sort_by(|a, b| (a.q - q).abs().total_cmp(&(b.q - q).abs()));
        for point in nearby {
            if nodes.len() < 5
                && alike(point)
                && nodes.iter().all(|node| (node.q - point.q).abs() > 0.3 * span)
            {
                nodes.push(point);
            }
        }
        let weight = |node: &State| {
            nodes
                .iter()
                .filter(|other| other.q != node.q)
                .map(|other| (q - other.q) / (node.q - other.q))
                .product::<f64>()
        };
        // Working in changes keeps a parameter that stays on its bound exactly there.
        nodes.iter().fold(below.x.clone(), |x, node| x + (&node.x - &below.x) * weight(node))
    }
}
