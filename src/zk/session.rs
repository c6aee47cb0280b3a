//! A session behind blocking calls. Reconnecting and heartbeats go on inside whichever call waits.

mod retry;
mod upkeep;

use std::fmt;
use std::future::poll_fn;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_io::{Async, Timer};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use zookeeper_client::Client;

pub use self::retry::Setbacks;
use super::connection::{Connection, Watches};
use super::dial::Dial;
use super::{Error, Reply, Result, Settings};
use crate::clock::Moment;
use crate::lease::{LONGER_SESSION, Lease, Pace};

/// Enough to send a request, and for a nearby server to answer.
const LAST_CHANCE: Duration = Duration::from_millis(50);

/// Unique in an ensemble's life, and the `ephemeralOwner` of the session's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionId(pub i64);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

enum Link {
    Dialling(Dial),
    Up(Box<Connection>),
    Ended(Error),
}

/// Dropping a session leaves its nodes until it expires: only `close` releases anything.
pub struct Session {
    settings: Rc<Settings>,
    link: Link,
    /// Counts the connections that have ended.
    breaks: u64,
    /// None until the server has granted the session.
    granted: Option<(SessionId, Lease)>,
    /// Since when ZooKeeper has not answered.
    down_since: Option<Moment>,
    last_answer: Moment,
    last_redial: Option<Moment>,
    /// A call has run into the deadline, and nothing was answered since.
    has_timed_out: bool,

    pace: Option<Pace>,
    beat: Option<(Moment, Reply<()>)>,
    /// A watch has fired or been lost since `idle` last said so.
    changed: bool,
    closing: bool,

    interrupts: Vec<Async<OwnedFd>>,
    deadline: Moment,
    alarm: (Moment, Timer),
}

impl Session {
    /// Starts to connect, and does not wait.
    pub fn open(settings: &Settings) -> Self {
        let (settings, now) = (Rc::new(settings.clone()), Moment::now());
        let mut session = Self {
            link: Link::Dialling(Dial::new(settings.clone(), now, None)),
            settings,
            breaks: 0,
            granted: None,
            down_since: Some(now),
            last_answer: now,
            last_redial: None,
            has_timed_out: false,
            pace: None,
            beat: None,
            changed: false,
            closing: false,
            interrupts: vec![],
            deadline: Moment::NEVER,
            alarm: (Moment::NEVER, Timer::never()),
        };
        session.poll_link(&mut Context::from_waker(Waker::noop()));
        session
    }

    /// Makes every call return `Interrupted` when one of these is readable.
    pub fn interrupt_on(&mut self, descriptors: &[BorrowedFd]) -> std::io::Result<()> {
        let register = |fd: &BorrowedFd| Async::new_nonblocking(fd.try_clone_to_owned()?);
        self.interrupts = descriptors.iter().map(register).collect::<std::io::Result<_>>()?;
        Ok(())
    }

    pub fn stop_interrupting(&mut self) {
        self.interrupts.clear();
    }

    /// Makes every call fail with `Unavailable` from then on.
    pub fn set_deadline(&mut self, deadline: Moment) {
        self.deadline = deadline;
    }

