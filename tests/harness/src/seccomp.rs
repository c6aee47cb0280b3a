//! A host that refuses one system call.

use crate::{Launch, Scene};

/// Builds `./refuse` in the scene, which runs its arguments with `call`, such as `SYS_pidfd_open`, failing.
pub fn build_call_refuser(scene: &Scene, call: &str) {
    scene.write("refuse.c", include_str!("refuse_call.c"));
    scene.shell(&format!("cc -DCALL={call} -o refuse refuse.c")).finish().exits(0);
}
