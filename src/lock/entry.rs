//! Reading the names of a directory's children: ours in each layout, and those of other libraries.

use super::layout::{self, Layout, LockSpec, RESERVATION_PREFIX, SHARED_CODE, SIBLING_MARK};
use super::queue::Mode;
use crate::zk::{SessionId, Stat, path};

/// The code that made a contender's node.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Library {
    Zklock,
    Curator,
    Kazoo,
}

/// A child whose name is a contender's.
#[derive(Clone, Debug)]
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub sequence: i64,
    pub mode: Mode,
    pub layout: Layout,
    pub library: Option<Library>,
    /// The session that queued it, if it is a reservation or a run that waits to make one.
    pub reserver: Option<SessionId>,
    /// The sequence number of the first of a zklock's three nodes, if this is one of them.
    pub first_number: Option<i64>,
    /// The name up to its library's mark.
    stem: &'a str,
}

impl<'a> Entry<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        use {Layout::*, Mode::*};
        const MARKS: [(&str, Layout, Mode); 7] = [
            ("lock-", Universal, Exclusive),
            ("__WRIT__", Universal, Exclusive),
            ("__lock__", Universal, Exclusive),
            ("__READ__", Universal, Shared),
            ("__rlock__", Universal, Shared),
            (SIBLING_MARK, Sibling, Exclusive),
            ("lock_", Sequence, Exclusive),
        ];
        let (prefix, digits) = name.split_at_checked(name.len().checked_sub(10)?)?;
        let sequence = digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())??;
        let marked = MARKS.iter().find_map(|&(mark, layout, mode)| Some((prefix.strip_suffix(mark)?, layout, mode)));
        // The recipe that ships with ZooKeeper: x-<session>-N.
        let recipe = || (prefix.starts_with("x-") && prefix.ends_with('-')).then_some((prefix, Universal, Exclusive));
        let (stem, layout, mut mode) = marked.or_else(recipe)?;

        let mut entry = Self { name, sequence, mode, layout, library: None, reserver: None, first_number: None, stem };
        if layout == Universal {
            entry.stem = stem.strip_suffix('-').unwrap_or(stem);
            let reserved = parse_reservation(entry.stem);
            if let Some(marked_mode) = reserved.map(|(mode, _)| mode).or_else(|| own_mode(entry.stem)) {
                let position = layout::marks(marked_mode).iter().position(|mark| prefix.ends_with(mark));
                entry.first_number = position.map(|position| sequence - position as i64);
                entry.reserver = reserved.map(|(_, session)| session);
                (entry.library, mode) = (Some(Library::Zklock), marked_mode);
            } else if stem.starts_with("_c_") && stem.len() == 40 {
                entry.library = Some(Library::Curator);
            } else if stem.len() == 32 && is_hex(stem) && prefix.ends_with("lock__") {
                entry.library = Some(Library::Kazoo);
            }
        }
        Some(Self { mode, ..entry })
    }

    /// Returns the lock's name, if the node lies beside its lock.
    pub fn sibling_name(&self) -> Option<&'a str> {
        (self.layout == Layout::Sibling).then_some(self.stem)
    }

    /// Tells whether the mark is only the end of a word, as in `block-`. Beside other contenders it is still waited
    /// for.
    pub fn is_doubtful(&self) -> bool {
        let before_mark =
            ["lock-", "lock_"].iter().find_map(|mark| self.name[..self.name.len() - 10].strip_suffix(mark));
        before_mark.is_some_and(|before| before.ends_with(char::is_alphabetic))
    }

    /// Tells whether the node is what its name says. A persistent one is a parent or plain data, unless it is kazoo's
    /// or a reservation.
    pub fn is_contender(&self, stat: &Stat) -> bool {
        stat.ephemeral_owner != 0 || self.library == Some(Library::Kazoo) || self.reserver.is_some()
    }

    /// Tells whether both stand for one place in the queue: nodes of one zklock, or of a reservation and a run inside
    /// it.
    pub fn is_twin(&self, other: &Entry) -> bool {
        let has_same_numbers = self.first_number.is_some() && self.first_number == other.first_number;
        self.library == Some(Library::Zklock) && (self.stem == other.stem || has_same_numbers)
    }

    /// Returns the paths of all the nodes of the reservation that this is one of.
    pub fn reservation_nodes(&self, lock: &str) -> Vec<String> {
        let numbered = layout::marks(self.mode).into_iter().zip(self.first_number.unwrap_or_default()..);
        numbered.map(|(mark, number)| format!("{lock}/{}{mark}{number:010}", self.stem)).collect()
    }
}

