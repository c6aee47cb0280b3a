//! The sessions of one command, one after another.

use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Once;
use std::task::{Context, Waker};
use std::time::Duration;

use super::client::Client;
use super::dial::{Dial, Ensemble};
use super::error::{Error, Result};
use super::link::Link;
use super::policy::{Policy, Progress};
use super::session::Session;
use super::settings::Settings;
use crate::clock::Moment;
use crate::lease::{self, Lease};

/// After this many sessions in a row are lost sooner than they could expire, we take it that the servers refuse
/// ephemeral nodes: a follower with local sessions reports that as an expiry.
const MAX_SHORT_SESSIONS: u32 = 20;
/// How long to try to close a session where little depends on that.
const BRIEF_CLOSE_TIME: Duration = Duration::from_millis(400);

/// The current session, if any. Closing it releases its locks, so that takes a `Proof` that it is safe.
pub struct Sessions<Proof = ()> {
    ensemble: Rc<Ensemble>,
    current: Option<Session>,
    proof: PhantomData<Proof>,
}

impl<Proof> Sessions<Proof> {
    /// Connects only when a session is first needed.
    pub fn new(settings: &Settings) -> Self {
        super::adapter::start_reactor();
        let ensemble = Rc::new(Ensemble { settings: settings.clone(), resolver: <_>::default() });
        Self { ensemble, current: None, proof: PhantomData }
    }

    /// Does `work` in the current session, and again in a new one whenever a session is lost.
    /// This is the only place where a session is replaced: all that `work` makes belongs to one session.
    pub fn attempt<T>(&mut self, policy: &Policy, mut work: impl FnMut(&mut Client) -> Result<T>) -> Result<T> {
        let mut short_sessions = 0;
        while short_sessions < MAX_SHORT_SESSIONS {
            let session = match &mut self.current {
                Some(session) => session,
                None => self.open(policy)?,
            };
            let lasts_until = Moment::now() + session.lease.timeout();
            match work(&mut Client { session, policy }) {
                Err(Error::SessionLost) if lasts_until.has_passed() => short_sessions = 0,
                Err(Error::SessionLost) => short_sessions += 1,
                // Closing removes the session's other nodes.
                Err(evicted @ Error::Evicted) => {
                    step!("{evicted}");
                    let _ = self.begin_close().wait(&Policy::within(BRIEF_CLOSE_TIME));
                }
                outcome => return outcome,
            }
            step!("opening a new session");
            self.current = None;
        }
        Err(Error::sessions_are_local())
    }

    /// Does a step that can be repeated after a broken connection, and in any session.
    pub fn retry<T>(&mut self, policy: &Policy, mut step: impl FnMut(&mut Client) -> Result<T>) -> Result<T> {
        self.attempt(policy, |zk| zk.retry(|zk| step(zk)))
    }

    /// Returns the session in which `attempt` has just succeeded.
    pub fn current<'a>(&'a mut self, policy: &'a Policy) -> Client<'a> {
        Client { session: self.current.as_mut().expect("an attempt has succeeded"), policy }
    }

    /// Sends the request that deletes the session's nodes, and does not wait.
    pub fn close(mut self, _: &Proof) -> Closing {
        self.begin_close()
    }

    fn begin_close(&mut self) -> Closing {
        let mut session = self.current.take();
        if let Some(session) = &mut session {
            session.is_closing = true;
            let _ = session.poll(&mut Context::from_waker(Waker::noop()), false);
        }
        Closing(session)
    }

    fn open(&mut self, policy: &Policy) -> Result<&mut Session> {
        let (ensemble, since) = (&self.ensemble, Moment::now());
        let mut dial = Dial::new(ensemble.clone(), since, None);
        let (connection, target) = policy.block(|cx| {
            let gives_up = policy.deadline.get().min(since + ensemble.settings.connect_timeout);
            match dial.poll(cx, policy.yields_to_holders)? {
                Progress::Until(_) if gives_up.has_passed() => Err(ensemble.unreachable(Some(since), Some(&dial))),
                Progress::Until(due) => Ok(Progress::Until(due.min(gives_up).min((policy.on_outage)()))),
                done => Ok(done),
            }
        })?;
        let (id, granted) = (connection.token.id(), connection.granted);
        if granted < lease::SHORTEST_TIMEOUT {
            let cure = "raise its maxSessionTimeout to 1s+";
            return Err(Error::config(format!("the server grants a session of only {granted:?}; {cure}")));
        }
        if ensemble.settings.reports_shorter_session && ensemble.settings.is_cut_short(granted) {
            static SAID: Once = Once::new();
            let [granted, asked] = [granted, ensemble.settings.session_timeout].map(humantime::format_duration);
            SAID.call_once(|| {
                warn!("{target} grants a session of {granted}, not {asked}; raise its maxSessionTimeout")
            });
        }
        let lease = Lease::new(connection.dialled, granted);
        Ok(self.current.insert(Session::new(id, lease, Link::new(ensemble.clone(), connection, target))))
    }
}

impl Sessions {
    /// Closes a session that holds no lock. That may fail, as the session then expires.
    pub fn close_briefly(self) {
        let _ = self.close(&()).wait(&Policy::within(BRIEF_CLOSE_TIME));
    }
}

/// A session that is being closed, if there was one.
pub struct Closing(Option<Session>);

impl Closing {
    /// Waits for the server to say that the session has ended.
    pub fn wait(self, policy: &Policy) -> Result<()> {
        let Some(mut session) = self.0 else { return Ok(()) };
        match (Client { session: &mut session, policy }).block(Moment::NEVER, |_| None::<()>) {
            Ok(_) | Err(Error::SessionLost) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
