//! The wait for our turn: for a session, for the slot or key, and for the lock.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;

use super::estate::Estate;
use super::plan::Plan;
use super::{Conclusion, HASTY, supervise};
use crate::clock::Moment;
use crate::exit::{Exit, Status};
use crate::job::{Environment, Job};
use crate::lease::Pace;
use crate::lock::{Blocked, HELD_VARIABLE, Hold, Mode, Nesting, Owner, Place, Ticket, Turn};
use crate::report::waiting::WaitingLine;
use crate::schedule::{Claim, Firing, Outcome, Verdict};
use crate::zk::{self, Session, SessionId, Setbacks};

pub enum Waited {
    /// With the job's variables.
    Won(Hold, Environment),
    Over(Conclusion),
}

enum Obstacle {
    Lock(Blocked),
    /// A run of the same slot or key, and its host.
    Run(Option<String>),
}

pub struct Contest<'a> {
    plan: &'a Plan,
    owner: Owner,
    claim: Option<&'a mut Claim>,
    nesting: Nesting,
    /// Made once we know which locks are an enclosing job's.
    ticket: Option<Ticket>,
    /// The sessions for which each of these was last done.
    bequeathed: SessionId,
    looked_for_cycle: SessionId,
    setbacks: Setbacks,

    obstacle: Option<Obstacle>,
    line: WaitingLine,
    slot_ends: Moment,
    gives_up: Moment,
}

impl<'a> Contest<'a> {
    pub fn new(plan: &'a Plan, nesting: Nesting, owner: Owner, claim: Option<&'a mut Claim>) -> Self {
        let slot_ends = plan.firing.as_ref().map_or(Moment::NEVER, Firing::ends);
        Self {
            plan,
            owner,
            claim,
            nesting,
            ticket: None,
            bequeathed: SessionId::default(),
            looked_for_cycle: SessionId::default(),
            setbacks: Setbacks::default(),
            obstacle: None,
            line: WaitingLine::new(),
            slot_ends,
            gives_up: plan.wait.map_or(slot_ends, |wait| slot_ends.min(Moment::now() + wait)),
        }
    }

    pub fn wait(mut self, session: &mut Session, job: &mut Job) -> Result<Waited> {
        session.set_pace(Pace::Waiting);
        // -n asks not to wait for the lock; it may still wait for ZooKeeper.
        if let Some(wait) = self.plan.wait.filter(|wait| !wait.is_zero()) {
            session.set_deadline(Moment::now() + wait + HASTY);
        }
        loop {
            let step = self.step(session, job);
            if let Some(signal) = job.fatal_signal()? {
                return Ok(Waited::Over(Conclusion { exit: Exit::Signal(signal), outcome: None, is_urgent: true }));
            }
            match step.as_ref().map_err(|error| error.downcast_ref()) {
                Ok(None) | Err(Some(zk::Error::Interrupted)) => {}
                Err(Some(error @ (zk::Error::Disconnected | zk::Error::Expired))) => {
                    session.recover(error, &mut self.setbacks)?;
                    // Once our requests have got through, we wait for as long as ZooKeeper can be reached.
                    if self.obstacle.is_some() {
                        self.setbacks = Setbacks::default();
                    }
                }
                Err(Some(zk::Error::Unavailable(_))) if self.obstacle.is_some() && self.gives_up.has_passed() => {
                    return Ok(self.give_up(None));
                }
                _ => {
                    session.set_deadline(Moment::NEVER);
                    return step.map(|waited| waited.expect("an unfinished step goes round again"));
                }
            }
        }
    }

    /// Gets as far as it can, and then waits for a change. None if that is not yet the end.
    fn step(&mut self, session: &mut Session, job: &mut Job) -> Result<Option<Waited>> {
        let gives_up = if self.obstacle.is_some() { self.gives_up } else { Moment::NEVER };
        if !session.connect(self.line.due.min(gives_up))? {
            if gives_up.has_passed() {
                return Ok(Some(self.give_up(None)));
            }
            self.line.show("connecting to ZooKeeper");
            return Ok(None);
        }
        if let Some(waited) = self.advance(session, job)? {
            return Ok(Some(waited));
        }
        if self.gives_up.has_passed() {
            let state = std::io::stderr().is_terminal().then(|| self.describe_obstacle(session)).transpose()?;
            return Ok(Some(self.give_up(state)));
        } else if self.line.due.has_passed() {
            let state = self.describe_obstacle(session)?;
            self.line.show(&state);
        }
        let until = self.gives_up.min(self.line.due);
        while !session.idle(until)? && !until.has_passed() {}
        Ok(None)
    }