/// Reads the mode and the session in the start of a reservation's name.
fn parse_reservation(stem: &str) -> Option<(Mode, SessionId)> {
    let (code, session) =
        stem.strip_prefix(RESERVATION_PREFIX).filter(|rest| rest.len() == 19 && is_hex(rest))?.split_at(3);
    let mode = match u32::from_str_radix(code, 16).ok()? {
        0 => Mode::Exclusive,
        SHARED_CODE => Mode::Shared,
        limit => Mode::Limited(limit),
    };
    Some((mode, SessionId(u64::from_str_radix(session, 16).ok()? as i64)))
}

/// Reads the mode in `z<session>`, `z<session>s` or `z<session>n<limit>`.
fn own_mode(stem: &str) -> Option<Mode> {
    let rest = stem.strip_prefix('z')?;
    let (session, mark) = rest.split_at(rest.bytes().take_while(u8::is_ascii_hexdigit).count());
    match mark {
        _ if session.len() < 8 => None,
        "" => Some(Mode::Exclusive),
        "s" => Some(Mode::Shared),
        _ => mark.strip_prefix('n')?.parse().ok().filter(|&limit| limit > 0).map(Mode::Limited),
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Sorts entries by arrival, with a zklock's three nodes as one entry that lasts while any of them does.
/// A reservation stands for the runs inside it.
pub(super) fn in_order(mut entries: Vec<Entry>) -> Vec<Entry> {
    // Curator gives a writer's own read lock the writer's number.
    entries.sort_unstable_by_key(|entry| (entry.sequence, entry.mode, entry.reserver.is_none()));
    entries.dedup_by(|later, earlier| later.is_twin(earlier));
    entries
}

/// Returns the contenders for one lock among the children of its directory, in order.
pub(super) fn queue_of<'a>(lock: &LockSpec, children: impl IntoIterator<Item = &'a String>) -> Vec<Entry<'a>> {
    let own_name = lock.layout.is_sibling().then(|| path::name(&lock.path).to_lowercase());
    let is_for_lock =
        |entry: &Entry| lock.layout.has_queue() && entry.sibling_name().map(str::to_lowercase) == own_name;
    in_order(children.into_iter().filter_map(|name| Entry::parse(name)).filter(is_for_lock).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::lock::layout::Marker;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn our_nodes_read_back_as_one_entry(session in (1i64 << 32).., limit in 1..1000u32, first in 0..2_000_000_000i64) {
            for mode in [Mode::Exclusive, Mode::Shared, Mode::Limited(limit)] {
                let (lock, session) = (LockSpec::new("/a", Layout::Universal, mode).unwrap(), SessionId(session));
                let numbered = lock.nodes(session).into_iter().zip(first..);
                let mut names: Vec<_> = numbered.map(|(node, n)| format!("{}{n:010}", path::name(&node))).collect();
                names.extend([Marker::Stop.name(session), Marker::Held.name(session)]);
                names.reverse();
                let queue: Vec<_> = queue_of(&lock, &names).iter().map(|entry| (entry.sequence, entry.mode)).collect();
                prop_assert_eq!(queue, [(first, mode)]);
            }
        }

        #[test]
        fn a_reservation_and_its_runs_are_one_entry(sessions: [i64; 3], limit in 1..=1000u32, first in 0..2_000_000_000i64) {
            for mode in [Mode::Exclusive, Mode::Shared, Mode::Limited(limit)] {
                let lock = LockSpec::new("/a", Layout::Universal, mode).unwrap();
                let numbered = |lock: &LockSpec, session: i64| -> Vec<String> {
                    let nodes = lock.nodes(SessionId(session | 1 << 32)).into_iter().zip(first..);
                    nodes.map(|(node, n)| format!("{node}{n:010}")).collect()
                };
                let reserved = numbered(&LockSpec { reserves: true, ..lock.clone() }, sessions[0]);
                let nodes = [numbered(&lock, sessions[1]), reserved.clone(), numbered(&lock, sessions[2])].concat();
                let names: Vec<_> = nodes.iter().map(|node| path::name(node).to_owned()).collect();
                let [entry] = &queue_of(&lock, &names)[..] else { panic!("{names:?}") };
                prop_assert_eq!((entry.mode, entry.reserver), (mode, Some(SessionId(sessions[0] | 1 << 32))));
                prop_assert_eq!(entry.reservation_nodes("/a"), reserved);
            }
        }

        #[test]
        fn a_name_without_a_sequence_number_is_no_contender(name in "\\PC{0,20}[^0-9]\\PC{0,9}") {
            prop_assert!(Entry::parse(&name).is_none());
        }
    }
}
