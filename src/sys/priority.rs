//! Claims on the processor and on memory, so that a busy job cannot starve what must stop it.
//!
//! Each takes what the system permits and ignores a refusal. Children inherit all of them, so the
//! command's process must have been forked before.

use std::fs;

use nix::unistd::Pid;
use rustix::process::{getpriority_process, setpriority_process};

const BEST_NICE: i32 = -20;

/// Raises the scheduling priority of this thread, and so of the threads that it starts later.
/// Returns whether it now far outranks a process that has its former priority.
pub fn raise() -> bool {
    // SAFETY: all zeros is a valid sched_param, and the calls only read or fill in that local.
    unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        // Under these policies, which the job shares, the nice value counts for little or nothing.
        match libc::sched_getscheduler(0) {
            libc::SCHED_IDLE | libc::SCHED_BATCH => libc::sched_setscheduler(0, libc::SCHED_OTHER, &parameters),
            libc::SCHED_FIFO | libc::SCHED_RR if libc::sched_getparam(0, &mut parameters) == 0 => {
                parameters.sched_priority += 1;
                libc::sched_setparam(0, &parameters)
            }
            _ => 0,
        };
    }
    // RLIMIT_NICE may permit a part of the range.
    let current = getpriority_process(None).unwrap_or(BEST_NICE);
    (BEST_NICE..current).find(|&nice| setpriority_process(None, nice).is_ok()).is_some_and(|nice| current - nice >= 10)
}

/// Raises the priority of this process's whole session, which must be its own. Outside a CPU cgroup,
/// Linux shares the processor among sessions first ("autogroup" in sched(7)).
pub fn raise_session() {
    let _ = fs::write("/proc/self/autogroup", BEST_NICE.to_string());
}

/// Exempts a process from the OOM killer, or else takes back a score that made it a preferred victim.
pub fn protect_from_oom(pid: Pid) {
    let file = format!("/proc/{pid}/oom_score_adj");
    if fs::write(&file, "-1000").is_err() && fs::read_to_string(&file).is_ok_and(|score| !score.starts_with('-')) {
        let _ = fs::write(&file, "0");
    }
}
