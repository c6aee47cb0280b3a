//! Deleting nodes that are not our own, without ever hitting a later node of the same name.
//!
//! A delete can be delayed for any time, and a directory that is made anew hands out the same names
//! and versions again. So we first put an ephemeral node of our own into the directory, and delete it
//! in the same transaction. While that pin exists, the directory is still the one that we looked at.

use super::adapter::Op;
use super::client::Client;
use super::error::{Error, Result, ignore_conflict};
use super::path;

/// Ends a pin's name. Lock libraries sort such a name last or ignore it.
pub const PIN_SUFFIX: &str = ".pin__9999999999";

impl Client<'_> {
    pub fn pin_name(&self) -> String {
        format!("z{}{PIN_SUFFIX}", self.id())
    }

    /// Pins `dir`, has `plan` look at it, and commits the operations that `plan` returns. It starts again if their
    /// nodes have changed since. Returns whether anything was deleted, or may have been where a reply was lost.
    pub fn commit_pinned(&mut self, dir: &str, mut plan: impl FnMut(&mut Self) -> Result<Vec<Op>>) -> Result<bool> {
        let pin = path::join(dir, &self.pin_name());
        let mut may_have_deleted = false;
        self.retry(|zk| {
            loop {
                match zk.commit(vec![Op::ephemeral(pin.clone(), vec![])]) {
                    Ok(_) | Err(Error::Exists(_)) => {}
                    Err(Error::NoNode(_)) => return Ok(may_have_deleted),
                    Err(error) => return Err(error),
                }
                let ops = plan(zk)?;
                let deletes_any = !ops.is_empty();
                let committed = zk.commit([vec![Op::delete(pin.clone())], ops].concat());
                may_have_deleted |= deletes_any && matches!(committed, Ok(_) | Err(Error::Disconnected));
                if ignore_conflict(committed)?.is_some() {
                    return Ok(may_have_deleted);
                }
            }
        })
    }
}
