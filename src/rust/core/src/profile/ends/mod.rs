//! Finds the end of a branch on one side, and its status.

mod crossing;
mod find;
mod status;
mod trail;
mod walk;
