//! A session's connection, and the search for another when it breaks.

use std::rc::Rc;
use std::task::Context;

use super::adapter::{Connection, Requests};
use super::dial::{Dial, Ensemble, RETRY_PAUSE, Target};
use super::error::{Error, Result};
use super::policy::Progress;
use crate::clock::Moment;

enum State {
    Up(Box<Connection>, Target),
    Dialling(Dial),
    Ended(Error),
}

pub struct Link {
    ensemble: Rc<Ensemble>,
    state: State,
    /// How many connections have ended, each with its watches.
    pub connection_epoch: u64,
    /// Since when ZooKeeper has committed nothing for us, if a connection has broken since it last did.
    pub outage_since: Option<Moment>,
    earliest_redial: Moment,
    /// Stands in for a connection's while there is none.
    no_requests: Requests,
}

impl Link {
    pub fn new(ensemble: Rc<Ensemble>, connection: Connection, target: Target) -> Self {
        let (state, earliest_redial) = (State::up(connection, target), Moment::now());
        Self { ensemble, state, connection_epoch: 0, outage_since: None, earliest_redial, no_requests: <_>::default() }
    }

    pub fn requests(&self) -> &Requests {
        if let State::Up(connection, _) = &self.state { &connection.requests } else { &self.no_requests }
    }

    pub fn chroot(&self) -> &str {
        &self.ensemble.settings.servers.chroot
    }

    pub fn is_dialling(&self) -> bool {
        matches!(self.state, State::Dialling(_))
    }

    /// Does all that needs no waiting, and gives the connection if there is one.
    pub fn poll(&mut self, cx: &mut Context, yields_to_holders: bool) -> Result<Progress<&mut Connection>> {
        loop {
            match &mut self.state {
                State::Ended(error) => return Err(error.clone()),
                State::Dialling(dial) => match dial.poll(cx, yields_to_holders) {
                    Ok(Progress::Until(due)) => return Ok(Progress::Until(due)),
                    Ok(Progress::Done((connection, target))) => self.state = State::up(connection, target),
                    Err(error) => self.state = State::Ended(error),
                },
                State::Up(connection, _) => match connection.poll(cx) {
                    Ok(()) => break,
                    Err(Error::Disconnected) => self.redial(),
                    Err(error) => self.state = State::Ended(error),
                },
            }
        }
        let State::Up(connection, _) = &mut self.state else { unreachable!("the loop ends only with a connection") };
        Ok(Progress::Done(connection))
    }

    /// Drops the connection, and looks for another.
    pub fn redial(&mut self) {
        let State::Up(connection, target) = &self.state else { return };
        step!("lost the connection to {target}");
        let start = self.earliest_redial.max(Moment::now());
        self.state = State::Dialling(Dial::new(self.ensemble.clone(), start, Some((connection.token.clone(), target))));
        self.earliest_redial = start + RETRY_PAUSE;
        self.connection_epoch += 1;
        self.outage_since.get_or_insert(Moment::now());
    }

    /// Returns the error for a wait that is given up.
    pub fn unreachable(&self) -> Error {
        self.ensemble
            .unreachable(self.outage_since, if let State::Dialling(dial) = &self.state { Some(dial) } else { None })
    }
}

impl State {
    fn up(connection: Connection, target: Target) -> Self {
        let timeout = humantime::format_duration(connection.granted);
        step!("connected to {target}: session {}, timeout {timeout}", connection.token.id());
        Self::Up(Box::new(connection), target)
    }
}
