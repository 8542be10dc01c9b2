//! Models with one relationship matrix, whose costly work depends on a single ratio.
