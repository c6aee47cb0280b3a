//! The name of the user that zklock runs as.

use std::time::Duration;

use nix::unistd::{Uid, User};

use crate::background;
use crate::zk::{self, Policy};

/// How long a directory service may take to answer.
pub const LOOKUP_TIME: Duration = Duration::from_secs(2);

/// Finds the user's name. It gives the number instead if there is no name, or none within `time`.
pub fn name(policy: &Policy, time: Duration) -> zk::Result<String> {
    let uid = Uid::effective();
    // The C library may ask a directory service, which can hang. Most users need no thread for that.
    let (number, passwd) = (uid.to_string(), std::fs::read_to_string("/etc/passwd").unwrap_or_default());
    if let Some(line) = passwd.lines().find(|line| !line.starts_with('#') && line.split(':').nth(2) == Some(&number)) {
        return Ok(line.split(':').next().unwrap_or_default().into());
    }
    let Ok(lookup) = background::start(move || User::from_uid(uid).ok().flatten()) else { return Ok(number) };
    Ok(policy.wait_for(lookup, time)?.flatten().map_or(number, |user| user.name))
}
