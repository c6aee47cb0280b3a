//! Finding a server that answers. Attempts overlap, so a frozen server delays the next only briefly.

use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use async_io::Timer;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use zookeeper_client::{Client, SessionInfo};

use super::connection::{Connection, Failure};
use super::diagnosis::Cause;
use super::{Error, Result, Settings};
use crate::clock::Moment;

/// How long a server has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(400);
/// The least time between two attempts on one server.
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);
const QUICK_RETRIES: usize = 5;

pub struct Dial {
    settings: Rc<Settings>,
    resume: Option<SessionInfo>,
    servers: Vec<Candidate>,
    timer: Timer,
}

struct Candidate {
    address: String,
    due: Moment,
    attempt: Option<LocalBoxFuture<'static, Result<Connection, Failure>>>,
    cause: Option<Cause>,
}

impl Dial {
    /// Tries the servers in random order from `start` on, but last the one that has just failed us.
    pub fn new(settings: Rc<Settings>, start: Moment, broken: Option<&Connection>) -> Self {
        let mut addresses = settings.servers.addresses.clone();
        fastrand::shuffle(&mut addresses);
        addresses.sort_by_key(|address| broken.is_some_and(|broken| broken.address == *address));
        let candidate =
            |(address, turn)| Candidate { address, due: start + HEAD_START * turn, attempt: None, cause: None };
        let servers = addresses.into_iter().zip(0..).map(candidate).collect();
        Self { settings, resume: broken.map(|broken| broken.session.clone()), servers, timer: Timer::never() }
    }

    pub fn poll(&mut self, cx: &mut Context) -> Poll<Result<Connection>> {
        loop {
            let mut failures = 0;
            for server in &mut self.servers {
                if server.attempt.is_none() && server.due.has_passed() {
                    let attempt = attempt(self.settings.clone(), self.resume.clone(), server.address.clone());
                    server.attempt = Some(attempt.boxed_local());
                }
                match server.attempt.as_mut().map(|attempt| attempt.poll_unpin(cx)) {
                    None | Some(Poll::Pending) => {}
                    Some(Poll::Ready(Ok(connection))) => return Poll::Ready(Ok(connection)),
                    Some(Poll::Ready(Err(Failure::Expired))) => return Poll::Ready(Err(Error::Expired)),
                    Some(Poll::Ready(Err(Failure::Other(cause)))) => {
                        if server.cause.as_ref() != Some(&cause) {
                            step!("{}: {}", server.address, cause.words());
                        }
                        // The jitter keeps a fleet from retrying in step.
                        server.due = Moment::now() + RETRY_PAUSE.mul_f64(1.0 + fastrand::f64());
                        (server.attempt, server.cause) = (None, Some(cause));
                        failures += 1;
                    }
                }
            }
            if let Some(refusal) = self.refusal() {
                return Poll::Ready(Err(refusal));
            }
            let untried = self.servers.iter_mut().filter(|server| server.attempt.is_none() && server.cause.is_none());
            untried.take(failures).for_each(|server| server.due = Moment::now());

            let idle = self.servers.iter().filter(|server| server.attempt.is_none());
            let Some(due) = idle.map(|server| server.due).min() else { return Poll::Pending };
            self.timer.set_after(due - Moment::now());
            if self.timer.poll_unpin(cx).is_pending() {
                return Poll::Pending;
            }
        }
    }

    /// Gives up early on a new session once every server has failed, at least half for a reason
    /// that waiting will not cure. A running job's session is tried for as long as it may live.
    fn refusal(&self) -> Option<Error> {
        let causes: Option<Vec<_>> = self.servers.iter().map(|server| server.cause.as_ref()).collect();
        let mut lasting = causes.filter(|_| self.resume.is_none())?;
        lasting.retain(|cause| matches!(cause, Cause::Rejected(_) | Cause::Unusable(_)));
        let message = || format!("cannot connect to ZooKeeper at {}: {}", self.settings.servers, self.causes());
        match lasting.get(self.servers.len().div_ceil(2) - 1)? {
            Cause::Rejected(_) => Some(Error::Untrusted(message())),
            _ => Some(Error::Misconfigured(message())),
        }
    }

    /// What each server last did, said once if all did the same.
    pub fn causes(&self) -> String {
        let words = |server: &Candidate| server.cause.as_ref().map_or("no answer", Cause::words).to_owned();
        if self.servers.iter().all(|server| server.cause == self.servers[0].cause) {
            return words(&self.servers[0]);
        }
        let each: Vec<_> = self.servers.iter().map(|server| format!("{}: {}", server.address, words(server))).collect();
        each.join("; ")
    }
}

async fn attempt(settings: Rc<Settings>, resume: Option<SessionInfo>, address: String) -> Result<Connection, Failure> {
    let is_new = resume.is_none();
    let connector = match resume {
        Some(session) => settings.connector().with_session(session),
        None => settings.connector(),
    };
    let open = || Connection::open(connector.clone(), &address, &settings.servers.chroot, settings.tls.is_some());
    let mut outcome = open().await;
    // That server is up, and only lost a race with itself, so there is nothing to pause for.
    for _ in 0..QUICK_RETRIES {
        if matches!(outcome, Err(Failure::Other(Cause::OutOfOrder))) {
            outcome = open().await;
        }
    }
    match outcome {
        Err(Failure::Other(Cause::NoTlsAnswer)) if is_new && is_plain_port(&address).await => Err(Failure::Other(
            Cause::Unusable("this port does not speak TLS; use the secureClientPort, or drop --tls"),
        )),
        outcome => outcome,
    }
}

/// A busy server hangs up just as a plain port does on TLS, so ask again plainly, with no credentials.
async fn is_plain_port(address: &str) -> bool {
    let answer = Connection::open(Client::connector(), address, "", false).await;
    matches!(answer, Ok(_) | Err(Failure::Other(Cause::Rejected(_))))
}
