//! Finding a server that answers. Attempts overlap, so a frozen server delays the next only briefly.

use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::adapter::{Connection, Failure, SessionToken};
use super::error::{Error, Result};
use super::policy::Progress;
use super::probe::{self, Cause};
use super::resolve::Resolver;
use super::settings::{Server, Settings};
use crate::clock::Moment;
use crate::text::in_words;

/// How long a server has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(400);
/// The least time between two attempts on one server.
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How long a server that has just failed gets at first to answer. One that is starting can accept a connection
/// and never read it. The time doubles with each attempt that uses it up.
const FIRST_ANSWER_TIME: Duration = Duration::from_secs(1);
/// How long others leave a server that is back to the holders: long enough for one such attempt, a pause and another.
const HOLDERS_HEAD_START: Duration = Duration::from_secs(2);
/// The least time between two look-ups of one name.
const LOOKUP_PAUSE: Duration = Duration::from_secs(1);

/// The servers of an ensemble, and how to connect to them.
pub struct Ensemble {
    pub settings: Settings,
    pub resolver: Resolver,
}

/// One address of a server to connect to, or without an address, a name to look up.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub server: Server,
    pub address: Option<SocketAddr>,
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let found = self.address.filter(|_| self.server.address().is_none());
        write!(f, "{}{}", self.server, found.map(|address| format!(" ({})", address.ip())).unwrap_or_default())
    }
}

pub struct Dial {
    ensemble: Rc<Ensemble>,
    resume: Option<SessionToken>,
    /// The addresses and names to try, in the order of their first attempts.
    candidates: Vec<Candidate>,
    /// When the next candidate gets its first attempt.
    next_start: Moment,
    /// Until when a run that holds no lock makes no attempt.
    holders_first_until: Moment,
    /// Whether holders have had their head start. They get one for each outage, however many servers come back.
    has_yielded: bool,
}

struct Candidate {
    target: Target,
    /// When to try again; None before the first attempt.
    due: Option<Moment>,
    attempt: Option<LocalBoxFuture<'static, Outcome>>,
    /// The search for the last failure's cause. It runs beside further attempts, so that it delays none.
    probe: Option<LocalBoxFuture<'static, Cause>>,
    cause: Option<Cause>,
    /// How long the next attempt may take, if the last has failed.
    answer_time: Option<Duration>,
}

enum Outcome {
    Connected(Result<Box<Connection>, Failure>),
    LookedUp(Result<(), Cause>),
}

impl Dial {
    /// Tries the servers in random order from `start` on. To resume a session, it tries last the one that just failed.
    pub fn new(ensemble: Rc<Ensemble>, start: Moment, resume: Option<(SessionToken, &Target)>) -> Self {
        let servers = &ensemble.settings.servers.list;
        let mut targets: Vec<_> = servers.iter().flat_map(|server| ensemble.targets(server)).collect();
        targets.extend(servers.iter().filter(|server| server.address().is_none()).map(Target::name));
        fastrand::shuffle(&mut targets);
        let (resume, failed) = resume.unzip();
        targets.sort_by_key(|target| (Some(target) == failed, target.address.is_none() && resume.is_some()));
        let holders_first_until = if resume.is_some() { Moment::now() + RETRY_PAUSE } else { start };
        let candidates = targets.into_iter().map(Candidate::new).collect();
        Self { ensemble, resume, candidates, next_start: start, holders_first_until, has_yielded: false }
    }

