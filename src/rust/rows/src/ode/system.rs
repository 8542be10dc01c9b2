//! From equations over the rows of a table to functions of one moment.
//!
//! Whatever depends on neither the states nor the time is a *coefficient*. Those are computed for
//! all rows at once, with their derivatives, and hold from one record to the next.

use super::exponential::Exponential;
use super::function::{partials, Function, Variables};
use super::radau::Radau;
use super::schedule::{Action, Input, Record};
use crate::tape::{Ancestry, Graph, Op, Term};
use proflik_model::{Error, Result};

/// Squaring a dense matrix of more states costs more than steps with a sparse one do.
const MOST_DENSE: usize = 16;

/// Each part is a `T`, which is a position on a tape or a term.
#[derive(Clone)]
pub struct Equation<T> {
    pub state: T,
    pub rate: T,
    pub initial: T,
    pub lag: T,
    pub fraction: T,
}

#[derive(Clone)]
pub struct Event<T> {
    pub trigger: T,
    /// The states that change when the trigger becomes true, with their new values.
    pub assignments: Vec<(usize, T)>,
    /// Whether it happens at the start too, if the trigger is true there.
    pub may_be_first: bool,
}

#[derive(Clone)]
pub struct Statement<T> {
    pub time: T,
    pub equations: Vec<Equation<T>>,
    pub events: Vec<Event<T>>,
    /// An expression, and the two inputs that stand for its greatest value and for the time of
    /// that.
    pub watched: Option<[T; 3]>,
    pub records: Vec<Record>,
    /// Whether any covariate of the equations changes within a subject.
    pub has_changes: bool,
}

#[derive(Clone)]
pub enum Integrator {
    /// With the function that gives the matrix's entries.
    Linear(Box<Exponential>, Box<Function>),
    General(Box<Radau>),
}

/// After the user's states come one for the rate of infusion into each state that has infusions,
/// and in a linear system one that stays 1.
#[derive(Clone)]
pub struct System {
    pub rates: Function,
    pub integrator: Integrator,
    /// For each of the user's states.
    pub infusions: Vec<Option<usize>>,
    pub constant: Option<usize>,
    /// Those that only add up others, and so have no steady state.
    pub is_total: Vec<bool>,
    /// What the switches should be, and after them the events' triggers.
    pub tests: Function,
    pub mode_count: usize,
    /// All are at least 0 while no switch must change. The last is the watched expression's, if
    /// any.
    pub guards: Function,
    pub events: Vec<Event<()>>,
    pub assignments: Vec<Function>,
    pub watched: Option<Function>,
    /// The state that adds up over a window. It is the user's last, if a window watches nothing.
    pub window_total: Option<usize>,
    /// The arguments that move with the clock, first of waves and then of functions that bend.
    /// Each is followed by its speed.
    pub phases: Function,
    pub wave_count: usize,
    /// For each guard, whether it holds a wave or a rounding, and so may break again and again.
    pub recurs: Vec<bool>,
    /// Whether the course of the states depends on the clock.
    pub reads_clock: bool,
}

/// Terms of single numbers, in which each jump is an input: a *mode*.
#[derive(Default)]
struct Switched<'g> {
    modes: Vec<Term<'g>>,
    tests: Vec<Term<'g>>,
    guards: Vec<Term<'g>>,
    /// The arguments of periodic functions, and of those that bend around 0.
    waves: Vec<Term<'g>>,
    bends: Vec<Term<'g>>,
    /// The modes that are whole parts.
    floors: Vec<Term<'g>>,
}

impl<'g> Switched<'g> {
    fn mode(&mut self, test: Term<'g>, guards: impl FnOnce(Term<'g>) -> Vec<Term<'g>>) -> Term<'g> {
        if let Some(known) = self.tests.iter().position(|&known| known == test) {
            return self.modes[known];
        }
        let mode = test.graph.input(1);
        self.modes.push(mode);
        self.tests.push(test);
        self.guards.extend(guards(mode));
        mode
    }

