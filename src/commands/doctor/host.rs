//! Whether this host can guard a job, and the time zone that it schedules in.

use nix::unistd::Pid;
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use super::findings::Findings;
use crate::schedule::zone;
use crate::sys::{cgroup, priority, proc};

pub fn check(findings: &mut Findings) {
    check_processes(findings);
    check_cpu_limit(findings);
    check_zone(findings);
}

fn check_processes(findings: &mut Findings) {
    if let Err(error) = proc::own_children() {
        findings.problem(error);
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
    if priority::make_real_time(Pid::this()) {
        findings.ok(format!("under this limit of {limit:.2} CPUs, zklock may take real-time priority"));
    } else {
        findings.problem(format!(
            "under this limit of {limit:.2} CPUs, a busy job can starve zklock and be stopped; give zklock \
             CAP_SYS_NICE, or lift the limit"
        ));
    }
}

fn check_zone(findings: &mut Findings) {
    match (zone::local(), zone::setting()) {
        (Err(error), _) => findings.problem(error),
        (Ok(_), Some((variable, name))) => findings.ok(format!("schedules use {variable}={}", name.display())),
        (Ok(zone), None) => {
            let name = zone.iana_name().filter(|name| *name != "localtime").map(|name| format!("{name}, "));
            let offset = zone.to_offset(jiff::Timestamp::now());
            findings.ok(format!("schedules use the host's zone: {}now UTC{offset}", name.unwrap_or_default()));
        }
    }
}