    /// Starts the attempts that are due, and moves those under way on.
    pub fn poll(&mut self, cx: &mut Context, yields_to_holders: bool) -> Result<Progress<(Connection, Target)>> {
        if yields_to_holders && !self.holders_first_until.has_passed() {
            return Ok(Progress::Until(self.holders_first_until));
        }
        let mut index = 0;
        while let Some(candidate) = self.candidates.get_mut(index) {
            if candidate.attempt.is_none() && candidate.due.unwrap_or(self.next_start).has_passed() {
                if candidate.due.replace(Moment::NEVER).is_none() {
                    self.next_start = Moment::now() + HEAD_START;
                }
                let (ensemble, target) = (self.ensemble.clone(), candidate.target.clone());
                candidate.attempt =
                    Some(attempt(ensemble, target, self.resume.clone(), candidate.answer_time).boxed_local());
            }
            match take_ready(&mut candidate.attempt, cx) {
                None => {}
                // The server is back, and holders may not have noticed yet.
                Some(Outcome::Connected(Ok(_)))
                    if yields_to_holders && !self.has_yielded && candidate.answer_time.is_some() =>
                {
                    step!("{} is back; holders connect first", candidate.target);
                    (candidate.due, self.has_yielded) = (Some(Moment::now()), true);
                    candidate.answer_time = None;
                    self.candidates.iter_mut().for_each(Candidate::cancel);
                    self.holders_first_until =
                        Moment::now() + HOLDERS_HEAD_START.min(self.ensemble.settings.session_timeout / 5);
                    return Ok(Progress::Until(self.holders_first_until));
                }
                Some(Outcome::Connected(Ok(connection))) => {
                    return Ok(Progress::Done((*connection, candidate.target.clone())));
                }
                Some(Outcome::Connected(Err(failure))) => {
                    candidate.note_failure(failure, &self.ensemble.settings)?;
                    self.next_start = Moment::now();
                }
                Some(Outcome::LookedUp(result)) => self.note_lookup(index, result),
            }
            if let Some(cause) = take_ready(&mut self.candidates[index].probe, cx) {
                self.candidates[index].set_cause(cause);
            }
            index += 1;
        }
        self.candidates.retain(|candidate| candidate.attempt.is_some() || self.ensemble.still_has(&candidate.target));
        self.refuse_if_hopeless()?;
        let due = self.candidates.iter().map(|candidate| candidate.due.unwrap_or(self.next_start));
        Ok(Progress::Until(due.min().unwrap_or(Moment::NEVER)))
    }

    /// Puts the name's new addresses next in line.
    fn note_lookup(&mut self, index: usize, result: Result<(), Cause>) {
        let name = &mut self.candidates[index];
        (name.due, self.next_start) = (Some(Moment::now() + LOOKUP_PAUSE), Moment::now());
        if let Err(cause) = result {
            return name.set_cause(cause);
        }
        let mut found = self.ensemble.targets(&name.target.server);
        found.retain(|target| self.candidates.iter().all(|known| known.target != *target));
        self.candidates.splice(index + 1..index + 1, found.into_iter().map(Candidate::new));
    }

    /// Returns the candidates that stand for a server each: all addresses, and the names that have none.
    fn servers(&self) -> Vec<&Candidate> {
        let counts = |target: &Target| target.address.is_some() || self.ensemble.targets(&target.server).is_empty();
        self.candidates.iter().filter(|candidate| counts(&candidate.target)).collect()
    }

    /// Gives up early on a new session once every server has failed, at least half for a reason
    /// that waiting will not cure. A running job's session is tried for as long as it may live.
    fn refuse_if_hopeless(&self) -> Result<()> {
        let causes: Option<Vec<_>> = self.servers().iter().map(|server| server.cause.as_ref()).collect();
        let Some(causes) = causes.filter(|_| self.resume.is_none()) else { return Ok(()) };
        let mut lasting = causes.iter().filter_map(|cause| cause.lasting);
        let Some(status) = lasting.nth(causes.len().div_ceil(2) - 1) else { return Ok(()) };
        let servers = &self.ensemble.settings.servers;
        Err(Error::Fatal(status, format!("cannot connect to ZooKeeper at {servers}: {}", self.causes())))
    }

