//! What happens to a subject, record by record.

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Bolus,
    /// An infusion at this rate, whose length follows from the amount that is available.
    Rate(f64),
    /// One of this length, whose rate does.
    Duration(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Dose {
    pub state: usize,
    pub amount: f64,
    pub input: Input,
    pub interval: f64,
    /// How many more follow at that interval.
    pub additional: u32,
    /// Whether the same dose has been given for ever. Without an interval or an amount it is an
    /// endless infusion, or nothing at all, and stops here.
    pub is_steady: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// The record only brings its row's covariates, and may be asked for its states.
    Observe,
    /// The same, before any doses that earlier records have left for this time.
    ObserveFirst,
    Dose(Dose),
    /// The states take their initial values, and the doses to come are dropped.
    Reset,
    /// A window begins: the search for an extreme, or else the total in the last state.
    Watch,
}

#[derive(Clone, Copy)]
pub struct Record {
    /// It may be infinite, for the state that is reached in the end.
    pub time: f64,
    pub row: usize,
    pub action: Action,
    /// Whether it is a subject's first.
    pub is_first: bool,
}
