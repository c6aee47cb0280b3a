//! Who holds and who waits, read from the nodes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::entry::{self, Entry, Library};
use super::layout::{Layout, LockSpec, Marker};
use super::owner::Owner;
use super::queue::{self, Mode};
use crate::text::clip;
use crate::zk::{self, Client, Error, Node, SessionId, Stat, path, time_of};

#[derive(Clone, Debug)]
pub struct Contender {
    pub path: String,
    pub holds: bool,
    pub mode: Mode,
    pub layout: Layout,
    pub library: Option<Library>,
    pub owner: Owner,
    pub queued_at: Timestamp,
    /// When it began to hold, as far as that is known, or else to wait.
    pub since: Timestamp,
    /// Whether it is a reservation, and if that has an end, when.
    pub is_reservation: bool,
    pub expires_at: Option<Timestamp>,
    pub(super) node: String,
    /// The session that owns the node, or that made the reservation.
    pub(super) session: SessionId,
    /// Tells this node from a later one of the same name.
    pub(super) czxid: i64,
    pub(super) mzxid: i64,
}

impl Contender {
    pub(super) fn new(lock: &str, node: String, found: &Node, layout: Layout, mode: Mode) -> Self {
        let ((library, owner), stat) = (identify(&node, &found.data), found.stat);
        let reserver = (stat.ephemeral_owner == 0).then(|| Entry::parse(path::name(&node))?.reserver).flatten();
        let terms = owner.reservation.as_ref().filter(|_| reserver.is_some());
        Self {
            path: lock.into(),
            holds: true,
            mode,
            layout,
            library,
            queued_at: time_of(stat.ctime),
            since: time_of(stat.ctime),
            is_reservation: reserver.is_some(),
            expires_at: terms.and_then(|terms| terms.expires_at(time_of(stat.mtime))),
            owner,
            node,
            session: reserver.unwrap_or(SessionId(stat.ephemeral_owner)),
            czxid: stat.czxid,
            mzxid: stat.mzxid,
        }
    }

    /// Returns the owner of the reservation that it is, or waits to make.
    pub fn reserved_for(&self) -> Option<&str> {
        self.owner.reservation.as_ref().map(|terms| terms.owner.as_str())
    }

    /// Tells whether a node of its name is still this contender's, though it may have become a reservation since.
    pub(super) fn is_at(&self, stat: &Stat) -> bool {
        stat.czxid == self.czxid || entry_of(self).is_some_and(|entry| entry.reserver.is_some())
    }

    /// Has `Client::idle` return when it changes or leaves. False if it has done so already.
    pub fn watch(&self, zk: &mut Client) -> zk::Result<bool> {
        Ok(zk.wait(zk.watch(&self.node))?.is_some_and(|node| node.stat.mzxid == self.mzxid))
    }

    /// Makes an exclusive contender whose node has no number, as the holder of a `single` lock has.
    pub(super) fn unnumbered(lock: &str, node: String, found: &Node) -> Self {
        Self::new(lock, node, found, Layout::Single, Mode::Exclusive)
    }

    /// Tells whether both are the same node.
    pub fn is(&self, other: &Self) -> bool {
        (&self.node, self.czxid) == (&other.node, other.czxid)
    }

    /// Says who it is, as far as its node tells.
    pub fn describe(&self) -> String {
        let client = self.library.map_or("another client".into(), |library| format!("a {library} client"));
        match &self.owner {
            Owner { pid: Some(_), .. } => self.owner.describe(),
            Owner { host: Some(host), .. } => format!("{client} on {host}"),
            Owner { note: Some(note), .. } => format!("{client} ({note})"),
            _ => client,
        }
    }
}

/// Reads a contender's name.
pub(super) fn entry_of(contender: &Contender) -> Option<Entry<'_>> {
    Entry::parse(path::name(&contender.node))
}

