//! Keeping the number of slot records bounded.

use jiff::{SignedDuration, Timestamp};

use super::record::{self, Outcome, Record};
use crate::zk::{self, Client, Listing, Op, Reply, path};

const KEPT_SLOTS: usize = 100;
/// Longer than clocks may disagree, so that no host finds a slot free that has already run.
pub const KEPT_FOR: SignedDuration = SignedDuration::from_mins(30);

/// Deletes the slots beyond the newest, but never a recent one, the last success, a run under way,
/// our own, or a record that this version cannot read. It does not wait for the deletions.
pub fn old_slots(
    zk: &mut Client,
    own_record: &str,
    own_outcome: Outcome,
    listing: Reply<Option<Listing>>,
    server_time: Timestamp,
) -> zk::Result<()> {
    let is_old = |time: Timestamp| server_time.duration_since(time) > KEPT_FOR;
    let mut names = zk::names(zk.wait(listing)?);
    names.retain(|name| record::is_slot(name));
    names.sort_unstable();
    names.truncate(names.len().saturating_sub(KEPT_SLOTS));
    // Short slots are many, and their names show which need not be read.
    names.retain(|name| name.parse().ok().is_none_or(is_old) && name != path::name(own_record));

    let paths: Vec<_> = names.iter().map(|name| path::join(path::parent(own_record), name)).collect();
    let nodes = zk.retry(|zk| zk.read_all(paths.clone()))?.into_iter();
    let mut old: Vec<_> = nodes.filter_map(|(path, node)| Some((path, Record::read(&node)?, node.stat))).collect();
    old.retain(|(_, record, stat)| stat.num_children == 0 && record.slot_ends_at.is_some_and(is_old));

    let successes = old.iter().filter(|(_, record, _)| record.success().is_some());
    let last_success = successes.map(|(.., stat)| stat.mzxid).max().filter(|_| own_outcome != Outcome::Succeeded);
    for (path, _, stat) in old.into_iter().filter(|(.., stat)| Some(stat.mzxid) != last_success) {
        zk.write(vec![Op::Delete { path, version: Some(stat.version) }]);
    }
    Ok(())
}
