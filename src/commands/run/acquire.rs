//! The way to the job's start: claim the slot or key, enqueue, and wait for the turn.

use std::cell::{Cell, RefCell};

use super::cleanup::CleanupPlan;
use super::plan::Plan;
use super::result::{OrEnd, RunResult};
use super::wait::{Obstacle, Wait};
use crate::clock::Moment;
use crate::commands::user;
use crate::exit::{Exit, Status};
use crate::job::{Environment, Gone, Job};
use crate::lease::Pace;
use crate::lock::{self, Blocked, HELD_VARIABLE, Hold, LockRequest, LockSpec, Mode, Nesting, Owner, Turn, reservation};
use crate::schedule::{Claim, ClaimResult};
use crate::zk::{Client, Descriptor, Error, Policy, Sessions};

/// All that the job needs in order to start.
pub struct Acquired {
    pub hold: Hold,
    pub environment: Environment,
    /// For a run with a record: from the start on, the guard must not give its claim back.
    pub cleanup_once_started: Option<CleanupPlan>,
}

/// What stays the same from one session to the next.
pub struct Acquisition<'a> {
    pub plan: &'a Plan,
    pub claim: Option<&'a mut Claim>,
}

impl Acquisition<'_> {
    /// Makes one attempt in each session, until one ends for another reason than the loss of its session.
    pub fn run(mut self, sessions: &mut Sessions<Gone>, job: &mut Job, events: &[Descriptor]) -> OrEnd<Acquired> {
        let (wait, job, signal) = (Wait::new(self.plan), RefCell::new(job), Cell::new(None));
        let on_event = || {
            let fatal = job.borrow_mut().fatal_signal();
            signal.set(fatal.map_err(|error| Error::Fatal(Status::of(&error), error.to_string()))?);
            if signal.get().is_some() { Err(Error::Interrupted) } else { Ok(Moment::NEVER) }
        };
        let on_outage = || wait.show_outage();
        let policy = Policy {
            deadline: wait.deadline().into(),
            yields_to_holders: true,
            events,
            on_event: &on_event,
            on_outage: &on_outage,
            ..Policy::default()
        };

        let outcome = user::name(&policy, wait.time_for_lookup()).and_then(|user| {
            let Plan { command, note, limits, reserve, .. } = self.plan;
            let mut owner = Owner::this_process(user, &command.name, note.as_deref(), limits.kill_after);
            owner.reservation = reserve.as_ref().map(|reserve| reserve.terms.clone());
            sessions.attempt(&policy, |zk| match self.attempt(zk, &owner, &job, &wait) {
                Err(RunResult { exit: Err(error), .. }) => Err(error),
                outcome => Ok(outcome),
            })
        });
        // A signal that came with the last answer still keeps the job from starting.
        let outcome =
            outcome.and_then(|outcome| if outcome.is_ok() { on_event().map(|_| outcome) } else { Ok(outcome) });
        match (outcome, signal.get()) {
            (_, Some(signal)) => Err(RunResult::without_job(Exit::Signal(signal))),
            (Ok(outcome), None) => outcome,
            (Err(error), None) => Err(wait.end_with(error)),
        }
    }

    /// Goes the whole way in one session. If that is lost, all that is made here is dropped with it.
    fn attempt(&mut self, zk: &mut Client, owner: &Owner, job: &RefCell<&mut Job>, wait: &Wait) -> OrEnd<Acquired> {
        zk.set_pace(Pace::Waiting);
        let nesting = Nesting::within(job.borrow().enclosing_wrappers(), self.plan.reservation_owner.clone());
        if let Some(claim) = &mut self.claim {
            claim.begin(zk, owner)?;
        }
        self.renew_if_held(zk)?;
        let record = self.claim.as_ref().map(|claim| claim.node.clone());
        let join = |wrapper: &str| job.borrow().keep_enclosing_alive(wrapper);
        let request = zk.retry(|zk| nesting.request(zk, &self.plan.locks, record.as_deref(), owner, join))?;
        let unstarted_run = self.claim.as_ref().map(|claim| claim.run_id().to_owned());
        let cleanup = CleanupPlan { session: zk.id(), locks: request.all_locks(), record, unstarted_run };
        job.borrow().set_cleanup(cleanup.to_json());
        self.check_is_inside(&request)?;

        if let Some(claim) = &mut self.claim {
            claim_record(zk, claim, &request, wait)?;
        }
        let hold = self.take_locks(zk, &request, wait)?;
        if let Some(reserve) = &self.plan.reserve {
            // Where there are several places, the owner may have got another meanwhile.
            if self.plan.locks[0].mode != Mode::Exclusive {
                self.renew_if_held(zk)?;
            }
            return Err(reserve.make(zk, &hold, &request.owner));
        }
        wait.check_slot_is_current()?;
        zk.await_fresh_lease()?;
        if let Some(claim) = &mut self.claim {
            claim.mark_started(zk)?;
        }
        let cleanup_once_started = self.claim.is_some().then_some(CleanupPlan { unstarted_run: None, ..cleanup });
        Ok(Acquired { environment: self.environment(&request, hold.token), hold, cleanup_once_started })
    }

    /// Joins the queues, and waits until the locks are ours.
    fn take_locks(&mut self, zk: &mut Client, request: &LockRequest, wait: &Wait) -> OrEnd<Hold> {
        let mut queued = loop {
            match lock::enqueue(zk, request)? {
                Ok(queued) => break queued,
                Err(blocked) => self.wait_behind(zk, blocked, request, wait)?,
            }
        };
        loop {
            match wait.retry(zk, |zk| queued.check_turn(zk))? {
                Turn::Ours(hold) => return Ok(hold),
                Turn::Blocked(blocked) => self.wait_behind(zk, blocked, request, wait)?,
                Turn::Lost(loss) => {
                    warn!("{loss}; the job did not run");
                    return Err(RunResult::without_job(Status::Lost));
                }
            }
            if wait.is_report_due() {
                queued.forget_blockers();
            }
        }
    }

    /// Waits for a change in the queue, unless a reservation ahead ends the run.
    fn wait_behind(&mut self, zk: &mut Client, blocked: Blocked, request: &LockRequest, wait: &Wait) -> OrEnd<()> {
        if blocked.is_reserved {
            if let Some(reserve) = &self.plan.reserve {
                wait.retry(zk, |zk| reservation::watch_requests(zk, &blocked.path, &reserve.terms.owner))?;
                self.renew_if_held(zk)?;
            }
            if self.plan.slot().is_some()
                && blocked.path == self.plan.locks[0].path
                && let Some(pause) = wait.retry(zk, |zk| reservation::find_all(zk, &blocked.path))?.first()
            {
                return Err(wait.skip_as_paused(&pause.holder));
            }
        }
        if let Some(claim) = &mut self.claim {
            wait.retry(zk, |zk| claim.store_waiting(zk))?;
        }
        wait.behind(zk, Obstacle::Lock(blocked), request)
    }

    /// Ends a `run --owner` whose owner has no reservation.
    fn check_is_inside(&self, request: &LockRequest) -> OrEnd<()> {
        let Plan { locks, reservation_owner, needs_reservation, .. } = self.plan;
        if let Some(owner) = reservation_owner.as_ref().filter(|_| *needs_reservation && request.inside.is_empty()) {
            let paths = locks.iter().map(|lock| lock.path.as_str()).collect::<Vec<_>>().join(" or ");
            let message = format!("'{owner}' holds no reservation of {paths}; the job did not run");
            return Err(Error::Fatal(Status::Lost, message).into());
        }
        Ok(())
    }

    /// Ends an `acquire` whose owner has the reservation already.
    fn renew_if_held(&self, zk: &mut Client) -> OrEnd<()> {
        let Plan { locks, note, reserve, .. } = self.plan;
        reserve.as_ref().map_or(Ok(()), |reserve| reserve.renew_if_held(zk, &locks[0], note.as_deref()))
    }

    fn environment(&self, request: &LockRequest, own_token: i64) -> Environment {
        let token = request.token(own_token);
        let variables = [
            ("ZKLOCK_PATH", Some(self.plan.locks[0].path.clone())),
            ("ZKLOCK_TOKEN", Some(token.to_string())),
            ("ZKLOCK_SLOT", self.claim.as_deref().and_then(Claim::slot).map(Into::into)),
            (HELD_VARIABLE, Some(request.held_variable(token))),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// Claims the slot or key, and stands by for as long as another run has it.
fn claim_record(zk: &mut Client, claim: &mut Claim, request: &LockRequest, wait: &Wait) -> OrEnd<()> {
    let lock_keys: Vec<_> = request.locks.iter().map(LockSpec::key).collect();
    loop {
        match wait.retry(zk, |zk| claim.try_claim(zk, &lock_keys))? {
            ClaimResult::Claimed => break,
            ClaimResult::Skip(skip) => return Err(wait.skip(&skip)),
            ClaimResult::StandBy { host, skip } => wait.behind(zk, Obstacle::OtherRun(host, skip), request)?,
        }
    }
    wait.clear_other_run();
    Ok(())
}
