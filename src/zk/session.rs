//! A session behind blocking calls. Reconnecting and heartbeats go on inside whichever call waits.

use std::fmt;
use std::future::poll_fn;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_io::{Async, Timer};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use zookeeper_client::{Client, SessionState};

use super::connection::{Connection, Watches};
use super::dial::{Dial, RETRY_PAUSE};
use super::{Error, Reply, Result, Settings};
use crate::clock::Moment;
use crate::lease::{self, Beat, Lease, Pace};
use crate::text::in_words;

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
    last_redial: Option<Moment>,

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
            last_redial: None,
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

    /// Gives this session up, and starts to open another.
    pub fn renew(&mut self) {
        step!("opening a new session");
        self.set_link(Link::Dialling(Dial::new(self.settings.clone(), Moment::now(), None)));
        (self.granted, self.down_since, self.closing) = (None, Some(Moment::now()), false);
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

    pub fn lease(&self) -> &Lease {
        &self.granted.as_ref().expect("the session was granted").1
    }

    /// Waits for a connection; false if there is none by `until`.
    pub fn connect(&mut self, until: Moment) -> Result<bool> {
        Ok(self.drive(until, |session, _| matches!(session.link, Link::Up(_)).then_some(()))?.is_some())
    }

    pub fn wait<T>(&mut self, mut reply: Reply<T>) -> Result<T> {
        let answer = self.drive(Moment::NEVER, |session, cx| match reply.connection == session.breaks {
            true => ready(reply.poll(cx)),
            false => Some(Err(Error::Disconnected)),
        });
        let answer = answer?.expect("there was no time limit");
        match &answer {
            Err(error @ (Error::Disconnected | Error::Expired)) if reply.connection == self.breaks => self.fail(error),
            Ok(_) => self.down_since = None,
            Err(_) => {}
        }
        answer
    }

    pub fn wait_all<T>(&mut self, replies: Vec<Reply<T>>) -> Result<Vec<T>> {
        replies.into_iter().map(|reply| self.wait(reply)).collect()
    }

    /// Repeats `work` until it gets through without a break, in a new session if need be.
    pub fn retry<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match self.connect(Moment::NEVER).and_then(|_| work(self)) {
                Err(Error::Disconnected) => {}
                Err(Error::Expired) => self.renew(),
                outcome => return outcome,
            }
        }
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
            self.drive(Moment::NEVER, |session, _| session.lease().is_fresh(Moment::now()).then_some(()))?;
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
        let outer = (std::mem::take(&mut self.interrupts), std::mem::replace(&mut self.deadline, deadline));
        let ended = self.drive(Moment::NEVER, |_, _| None::<()>);
        (self.interrupts, self.deadline) = outer;
        ended.map(drop).or_else(|error| if error == Error::Expired { Ok(()) } else { Err(error) })
    }

    /// A missing chroot makes every node look missing.
    pub fn check_chroot(&mut self) -> Result<()> {
        let exists = self.settings.servers.chroot.is_empty() || self.wait(self.stat("/"))?.is_some();
        if exists { Ok(()) } else { Err(self.missing_chroot()) }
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

    /// Does all that can be done without waiting, and returns when there will be more.
    fn poll_link(&mut self, cx: &mut Context) -> Moment {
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
        // A server that takes longer may be cut off, and another may not be.
        let overdue_at = *sent + (lease.timeout() / 5).min(Duration::from_secs(4));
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
    fn fail(&mut self, error: &Error) {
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

    fn set_link(&mut self, link: Link) {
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

    fn unreachable(&self) -> Error {
        let cause = if let Link::Dialling(dial) = &self.link { dial.causes() } else { "no answer".into() };
        let within = self.down_since.map(|since| format!(" within {}", in_words(Moment::now() - since)));
        let (servers, within) = (&self.settings.servers, within.unwrap_or_default());
        Error::Unavailable(format!("cannot reach ZooKeeper at {servers}{within}: {cause}"))
    }
}

fn ready<T>(poll: Poll<T>) -> Option<T> {
    if let Poll::Ready(value) = poll { Some(value) } else { None }
}
