//! Switches for the benchmark that shows what each heuristic buys. Users have none.

use std::cell::Cell;

macro_rules! heuristics {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Heuristic { $($name),* }

        impl Heuristic {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

heuristics! {
    Asymptotes FarRestarts Scatter Rounds Copies Reflections Images ParameterSurveys QuantitySurveys
    Sample RangeEnds Probes LowerOptima BoundRestarts SampleRestarts EndScans EndTraverses
    TopTraverses CurveScans CurveNeighbours Humps Extremes Consistency OtherSheets Dips DefinedPoints
    GeometricPredictor Interpolation ChordSteps Extensions GeometricSteps QuantisationTest
    CautiousSteps QuantitySteps ResizedSteps EdgeSimplex FarFits FlatDirections
}

thread_local! {
    static OFF: Cell<Option<Heuristic>> = const { Cell::new(None) };
}

impl Heuristic {
    pub(crate) fn is_on(self) -> bool {
        OFF.get() != Some(self)
    }

    /// Switches one off on this thread, and all the others on.
    pub fn switch_off(which: Option<Self>) {
        OFF.set(which);
    }
}
