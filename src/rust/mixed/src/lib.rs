//! Pedigrees and Gaussian mixed-model likelihoods.
