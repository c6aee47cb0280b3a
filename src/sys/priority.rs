//! Claims on the processor and on memory, so that a busy job cannot starve what must stop it.
//!
//! Each takes what the system permits and ignores a refusal. Children inherit all of them, so the
//! command's process must have been forked before.

use std::fs;

use nix::unistd::Pid;
use rustix::process::getpriority_process;

const BEST_NICE: i32 = -20;

/// The shortest time slice that Linux 6.12 and later grant; earlier ones ignore it. It has a process picked
/// sooner when a cgroup's quota is refilled, before the job uses that up on another processor.
const SHORT_SLICE_NANOSECONDS: u64 = 100_000;

/// Raises the scheduling priority of this thread, and so of the threads that it starts later.
/// Returns whether it now far outranks a process that has its former priority.
pub fn raise() -> bool {
    // SAFETY: all zeros is a valid sched_param, and the pointer is to that local.
    let (policy, parameters) = unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        libc::sched_getparam(0, &mut parameters);
        (libc::sched_getscheduler(0), parameters)
    };
    if [libc::SCHED_FIFO, libc::SCHED_RR].contains(&policy) {
        return schedule(policy, 0, parameters.sched_priority + 1);
    }
    // RLIMIT_NICE may permit a part of the range.
    let current = getpriority_process(None).unwrap_or(BEST_NICE);
    (BEST_NICE..current).find(|&nice| schedule(libc::SCHED_OTHER, nice, 0)).is_some_and(|nice| current - nice >= 10)
}

/// Sets this thread's policy, with a nice value or a real-time priority, and returns whether that was permitted.
fn schedule(policy: i32, nice: i32, real_time_priority: i32) -> bool {
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: policy as u32,
        sched_flags: 0,
        sched_nice: nice,
        sched_priority: real_time_priority as u32,
        sched_runtime: SHORT_SLICE_NANOSECONDS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the pointer is to a local, which states its own size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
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
