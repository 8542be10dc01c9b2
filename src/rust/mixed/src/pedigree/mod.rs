//! Sorting, inbreeding, the relationship matrix and its inverse.