    /// Says what each server last did, and says it once if all did the same.
    pub fn causes(&self) -> String {
        let servers = self.servers();
        let words = |server: &Candidate| server.cause.clone().unwrap_or_else(Cause::no_answer).words;
        if servers.iter().all(|server| words(server) == words(servers[0])) {
            return words(servers[0]);
        }
        servers.iter().map(|server| format!("{}: {}", server.target, words(server))).collect::<Vec<_>>().join("; ")
    }
}

impl Ensemble {
    /// Returns the error for a wait that is given up, after an outage that began `since`.
    pub fn unreachable(&self, since: Option<Moment>, dial: Option<&Dial>) -> Error {
        let within = since.map(|since| format!(" within {}", in_words(Moment::now() - since))).unwrap_or_default();
        let cause = dial.map_or(Cause::no_answer().words, Dial::causes);
        Error::Unreachable(format!("cannot reach ZooKeeper at {}{within}: {cause}", self.settings.servers))
    }

    fn targets(&self, server: &Server) -> Vec<Target> {
        let target = |address| Target { server: server.clone(), address: Some(address) };
        self.resolver.known(server).into_iter().map(target).collect()
    }

    fn still_has(&self, target: &Target) -> bool {
        target.address.is_none() || self.targets(&target.server).contains(target)
    }
}

impl Target {
    pub(super) fn name(server: &Server) -> Self {
        Self { server: server.clone(), address: None }
    }
}

impl Candidate {
    fn new(target: Target) -> Self {
        Self { target, due: None, attempt: None, probe: None, cause: None, answer_time: None }
    }

    /// Drops an attempt that is under way, to be made again.
    fn cancel(&mut self) {
        if self.attempt.take().is_some() {
            self.due = Some(Moment::now());
        }
    }

    fn note_failure(&mut self, failure: Failure, settings: &Settings) -> Result<()> {
        // The jitter keeps a fleet from retrying in step.
        self.due = Some(Moment::now() + RETRY_PAUSE.mul_f64(1.0 + fastrand::f64()));
        let doubled = (failure == Failure::NoAnswer).then(|| self.answer_time.map_or(Duration::MAX, |time| time * 2));
        self.answer_time = Some(doubled.unwrap_or(FIRST_ANSWER_TIME).min(settings.session_timeout));
        if failure == Failure::SessionLost {
            return Err(Error::SessionLost);
        }
        let Some(cause) = Cause::of_failure(failure) else {
            let (Target { server, address }, tls) = (self.target.clone(), settings.tls.clone());
            let address = address.expect("only an address is connected to");
            let probe = async move { probe::explain(&server.host, address, tls.as_ref()).await };
            self.probe.get_or_insert(probe.boxed_local());
            return Ok(());
        };
        self.set_cause(cause);
        Ok(())
    }

    fn set_cause(&mut self, cause: Cause) {
        if self.cause.as_ref() != Some(&cause) {
            step!("{}: {}", self.target, cause.words);
        }
        self.cause = Some(cause);
    }
}

async fn attempt(
    ensemble: Rc<Ensemble>,
    target: Target,
    resume: Option<SessionToken>,
    limit: Option<Duration>,
) -> Outcome {
    let Some(address) = target.address else {
        return Outcome::LookedUp(ensemble.resolver.look_up(&target.server).await);
    };
    let transport = ensemble.settings.transport();
    let open = Connection::open(&target.server.host, address, &transport, resume.as_ref());
    let opened = if let Some(limit) = limit { probe::within(limit, open).await } else { Some(open.await) };
    Outcome::Connected(opened.unwrap_or(Err(Failure::NoAnswer)).map(Box::new))
}

/// Polls a future, and takes it away once it has given its value.
fn take_ready<T>(future: &mut Option<LocalBoxFuture<T>>, cx: &mut Context) -> Option<T> {
    let Poll::Ready(value) = future.as_mut()?.poll_unpin(cx) else { return None };
    *future = None;
    Some(value)
}