    /// None if there is an obstacle, which is then watched.
    fn advance(&mut self, session: &mut Session, job: &mut Job) -> Result<Option<Waited>> {
        if self.ticket.is_none() {
            let places =
                self.nesting.resolve(session, &self.plan.places, |wrapper| job.keep_enclosing_alive(wrapper))?;
            let owner = self.nesting.introduce(self.owner.clone(), &places);
            self.ticket = Some(Ticket::new(places, &owner));
        }
        let ticket = self.ticket.as_mut().expect("it was just made");
        if std::mem::replace(&mut self.bequeathed, session.id()) != session.id() {
            let claimant_node = self.claim.as_ref().map(|claim| claim.claimant_node());
            job.set_cleanup(Estate { session: session.id(), places: ticket.places().into(), claimant_node }.to_json());
        }

        let locks: Vec<_> = ticket.places().iter().map(Place::key).collect();
        match self.claim.as_mut().map(|claim| claim.advance(session, &locks)).transpose()? {
            None => {}
            Some(Verdict::Claimed) => drop(self.obstacle.take_if(|obstacle| matches!(obstacle, Obstacle::Run(_)))),
            Some(Verdict::Skip) => return Ok(Some(skip())),
            Some(Verdict::StandBy(rival)) => {
                self.obstacle = Some(Obstacle::Run(rival.host));
                return Ok(self.cycle_through(&rival.locks, &locks).map(|cycle| self.give_up(Some(cycle))));
            }
        }
        if self.line.due.min(self.gives_up).has_passed() {
            ticket.refresh();
        }
        match ticket.advance(session)? {
            // As when we were suspended in the queue: the next slot's run is due, not this one.
            Turn::Mine(_) if self.obstacle.is_some() && self.slot_ends.has_passed() => {
                Ok(Some(self.give_up(Some("it ended before the lock was ours".into()))))
            }
            Turn::Mine(hold) => {
                session.await_fresh_lease()?;
                self.claim.as_mut().map(|claim| claim.start(session)).transpose()?;
                let environment = self.environment(hold.token);
                Ok(Some(Waited::Won(hold, environment)))
            }
            Turn::Lost(loss) => {
                warn!("{}; the job did not run", supervise::describe(&loss));
                Ok(Some(Waited::Over(Conclusion { exit: Status::Lost.into(), outcome: None, is_urgent: true })))
            }
            Turn::Behind(blocked) => {
                self.obstacle = Some(Obstacle::Lock(blocked));
                if self.looked_for_cycle != session.id() && !self.gives_up.has_passed() {
                    if let Some(cycle) = self.nesting.cycle(session, ticket.places())? {
                        return Ok(Some(self.give_up(Some(format!("deadlock, a cycle of waits: {cycle}")))));
                    }
                    self.looked_for_cycle = session.id();
                }
                Ok(None)
            }
        }
    }

    /// A run of the same slot or key cannot end while it needs a lock that an enclosing job holds for us.
    fn cycle_through(&self, their_locks: &[String], our_locks: &[String]) -> Option<String> {
        let wanted = self.plan.places.iter().filter(|place| place.mode == Mode::Exclusive).map(Place::key);
        let lock = wanted.filter(|lock| !our_locks.contains(lock)).find(|borrowed| their_locks.contains(borrowed))?;
        Some(format!(
            "deadlock, a cycle of waits: this run waits for another of the same key, which needs {lock}, \
             held by the job that this run is part of"
        ))
    }

    fn environment(&self, own_token: i64) -> Environment {
        let (token, places) = (self.nesting.token(own_token), self.ticket.as_ref().map_or(&[][..], Ticket::places));
        let variables = [
            ("ZKLOCK_PATH", Some(self.plan.places[0].path.clone())),
            ("ZKLOCK_TOKEN", Some(token.to_string())),
            ("ZKLOCK_SLOT", self.plan.firing.as_ref().and_then(Firing::slot).map(Into::into)),
            (HELD_VARIABLE, Some(self.nesting.variable(places, token))),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    fn describe_obstacle(&self, session: &mut Session) -> zk::Result<String> {
        Ok(match &self.obstacle {
            Some(Obstacle::Lock(blocked)) => {
                let holder = blocked.holder(session)?.map_or("another client".into(), |owner| owner.describe());
                format!("{} ahead for {}, held by {holder}", blocked.ahead, blocked.path)
            }
            Some(Obstacle::Run(Some(host))) => format!("another run is under way on {host}"),
            _ => "another run is under way".into(),
        })
    }

    fn give_up(&self, explanation: Option<String>) -> Waited {
        let slot = self.plan.firing.as_ref().and_then(Firing::slot);
        match (&self.obstacle, slot, explanation) {
            (Some(Obstacle::Run(_)), Some(_), _) => return skip(),
            (Some(Obstacle::Lock(blocked)), Some(slot), explanation) => {
                let why = explanation.unwrap_or_else(|| format!("{} is still held", blocked.path));
                warn!("overrun: slot {slot} did not run: {why}");
            }
            (_, _, Some(explanation)) => warn!("busy: {explanation}"),
            _ => {}
        }
        let is_urgent = self.plan.wait.is_some_and(|wait| wait > Duration::ZERO);
        Waited::Over(Conclusion {
            exit: Exit::Code(self.plan.busy_status.into()),
            outcome: Some(Outcome::Overrun),
            is_urgent,
        })
    }
}

fn skip() -> Waited {
    step!("skipped: this is another run's, or is done");
    Waited::Over(Conclusion { exit: Status::Success.into(), outcome: None, is_urgent: true })
}
