//! Kinds of lock, layouts and other libraries.

mod crowds;
mod cycles;
mod every_kind;
pub mod foreign;
mod hand_written;
pub mod libraries;
mod names;
mod nesting;
mod nesting_is_checked;
mod other_layouts;
pub mod recipes;
mod release_cost;
mod semaphore;
mod several_paths;
mod shared;
pub mod stage;
mod tokens;
