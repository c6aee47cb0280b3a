//! Claims on the processor and on memory, so that a busy job cannot starve what must stop it.
//!
//! Each takes what the system permits and ignores a refusal. Children inherit all of them, so the
//! command's process must have been forked before.

use std::fs;

use libc::sched_attr;
use nix::unistd::Pid;
use rustix::process::getpriority_process;

use super::proc;

const BEST_NICE: i32 = -20;

/// The shortest time slice that Linux 6.12 and later grant; earlier ones ignore it. It has a process picked sooner.
const SHORT_SLICE_NANOSECONDS: u64 = 100_000;

/// What a thread reserves under SCHED_DEADLINE in each period. It may also use time that no other has reserved.
const RESERVED_NANOSECONDS: u64 = 1_000_000;
const PERIOD_NANOSECONDS: u64 = 100_000_000;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Raises the scheduling priority of this thread, and so of the threads that it starts later.
/// Returns whether it now far outranks a process that has its former priority.
pub fn raise() -> bool {
    if let Some((policy, priority)) = real_time_policy(THIS_THREAD) {
        return schedule(THIS_THREAD, sched_attr { sched_priority: priority + 1, ..attributes(policy) });
    }
    let with_nice =
        |sched_nice| sched_attr { sched_nice, sched_runtime: SHORT_SLICE_NANOSECONDS, ..attributes(libc::SCHED_OTHER) };
    // RLIMIT_NICE may permit a part of the range.
    let current = getpriority_process(None).unwrap_or(BEST_NICE);
    (BEST_NICE..current).find(|&nice| schedule(THIS_THREAD, with_nice(nice))).is_some_and(|nice| current - nice >= 10)
}

/// Gives a process's present threads a real-time policy, and returns whether all have one.
///
/// A cgroup's CPU limit does not apply to such a thread. No nice value can stand in for that: the job can use up each
/// refill of the quota before Linux picks the thread, for minutes on end.
pub fn make_real_time(pid: Pid) -> bool {
    // Without this flag, a SCHED_DEADLINE thread could start no other.
    let sched_flags = libc::SCHED_FLAG_RESET_ON_FORK as u64;
    let fifo = sched_attr { sched_flags, sched_priority: 1, ..attributes(libc::SCHED_FIFO) };
    // A kernel with CONFIG_RT_GROUP_SCHED refuses SCHED_FIFO in most cgroups, but grants this.
    let deadline = sched_attr {
        sched_flags: sched_flags | libc::SCHED_FLAG_RECLAIM as u64,
        sched_runtime: RESERVED_NANOSECONDS,
        sched_deadline: PERIOD_NANOSECONDS,
        ..attributes(libc::SCHED_DEADLINE)
    };
    let promote = |thread| real_time_policy(thread).is_some() || schedule(thread, fifo) || schedule(thread, deadline);
    promote(pid) && proc::threads(pid).filter(|&thread| thread != pid).all(promote)
}

/// Passes on the policy that `make_real_time` gave this thread, if it did, to the threads that it has started since.
pub fn pass_on_real_time() {
    // SAFETY: sched_getscheduler takes no pointers.
    if unsafe { libc::sched_getscheduler(0) } & libc::SCHED_RESET_ON_FORK != 0 {
        make_real_time(Pid::this());
    }
}

/// Returns a thread's policy and its priority, if the policy is SCHED_FIFO or SCHED_RR.
fn real_time_policy(thread: Pid) -> Option<(i32, u32)> {
    // SAFETY: all zeros is a valid sched_param, and the pointer is to that local.
    let (policy, parameters) = unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        libc::sched_getparam(thread.as_raw(), &mut parameters);
        (libc::sched_getscheduler(thread.as_raw()), parameters)
    };
    [libc::SCHED_FIFO, libc::SCHED_RR].contains(&policy).then_some((policy, parameters.sched_priority as u32))
}

/// Makes the attributes of a policy, with all its parameters zero.
fn attributes(policy: i32) -> sched_attr {
    // SAFETY: the struct has only integers.
    sched_attr { size: size_of::<sched_attr>() as u32, sched_policy: policy as u32, ..unsafe { std::mem::zeroed() } }
}

/// Sets a thread's policy, and returns whether that was permitted. See sched_setattr(2).
fn schedule(thread: Pid, attributes: sched_attr) -> bool {
    // SAFETY: the pointer is to a local, which states its own size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, thread.as_raw(), &raw const attributes, 0) == 0 }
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
