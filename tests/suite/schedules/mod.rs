//! Once per firing.
