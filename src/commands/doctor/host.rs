//! Whether this host can guard a job, and the time zone that it schedules in.

use std::env;

use jiff::tz::TimeZone;
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use super::findings::Findings;
use crate::schedule::{Once, Period, Rule};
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
    // A weekly job loads the zone, so this fails exactly when such a run would.
    if let Err(error) = Once::current_slot(&Rule::Period(Period::Week), 1, false) {
        return findings.problem(error);
    }
    let of_variable = |variable| Some(format!("{variable}={}", env::var(variable).ok()?));
    let chosen = of_variable("CRON_TZ").filter(|setting| setting != "CRON_TZ=").or_else(|| of_variable("TZ"));
    let zone = chosen.unwrap_or_else(|| {
        let zone = TimeZone::system();
        let name = zone.iana_name().map(|name| format!("{name}, ")).unwrap_or_default();
        format!("the host's zone: {name}now UTC{}", zone.to_offset(jiff::Timestamp::now()))
    });
    findings.ok(format!("schedules use {zone}"));
}