/// Works out who made a node, from its name and data: Curator stores an address, and kazoo any text.
fn identify(node: &str, data: &[u8]) -> (Option<Library>, Owner) {
    if let Some(owner) = Owner::parse(data) {
        return (Some(Library::Zklock), owner);
    }
    let text = String::from_utf8_lossy(&data[..data.len().min(1024)]);
    let mut owner = Owner::default();
    if text.parse::<std::net::IpAddr>().is_ok() {
        owner.host = Some(text.into_owned());
    } else if !text.is_empty() {
        owner.note = Some(clip(&text, 200));
    }
    (Entry::parse(path::name(node)).and_then(|entry| entry.library), owner)
}

/// The queues among one directory's children, and the nodes to read in order to describe them.
pub(super) struct Queues<'a> {
    dir: &'a str,
    /// The directory's own queue, and one for each sibling name.
    by_lock: BTreeMap<Option<String>, Vec<Entry<'a>>>,
    markers: Vec<&'a str>,
    /// Children that are not named like lock nodes.
    pub others: Vec<&'a str>,
}

impl<'a> Queues<'a> {
    pub fn new(dir: &'a str, children: &'a [String]) -> Self {
        let mut queues = Self { dir, by_lock: BTreeMap::new(), markers: vec![], others: vec![] };
        for name in children {
            match Entry::parse(name) {
                Some(entry) => {
                    queues.by_lock.entry(entry.sibling_name().map(str::to_lowercase)).or_default().push(entry)
                }
                None if Marker::is_marker(name) => queues.markers.push(name),
                None => queues.others.push(name),
            }
        }
        queues.by_lock.values_mut().for_each(|queue| *queue = entry::in_order(std::mem::take(queue)));
        queues
    }

    /// Keeps only the directory's own queue, or only that of one sibling name.
    pub fn only(mut self, sibling: Option<&str>) -> Self {
        let wanted = sibling.map(str::to_lowercase);
        self.by_lock.retain(|name, _| *name == wanted);
        self
    }

    /// Drops the queues of which no entry is surely a contender, and returns those entries' paths.
    pub fn drop_doubtful(&mut self) -> Vec<String> {
        let own = self.by_lock.get(&None).filter(|queue| queue.iter().all(Entry::is_doubtful));
        let doubtful = own.is_some().then(|| self.by_lock.remove(&None)).flatten().unwrap_or_default();
        doubtful.iter().map(|entry| path::join(self.dir, entry.name)).collect()
    }

    /// Drops the queues that have one of these nodes: without it, a waiter would seem to hold.
    pub fn drop_unreadable(&mut self, unreadable: &BTreeSet<String>) {
        self.by_lock
            .retain(|_, queue| !queue.iter().any(|entry| unreadable.contains(&path::join(self.dir, entry.name))));
    }

    pub fn nodes_to_read(&self) -> Vec<String> {
        let markers = self.markers.iter().copied().filter(|_| self.by_lock.contains_key(&None));
        let names = self.by_lock.values().flatten().map(|entry| entry.name).chain(markers);
        names.map(|name| path::join(self.dir, name)).collect()
    }

    /// Returns the contenders, and the nodes that only looked like one.
    pub fn describe(&self, read: &HashMap<String, Node>) -> (Vec<Contender>, Vec<String>) {
        let (mut contenders, mut non_contenders) = (vec![], vec![]);
        for entries in self.by_lock.values() {
            let mut queue: Vec<Contender> = vec![];
            for entry in entries {
                let node = path::join(self.dir, entry.name);
                let Some(found) = read.get(&node) else { continue };
                if entry.is_contender(&found.stat) {
                    // All spellings of a sibling name are one lock, shown as its holder spelt it.
                    let spelt = entry.sibling_name().map_or(self.dir.into(), |name| path::join(self.dir, name));
                    let lock = queue.first().map_or(&spelt, |first| &first.path);
                    queue.push(Contender::new(lock, node, found, entry.layout, entry.mode));
                } else {
                    non_contenders.push(node);
                }
            }
            let holders = queue::holders(&queue.iter().map(|contender| contender.mode).collect::<Vec<_>>());
            for (position, contender) in queue.iter_mut().enumerate() {
                contender.holds = position < holders;
                if let Some(marker) = read.get(&Marker::Held.path(self.dir, contender.session)) {
                    contender.since = time_of(marker.stat.ctime).max(contender.since);
                }
            }
            contenders.append(&mut queue);
        }
        (contenders, non_contenders)
    }
}

