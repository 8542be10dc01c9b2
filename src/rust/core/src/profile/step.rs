//! One step along the path: a prediction in parameter space, then a constrained fit.
//!
//! The quantity takes whatever value the prediction gives it, so a step never asks for a value out
//! of range, and meets poles and turning points on the way instead of jumping them.

use super::tracer::{Purpose, Traced, Tracer};
use crate::optimize::scalar::{peak, root};
use crate::optimize::{find_finite, push_quantity, Outcome, Path, Quadratic, Site, State, Vector};
use proflik_model::Result;

pub struct Stride {
    /// The change wanted in the quantity.
    pub change: f64,
    /// The value to land on exactly, if the step gets that far.
    pub target: Option<f64>,
    /// How many times its reach each parameter may move.
    pub growth: f64,
    /// The parameters' change per unit of the quantity over the last step.
    pub secant: Option<Vector>,
}

pub enum Step {
    To(Box<State>),
    /// The quantity is infinite at a point inside the set, approached from `from`.
    Pole {
        at: Vector,
        from: Vector,
    },
    /// The quantity can go no further, or the search for a way on gave up.
    Stuck {
        established: bool,
    },
}

enum Prediction {
    At(Site),
    Pole(Vector),
    None,
}

/// A path from a fit, along which the quantity should move toward `sign`.
struct Ray<'r> {
    from: &'r State,
    path: Path,
    sign: f64,
    target: Option<f64>,
    /// Whether the whole step is meant to reach the target.
    arrives: bool,
    /// The least log-likelihood from which a fit may set out.
    floor: f64,
}

impl Tracer<'_, '_> {
    pub fn advance(&mut self, from: &State, stride: &Stride, purpose: Purpose) -> Traced<Step> {
        let (step, share) = self.tangent(from, stride, 1.0);
        let loss = (self.cutoff.at(from.q) + 4.0).max(2.0 * self.deviance(from));
        let (sign, target) = (stride.change.signum(), stride.target);
        let ray = Ray {
            from,
            path: Path::straight(&from.x, step),
            sign,
            target,
            arrives: share == 1.0,
            floor: from.loglik - loss,
        };
        let site = match self.predict(&ray, stride)? {
            Prediction::At(site) => site,
            Prediction::Pole(at) => return Ok(Step::Pole { at, from: from.x.clone() }),
            Prediction::None if purpose == Purpose::Survey => {
                return Ok(Step::Stuck { established: false })
            }
            Prediction::None => match self.push(&ray)? {
                (Prediction::At(site), _) => site,
                (Prediction::Pole(at), _) => return Ok(Step::Pole { at, from: from.x.clone() }),
                (Prediction::None, established) => return Ok(Step::Stuck { established }),
            },
        };
        let passing = target.is_some_and(|target| site.q != target) && purpose != Purpose::End;
        Ok(Step::To(Box::new(self.fit(
            from,
            site,
            if passing { Purpose::Scout } else { purpose },
        )?)))
    }

    /// The model's best step for a change in the quantity, and its loss and slope there.
    ///
    /// `bounds` scales the room to each bound: 1 respects them, infinity keeps only those in use.
    pub fn model_step(&self, from: &State, change: f64, bounds: f64) -> (Vector, f64, f64) {
        let side = |sign: f64| {
            Vector::from_fn(from.x.len(), |i, _| match self.surface.room_toward(&from.x, i, sign) {
                0.0 => 0.0,
                room => sign * room * bounds,
            })
        };
        let level = Vector::zeros(from.x.len());
        let score = if from.outcome == Outcome::Cornered { &level } else { &from.score };
        let equality = Some((&from.normal, change));
        let (lower, upper) = (side(-1.0), side(1.0));
        let found = Quadratic { curvature: &from.curvature, score, equality, lower, upper }.solve();
        (found.step, -found.gain, found.multiplier)
    }

    /// The step along the path, cut to the reach, and the share of the change that it makes.
    fn tangent(&self, from: &State, stride: &Stride, bounds: f64) -> (Vector, f64) {
        let mut share = 1.0;
        for _ in 0..20 {
            let step = match stride.secant.as_ref().filter(|_| from.outcome == Outcome::Cornered) {
                Some(secant) => secant * (share * stride.change),
                None => self.model_step(from, share * stride.change, bounds).0,
            };
            let used = step.component_div(&from.reach).amax() / stride.growth;
            if used <= 1.01 {
                return (step, share);
            }
            share /= used.max(1.2);
        }
        (Vector::zeros(from.x.len()), 0.0)
    }

