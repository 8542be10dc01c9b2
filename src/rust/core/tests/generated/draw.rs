//! The random choices that make a problem.

use proflik_model::Random;

pub struct Draw(Random);

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self(Random::new(Random::new(seed).bits()))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.normal()
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.below(count)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.uniform()
    }

    pub fn log_between(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.0.uniform() < chance
    }

    pub fn poisson(&mut self, mean: f64) -> i32 {
        let (mut count, mut time) = (0, -self.0.uniform().ln());
        while time < mean {
            (count, time) = (count + 1, time - self.0.uniform().ln());
        }
        count
    }

    pub fn among<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// A solver's error: uniform on (-1, 1), and another number for every point.
pub fn jitter(x: &[f64]) -> f64 {
    let seed = x.iter().fold(0, |seed: u64, value| Random::new(seed ^ value.to_bits()).bits());
    2.0 * Random::new(seed).uniform() - 1.0
}
