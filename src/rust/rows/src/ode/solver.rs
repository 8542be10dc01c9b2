//! Takes each subject through its records.

use super::course::Course;
use super::dosing::SAME_TIME;
use super::radau::State;
use super::schedule::{Action, Record};
use super::system::{Statement, System};
use super::Solved;
use crate::tape::{Ancestry, Graph, Machine, Place, Term};
use proflik_model::Result;
use std::sync::Arc;

/// A system's coefficients in every row, and after them each state's initial value, lag and
/// fraction.
#[derive(Clone)]
pub struct Coefficients {
    machine: Machine,
    inputs: Vec<Option<Place>>,
    /// Each with its derivatives that are not 0.
    places: Vec<(Place, Vec<(usize, Place)>)>,
    count: usize,
    has_changes: bool,
    /// Those that the inputs move.
    varying: Vec<usize>,
    /// Those that the inputs move, if the sensitivities are solved for in them. That is done where
    /// they are fewer than the inputs, and hold throughout a subject.
    moved: Option<Vec<usize>>,
    /// The system's own, in the row that is in force, and in the one that was last looked at.
    pub loaded: State,
    next: State,
    /// A 0 for each parameter.
    pub still: Vec<f64>,
    pub scratch: Vec<f64>,
}

impl Coefficients {
    /// Also fills in the derivatives, unless there is no room for them.
    fn at(&self, index: usize, row: usize, slopes: &mut [f64]) -> f64 {
        let (value, of_slopes) = &self.places[index];
        match self.moved.as_ref().filter(|_| !slopes.is_empty()) {
            Some(moved) => {
                slopes.iter_mut().zip(moved).for_each(|(slope, &k)| *slope = f64::from(k == index))
            }
            None if slopes.is_empty() => (),
            None => {
                slopes.fill(0.0);
                of_slopes
                    .iter()
                    .for_each(|&(j, place)| slopes[j] = self.machine.element(place, row));
            }
        }
        self.machine.element(*value, row)
    }

    pub fn initial(&self, state: usize, row: usize, slopes: &mut [f64]) -> f64 {
        self.at(self.count + 3 * state, row, slopes)
    }

    pub fn lag(&self, state: usize, row: usize, slopes: &mut [f64]) -> f64 {
        self.at(self.count + 3 * state + 1, row, slopes)
    }

    pub fn fraction(&self, state: usize, row: usize, slopes: &mut [f64]) -> f64 {
        self.at(self.count + 3 * state + 2, row, slopes)
    }

    /// Turns rows of sensitivities in the coefficients into rows in `width` inputs.
    fn chain(&mut self, row: usize, width: usize, slopes: &mut Vec<f64>) {
        let Some(moved) = self.moved.as_ref().filter(|_| !slopes.is_empty()) else { return };
        self.scratch.clear();
        self.scratch.resize(slopes.len() / moved.len() * width, 0.0);
        for (to, from) in self.scratch.chunks_mut(width).zip(slopes.chunks(moved.len())) {
            for (&k, slope) in moved.iter().zip(from) {
                self.places[k]
                    .1
                    .iter()
                    .for_each(|&(j, place)| to[j] += slope * self.machine.element(place, row));
            }
        }
        std::mem::swap(slopes, &mut self.scratch);
    }

    /// All that the inputs contribute to the solution of a subject with these records.
    fn describe(&self, records: &[Record], numbers: &mut Vec<f64>) {
        numbers.clear();
        for &k in &self.varying {
            let (value, slopes) = &self.places[k];
            let slopes = slopes.iter().filter(|_| self.moved.is_none()).map(|slope| &slope.1);
            let rows = if self.has_changes || k >= self.count { records } else { &records[..1] };
            for &place in [value].into_iter().chain(slopes) {
                numbers.extend(rows.iter().map(|record| self.machine.element(place, record.row)));
            }
        }
    }

    fn differ_in(&mut self, row: usize) -> bool {
        let (mut next, width) = (std::mem::take(&mut self.next), self.still.len());
        next.y.resize(self.count, 0.0);
        next.slopes.resize(self.count * width, 0.0);
        (0..self.count)
            .for_each(|k| next.y[k] = self.at(k, row, &mut next.slopes[k * width..][..width]));
        self.next = next;
        // A time of NaN marks that nothing is loaded.
        self.loaded.time.is_nan()
            || self.next.y != self.loaded.y
            || self.next.slopes != self.loaded.slopes
    }

