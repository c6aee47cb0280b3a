//! The released zklock 0.1.0 beside this one, as in a fleet that is partly upgraded.
//!
//! Run these with `scripts/test --test suite upgrade:: -- --ignored`. The first run builds 0.1.0 from git.
//!
//! To add a test, write a function of two fleets and name it in its file's `in_both_orders!`. The fleets share
//! a lock path, a directory and a clock, and differ only in their zklock. For a feature that 0.1.0 lacks, write
//! one ignored test that calls [`old_and_new`].

/// Makes two tests of each function: one in which 0.1.0 is its first argument, and one in which it is its second.
macro_rules! in_both_orders {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "builds 0.1.0: scripts/test --test suite upgrade:: -- --ignored"]
            fn old_first() {
                let (old, new) = crate::upgrade::old_and_new();
                super::$test(&old, &new);
            }

            #[test]
            #[ignore = "builds 0.1.0: scripts/test --test suite upgrade:: -- --ignored"]
            fn new_first() {
                let (old, new) = crate::upgrade::old_and_new();
                super::$test(&new, &old);
            }
        }
    )*};
}

mod locks;
mod records;
mod reservations;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use harness::tool;

use crate::schedules::fleet::Fleet;

static RELEASED: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch-tools")).arg("zklock-0.1.0").status();
    assert!(build.unwrap().success(), "cannot build zklock 0.1.0");
    tool("zklock-0.1.0/zklock")
});

/// Makes a fleet of 0.1.0 and a fleet of this build, on one lock.
fn old_and_new() -> (Fleet, Fleet) {
    let (released, new) = (RELEASED.clone(), Fleet::new());
    (new.with_binary(released), new)
}
