//! The promise under faults.
