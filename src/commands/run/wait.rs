//! Waiting behind others: for how long, what the user sees meanwhile, and how the run ends if it gives up.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::plan::Plan;
use super::result::{LAST_CHANCE, OrEnd, QUICK_CLEANUP, RunResult};
use crate::clock::Moment;
use crate::commands::user;
use crate::exit::Exit;
use crate::lock::inspect::Contender;
use crate::lock::{Blocked, LockRequest};
use crate::log;
use crate::report::locks;
use crate::report::waiting::{State, WaitingLine};
use crate::schedule::{Once, Outcome, Skip};
use crate::zk::{self, Client, Error};

#[derive(Clone)]
pub enum Obstacle {
    Lock(Blocked),
    /// A run of the same slot or key. Giving up on it ends our run as this skip.
    OtherRun(Skip),
}

pub struct Wait<'a> {
    plan: &'a Plan,
    since: Moment,
    slot_ends: Moment,
    gives_up: Moment,
    line: WaitingLine,
    has_waited: Cell<bool>,
    /// What was last seen in the way, in any session. A run that has seen nothing cannot say that it is busy.
    last_obstacle: RefCell<Option<Obstacle>>,
    /// The identity of the obstacle that the log last named.
    logged: Cell<Option<String>>,
    next_cycle_check: Cell<Moment>,
}

