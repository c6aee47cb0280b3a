//! `zklock run`: acquire, run, record, release.

mod acquire;
mod cleanup;
mod finish;
mod plan;
mod reserve;
mod result;
mod supervise;
mod wait;

use std::time::Duration;

use anyhow::Result;

use self::plan::Plan;
use crate::cli::{self, ConnectionOptions};
use crate::exit::Exit;
use crate::job::{Gone, Job};
use crate::schedule::Claim;
use crate::zk::{Descriptor, Sessions};
use crate::{config, log};

pub fn run(connection: &ConnectionOptions, arguments: &cli::Run) -> Result<Exit> {
    carry_out(connection, Plan::new(arguments)?)
}

/// Carries out `zklock acquire`, as a run whose job never starts. Its guard still cleans up if it is killed.
pub fn reserve(connection: &ConnectionOptions, arguments: &cli::Acquire) -> Result<Exit> {
    carry_out(connection, Plan::to_reserve(arguments)?)
}

/// Takes a run from its settings to its exit status.
fn carry_out(connection: &ConnectionOptions, plan: Plan) -> Result<Exit> {
    let settings = config::load(connection, Duration::from_secs(30))?;
    if plan.reserve.is_none() {
        plan.command.check()?;
    }

    let mut job = Job::prepare(&plan.command, plan.limits, |json| cleanup::delete_nodes(&settings, json))?;
    let events = job.events().into_iter().map(Descriptor::new).collect::<Result<Vec<_>, _>>()?;
    let mut claim = plan.once.clone().map(|once| Claim::new(&plan.locks[0].path, once, &plan.command));
    let mut sessions = Sessions::<Gone>::new(&settings);

    let acquired = acquire::acquire(&plan, claim.as_mut(), &mut sessions, &mut job, &events);
    // This thread sends the heartbeats, records the outcome and releases, so it cannot wait for stderr.
    let result = log::without_blocking(|| {
        let result = match acquired {
            Ok(acquired) => supervise::run_job(&mut sessions, &mut job, &events, acquired, &plan),
            Err(result) => result,
        };
        finish::record_and_release(sessions, job, &events, claim, &result, settings.connect_timeout);
        result
    });
    if let Some(reserve) = plan.reserve.as_ref().filter(|_| result.exit != Ok(Exit::Code(0))) {
        reserve.warn_if_unsure(&plan.locks[0].path);
    }
    Ok(result.exit?)
}
