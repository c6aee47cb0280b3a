//! Reservations: `acquire`, `release`, `status` and `run --owner`.

mod basics;
mod expiry;
mod faults;
mod inside;
mod neighbours;
mod pausing;
mod recipes;
mod saying_why;

use harness::{Launch, Outcome, Scene};

/// Reserves the scene's lock for the owner `a`, unless the options name another.
#[track_caller]
pub fn reserve(scene: &Scene, options: &str) {
    scene.zklock(&format!("acquire $LOCK {options}")).env("ZKLOCK_OWNER", "a").finish().exits(0).quietly();
}

pub fn release(scene: &Scene, owner: &str) -> Outcome {
    scene.zklock(&format!("release $LOCK --owner {owner}")).finish()
}

#[track_caller]
fn is_free(scene: &Scene) -> bool {
    let outcome = scene.zklock("status $LOCK").finish().quietly();
    outcome.status.success() || outcome.exits(1).status.success()
}
