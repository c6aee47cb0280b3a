//! One session, with one id for life, and the heartbeats that earn its lease.

use std::task::Context;

use super::adapter::{Reply, SessionId};
use super::error::Result;
use super::link::Link;
use super::policy::Progress;
use crate::clock::Moment;
use crate::lease::{Beat, Lease, Pace};

/// A session and its lease. Dropping it leaves its nodes until it expires: only closing it releases anything.
pub struct Session {
    pub id: SessionId,
    pub lease: Lease,
    pub link: Link,
    /// How often to send a heartbeat. With None, there is only one after each broken connection.
    pub pace: Option<Pace>,
    pub is_closing: bool,
    heartbeat: Option<Heartbeat>,
    /// The connection whose watches `take_changes` last reported on.
    watches_epoch: u64,
}

/// A heartbeat that is under way.
struct Heartbeat {
    sent: Moment,
    connection_epoch: u64,
    reply: Reply<()>,
}

impl Session {
    pub fn new(id: SessionId, lease: Lease, link: Link) -> Self {
        Self { id, lease, link, pace: None, is_closing: false, heartbeat: None, watches_epoch: 0 }
    }

    /// Tells whether watched nodes may have changed since the last call. Watches do not outlive their connection,
    /// so that is also so once a broken one has been replaced.
    pub fn take_changes(&mut self) -> bool {
        let epoch = self.link.connection_epoch;
        let is_replaced =
            self.link.outage_since.is_none() && std::mem::replace(&mut self.watches_epoch, epoch) != epoch;
        self.link.requests().take_fired_watches() || is_replaced
    }

    /// Does all that keeps the session alive and needs no waiting, and returns when there will be more.
    pub fn poll(&mut self, cx: &mut Context, yields_to_holders: bool) -> Result<Moment> {
        loop {
            let connection = match self.link.poll(cx, yields_to_holders)? {
                Progress::Done(connection) => connection,
                Progress::Until(due) => return Ok(due),
            };
            self.lease.regrant(connection.granted);
            if self.is_closing {
                connection.requests.close_session();
                if connection.poll(cx).is_ok() {
                    return Ok(Moment::NEVER);
                }
            } else if let Some(due) = self.keep_heartbeat() {
                return Ok(due);
            }
        }
    }

    /// Sends a heartbeat that is due, or takes its answer. Returns when to call again, or None for at once.
    fn keep_heartbeat(&mut self) -> Option<Moment> {
        let (now, requests, connection_epoch) = (Moment::now(), self.link.requests(), self.link.connection_epoch);
        self.heartbeat.take_if(|heartbeat| heartbeat.connection_epoch != connection_epoch);
        let Some(Heartbeat { sent, reply, .. }) = &mut self.heartbeat else {
            let due = self.pace.map_or(Moment::NEVER, |pace| self.lease.next_beat(pace));
            // After a break, later reads queue behind this write, so they see all that the old connection did.
            if now < due && self.link.outage_since.is_none() {
                return Some(due);
            }
            self.heartbeat = Some(Heartbeat { sent: now, connection_epoch, reply: requests.heartbeat() });
            return None;
        };
        // A server that takes longer may be cut off, and another may not be. Replies come in order, so one that
        // still answers earlier requests is only busy, and reconnecting would have it do them all again.
        let overdue_at = requests.last_answer.unwrap_or(*sent).max(*sent) + self.lease.timeout() / 5;
        match reply.take() {
            None if now < overdue_at => return Some(overdue_at),
            Some(Ok(())) => {
                self.lease.record(Beat { sent: *sent, replied: now });
                self.link.outage_since = None;
            }
            None | Some(Err(_)) => self.link.redial(),
        }
        self.heartbeat = None;
        None
    }
}