impl<'a> Wait<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (since, slot_ends) = (Moment::now(), plan.once.as_ref().map_or(Moment::NEVER, Once::ends));
        let gives_up = plan.queueing.max_wait().map_or(slot_ends, |wait| slot_ends.min(since + wait));
        let (has_waited, last_obstacle, logged) = Default::default();
        let (line, next_cycle_check) = (WaitingLine::new(plan.queueing.quiet), since.into());
        Self { plan, since, slot_ends, gives_up, line, has_waited, last_obstacle, logged, next_cycle_check }
    }

    /// Returns when to stop waiting for ZooKeeper itself. `-n` asks only not to wait for the lock.
    pub fn deadline(&self) -> Moment {
        self.plan
            .queueing
            .max_wait()
            .filter(|wait| !wait.is_zero())
            .map_or(Moment::NEVER, |wait| self.since + wait + QUICK_CLEANUP)
    }

    /// Returns how long the user's name may take to look up, so that ZooKeeper still has half the time.
    pub fn time_for_lookup(&self) -> Duration {
        user::LOOKUP_TIME.min((self.deadline() - self.since) / 2)
    }

    /// Repeats a step through broken connections. A run that has waited knows that its requests get through, so
    /// it does not count the breaks; the deadline and the limit on an outage still end it.
    pub fn retry<T>(&self, zk: &mut Client, step: impl FnMut(&mut Client) -> zk::Result<T>) -> zk::Result<T> {
        if self.has_waited.get() { zk.keep_retrying(step) } else { zk.retry(step) }
    }

    /// Waits until it is worth looking at the obstacle again, or gives up.
    pub fn behind(&self, zk: &mut Client, obstacle: Obstacle, request: &LockRequest) -> OrEnd<()> {
        self.has_waited.set(true);
        self.last_obstacle.replace(Some(obstacle.clone()));
        if self.gives_up.has_passed() {
            let state = self.explains().then(|| zk.retry(|zk| obstacle.describe(zk))).transpose()?;
            return Err(self.give_up(state.map(|state| state.to_string())));
        }
        self.report(zk, &obstacle)?;
        let check_at = if let Obstacle::Lock(blocked) = &obstacle { blocked.check_at } else { Moment::NEVER };
        while !self.is_report_due() && !check_at.has_passed() {
            let next_cycle_check =
                if request.is_nested() { self.check_for_cycle(zk, &obstacle, request)? } else { Moment::NEVER };
            if zk.idle(self.gives_up.min(self.line.due()).min(next_cycle_check).min(check_at))? {
                return Ok(());
            }
        }
        if !zk.is_connected() && self.gives_up.has_passed() { Err(self.give_up(None)) } else { Ok(()) }
    }

    /// Says what is in the way: on a terminal in the live line, and in a log whenever that is someone new.
    fn report(&self, zk: &mut Client, obstacle: &Obstacle) -> zk::Result<()> {
        if self.line.due().has_passed() {
            self.line.show_state(&zk.keep_retrying(|zk| obstacle.describe(zk))?);
        } else if self.line.due() == Moment::NEVER
            && self.explains()
            && self.logged.replace(obstacle.identity()) != obstacle.identity()
        {
            warn!("waiting: {}", zk.keep_retrying(|zk| obstacle.describe(zk))?);
        }
        Ok(())
    }

    /// Gives up if we are in a cycle, and returns when to check again: a run that is not nested can complete one.
    fn check_for_cycle(&self, zk: &mut Client, obstacle: &Obstacle, request: &LockRequest) -> OrEnd<Moment> {
        if self.next_cycle_check.get().has_passed() {
            let stands_by = matches!(obstacle, Obstacle::OtherRun(_));
            if let Some(cycle) = zk.keep_retrying(|zk| request.find_cycle(zk, stands_by))? {
                return Err(self.give_up(Some(format!("deadlock, a cycle of waits: {cycle}"))));
            }
            let pause = (Moment::now() - self.since).clamp(Duration::from_secs(2), Duration::from_secs(60));
            self.next_cycle_check.set(Moment::now() + pause);
        }
        Ok(self.next_cycle_check.get())
    }

    /// Tells whether the user is about to be told who is ahead.
    pub fn is_report_due(&self) -> bool {
        self.line.due().min(self.gives_up).has_passed()
    }

    /// Notes that the slot or key is ours, so that no other run of it is in the way any more.
    pub fn clear_other_run(&self) {
        self.last_obstacle.borrow_mut().take_if(|obstacle| matches!(obstacle, Obstacle::OtherRun(_)));
        self.next_cycle_check.set(self.since);
    }

    /// Gives up if the slot has ended during a wait, as when we were suspended: the next slot's run is due instead.
    pub fn check_slot_is_current(&self) -> OrEnd<()> {
        if self.has_waited.get() && self.slot_ends.has_passed() {
            return Err(self.give_up(Some("it ended before the lock was ours".into())));
        }
        Ok(())
    }

    /// Keeps the waiting line going while there is no connection, and returns when it is next due.
    pub fn show_outage(&self) -> Moment {
        if self.line.due().has_passed() {
            self.line.show("connecting to ZooKeeper");
        }
        self.line.due()
    }

    /// Ends the run with an error, unless its time ran out while it was cut off behind someone: that is busy.
    pub fn end_with(&self, error: Error) -> RunResult {
        if matches!(error, Error::Unreachable(_)) && self.last_obstacle.borrow().is_some() && self.gives_up.has_passed()
        {
            return RunResult { time_left: Some(LAST_CHANCE), ..self.give_up(None) };
        }
        error.into()
    }

    /// Ends the run as a skip. Under cron that is silent, unless it drops a start of this host's own.
    pub fn skip(&self, skip: &Skip) -> RunResult {
        if self.explains() || (skip.drops_a_start && !self.plan.queueing.quiet) {
            warn!("skipped: {}", skip.reason);
        }
        RunResult::without_job(Exit::Code(self.plan.skip_status.into()))
    }

    /// Ends the run as a skip, because a reservation has paused its job.
    pub fn skip_as_paused(&self, reservation: &Contender) -> RunResult {
        if self.explains() {
            let remark = locks::remark(reservation).unwrap_or_default();
            warn!("skipped: {} is paused by {}: {remark}", reservation.path, reservation.describe());
        }
        let exit = Ok(Exit::Code(self.plan.skip_status.into()));
        RunResult { exit, outcome: Some(Outcome::Paused), by: Some(reservation.describe()), time_left: None }
    }

    fn explains(&self) -> bool {
        !self.plan.queueing.quiet && log::explains()
    }

    /// Ends the run as busy, or as an overrun or a skip of its slot.
    fn give_up(&self, explanation: Option<String>) -> RunResult {
        match (&*self.last_obstacle.borrow(), self.plan.slot(), explanation) {
            (Some(Obstacle::OtherRun(skip)), Some(_), _) => return self.skip(skip),
            _ if self.plan.queueing.quiet => {}
            (_, Some(slot), Some(why)) => warn!("overrun: slot {slot} did not run: {why}"),
            (Some(Obstacle::Lock(blocked)), Some(slot), None) => {
                warn!("overrun: slot {slot} did not run: {} is still held", blocked.path);
            }
            (_, _, Some(explanation)) => warn!("busy: {explanation}"),
            _ => {}
        }
        let time_left = (self.deadline() != Moment::NEVER).then_some(QUICK_CLEANUP);
        let exit = Ok(Exit::Code(self.plan.queueing.conflict_exit_code.into()));
        RunResult { exit, outcome: Some(Outcome::Overrun), by: None, time_left }
    }
}

impl Obstacle {
    /// Returns text that changes when another holder is in the way.
    fn identity(&self) -> Option<String> {
        Some(match self {
            Self::Lock(blocked) => blocked.first_node.clone(),
            Self::OtherRun(skip) => skip.host.clone().unwrap_or_default(),
        })
    }

    fn describe(&self, zk: &mut Client) -> zk::Result<State> {
        Ok(match self {
            Self::Lock(blocked) => {
                State::Behind { ahead: blocked.ahead, path: blocked.path.clone(), holder: blocked.holder(zk)? }
            }
            Self::OtherRun(skip) => State::OtherRun(skip.host.clone()),
        })
    }
}
