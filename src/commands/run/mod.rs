//! `zklock run`: connect, acquire, run, release.

mod contest;
mod estate;
mod plan;
mod supervise;

use std::time::Duration;

use anyhow::Result;

use self::contest::{Contest, Waited};
use self::plan::Plan;
use crate::cli::{self, ConnectionOptions};
use crate::clock::Moment;
use crate::exit::Exit;
use crate::job::{Gone, Job};
use crate::lock::{Nesting, Owner};
use crate::schedule::{Claim, Outcome, Runner};
use crate::zk::Session;
use crate::{config, log};

/// The time left for tidying up when the user has asked for a quick end, or the link is known to be bad.
const HASTY: Duration = Duration::from_millis(450);

/// How a run ends.
struct Conclusion {
    exit: Exit,
    /// For the run's record, if it has one.
    outcome: Option<Outcome>,
    is_urgent: bool,
}

pub fn run(connection: &ConnectionOptions, arguments: &cli::Run) -> Result<Exit> {
    let plan = Plan::new(arguments)?;
    let settings = config::load(connection, Duration::from_secs(30))?;
    plan.command.check()?;

    let mut job = Job::prepare(&plan.command, plan.limits, |estate| estate::clear(&settings, estate))?;
    let mut session = Session::open(&settings);
    session.interrupt_on(&job.events())?;
    // Without waiting, so that the server works on the session while we look up who we are.
    let _ = session.connect(Moment::now());
    let owner = Owner::this_process(&plan.command.name, arguments.note.as_deref(), plan.limits.kill_after);
    let runner = Runner { host: owner.host.clone(), user: owner.user.clone(), program: owner.program.clone() };
    let mut claim = plan.firing.clone().map(|firing| Claim::new(&plan.places[0].path, firing, runner));

    let nesting = Nesting::within(job.enclosing_wrappers());
    let waited = Contest::new(&plan, nesting, owner, claim.as_mut()).wait(&mut session, &mut job);
    // This thread sends the heartbeats, records the outcome and releases, so it cannot wait for stderr.
    log::without_blocking(|| {
        let conclusion = waited.map(|waited| match waited {
            Waited::Won(hold, environment) => supervise::until_end(&mut session, &mut job, hold, environment, &plan),
            Waited::Over(conclusion) => conclusion,
        });

        let gone = job.ensure_gone();
        let is_urgent = conclusion.as_ref().map_or(true, |conclusion| conclusion.is_urgent);
        let deadline = Moment::now() + if is_urgent { HASTY } else { settings.connect_timeout };
        session.stop_interrupting();
        if let (Some(claim), Ok(conclusion)) = (&mut claim, &conclusion) {
            record(&mut session, claim, conclusion, deadline);
        }
        release(&mut session, &job, gone, deadline, is_urgent);
        conclusion.map(|conclusion| conclusion.exit)
    })
}

fn record(session: &mut Session, claim: &mut Claim, conclusion: &Conclusion, deadline: Moment) {
    let Some(outcome) = conclusion.outcome.filter(|_| claim.is_mine()) else { return };
    session.set_deadline(deadline);
    let exit_code = (outcome != Outcome::Overrun).then_some(conclusion.exit.code());
    // Without a record the run shows as lost, which for a lost run is no news.
    if let Err(error) = claim.finish(session, outcome, exit_code)
        && outcome != Outcome::Lost
    {
        warn!("could not record the run, so it will show as lost: {error}");
    }
}

/// Closing the session deletes all its nodes in one write.
fn release(session: &mut Session, job: &Job, gone: Gone, deadline: Moment, is_urgent: bool) {
    session.begin_close();
    job.dismiss(&gone);
    match session.close(deadline.min(Moment::now() + Duration::from_secs(10))) {
        Ok(()) => step!("closed the session"),
        Err(error) if !is_urgent => warn!("could not release the lock, so it stays until the session expires: {error}"),
        Err(error) => step!("could not close the session: {error}"),
    }
}