    fn predict(&mut self, ray: &Ray, stride: &Stride) -> Result<Prediction> {
        let mut length = 1.0;
        let mut failed = None;
        for attempt in 0..30 {
            let mut x;
            let q;
            (x, q, length) = match self.place(ray, length)? {
                Placed::At(x, q, length) => (x, q, length),
                Placed::Pole(near, length) => {
                    let x = self.on_ray(ray, near);
                    if self.surface.loglik(&x)? >= self.threshold(ray.sign * f64::INFINITY) {
                        return Ok(Prediction::Pole(self.on_ray(ray, length)));
                    }
                    self.place(ray, 0.6 * near)?.or_stay(ray)
                }
                Placed::Nowhere => break,
            };
            if !self.moves(ray.from, &x) && Some(q) != ray.target {
                break;
            }
            let site = self.surface.site(x, q)?;
            if site.loglik >= ray.floor {
                return self.close_in(ray, site, length, failed).map(Prediction::At);
            }
            if attempt == 0 {
                if let Some(site) = self.detour(ray, stride)? {
                    return Ok(Prediction::At(site));
                }
            }
            x = site.x;
            let loss = (ray.from.loglik - site.loglik) / (ray.from.loglik - ray.floor);
            let at_edge = loss > 1e6 && (ray.from.outcome == Outcome::Cornered || attempt == 4);
            if at_edge {
                let scale = self.scale(q);
                if let Some(site) =
                    find_finite(self.surface, &x, &self.widths, (q, scale), ray.floor)?
                {
                    return Ok(Prediction::At(site));
                }
            }
            failed = (loss > 1e6).then_some(length);
            length *=
                if loss > 1e6 && attempt < 5 { 0.5 } else { (0.7 / loss.sqrt()).clamp(0.1, 0.6) };
        }
        Ok(Prediction::None)
    }

    fn on_ray(&self, ray: &Ray, length: f64) -> Vector {
        ray.path.at(self.surface, length)
    }

    /// Whether a point differs from a fit by more than the precision of either.
    fn moves(&self, from: &State, x: &Vector) -> bool {
        (0..x.len()).any(|i| {
            let lands = x[i] != from.x[i] && self.surface.room(x, i) == 0.0;
            lands || (x[i] - from.x[i]).abs() > 1e-9 * from.width(i).min(self.widths[i])
        })
    }

    /// The furthest point, up to `length`, to which the quantity makes progress along the ray.
    fn place(&mut self, ray: &Ray, length: f64) -> Result<Placed> {
        let start = self.progress(ray, 0.0)?;
        let (mut length, mut reached) = (length, self.progress(ray, length)?);
        let turned = self.surface.ratio().is_none() && self.progress(ray, 0.99 * length)? > reached;
        if turned || !(reached > start && reached.is_finite()) {
            (length, reached) = self.turning_point(ray, length, start)?;
            if ray.target.is_none() && reached > start && self.is_pole(ray, length, reached)? {
                return Ok(Placed::Pole(length * (1.0 - 1e-10), length));
            }
        }
        if reached - start <= 2.0 * f64::EPSILON * start.abs() {
            return Ok(Placed::Nowhere);
        }
        let x = self.on_ray(ray, length);
        let Some(target) = ray.target else { return Ok(Placed::At(x, ray.sign * reached, length)) };
        let goal = ray.sign * target;
        if ray.arrives && length == 1.0 && (reached - goal).abs() <= 0.5 * (goal - start) {
            if let Some(x) = self.retract(ray.from, x.clone(), target)? {
                return Ok(Placed::At(x, target, length));
            }
        }
        if reached < goal {
            return Ok(Placed::At(x, ray.sign * reached, length));
        }
        let length = root(|t| Ok(self.progress(ray, t)? - goal), 0.0, length)?.unwrap_or(0.0);
        let x = self.on_ray(ray, length);
        let q = self.surface.quantity(&x)?;
        // From very far away the root is coarse, and only a step on the way.
        let hit = (q - target).abs()
            <= 1e-9 * (target - ray.from.q).abs().min(self.scale(target)) + 1e-13 * target.abs();
        let nearer = (q - target).abs() < 1e-3 * (ray.from.q - target).abs();
        Ok(if hit || nearer {
            Placed::At(x, if hit { target } else { q }, length)
        } else {
            Placed::Nowhere
        })
    }

    /// The quantity along the ray, signed so that more is further. NaN counts as no progress.
    fn progress(&mut self, ray: &Ray, length: f64) -> Result<f64> {
        let q = self.surface.quantity(&self.on_ray(ray, length))?;
        Ok(if q.is_nan() { f64::NEG_INFINITY } else { ray.sign * q })
    }

    /// Where the quantity peaks along the ray: at a pole, a kink, a smooth turn or an edge.
    fn turning_point(&mut self, ray: &Ray, length: f64, start: f64) -> Result<(f64, f64)> {
        let (mut best, mut beyond) = ((0.0, start), length);
        if ray.path.is_still() {
            return Ok(best);
        }
        // Bisection finds a pole where the sign changes, which would mislead Brent's method.
        for _ in 0..50 {
            let middle = (best.0 + beyond) / 2.0;
            match self.progress(ray, middle)? {
                value if value > best.1 && value.is_finite() => best = (middle, value),
                _ => beyond = middle,
            }
        }
        // A peak that the step passed may lie below the end of the bisection's bracket.
        if best.0 > 0.0 {
            let turn = peak(|t| self.progress(ray, t), 0.0, beyond)?.unwrap_or(best.0);
            let value = self.progress(ray, turn)?;
            if value > best.1 {
                best = (turn, value);
            }
        }
        Ok(best)
    }

