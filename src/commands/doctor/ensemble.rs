//! Whether the servers are one ensemble, and this host keeps its time.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::findings::Findings;
use crate::text::in_words;
use crate::zk::survey::{self, Visit};
use crate::zk::{self, Client, Error, Op, Policy, Sessions, Settings, Target, path};

/// The largest difference that is no problem. Clocks that are kept in time differ by far less.
const MAX_CLOCK_ERROR: Duration = Duration::from_secs(10);

/// Makes an ephemeral node in `dir`, and asks each server for it. It lasts until the session is closed.
pub fn check(
    findings: &mut Findings,
    sessions: &mut Sessions,
    settings: &Settings,
    working: &[Target],
    dir: &str,
) -> zk::Result<()> {
    let measured = sessions.attempt(&Policy::within(settings.connect_timeout * 2), |zk| {
        let node = path::join(dir, &zk.pin_name());
        match zk.retry(|zk| zk.commit(vec![Op::ephemeral(node.clone(), vec![])])) {
            Ok(_) | Err(Error::Exists(_)) => {}
            Err(error) => return Err(error),
        }
        let clock_lead = zk.retry(|zk| measure_clock_lead(zk, dir))?;
        let visits = if working.len() > 1 { survey::revisit(settings, working, &node) } else { vec![] };
        // A server that lacks the node proves something only if the node has lasted.
        zk.retry(|zk| zk.wait(zk.stat(&node)))?.ok_or(Error::Evicted)?;
        Ok((clock_lead, visits))
    });
    match measured {
        Err(Error::Denied(_)) if dir == "/" => {
            findings.note("the clock and the ensemble are not checked, as that takes a node; give a PATH to put it in");
        }
        measured => {
            let (clock_lead, visits) = measured?;
            report_members(findings, &visits);
            report_clock(findings, clock_lead);
        }
    }
    Ok(())
}

/// Returns by how much this host's clock is surely ahead of the leader's.
fn measure_clock_lead(zk: &mut Client, dir: &str) -> zk::Result<SignedDuration> {
    let (before, theirs) = (Timestamp::now(), zk.server_time(dir)?);
    Ok(theirs.clamp(before, Timestamp::now().max(before)).duration_since(theirs))
}

fn report_members(findings: &mut Findings, visits: &[Visit]) {
    let (mut with_node, mut without) = (vec![], vec![]);
    for Visit { target, outcome } in visits {
        match outcome {
            Ok(answers) if answers.has_node => with_node.push(target.to_string()),
            Ok(_) => without.push(target.to_string()),
            Err(cause) => {
                findings.problem(format!("{target} worked once, and then: {}; check the server", cause.words))
            }
        }
    }
    if !without.is_empty() {
        let others = if with_node.is_empty() { "the others".into() } else { with_node.join(", ") };
        findings.problem(format!(
            "the list mixes ensembles, so two jobs can hold one lock: {} against {others}; list the servers of only one",
            without.join(", ")
        ));
    } else if with_node.len() > 1 {
        findings.ok(format!("these {} addresses are one ensemble", with_node.len()));
    }
}

fn report_clock(findings: &mut Findings, lead: SignedDuration) {
    let (error, side) = (lead.unsigned_abs(), if lead.is_negative() { "behind" } else { "ahead of" });
    let differs = format!("this host's clock is {} {side} ZooKeeper's", in_words(error));
    if error > MAX_CLOCK_ERROR {
        findings.problem(format!("{differs}; keep both in time with NTP"));
    } else if error >= Duration::from_secs(1) {
        findings.ok(differs);
    } else {
        findings.ok("this host's clock agrees with ZooKeeper's");
    }
}
