//! Whether this host can guard a job, and the time zone that it schedules in.

use std::env;

use jiff::tz::TimeZone;
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use super::findings::Findings;
use crate::sys::{cgroup, priority, proc};

pub fn check(findings: &mut Findings) {
    check_processes(findings);
    check_cpu_limit(findings);
    check_zone(findings);
}

fn check_processes(findings: &mut Findings) {
    if let Err(error) = proc::own_children() {
        findings.problem(format!(
            "/proc does not show this process's children: {error}; mount the /proc of this pid namespace, on a kernel \
             with CONFIG_PROC_CHILDREN"
        ));
    } else if !proc::children_share_pid_namespace() {
        findings.problem("a job would start in another pid namespace; give unshare --fork --mount-proc");
    } else if let Err(error) = pidfd_open(getpid(), PidfdFlags::empty()) {
        findings.problem(format!(
            "pidfd_open fails, so a signal could hit a reused pid: {error}; use Linux 5.3 or later, and allow the call \
             in the seccomp profile"
        ));
    } else {
        findings.ok("the kernel and /proc let zklock follow and stop a job's processes");
    }
}

fn check_cpu_limit(findings: &mut Findings) {
    let Some(limit) = cgroup::cpu_limit() else { return };
    if priority::raise() {
        findings.ok(format!("under this limit of {limit:.2} CPUs, zklock may take priority over its job"));
    } else {
        findings.problem(format!(
            "under this limit of {limit:.2} CPUs, a busy job can starve zklock and be stopped; give zklock \
             CAP_SYS_NICE or LimitNICE=-20, or lift the limit"
        ));
    }
}

fn check_zone(findings: &mut Findings) {
    let chosen = ["CRON_TZ", "TZ"].into_iter().find_map(|variable| Some((variable, env::var(variable).ok()?)));
    let (source, zone) = match chosen {
        Some((variable, name)) if matches!(name.as_str(), "" | "UTC" | "Etc/UTC") => (variable, Ok(TimeZone::UTC)),
        Some(("CRON_TZ", name)) => ("CRON_TZ", TimeZone::get(&name)),
        Some((variable, _)) => (variable, TimeZone::try_system()),
        None => ("the host", Ok(TimeZone::system())),
    };
    match zone {
        Ok(zone) => {
            let name = zone.iana_name().map(|name| format!("{name}, ")).unwrap_or_default();
            let offset = zone.to_offset(jiff::Timestamp::now());
            findings.ok(format!("schedules use the zone from {source}: {name}now UTC{offset}"));
        }
        Err(_) => findings.problem(format!("the time zone in {source} is unknown; correct it, or install tzdata")),
    }
}
