//! Whether each address of each server works, and the session that they grant.

use std::time::Duration;

use super::findings::Findings;
use crate::lease::{LONGER_SESSION, SHORTEST_TIMEOUT};
use crate::text::in_words;
use crate::zk::survey::{self, Visit};
use crate::zk::{Settings, Target};

/// The share of a session timeout for which a holder bears an outage: 19 s of 40. See docs/guarantees.md.
const OUTAGE_SHARE: f64 = 19.0 / 40.0;

/// Returns the addresses that work.
pub fn check(findings: &mut Findings, settings: &Settings) -> Vec<Target> {
    let servers = survey::visit_all(settings);
    for visits in &servers {
        visits.iter().for_each(|visit| report_visit(findings, visit, visits));
        let has_twin = |visit: &Visit| visits.iter().filter(|other| is_ipv6(other) == is_ipv6(visit)).count() > 1;
        if settings.tls.is_some() && visits.iter().any(has_twin) {
            findings.problem(format!(
                "{} has several addresses, which TLS tries in a fixed order, so one frozen server can stop every job; \
                 name each server in --servers",
                visits[0].target.server
            ));
        }
    }
    let grants =
        servers.iter().flatten().filter_map(|visit| Some((visit.outcome.as_ref().ok()?.granted, &visit.target)));
    let Some((granted, target)) = grants.clone().min_by_key(|(granted, _)| *granted) else { return vec![] };
    report_session(findings, settings, granted, target);
    if granted < SHORTEST_TIMEOUT { vec![] } else { grants.map(|(_, target)| target.clone()).collect() }
}

fn is_ipv6(visit: &Visit) -> bool {
    visit.target.address.is_some_and(|address| address.is_ipv6())
}

/// Reports on one address. `all` are those of the same name.
fn report_visit(findings: &mut Findings, visit: &Visit, all: &[Visit]) {
    let target = &visit.target;
    let family_works = |ipv6| all.iter().any(|other| is_ipv6(other) == ipv6 && other.outcome.is_ok());
    match &visit.outcome {
        // A heartbeat that takes twice this long is given up.
        Ok(answers) if answers.write_time > answers.granted / 10 => findings.problem(format!(
            "{target}: a write takes {}, which is too slow for the session; check its disk and the link, or \
             {LONGER_SESSION}",
            in_words(answers.write_time)
        )),
        Ok(answers) => findings.ok(format!("{target}: connected, and a write takes {}", in_words(answers.write_time))),
        // Many names have an address in both families, of which the servers or this host use one.
        Err(cause) if !family_works(is_ipv6(visit)) && family_works(!is_ipv6(visit)) => {
            findings.note(format!("{target}: {}; the name's other address family works", cause.words));
        }
        Err(cause) if cause.lasting.is_some() => findings.problem(format!("{target}: {}", cause.words)),
        Err(cause) => {
            findings.problem(format!("{target}: {}; check the server, the network and --servers", cause.words));
        }
    }
}

fn report_session(findings: &mut Findings, settings: &Settings, granted: Duration, target: &Target) {
    let (length, asked) = (in_words(granted), in_words(settings.session_timeout));
    let survives = format!("a job survives an outage of about {}", in_words(granted.mul_f64(OUTAGE_SHARE)));
    let shorter =
        format!("{target} grants a session of {length}, not {asked}, so {survives}; raise its maxSessionTimeout");
    if granted < SHORTEST_TIMEOUT {
        findings.problem(format!(
            "{target} grants a session of {length}, too short for any job; raise its maxSessionTimeout"
        ));
    } else if !settings.is_cut_short(granted) {
        findings.ok(format!("a session lasts {length}, so {survives}"));
    } else if settings.reports_shorter_session {
        findings.problem(shorter);
    } else {
        findings.note(shorter);
    }
}