    /// Starts heartbeats. From then on a broken connection is tried for a session timeout, not a connect timeout.
    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = Some(pace);
    }

    /// Zero until the session is granted.
    pub fn id(&self) -> SessionId {
        self.granted.as_ref().map(|(id, _)| *id).unwrap_or_default()
    }

    /// How many connections have ended, each with its watches.
    pub fn breaks(&self) -> u64 {
        self.breaks
    }

    pub fn lease(&self) -> &Lease {
        &self.granted.as_ref().expect("the session was granted").1
    }

    /// Waits for a connection; false if there is none by `until`. After a break it also waits for the first
    /// heartbeat: requests are numbered from 1 again, and a server can mistake one for a stalled one of before.
    pub fn connect(&mut self, until: Moment) -> Result<bool> {
        let is_up = |session: &Self| matches!(session.link, Link::Up(_)) && session.down_since.is_none();
        Ok(self.drive(until, |session, _| is_up(session).then_some(()))?.is_some())
    }

    pub fn wait<T>(&mut self, mut reply: Reply<T>) -> Result<T> {
        let mut arrived = |session: &Self, cx: &mut Context| match reply.connection == session.breaks {
            true => ready(reply.poll(cx)),
            false => Some(Err(Error::Disconnected)),
        };
        // Replies come in batches, and one that is here already needs no system call.
        let answer = match arrived(self, &mut Context::from_waker(Waker::noop())) {
            Some(answer) => answer,
            None => self.drive(Moment::NEVER, arrived)?.expect("there was no time limit"),
        };
        match &answer {
            Err(error @ (Error::Disconnected | Error::Expired)) if reply.connection == self.breaks => self.fail(error),
            Ok(_) => (self.down_since, self.has_timed_out, self.last_answer) = (None, false, Moment::now()),
            Err(_) => {}
        }
        answer
    }

    pub fn wait_all<T>(&mut self, replies: Vec<Reply<T>>) -> Result<Vec<T>> {
        replies.into_iter().map(|reply| self.wait(reply)).collect()
    }

    /// Waits until a watched node may have changed, which gives true, or until the lease is extended
    /// or `until` comes. Watches do not outlive their connection, so a break counts as a change.
    pub fn idle(&mut self, until: Moment) -> Result<bool> {
        let lease_of = |session: &Self| session.granted.as_ref().map(|(_, lease)| lease.deadline());
        let before = lease_of(self);
        self.drive(until, |session, _| (session.changed || lease_of(session) != before).then_some(()))?;
        Ok(std::mem::take(&mut self.changed))
    }

    pub fn await_fresh_lease(&mut self) -> Result<()> {
        if !self.lease().is_fresh(Moment::now()) {
            step!("renewing the lease before the job starts");
            self.set_pace(Pace::Holding);
            let until = Moment::now() + self.lease().timeout();
            if self.drive(until, |session, _| session.lease().is_fresh(Moment::now()).then_some(()))?.is_none() {
                return Err(Error::Unavailable(format!(
                    "ZooKeeper's writes are too slow to keep a lease; {LONGER_SESSION}"
                )));
            }
        }
        Ok(())
    }

    /// Sends the request that deletes the session's nodes. Every `Reply` must have been dropped.
    pub fn begin_close(&mut self) {
        (self.closing, self.beat) = (true, None);
        self.poll_link(&mut Context::from_waker(Waker::noop()));
    }

    /// Closes the session and waits for the server to say so, at most until `deadline`.
    pub fn close(&mut self, deadline: Moment) -> Result<()> {
        if self.granted.is_none() {
            return Ok(());
        }
        self.begin_close();
        // A server that has used up one time limit does not get a second.
        let deadline = if self.has_timed_out { deadline.min(Moment::now() + LAST_CHANCE) } else { deadline };
        let outer = (std::mem::take(&mut self.interrupts), std::mem::replace(&mut self.deadline, deadline));
        let ended = self.drive(Moment::NEVER, |_, _| None::<()>);
        (self.interrupts, self.deadline) = outer;
        ended.map(drop).or_else(|error| if error == Error::Expired { Ok(()) } else { Err(error) })
    }

    /// A missing chroot makes every node look missing.
    pub fn check_chroot(&mut self) -> Result<()> {
        if self.settings.servers.chroot.is_empty() {
            return Ok(());
        }
        match self.wait(self.stat("/")) {
            Ok(None) => Err(self.missing_chroot()),
            Ok(Some(_)) | Err(Error::Denied(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn missing_chroot(&self) -> Error {
        let chroot = &self.settings.servers.chroot;
        Error::Misconfigured(format!("the chroot {chroot} does not exist; create it, or correct the server list"))
    }

    pub(super) fn client(&self) -> (u64, Option<(Client, Watches)>) {
        let Link::Up(connection) = &self.link else { return (self.breaks, None) };
        (self.breaks, connection.client.clone().map(|client| (client, connection.watches.clone())))
    }

    /// Keeps the session going until `goal` gives something, or `until` comes.
    fn drive<T>(&mut self, until: Moment, mut goal: impl FnMut(&Self, &mut Context) -> Option<T>) -> Result<Option<T>> {
        let mut poll = |cx: &mut Context| loop {
            let wake_at = self.poll_link(cx);
            if let Link::Ended(error) = &self.link {
                return Poll::Ready(Err(error.clone()));
            } else if let Some(reached) = goal(self, cx) {
                return Poll::Ready(Ok(Some(reached)));
            } else if self.interrupts.iter().any(|descriptor| descriptor.poll_readable(cx).is_ready()) {
                return Poll::Ready(Err(Error::Interrupted));
            } else if until.has_passed() {
                return Poll::Ready(Ok(None));
            } else if self.deadline.has_passed() {
                self.has_timed_out = true;
                return Poll::Ready(Err(self.unreachable()));
            } else if !self.poll_alarm(wake_at.min(until).min(self.deadline), cx) {
                return Poll::Pending;
            }
        };
        futures::executor::block_on(poll_fn(&mut poll))
    }

    /// Whether the alarm has rung. It may ring early: moving it costs more than looking again.
    fn poll_alarm(&mut self, at: Moment, cx: &mut Context) -> bool {
        if at < self.alarm.0 {
            self.alarm = (at, Timer::after(at - Moment::now()));
        }
        let rang = self.alarm.1.poll_unpin(cx).is_ready();
        if rang {
            self.alarm = (Moment::NEVER, Timer::never());
        }
        rang
    }
}

fn ready<T>(poll: Poll<T>) -> Option<T> {
    if let Poll::Ready(value) = poll { Some(value) } else { None }
}
