//! The package's solver against diffsol's, on mass-action systems with all their sensitivities.
//! Both call the same compiled functions. Each of diffsol's methods gets the loosest tolerance at
//! which its states are exact enough, or as exact as the package's, or else the tightest that is
//! tried.

use diffsol::{NalgebraLU, NalgebraMat, OdeBuilder, SensitivitiesOdeSolverMethod};
use proflik_rows::ode::{Equations, Radau, State};
use std::time::Instant;

const OUTPUTS: usize = 12;
const TIGHTEST: i32 = 13;
const EXACT_ENOUGH: f64 = 1e-9;

/// Its reactants, and what it does to each species.
type Reaction = (Vec<usize>, Vec<(usize, f64)>);

#[derive(Clone)]
struct Network {
    name: &'static str,
    reactions: Vec<Reaction>,
    constants: Vec<f64>,
    initial: Vec<f64>,
    end: f64,
}

impl Network {
    /// Calls `add` with each species, reaction and reactant, and the part of the Jacobian that they
    /// give.
    fn each_slope(&self, y: &[f64], mut add: impl FnMut(usize, usize, f64)) {
        for ((reactants, changes), constant) in self.reactions.iter().zip(&self.constants) {
            for (k, &j) in reactants.iter().enumerate() {
                let slope = constant
                    * if reactants.len() == 2 {
                        y[reactants[1 - k]]
                    } else {
                        1.0
                    };
                changes
                    .iter()
                    .for_each(|&(i, count)| add(i, j, count * slope));
            }
        }
    }

    /// Calls `add` with each species and reaction, and that flow at a constant of 1.
    fn each_flow(&self, y: &[f64], mut add: impl FnMut(usize, usize, f64)) {
        for (r, (reactants, changes)) in self.reactions.iter().enumerate() {
            let flow: f64 = reactants.iter().map(|&j| y[j]).product();
            changes
                .iter()
                .for_each(|&(i, count)| add(i, r, count * flow));
        }
    }

    fn rates_at(&self, y: &[f64], constants: &[f64], rates: &mut [f64]) {
        rates.fill(0.0);
        self.each_flow(y, |i, r, flow| rates[i] += constants[r] * flow);
    }

    fn times(&self) -> Vec<f64> {
        (1..=OUTPUTS)
            .map(|k| self.end * (k as f64 / OUTPUTS as f64).powi(2))
            .collect()
    }

    /// `parts` forces so many steps between two outputs.
    fn by_package(&mut self, parts: usize) -> Vec<f64> {
        let (mut entries, size) = (Vec::new(), self.initial.len());
        self.each_slope(&self.initial, |i, j, _| entries.push([i, j]));
        let slopes = vec![0.0; size * self.constants.len()];
        let (mut radau, mut state) = (
            Radau::new(size, entries),
            State {
                time: 0.0,
                y: self.initial.clone(),
                slopes,
            },
        );
        for time in self.times() {
            for left in (1..=parts).rev() {
                let limit = time - (time - state.time) * (left - 1) as f64 / left as f64;
                while state.time < limit {
                    let end = radau.find_step(self, &state, limit).expect("a step");
                    radau.take_step(&mut state, end);
                }
            }
        }
        state.y
    }

    fn by_diffsol(&self, method: &str, tolerance: f64) -> Option<Vec<f64>> {
        let (size, scale) = (
            self.initial.len(),
            self.initial.iter().fold(0.0, |most, y| y.max(most)),
        );
        let problem = OdeBuilder::<NalgebraMat<f64>>::new()
            .p(self.constants.clone())
            .rtol(tolerance)
            .atol([tolerance * 1e-6 * scale])
            .turn_off_sensitivities_error_control()
            .rhs_sens_implicit(
                |y, p, _, rates| self.rates_at(y, p, rates),
                |y, _, _, along, rates| {
                    rates.fill(0.0);
                    self.each_slope(y, |i, j, slope| rates[i] += slope * along[j]);
                },
                |y, _, _, along, rates| self.rates_at(y, along, rates),
            )
            .init_sens(
                |_, _, y| y.copy_from_slice(&self.initial),
                |_, _, _, y| y.fill(0.0),
                size,
            )
            .build()
            .ok()?;
        let times = self.times();
        let (states, ..) = match method {
            "bdf" => problem
                .bdf_sens::<NalgebraLU<f64>>()
                .ok()?
                .solve_dense_sensitivities(&times),
            "esdirk34" => problem
                .esdirk34_sens::<NalgebraLU<f64>>()
                .ok()?
                .solve_dense_sensitivities(&times),
            _ => problem
                .tsit45_sens()
                .ok()?
                .solve_dense_sensitivities(&times),
        }
        .ok()?;
        Some(
            (0..size)
                .map(|i| diffsol::DenseMatrix::get_index(&states, i, OUTPUTS - 1))
                .collect(),
        )
    }
}

