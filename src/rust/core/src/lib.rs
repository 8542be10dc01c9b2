//! Constrained optimisation and the profiler.
