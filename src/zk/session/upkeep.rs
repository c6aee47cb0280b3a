//! What keeps a session alive: heartbeats, and a new connection when one breaks.

use std::task::{Context, Poll};
use std::time::Duration;

use zookeeper_client::SessionState;

use super::{Link, Session, SessionId};
use crate::clock::Moment;
use crate::lease::{self, Beat, Lease};
use crate::text::in_words;
use crate::zk::Error;
use crate::zk::connection::Connection;
use crate::zk::dial::{Dial, RETRY_PAUSE};

impl Session {
    /// Does all that can be done without waiting, and returns when there will be more.
    pub(super) fn poll_link(&mut self, cx: &mut Context) -> Moment {
        loop {
            match &mut self.link {
                Link::Ended(_) => return Moment::NEVER,
                Link::Dialling(dial) => match dial.poll(cx) {
                    Poll::Ready(Ok(connection)) => self.adopt(connection),
                    Poll::Ready(Err(error)) => self.set_link(Link::Ended(error)),
                    Poll::Pending if self.gives_up_at().has_passed() => self.set_link(Link::Ended(self.unreachable())),
                    Poll::Pending => return self.gives_up_at(),
                },
                Link::Up(connection) => {
                    if self.closing {
                        connection.client = None;
                    }
                    match connection.poll(cx) {
                        SessionState::SyncConnected => {
                            self.changed |= connection.poll_watches(cx);
                            if let Some(next) = self.poll_heartbeat(cx) {
                                return next;
                            }
                        }
                        SessionState::Expired | SessionState::Closed => self.fail(&Error::Expired),
                        _ => self.fail(&Error::Disconnected),
                    }
                }
            }
        }
    }

    /// When to look again; None for at once.
    fn poll_heartbeat(&mut self, cx: &mut Context) -> Option<Moment> {
        let (now, (_, lease)) = (Moment::now(), self.granted.as_mut()?);
        let Some((sent, reply)) = &mut self.beat else {
            let due = self.pace.filter(|_| !self.closing).map_or(Moment::NEVER, |pace| lease.next_beat(pace));
            if now < due {
                return Some(due);
            }
            self.beat = Some((now, self.heartbeat()));
            return None;
        };
        // A server that takes longer may be cut off, and another may not be. Replies come in order, so one that
        // still answers earlier requests is only busy, and reconnecting would have it do them all again.
        let overdue_at = self.last_answer.max(*sent) + (lease.timeout() / 5).min(Duration::from_secs(4));
        match reply.poll(cx) {
            Poll::Pending if now < overdue_at => return Some(overdue_at),
            Poll::Pending => self.fail(&Error::Disconnected),
            Poll::Ready(Err(error)) => self.fail(&error),
            Poll::Ready(Ok(())) => {
                lease.record(Beat { sent: *sent, replied: Moment::now() });
                (self.beat, self.down_since) = (None, None);
            }
        }
        None
    }

    fn adopt(&mut self, connection: Connection) {
        let (id, granted, dialled) = (SessionId(connection.session.id().0), connection.granted, connection.dialled);
        step!("connected to {}: session {id}, timeout {}", connection.address, humantime::format_duration(granted));
        self.link = Link::Up(Box::new(connection));
        if let Some((_, lease)) = &mut self.granted {
            lease.regrant(granted);
            // Later reads queue behind this write, so they see all that the old connection did.
            self.beat = (!self.closing).then(|| (Moment::now(), self.heartbeat()));
        } else if granted < lease::SHORTEST_TIMEOUT {
            let message =
                format!("the server grants a session of only {granted:?}; raise its maxSessionTimeout to 1s+");
            self.set_link(Link::Ended(Error::Misconfigured(message)));
        } else {
            (self.granted, self.down_since) = (Some((id, Lease::new(dialled, granted))), None);
        }
    }

    /// Ends the connection, and dials again unless the session is over.
    pub(super) fn fail(&mut self, error: &Error) {
        let Link::Up(broken) = &self.link else { return };
        if *error == Error::Expired {
            return self.set_link(Link::Ended(Error::Expired));
        }
        step!("lost the connection to {}", broken.address);
        let now = Moment::now();
        let start = self.last_redial.map_or(now, |last| now.max(last + RETRY_PAUSE));
        self.set_link(Link::Dialling(Dial::new(self.settings.clone(), start, Some(broken))));
        self.last_redial = Some(start);
        self.down_since.get_or_insert(now);
    }

    pub(super) fn set_link(&mut self, link: Link) {
        (self.link, self.beat, self.changed) = (link, None, true);
        self.breaks += 1;
    }

    fn gives_up_at(&self) -> Moment {
        let patience = self
            .granted
            .as_ref()
            .filter(|_| self.pace.is_some())
            .map_or(self.settings.connect_timeout, |(_, lease)| lease.timeout());
        self.down_since.map_or(Moment::NEVER, |since| since + patience)
    }

    pub(super) fn unreachable(&self) -> Error {
        let cause = if let Link::Dialling(dial) = &self.link { dial.causes() } else { "no answer".into() };
        let within = self.down_since.map(|since| format!(" within {}", in_words(Moment::now() - since)));
        let (servers, within) = (&self.settings.servers, within.unwrap_or_default());
        Error::Unavailable(format!("cannot reach ZooKeeper at {servers}{within}: {cause}"))
    }
}
