//! Gaussian likelihoods with any number of (co)variance components.
