//! Keeping the number of slot records bounded.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::record::{self, Record};
use super::run::Outcome;
use crate::zk::{self, Client, Op, path};

pub const KEPT_SLOTS: usize = 100;
/// The least time that an ended slot is kept. Clocks may disagree by less, so no host finds a spent slot free.
pub const KEPT_FOR: SignedDuration = SignedDuration::from_mins(30);
/// A host in a zone far to the west comes to a wall clock time over a day after one far to the east.
const WALL_TIME_KEPT_FOR: SignedDuration = SignedDuration::from_hours(48);

/// Deletes the slots beyond the newest, but never a recent one, the last success, a run under way,
/// our own, or a record that this version cannot read. It does not wait for the deletions.
pub fn old_slots(
    zk: &mut Client,
    own_record: &str,
    own_outcome: Outcome,
    names: Vec<String>,
    server_time: Timestamp,
) -> zk::Result<()> {
    let is_old = |time: Timestamp| server_time.duration_since(time) > KEPT_FOR;
    let mut names = record::slots_in_order(names);
    names.truncate(names.len().saturating_sub(KEPT_SLOTS));
    // Short slots are many, and their names show which need not be read.
    names.retain(|name| name.parse().ok().is_none_or(is_old) && name != path::name(own_record));
    let as_utc = |name: &String| Offset::UTC.to_timestamp(name.parse::<DateTime>().ok()?).ok();
    names.retain(|name| as_utc(name).is_none_or(|time| server_time.duration_since(time) > WALL_TIME_KEPT_FOR));

    let paths: Vec<_> = names.iter().map(|name| path::join(path::parent(own_record), name)).collect();
    let nodes = zk.retry(|zk| zk.read_all(paths.clone()))?.into_iter();
    let mut old: Vec<_> = nodes.filter_map(|(path, node)| Some((path, Record::read(&node)?, node.stat))).collect();
    old.retain(|(_, record, stat)| stat.num_children == 0 && record.slot_ends_at.is_some_and(is_old));

    let successes = old.iter().filter(|(_, record, _)| record.last_success_at().is_some());
    let last_success = successes.map(|(.., stat)| stat.mzxid).max().filter(|_| own_outcome != Outcome::Succeeded);
    for (path, _, stat) in old.into_iter().filter(|(.., stat)| Some(stat.mzxid) != last_success) {
        zk.write(vec![Op::Delete { path, version: Some(stat.version) }]);
    }
    Ok(())
}
