//! The way to the job's start: claim the slot or key, enqueue, and wait for the turn.

use std::cell::RefCell;

use super::cleanup::CleanupPlan;
use super::plan::Plan;
use super::result::{OrEnd, RunResult, split_off_error};
use super::wait::{Obstacle, Wait};
use crate::clock::Moment;
use crate::commands::user;
use crate::exit::Status;
use crate::job::{Environment, Gone, Job};
use crate::lease::Pace;
use crate::lock::{self, Blocked, HELD_VARIABLE, Hold, LockRequest, LockSpec, Mode, Nesting, Owner, Turn, reservation};
use crate::schedule::{Claim, ClaimResult};
use crate::zk::{Client, Descriptor, Error, Policy, Sessions};

/// All that the job needs in order to start.
pub struct Acquired {
    pub hold: Hold,
    pub environment: Environment,
    /// The guard's plan from the job's start on, when it must no longer give the claim back. None without a claim.
    pub cleanup_once_started: Option<CleanupPlan>,
}

/// Takes the plan's slot or key, and its locks. If a session is lost, the next one starts from the beginning.
pub fn acquire(
    plan: &Plan,
    claim: Option<&mut Claim>,
    sessions: &mut Sessions<Gone>,
    job: &mut Job,
    events: &[Descriptor],
) -> OrEnd<Acquired> {
    let (wait, job) = (&Wait::new(plan), &RefCell::new(job));
    let check_signals = || job.borrow_mut().fatal_signal()?.map_or(Ok(()), |signal| Err(Error::Signal(signal)));
    let policy = Policy {
        deadline: wait.deadline().into(),
        yields_to_holders: true,
        events,
        on_event: &|| check_signals().map(|()| Moment::NEVER),
        on_outage: &|| wait.show_outage(),
        ..Policy::default()
    };
    let owner = plan.owner(user::name(&policy, wait.time_for_lookup())?);
    let mut acquisition = Acquisition { plan, claim, owner, job, wait };
    let outcome = sessions.attempt(&policy, |zk| split_off_error(acquisition.in_session(zk)));
    let acquired = outcome.map_err(|error| wait.end_with(error))??;
    // A signal that came with the last answer still keeps the job from starting.
    check_signals()?;
    Ok(acquired)
}

/// What stays the same from one session to the next.
struct Acquisition<'a> {
    plan: &'a Plan,
    claim: Option<&'a mut Claim>,
    owner: Owner,
    job: &'a RefCell<&'a mut Job>,
    wait: &'a Wait<'a>,
}

impl Acquisition<'_> {
    /// Goes the whole way in one session. If that is lost, all that is made here is dropped with it.
    fn in_session(&mut self, zk: &mut Client) -> OrEnd<Acquired> {
        let (job, wait) = (self.job, self.wait);
        zk.set_pace(Pace::Waiting);
        let nesting = Nesting::within(job.borrow().enclosing_wrappers(), self.plan.reservation_owner.clone());
        if let Some(claim) = &mut self.claim {
            claim.begin(zk, &self.owner)?;
        }
        self.renew_if_held(zk)?;
        let record = self.claim.as_ref().map(|claim| claim.node.clone());
        let join = |wrapper: &str| job.borrow().keep_enclosing_alive(wrapper);
        let request = zk.retry(|zk| nesting.request(zk, &self.plan.locks, record.as_deref(), &self.owner, join))?;
        let unstarted_run = self.claim.as_ref().map(|claim| claim.run_id().to_owned());
        let cleanup = CleanupPlan { session: zk.id(), locks: request.all_locks(), record, unstarted_run };
        job.borrow().set_cleanup(cleanup.to_json());
        self.check_is_inside(&request)?;

        if let Some(claim) = &mut self.claim {
            claim_record(zk, claim, &request, wait)?;
        }
        let hold = self.take_locks(zk, &request)?;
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
            // That write may have waited out an outage.
            zk.await_fresh_lease()?;
        }
        let cleanup_once_started = self.claim.is_some().then_some(CleanupPlan { unstarted_run: None, ..cleanup });
        Ok(Acquired { environment: self.environment(&request, hold.token), hold, cleanup_once_started })
    }

    /// Joins the queues, and waits until the locks are ours.
    fn take_locks(&mut self, zk: &mut Client, request: &LockRequest) -> OrEnd<Hold> {
        let mut queued = loop {
            match lock::enqueue(zk, request)? {
                Ok(queued) => break queued,
                Err(blocked) => self.wait_behind(zk, blocked, request)?,
            }
        };
        loop {
            match self.wait.retry(zk, |zk| queued.check_turn(zk))? {
                Turn::Ours(hold) => return Ok(hold),
                Turn::Blocked(blocked) => self.wait_behind(zk, blocked, request)?,
                Turn::Lost(loss) => {
                    warn!("{loss}; the job did not run");
                    return Err(RunResult::without_job(Status::Lost));
                }
            }
            if self.wait.is_report_due() {
                queued.forget_blockers();
            }
        }
    }

    /// Waits for a change in the queue, unless a reservation ahead ends the run.
    fn wait_behind(&mut self, zk: &mut Client, blocked: Blocked, request: &LockRequest) -> OrEnd<()> {
        let wait = self.wait;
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
        let Plan { locks, queueing, reserve, .. } = self.plan;
        reserve.as_ref().map_or(Ok(()), |reserve| reserve.renew_if_held(zk, &locks[0], queueing.note.as_deref()))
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
            ClaimResult::StandBy(skip) => wait.behind(zk, Obstacle::OtherRun(skip), request)?,
        }
    }
    wait.clear_other_run();
    Ok(())
}