/// Reads the contenders for one path, in whatever layout.
pub fn contenders(zk: &mut Client, lock: &str) -> zk::Result<Vec<Contender>> {
    let (own, beside) = (zk.children(lock), zk.children(path::parent(lock)));
    let mut found = at_path(zk, lock, own)?;
    found.extend(siblings(zk, lock, beside)?);
    Ok(found)
}

/// Reads only the contenders that exclude those of this lock's layout, which takes one listing in place of two.
pub(super) fn contenders_for(zk: &mut Client, lock: &LockSpec) -> zk::Result<Vec<Contender>> {
    if lock.layout.is_sibling() {
        siblings(zk, &lock.path, zk.children(lock.dir()))
    } else {
        at_path(zk, &lock.path, zk.children(&lock.path))
    }
}

/// Reads the contenders for a path in every layout but `sibling`, from its own listing.
fn at_path(zk: &mut Client, lock: &str, listing: zk::Reply<Option<zk::Listing>>) -> zk::Result<Vec<Contender>> {
    Ok(match zk.wait(listing)? {
        Some((_, stat)) if stat.ephemeral_owner != 0 => {
            zk.wait(zk.data(lock))?.iter().map(|node| Contender::unnumbered(lock, lock.into(), node)).collect()
        }
        Some((children, _)) => {
            let queues = Queues::new(lock, &children).only(None);
            let nodes = zk.read_all(queues.nodes_to_read())?;
            let (found, _) = queues.describe(&nodes);
            // All that were listed have gone, but others may have come before they went.
            if found.is_empty() && nodes.len() < queues.nodes_to_read().len() {
                return at_path(zk, lock, zk.children(lock));
            }
            found
        }
        None => vec![],
    })
}

/// Reads the contenders for a path in the `sibling` layout, from the listing of its parent.
pub(super) fn siblings(
    zk: &mut Client,
    lock: &str,
    listing: zk::Reply<Option<zk::Listing>>,
) -> zk::Result<Vec<Contender>> {
    match zk.wait(listing) {
        // Access often starts at the lock's own root.
        Ok(None) | Err(Error::Denied(_)) => Ok(vec![]),
        Ok(Some((children, _))) => {
            let queues = Queues::new(path::parent(lock), &children).only(Some(path::name(lock)));
            Ok(queues.describe(&zk.read_all(queues.nodes_to_read())?).0)
        }
        Err(error) => Err(error),
    }
}

/// Finds a session's nodes for one lock, in order, or the reservation that they have become.
pub(super) fn nodes_of(zk: &mut Client, lock: &LockSpec, owner: SessionId) -> zk::Result<Vec<String>> {
    let prefixes = lock.nodes(owner);
    let mut candidates = vec![lock.path.clone()];
    if lock.layout.has_queue() {
        let children = zk::names(zk.wait(zk.children(lock.dir()))?);
        candidates = children.iter().map(|name| path::join(lock.dir(), name)).collect();
        let numbered =
            |node: &str, prefix: &String| node.strip_prefix(prefix).is_some_and(|rest| rest.parse::<i64>().is_ok());
        candidates.retain(|node| prefixes.iter().any(|prefix| numbered(node, prefix)));
    }
    let stats = zk.wait_all(candidates.iter().map(|node| zk.stat(node)).collect())?;
    let is_owned = |(_, stat): &(String, Option<zk::Stat>)| {
        stat.is_some_and(|stat| lock.reserves || stat.ephemeral_owner == owner.0)
    };
    let mut nodes: Vec<_> = candidates.into_iter().zip(stats).filter(is_owned).map(|(node, _)| node).collect();
    nodes.sort_by_key(|node| Entry::parse(path::name(node)).map(|entry| entry.sequence));
    Ok(nodes)
}
