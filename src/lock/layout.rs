//! The names of nodes: ours in each layout, and those of other libraries.

use serde::{Deserialize, Serialize};

use super::Mode;
use crate::zk::{SessionId, path};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Layout {
    /// Children that Curator, kazoo and ZooKeeper's recipe all wait for
    Universal,
    /// A child PATH/lock_N
    Sequence,
    /// A node PATH_lock_N beside PATH
    Sibling,
    /// The ephemeral node PATH itself, with no queue
    Single,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::Universal => "universal",
            Self::Sequence => "sequence",
            Self::Sibling => "sibling",
            Self::Single => "single",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Zklock,
    Curator,
    Kazoo,
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zklock => "zklock",
            Self::Curator => "curator",
            Self::Kazoo => "kazoo",
        }
    }
}

/// One lock as one contender takes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub path: String,
    pub layout: Layout,
    pub mode: Mode,
}

const SIBLING_MARK: &str = "_lock_";
const MARKER_END: &str = "__9999999999";

impl Place {
    pub fn new(path: &str, layout: Layout, mode: Mode) -> Result<Self, String> {
        if mode != Mode::Exclusive && layout != Layout::Universal {
            return Err(format!("--layout {} has no way to mark --shared or --limit", layout.name()));
        } else if layout == Layout::Sibling && format!("{}_", path::name(path).to_lowercase()).contains(SIBLING_MARK) {
            return Err(format!(
                "with --layout sibling, a name may not contain {SIBLING_MARK} or end in _lock: {path}"
            ));
        }
        Ok(Self { path: path.into(), layout, mode })
    }

    /// Equal for two places that are one lock.
    pub fn key(&self) -> String {
        match self.layout {
            Layout::Sibling => path::join(self.dir(), &path::name(&self.path).to_lowercase()),
            _ => self.path.clone(),
        }
    }

    /// Where the nodes go.
    pub fn dir(&self) -> &str {
        match self.layout {
            Layout::Universal | Layout::Sequence => &self.path,
            Layout::Sibling | Layout::Single => path::parent(&self.path),
        }
    }

    /// The paths to create; ZooKeeper adds a sequence number to each, except in `single`.
    pub(super) fn nodes(&self, session: SessionId) -> Vec<String> {
        let (mark, curator, kazoo) = match self.mode {
            Mode::Exclusive => (String::new(), "__WRIT__", "__lock__"),
            Mode::Shared => ("s".into(), "__READ__", "__rlock__"),
            Mode::Limited(limit) => (format!("n{limit}"), "__WRIT__", "__lock__"),
        };
        match self.layout {
            Layout::Universal => {
                ["-lock-", curator, kazoo].map(|end| format!("{}/z{session}{mark}{end}", self.path)).into()
            }
            Layout::Sequence => vec![format!("{}/lock_", self.path)],
            Layout::Sibling => vec![format!("{}{SIBLING_MARK}", self.path)],
            Layout::Single => vec![self.path.clone()],
        }
    }

    /// The contenders for this lock among the children of `dir`.
    pub(super) fn queue<'a>(&self, children: impl IntoIterator<Item = &'a String>) -> Vec<Entry<'a>> {
        let own_name = path::name(&self.path).to_lowercase();
        let is_for_this_lock = |entry: &Entry| match (self.layout, entry.sibling_name()) {
            (Layout::Single, _) => false,
            (Layout::Sibling, name) => name.is_some_and(|name| name.to_lowercase() == own_name),
            (_, name) => name.is_none(),
        };
        in_order(children.into_iter().filter_map(|name| Entry::parse(name)).filter(is_for_this_lock).collect())
    }
}

/// Ephemeral nodes beside a session's lock nodes. Other libraries sort these names last or ignore them.
#[derive(Clone, Copy)]
pub(super) enum Marker {
    /// Someone asks that session to stop its job.
    Stop,
    /// Dates a hold that began long after its queueing. As no later holder has this name, it also
    /// witnesses that a node with a reusable name is still that session's.
    Held,
}

impl Marker {
    pub fn name(self, session: SessionId) -> String {
        let word = match self {
            Self::Stop => "stop",
            Self::Held => "held",
        };
        format!("z{session}.{word}{MARKER_END}")
    }

    pub fn is_one(name: &str) -> bool {
        name.starts_with('z') && name.ends_with(MARKER_END)
    }

    pub fn path(self, dir: &str, session: SessionId) -> String {
        path::join(dir, &self.name(session))
    }
}

/// A child whose name is a contender's.
#[derive(Clone, Debug)]
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub sequence: i64,
    pub mode: Mode,
    pub layout: Layout,
    pub client: Option<Client>,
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

        let mut entry = Self { name, sequence, mode, layout, client: None, stem };
        if layout == Universal {
            entry.stem = stem.strip_suffix('-').unwrap_or(stem);
            if let Some(marked_mode) = own_mode(entry.stem) {
                (entry.client, mode) = (Some(Client::Zklock), marked_mode);
            } else if stem.starts_with("_c_") && stem.len() == 40 {
                entry.client = Some(Client::Curator);
            } else if stem.len() == 32 && is_hex(stem) && prefix.ends_with("lock__") {
                entry.client = Some(Client::Kazoo);
            }
        }
        Some(Self { mode, ..entry })
    }

    pub fn sibling_name(&self) -> Option<&'a str> {
        (self.layout == Layout::Sibling).then_some(self.stem)
    }

    /// A persistent node is another lock's parent or plain data, but kazoo's may be persistent.
    pub fn is_contender(&self, stat: &crate::zk::Stat) -> bool {
        stat.ephemeral_owner != 0 || self.client == Some(Client::Kazoo)
    }

    /// Whether both are nodes of one zklock.
    pub fn is_twin(&self, other: &Entry) -> bool {
        self.client == Some(Client::Zklock) && self.stem == other.stem
    }
}

/// The mode in `z<session>`, `z<session>s` or `z<session>n<limit>`.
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

/// First come first, with a zklock's three nodes as one entry that lasts while any of them does.
pub(super) fn in_order(mut entries: Vec<Entry>) -> Vec<Entry> {
    // Curator gives a writer's own read lock the writer's number.
    entries.sort_unstable_by_key(|entry| (entry.sequence, entry.mode));
    entries.dedup_by(|later, earlier| later.is_twin(earlier));
    entries
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn our_nodes_read_back_as_one_entry(session in (1i64 << 32).., limit in 1..1000u32, first in 0..2_000_000_000i64) {
            for mode in [Mode::Exclusive, Mode::Shared, Mode::Limited(limit)] {
                let (place, session) = (Place::new("/a", Layout::Universal, mode).unwrap(), SessionId(session));
                let numbered = place.nodes(session).into_iter().zip(first..);
                let mut names: Vec<_> = numbered.map(|(node, n)| format!("{}{n:010}", path::name(&node))).collect();
                names.extend([Marker::Stop.name(session), Marker::Held.name(session)]);
                names.reverse();
                let queue: Vec<_> = place.queue(&names).iter().map(|entry| (entry.sequence, entry.mode)).collect();
                prop_assert_eq!(queue, [(first, mode)]);
            }
        }

        #[test]
        fn a_name_without_a_sequence_number_is_no_contender(name in "\\PC{0,20}[^0-9]\\PC{0,9}") {
            prop_assert!(Entry::parse(&name).is_none());
        }
    }
}