    pub fn load(&mut self, row: usize) -> bool {
        let differ = self.differ_in(row);
        std::mem::swap(&mut self.loaded, &mut self.next);
        self.loaded.time = 0.0;
        differ
    }
}

/// A subject's latest solution in its wanted rows, with what `describe` gave for it.
#[derive(Clone, Default)]
struct Kept {
    coefficients: Vec<f64>,
    found: Vec<State>,
}

#[derive(Clone)]
pub struct Solver {
    course: Course,
    records: Arc<[Record]>,
    kept: Vec<Kept>,
    /// The inputs that move the solution, by their positions.
    pub directions: Vec<usize>,
    /// Whether the solution can have kinks in the parameters.
    pub is_rough: bool,
}

impl Solver {
    /// An input has one value, or has several of which each subject depends on its own alone.
    pub fn new<'g>(
        graph: &'g Graph,
        given: &Statement<Term<'g>>,
        inputs: &[Term<'g>],
    ) -> Result<Self> {
        let (system, mut terms) = System::new(graph, given)?;
        let count = terms.len();
        terms.extend(given.equations.iter().flat_map(|one| [one.initial, one.lag, one.fraction]));
        let ancestry = Ancestry::of(graph, &terms);
        let slopes = inputs.iter().map(|&input| ancestry.slopes(input)).enumerate();
        let (directions, slopes): (Vec<_>, Vec<_>) =
            slopes.filter(|(_, all)| all.iter().any(Option::is_some)).unzip();
        let machine = Machine::new(
            graph,
            &[terms.clone(), slopes.iter().flatten().flatten().copied().collect()],
        );
        let placed = |(k, &term): (usize, &Term)| {
            let moving =
                slopes.iter().enumerate().filter_map(|(j, all)| Some((j, machine.output(all[k]?))));
            (machine.output(term), moving.collect())
        };
        let moves_doses = given.equations.iter().any(|one| one.lag.values().is_none());
        let is_rough = ancestry.is_rough() || system.mode_count > 0 || moves_doses;
        let moved =
            Vec::from_iter((0..terms.len()).filter(|&k| slopes.iter().any(|all| all[k].is_some())));
        let coefficients = Coefficients {
            has_changes: given.has_changes,
            varying: moved.clone(),
            moved: (!given.has_changes && moved.len() < directions.len()).then_some(moved),
            inputs: inputs.iter().map(|&input| machine.input(input)).collect(),
            places: terms.iter().enumerate().map(placed).collect(),
            count,
            loaded: State::default(),
            next: State::default(),
            still: Vec::new(),
            scratch: Vec::new(),
            machine,
        };
        let state = State { y: vec![0.0; system.rates.count()], ..State::default() };
        let (pending, modes) = Default::default();
        let course = Course {
            system,
            state,
            coefficients,
            pending,
            modes,
            best: None,
            is_watching: false,
            is_fresh: true,
            moving_time: f64::NAN,
        };
        let kept = vec![Kept::default(); given.records.iter().filter(|one| one.is_first).count()];
        Ok(Self { course, records: given.records[..].into(), kept, directions, is_rough })
    }