    /// At a pole, each thousandfold approach adds at least as much as the one before.
    fn is_pole(&mut self, ray: &Ray, length: f64, reached: f64) -> Result<bool> {
        let near = self.progress(ray, length * (1.0 - 1e-9))?;
        let far = self.progress(ray, length * (1.0 - 1e-6))?;
        let noticeable = 1e-3 * (reached - ray.sign * ray.from.q);
        Ok(reached == f64::INFINITY
            || (near - far > noticeable.min(near - ray.sign * ray.from.q) * 1e-6
                && reached - near > 0.5 * (near - far)))
    }

    /// When the straight step fails: the path up to the first bound that it meets, or else the
    /// geometric step, which keeps to a curved ridge.
    fn detour(&mut self, ray: &Ray, stride: &Stride) -> Result<Option<Site>> {
        let from = ray.from;
        let (step, share) = self.tangent(from, stride, f64::INFINITY);
        let room = |i: usize| self.surface.room_toward(&from.x, i, step[i]) / step[i].abs();
        let open = (0..step.len()).map(room).fold(1.0, f64::min);
        let to_bound =
            (open < 1.0).then(|| Path::straight(&from.x, &step * (open * (1.0 + 1e-12))));
        let (geometric, change) = Path::geometric(self.surface, from, &step);
        for path in to_bound.into_iter().chain((change > 0.05).then_some(geometric)) {
            let arrives = path.pivots.is_some() && share == 1.0 && change <= 1.0;
            let other = Ray { path, arrives, ..*ray };
            if let Placed::At(x, q, _) = self.place(&other, 1.0)? {
                let site = Site { pivots: other.path.pivots, ..self.surface.site(x, q)? };
                if site.loglik >= ray.floor && self.moves(from, &site.x) {
                    return Ok(Some(site));
                }
            }
        }
        Ok(None)
    }

    /// After a step into an undefined region, goes up to its edge unless the likelihood falls first.
    fn close_in(
        &mut self,
        ray: &Ray,
        mut site: Site,
        mut length: f64,
        failed: Option<f64>,
    ) -> Result<Site> {
        let Some(mut beyond) = failed else { return Ok(site) };
        for _ in 0..40 {
            if site.loglik < self.threshold(site.q).min(ray.from.loglik - 0.5) {
                break;
            }
            let middle = (length + beyond) / 2.0;
            let Placed::At(x, q, _) = self.place(ray, middle)? else { break };
            match self.surface.site(x, q)? {
                next if next.loglik >= ray.floor => (site, length) = (next, middle),
                _ => beyond = middle,
            }
        }
        Ok(site)
    }

    /// Looks for a way on without derivatives, where they vanish or mislead.
    fn push(&mut self, ray: &Ray) -> Result<(Prediction, bool)> {
        let from = ray.from;
        let blocked = |i: usize| {
            from.normal[i] == 0.0
                || self.surface.room_toward(&from.x, i, ray.sign * from.normal[i]) == 0.0
        };
        // A ratio has no turning points, so the bounds alone decide.
        if self.surface.ratio().is_some() && (0..from.x.len()).all(blocked) {
            return Ok((Prediction::None, true));
        }
        let floor = if ray.target.is_some() { ray.floor } else { self.threshold(from.q) };
        let (site, settled) = push_quantity(self.surface, from, &self.widths, ray.sign, floor)?;
        let advance = ray.sign * (site.q - from.q);
        let precision = if from.outcome == Outcome::Cornered { 1e-7 } else { 1e-9 };
        if advance <= precision * self.scale(from.q).min(from.q.abs()) || !self.moves(from, &site.x)
        {
            return Ok((Prediction::None, settled));
        }
        if ray.target.is_some_and(|target| ray.sign * (site.q - target) > 0.0) {
            let chord =
                Ray { path: Path::straight(&from.x, &site.x - &from.x), arrives: false, ..*ray };
            if let Placed::At(x, q, _) = self.place(&chord, 1.0)? {
                let nearer = self.surface.site(x, q)?;
                if nearer.loglik.is_finite() {
                    return Ok((Prediction::At(nearer), settled));
                }
            }
        }
        Ok((
            if site.q.is_finite() { Prediction::At(site) } else { Prediction::Pole(site.x) },
            settled,
        ))
    }
}

enum Placed {
    /// The point, its quantity, and how far along the ray it is.
    At(Vector, f64, f64),
    /// Lengths just short of a pole, and at it.
    Pole(f64, f64),
    Nowhere,
}

impl Placed {
    fn or_stay(self, ray: &Ray) -> (Vector, f64, f64) {
        match self {
            Self::At(x, q, length) => (x, q, length),
            _ => (ray.from.x.clone(), ray.from.q, 0.0),
        }
    }
}
