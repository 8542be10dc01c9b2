//! The log probability that a latent variable lies in an interval, as of a category or a censored
//! time.

use super::standard::of_law;
use crate::special::{Family, Law, Tail};
use crate::tape::{student_density, Op, Term};

#[derive(Clone, Copy)]
pub enum Latent {
    Law(Law),
    /// With these degrees of freedom.
    Student(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interval {
    /// It is its lower end, and has a density.
    Point,
    Below,
    Above,
    Between,
}

impl Latent {
    fn log_tail(self, tail: Tail, z: Term<'_>) -> Term<'_> {
        match (self, tail) {
            (Self::Law(law), Tail::Lower) => z.log_below(law),
            (Self::Law(law), Tail::Upper) => z.log_above(law),
            (Self::Student(df), _) => z.with_two(Op::LogTail(Family::Student, tail), df, df),
        }
    }

    /// The ends are standardised.
    pub fn log_chance<'g>(self, interval: Interval, [lower, upper]: [Term<'g>; 2]) -> Term<'g> {
        let less = |whole: Term<'g>, cut: Term<'g>| whole + (cut - whole).to(Op::LogOneMinusExp);
        let below = |z: Term<'g>| self.log_tail(Tail::Lower, z);
        let above = |z: Term<'g>| self.log_tail(Tail::Upper, z);
        match (interval, self) {
            (Interval::Point, Self::Law(law)) => of_law(law, lower),
            (Interval::Point, Self::Student(df)) => student_density(lower, lower.graph.number(df)),
            (Interval::Below, _) => below(upper),
            (Interval::Above, _) => above(lower),
            // The logistic's difference is a product, in which nothing cancels.
            (_, Self::Law(Law::Logistic)) => {
                below(upper) + above(lower) + (lower - upper).to(Op::LogOneMinusExp)
            }
            (_, Self::Law(Law::Extreme)) => less(above(lower), above(upper)),
            (_, Self::Law(Law::Gumbel)) => less(below(upper), below(lower)),
            // A symmetric law is mirrored into the tail where no digits cancel.
            _ => {
                let is_low = (lower + upper).test(Op::Less, 0.0);
                less(below(is_low.select(upper, -lower)), below(is_low.select(lower, -upper)))
            }
        }
    }
}