    /// Calls `write` for each row that `is_wanted`, with the user's states and then any extreme and
    /// its time. Each has a row of derivatives if `with_slopes`. Where a solve fails, all are NaN.
    /// If it `reuses`, a subject whose coefficients are as in the last such solve is not solved
    /// again.
    pub fn solve(
        &mut self,
        inputs: &[&[f64]],
        with_slopes: bool,
        reuses: bool,
        is_wanted: &[bool],
        mut write: impl FnMut(usize, &State),
    ) {
        let (course, directions) = (&mut self.course, self.directions.len());
        let coefficients = &mut course.coefficients;
        let width =
            usize::from(with_slopes) * coefficients.moved.as_ref().map_or(directions, Vec::len);
        coefficients.machine.set_each(&coefficients.inputs, inputs);
        (0..=usize::from(with_slopes)).for_each(|phase| coefficients.machine.run(phase));
        (coefficients.still, coefficients.loaded.time) = (vec![0.0; width], f64::NAN);
        course.state.slopes.resize(course.state.y.len() * width, 0.0);
        let (count, mut found) = (course.system.infusions.len(), State::default());
        let (mut described, mut unkept) = (Vec::new(), Kept::default());
        for (subject, kept) in self.records.chunk_by(|_, next| !next.is_first).zip(&mut self.kept) {
            let Some(last) = subject.iter().rposition(|record| is_wanted[record.row]) else {
                continue;
            };
            let (subject, kept) = (&subject[..=last], if reuses { kept } else { &mut unkept });
            if reuses {
                course.coefficients.describe(subject, &mut described);
            }
            if described.is_empty() || described != kept.coefficients {
                // A solve that failed may only have been interrupted.
                let is_solved = course.solve(subject, is_wanted, count, &mut kept.found);
                described[..usize::from(is_solved) * described.len()]
                    .clone_into(&mut kept.coefficients);
            }
            let rows = subject.iter().map(|record| record.row).filter(|&row| is_wanted[row]);
            for (row, state) in rows.zip(&kept.found) {
                found.clone_from_state(state);
                course.coefficients.chain(row, directions, &mut found.slopes);
                write(row, &found);
            }
        }
    }
}

impl Course {
    /// Puts a report of `count` states in `found` for each wanted record, and tells whether all are
    /// defined.
    fn solve(
        &mut self,
        records: &[Record],
        is_wanted: &[bool],
        count: usize,
        found: &mut Vec<State>,
    ) -> bool {
        (self.best, self.is_watching) = (None, false);
        let (mut outcome, mut reports) = (self.reset(records[0].time.min(0.0), records[0].row), 0);
        for record in records {
            outcome = outcome.and_then(|()| self.follow(record, is_wanted[record.row]));
            if is_wanted[record.row] {
                reports += 1;
                found.resize_with(found.len().max(reports), State::default);
                self.report(count, outcome.is_ok(), &mut found[reports - 1]);
            }
        }
        outcome.is_ok()
    }

    fn follow(&mut self, record: &Record, is_wanted: bool) -> Solved {
        let Record { time, row, action, .. } = *record;
        let changes = self.coefficients.has_changes && self.coefficients.differ_in(row);
        match action {
            Action::Reset => {
                if self.is_watching {
                    self.run_to(time, false)?;
                    self.note_extreme(&self.coefficients.still.clone());
                }
                return self.reset(time, row);
            }
            Action::Observe if !is_wanted && !changes => return Ok(()),
            _ => self.run_to(time, action != Action::ObserveFirst)?,
        }
        if changes {
            self.jump(None, |course| course.load(row))?;
        }
        self.is_watching |= action == Action::Watch;
        if let (Action::Watch, Some(i)) = (action, self.system.window_total) {
            // What came before the window would cost a late one its digits.
            let width = self.state.width();
            self.state.y[i] = 0.0;
            self.state.slopes[i * width..][..width].fill(0.0);
        }
        if let Action::Dose(dose) = action {
            if dose.is_steady && self.is_watching {
                self.note_extreme(&self.coefficients.still.clone());
            }
            self.give(dose, row)?;
        }
        if self.is_watching {
            self.note_extreme(&self.coefficients.still.clone());
        }
        Ok(())
    }

    fn report(&self, count: usize, is_defined: bool, found: &mut State) {
        let (State { time, y, slopes }, width) = (&self.state, self.state.width());
        y[..count].clone_into(&mut found.y);
        slopes[..count * width].clone_into(&mut found.slopes);
        if let Some(best) = self.best.as_ref().filter(|_| is_defined) {
            found.y.extend(&best.y);
            found.slopes.extend(&best.slopes);
        }
        found.y.resize(count + 2, f64::NAN);
        found.slopes.resize((count + 2) * width, f64::NAN);
        if !is_defined {
            found.y.fill(f64::NAN);
        }
        // An observation at the very moment of a lagged dose or of a switch has a kink in the
        // parameters.
        if !is_defined || (self.moving_time - time).abs() <= SAME_TIME * time.abs() {
            found.slopes.fill(f64::NAN);
        }
    }
}
