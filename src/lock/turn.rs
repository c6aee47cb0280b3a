//! A place in the queue of each lock, and whether its turn has come.

use super::blocked::Blocked;
use super::blockers::{Blockers, FindResult};
use super::hold::{self, Hold};
use super::inside::{self, Inside};
use super::layout::LockSpec;
use super::loss::Loss;
use super::nesting::LockRequest;
use crate::clock::Moment;
use crate::zk::{self, Client, Error, Listing, Reply, path};

pub enum Turn {
    Ours(Hold),
    Blocked(Blocked),
    /// We were asked to stop while holding some of the locks, or the reservation that we are inside has ended.
    Lost(Loss),
}

/// Our nodes in one session.
pub struct Queued {
    locks: Vec<LockSpec>,
    /// The paths of our nodes, lock by lock.
    pub(super) nodes: Vec<Vec<String>>,
    inside: Vec<Inside>,
    since: Moment,
    /// The listings that were asked for together with the create.
    first_listings: Option<Vec<Reply<Option<Listing>>>>,
    /// Each directory's `czxid`, once it has been listed. Sequence numbers start again in one that is made anew.
    dirs: Option<Vec<i64>>,
    blockers: Blockers,
}

impl Queued {
    pub(super) fn new(
        request: &LockRequest,
        nodes: Vec<Vec<String>>,
        first_listings: Option<Vec<Reply<Option<Listing>>>>,
    ) -> Self {
        step!("queued as {}", nodes.concat().join(" "));
        Self {
            locks: request.locks.clone(),
            nodes,
            inside: request.inside.clone(),
            since: Moment::now(),
            first_listings,
            dirs: None,
            blockers: <_>::default(),
        }
    }

    pub(super) fn list(zk: &Client, locks: &[LockSpec]) -> Vec<Reply<Option<Listing>>> {
        locks.iter().map(|lock| zk.children(lock.dir())).collect()
    }

    /// Has the next `check_turn` list the queues, so that what it says of those ahead is current.
    pub fn forget_blockers(&mut self) {
        self.blockers.forget();
    }

    /// Sees whether all the locks are ours, and if not, watches whoever is in the way.
    pub fn check_turn(&mut self, zk: &mut Client) -> zk::Result<Turn> {
        if let Some(end) = inside::watch_all(zk, &mut self.inside)? {
            return Ok(Turn::Lost(end));
        }
        let mut blocked = self.blockers.recheck(zk)?;
        while blocked.is_none() {
            let listings = self.read_listings(zk)?;
            match self.blockers.find(zk, &self.locks, &self.nodes, &listings)? {
                FindResult::ListAgain => {}
                FindResult::Blocked(found) => blocked = Some(found),
                FindResult::Clear => {
                    // The last change to these directories came after every earlier holder's listing.
                    let token = listings.iter().map(|(_, stat)| stat.pzxid).max().unwrap_or_default();
                    let mut nodes = self.nodes.concat();
                    nodes.extend(self.inside.iter().flat_map(|inside| inside.nodes(zk)));
                    return Ok(Turn::Ours(Hold::new(
                        self.locks.clone(),
                        nodes,
                        self.inside.clone(),
                        token,
                        self.since,
                    )));
                }
            }
        }
        // With several paths we may hold some already, and can be asked to give them up.
        let loss = if self.locks.len() > 1 { hold::watch_for_break(zk, &self.locks)? } else { None };
        let mut blocked = blocked.expect("the loop ends only when blocked");
        blocked.check_at = blocked.check_at.min(inside::first_end(&self.inside));
        Ok(loss.map_or(Turn::Blocked(blocked), Turn::Lost))
    }

    /// Lists each lock's directory, and fails with `Evicted` unless all our nodes are in it.
    fn read_listings(&mut self, zk: &mut Client) -> zk::Result<Vec<Listing>> {
        let replies = self.first_listings.take().unwrap_or_else(|| Self::list(zk, &self.locks));
        let listings: Vec<_> = zk.wait_all(replies)?.into_iter().collect::<Option<_>>().ok_or(Error::Evicted)?;
        let dirs: Vec<_> = listings.iter().map(|(_, stat)| stat.czxid).collect();
        let are_listed = |(nodes, (names, _)): (&Vec<String>, &Listing)| {
            nodes.iter().all(|node| names.iter().any(|name| name == path::name(node)))
        };
        let is_intact =
            *self.dirs.get_or_insert(dirs.clone()) == dirs && self.nodes.iter().zip(&listings).all(are_listed);
        if is_intact { Ok(listings) } else { Err(Error::Evicted) }
    }
}