    fn compare(&mut self, op: Op, a: Term<'g>, b: Term<'g>) -> Term<'g> {
        self.mode(a.with(op, b), |mode| vec![(b - a) * (2.0 * mode - 1.0)])
    }

    fn floor(&mut self, x: Term<'g>) -> Term<'g> {
        let floor = self.mode(x.to(Op::Floor), |mode| vec![x - mode, mode + 1.0 - x]);
        self.floors.push(floor);
        floor
    }

    /// For an operation whose operands move with the states or the time.
    fn apply(&mut self, op: Op, operands: &[Term<'g>]) -> Term<'g> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let zero = a.graph.number(0.0);
        let is_mode = |term: &Term| self.modes.contains(term) || term.is_frozen();
        match op {
            Op::Sin | Op::Cos | Op::Tan => self.waves.push(a),
            Op::Exp | Op::Expm1 | Op::Square | Op::Tanh | Op::Cosh | Op::Atan2 => {
                self.bends.push(a)
            }
            Op::Power => self.bends.extend([a, 0.5 * b * a.square().ln()]),
            Op::Below(_) | Op::Shared(_) | Op::LogBelow(_) => self.bends.push(a),
            _ => (),
        }
        match op {
            _ if operands.iter().all(is_mode) => a.graph.apply(op, operands),
            Op::Less | Op::LessOrEqual => self.compare(op, a, b),
            Op::Max => self.compare(Op::Less, a, b).select(b, a),
            Op::Abs => self.compare(Op::Less, a, zero).select(-a, a),
            Op::Sign => self.compare(Op::Less, zero, a) - self.compare(Op::Less, a, zero),
            Op::Floor => self.floor(a),
            Op::Round => self.floor(a + 0.5),
            Op::Modulo => a - b * self.floor(a / b),
            Op::Equal => a.test(op, b),
            _ => a.graph.apply(op, operands),
        }
    }

    /// An equality of what is `flowing` holds for one moment. The solver can stop exactly at a
    /// given time, but would pass over any other such moment.
    fn triggers(
        &mut self,
        triggers: &[Term<'g>],
        moving: &[Term<'g>],
        flowing: &[Term<'g>],
        time: Term<'g>,
    ) -> Result<Vec<Term<'g>>> {
        let (graph, mut is_fleeting) = (time.graph, false);
        let flows = |term: Term<'g>| {
            let ancestry = Ancestry::of(graph, &[term]);
            !term.is_frozen() && flowing.iter().any(|&input| ancestry.holds(input))
        };
        let triggers = Ancestry::of(graph, triggers).rewritten(moving, |op, at| match (op, at) {
            (Op::Equal, &[a, b]) if flows(a) || flows(b) => {
                is_fleeting |= flows(if a == time { b } else { a }) || a != time && b != time;
                let is_reached = self.compare(Op::LessOrEqual, b, a);
                is_reached.with(Op::And, self.compare(Op::LessOrEqual, a, b))
            }
            _ => self.apply(op, at),
        });
        if is_fleeting {
            let message = "The condition of an event tests a changing value for equality, which \
                           only `time` itself may be. Write an inequality that becomes true at \
                           that moment, such as `A <= 5`, or `time %% 2 < 1` for every 2 units.";
            return Err(Error::refused("formula", message));
        }
        Ok(triggers)
    }
}

impl System {
    /// Also gives the coefficients, over the rows.
    pub fn new<'g>(graph: &'g Graph, given: &Statement<Term<'g>>) -> Result<(Self, Vec<Term<'g>>)> {
        let (size, time) = (given.equations.len(), graph.input(1));
        let mut states = Vec::from_iter((0..size).map(|_| graph.input(1)));
        let mut moving =
            Vec::from_iter(given.equations.iter().map(|one| one.state).zip(states.clone()));
        moving.push((given.time, time));
        let mut terms = Vec::from_iter(given.equations.iter().map(|one| one.rate));
        terms.extend(given.watched.map(|watched| watched[0]));
        let continuous = terms.len();
        terms.extend(given.events.iter().map(|event| event.trigger));
        let switching = terms.len();
        terms.extend(given.events.iter().flat_map(|event| &event.assignments).map(|pair| pair.1));
        let of_one_row = Ancestry::of(graph, &terms).of_one_row(&moving);
        let (terms, coefficients) = of_one_row.ok_or_else(|| {
            let message = "A differential equation combines the rows of a state or of `time`, as \
                           `max()`, `sum()` and `c()` do. Use `pmax()`, `pmin()`, `ifelse()` and \
                           arithmetic.";
            Error::refused("formula", message)
        })?;
        let has_window = given.records.iter().any(|record| record.action == Action::Watch);
        let window_total = (has_window && given.watched.is_none()).then(|| size - 1);
        let own_rates = &terms[..window_total.unwrap_or(size)];
        let reads_clock =
            Ancestry::of(graph, &[own_rates, &terms[continuous..]].concat()).holds(time);
        let mut switched = Switched::default();
        let moving = Vec::from_iter(moving.iter().map(|pair| pair.1));
        let mut rates = Ancestry::of(graph, &terms[..continuous])
            .rewritten(&moving, |op, at| switched.apply(op, at));
        let watched = given.watched.and_then(|_| rates.pop());
        let flows = |&i: &usize| rates[i].as_number() != Some(0.0) || is_infused(&given.records, i);
        let flowing = Vec::from_iter((0..size).filter(flows).map(|i| states[i]).chain([time]));
        let triggers = switched.triggers(&terms[continuous..switching], &moving, &flowing, time)?;
        let infusions = Vec::from_iter((0..size).map(|i| {
            is_infused(&given.records, i).then(|| {
                states.push(graph.input(1));
                rates[i] = rates[i] + states[states.len() - 1];
                rates.push(graph.number(0.0));
                states.len() - 1
            })
        }));
        if let Some(watched) = watched {
            let along = Vec::from_iter(
                states.iter().copied().zip(rates.clone()).chain([(time, graph.number(1.0))]),
            );
            let change =
                Ancestry::of(graph, &[watched]).tangents(&along)[0].unwrap_or(graph.number(0.0));
            switched.compare(Op::Less, graph.number(0.0), change + 0.0 * time);
        }
        let jacobian = partials(&rates, &states);
        let is_total = (0..size).map(|j| jacobian.iter().all(|entry| entry.0[1] != j)).collect();
        // A state whose rate depends on no state is a clock too.
        let is_clock = |&i: &usize| jacobian.iter().all(|entry| entry.0[0] != i);
        let ticking =
            (0..size).filter(is_clock).filter_map(|i| Some((states[i], rates[i].unless_zero()?)));
        let clocks = Vec::from_iter(ticking.chain([(time, graph.number(1.0))]));
        let varies = |term: Term<'g>| {
            let ancestry = Ancestry::of(graph, &[term]);
            moving.iter().chain(&switched.modes).any(|&input| ancestry.holds(input))
        };
        let unsteady = jacobian.iter().filter(|&&([i, j], slope)| i == j && varies(slope));
        let may_regrow = Vec::from_iter(unsteady.map(|entry| entry.0[0]));
        let matrix =
            linear_entries(&rates, &states, time, jacobian).filter(|_| switched.modes.is_empty());
        let constant =
            matrix.as_ref().is_some_and(|all| all.iter().any(|entry| entry.0[1] == states.len()));
        if constant {
            states.push(graph.input(1));
            rates.push(graph.number(0.0));
        }
        let [waves, bends] = [&switched.waves, &switched.bends].map(|phases| {
            let speeds = Ancestry::of(graph, phases).tangents(&clocks);
            let pairs = phases.iter().zip(speeds).filter_map(|(&at, speed)| Some([at, speed?]));
            Vec::from_iter(pairs.flatten())
        });
        let recurs = Vec::from_iter(switched.guards.iter().map(|&guard| {
            let ancestry = Ancestry::of(graph, &[guard]);
            let waves = switched
                .waves
                .iter()
                .flat_map(|&at| [Op::Sin, Op::Cos, Op::Tan].map(|op| at.to(op)));
            waves.chain(switched.floors.iter().copied()).any(|term| ancestry.holds(term))
        }));
        let (count, inputs) = (states.len(), coefficients.iter().map(|pair| pair.1).collect());
        let variables = Variables { states, time, coefficients: inputs, modes: switched.modes };
        let function = |terms: &[Term<'g>]| Function::new(graph, &variables, terms);
        let (rates, mut assigned) = (function(&rates), &terms[switching..]);
        let system = Self {
            integrator: match matrix.map(|all| all.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()) {
                Some((entries, terms)) => Integrator::Linear(
                    Box::new(Exponential::new(count, entries)),
                    Box::new(function(&terms)),
                ),
                None => {
                    let entries = rates.partials[0].entries.clone();
                    Integrator::General(Box::new(Radau::new(count, entries, &may_regrow)))
                }
            },
            rates,
            infusions,
            constant: constant.then_some(count - 1),
            is_total,
            mode_count: switched.tests.len(),
            tests: function(&[switched.tests, triggers].concat()),
            guards: function(&switched.guards),
            events: given.events.iter().map(Event::outline).collect(),
            assignments: Vec::from_iter(given.events.iter().map(|event| {
                function(assigned.split_off(..event.assignments.len()).expect("its terms"))
            })),
            watched: watched.map(|watched| function(&[watched])),
            window_total,
            wave_count: waves.len() / 2,
            recurs,
            phases: function(&[waves, bends].concat()),
            reads_clock,
        };
        Ok((system, coefficients.iter().map(|pair| pair.0).collect()))
    }

    pub fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        let linear = if let Integrator::Linear(_, entries) = &mut self.integrator {
            Some(&mut **entries)
        } else {
            None
        };
        let always = [&mut self.rates, &mut self.tests, &mut self.guards, &mut self.phases];
        always
            .into_iter()
            .chain(&mut self.assignments)
            .chain(&mut self.watched)
            .chain(linear)
            .filter(|f| f.count() > 0)
    }
}