impl Equations for Network {
    fn rates(&mut self, _: f64, y: &[f64], rates: &mut [f64]) {
        self.rates_at(y, &self.constants, rates);
    }

    fn slopes(&mut self, _: f64, y: &[f64], jacobian: &mut [f64], forcing: &mut [f64]) {
        let mut entries = jacobian.iter_mut();
        self.each_slope(y, |_, _, slope| *entries.next().expect("an entry") = slope);
        forcing.fill(0.0);
        self.each_flow(y, |i, r, flow| {
            forcing[i * self.constants.len() + r] += flow
        });
    }
}

fn networks() -> [Network; 3] {
    let step = |from: &[usize], to: &[usize]| {
        (
            from.to_vec(),
            from.iter()
                .map(|&i| (i, -1.0))
                .chain(to.iter().map(|&i| (i, 1.0)))
                .collect(),
        )
    };
    let network = |name, reactions, constants, initial, end| Network {
        name,
        reactions,
        constants,
        initial,
        end,
    };
    let epidemic = vec![step(&[0, 2], &[1, 2]), step(&[1], &[2]), step(&[2], &[])];
    let robertson = vec![
        step(&[0], &[1]),
        step(&[1, 1], &[1, 2]),
        step(&[1, 2], &[0, 2]),
    ];
    let mut binding = vec![
        step(&[0], &[]),
        step(&[0], &[3]),
        step(&[3], &[0]),
        step(&[0, 1], &[2]),
    ];
    binding.extend([
        step(&[2], &[0, 1]),
        step(&[2], &[]),
        step(&[], &[1]),
        step(&[1], &[]),
    ]);
    [
        network(
            "epidemic",
            epidemic,
            vec![0.004, 1.3, 0.5],
            vec![762.0, 0.0, 1.0],
            14.0,
        ),
        network(
            "target binding",
            binding,
            vec![0.02, 0.3, 0.2, 50.0, 0.5, 0.1, 0.2, 0.2],
            vec![30.0, 1.0, 0.0, 0.0],
            120.0,
        ),
        network(
            "Robertson",
            robertson,
            vec![0.04, 3e7, 1e4],
            vec![1.0, 0.0, 0.0],
            4e3,
        ),
    ]
}

fn least_seconds<T>(mut run: impl FnMut() -> T) -> f64 {
    let once = |_| {
        let began = Instant::now();
        std::hint::black_box(run());
        began.elapsed().as_secs_f64()
    };
    (0..5).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    for mut network in networks() {
        let exact = network.by_package(200);
        let error = |y: &[f64]| {
            y.iter()
                .zip(&exact)
                .map(|(y, exact)| (y / exact - 1.0).abs())
                .fold(0.0, f64::max)
        };
        let (found, ours) = (
            error(&network.by_package(1)),
            least_seconds(|| network.by_package(1)),
        );
        println!("{}: {:.3} ms, error {found:.0e}", network.name, 1e3 * ours);
        for method in ["bdf", "esdirk34", "tsit45"] {
            let runs = (6..=TIGHTEST).map(|digits| 0.1f64.powi(digits));
            let mut runs = runs.map_while(|tolerance| {
                Some((tolerance, error(&network.by_diffsol(method, tolerance)?)))
            });
            let mut last = None;
            runs.find(|run| last.insert(*run).1 <= found.max(EXACT_ENOUGH));
            let Some((tolerance, error)) = last else {
                continue;
            };
            let ratio = least_seconds(|| network.by_diffsol(method, tolerance)) / ours;
            println!("  {method}: {ratio:.1} times, tolerance {tolerance:.0e}, error {error:.0e}");
        }
    }
}