fn is_infused(records: &[Record], state: usize) -> bool {
    records.iter().any(|record| match record.action {
        Action::Dose(dose) => dose.state == state && dose.input != Input::Bolus,
        _ => false,
    })
}

/// The matrix of a system that is linear, with one more column for any constant rates.
fn linear_entries<'g>(
    rates: &[Term<'g>],
    states: &[Term<'g>],
    time: Term<'g>,
    mut entries: Vec<([usize; 2], Term<'g>)>,
) -> Option<Vec<([usize; 2], Term<'g>)>> {
    let graph = time.graph;
    let at_rest = Ancestry::of(graph, rates).at_zero(states);
    let sources =
        at_rest.into_iter().enumerate().filter_map(|(i, rate)| Some(([i, states.len()], rate?)));
    entries.extend(sources);
    let ancestry = Ancestry::of(graph, &Vec::from_iter(entries.iter().map(|entry| entry.1)));
    let is_constant = !states.iter().chain([&time]).any(|&input| ancestry.holds(input));
    (is_constant && states.len() <= MOST_DENSE).then_some(entries)
}

impl<T: Copy> Event<T> {
    fn mapped<U>(&self, map: impl Fn(T) -> U) -> Event<U> {
        let assignments =
            self.assignments.iter().map(|&(state, value)| (state, map(value))).collect();
        Event { trigger: map(self.trigger), assignments, may_be_first: self.may_be_first }
    }

    fn outline(&self) -> Event<()> {
        self.mapped(|_| ())
    }
}

impl<T: Copy> Statement<T> {
    pub fn mapped<U>(&self, map: impl Fn(T) -> U + Copy) -> Statement<U> {
        let equation = |&Equation { state, rate, initial, lag, fraction }: &Equation<T>| {
            let [state, rate, initial, lag, fraction] =
                [state, rate, initial, lag, fraction].map(map);
            Equation { state, rate, initial, lag, fraction }
        };
        Statement {
            time: map(self.time),
            equations: self.equations.iter().map(equation).collect(),
            events: self.events.iter().map(|event| event.mapped(map)).collect(),
            watched: self.watched.map(|terms| terms.map(map)),
            records: self.records.clone(),
            has_changes: self.has_changes,
        }
    }
}
