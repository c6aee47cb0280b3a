//! The system refuses something that zklock or its guard asks for.

use harness::{Launch, Scene, build_call_refuser, build_preload};

/// Source for a library that makes a function fail where a condition holds. `in_guard()` can be part of that.
fn failing(function: &str, condition: &str, errno: &str) -> String {
    format!(
        r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
int getpid(void);
static int first;
__attribute__((constructor)) static void note(void) {{ first = getpid(); }}
static int in_guard(void) {{ return getpid() != first; }}
long {function}(long a, long b, long c, long d, long e, long f) {{
    if ({condition}) {{ errno = {errno}; return -1; }}
    return ((long (*)(long, long, long, long, long, long))dlsym(RTLD_NEXT, "{function}"))(a, b, c, d, e, f);
}}"#
    )
}

#[test]
fn without_a_process_socket_pair_signal_descriptor_or_timer_nothing_runs() {
    let scene = Scene::default();
    let both = ["fork", "socketpair", "signalfd"].into_iter().flat_map(|call| [(call, "1"), (call, "in_guard()")]);
    for (function, condition) in both.chain([("timer_create", "1"), ("timer_settime", "1")]) {
        println!("{function} fails if {condition}");
        let library = build_preload(&scene.file(""), &failing(function, condition, "ENOMEM"));
        let outcome = scene.run("", "touch ran").env("LD_PRELOAD", library).finish();
        outcome.refuses(71, "zklock: cannot ").saying("memory");
        assert!(!scene.has("ran"));
        scene.run("-n", "true").finish().exits(0);
    }
}

#[test]
fn without_pidfds_grandchildren_still_get_term() {
    for call in ["SYS_pidfd_open", "SYS_pidfd_send_signal"] {
        let scene = Scene::default();
        build_call_refuser(&scene, call);
        scene.write("grandchild", "trap 'touch termed; exit' TERM; touch ready; sleep 120 & wait");
        let run = scene.shell("exec ./refuse zklock run -p $LOCK -c 'sh grandchild; :'").start();
        scene.await_file("ready");
        scene.zklock("break $LOCK").finish().exits(0);
        run.finish().refuses(75, "broken");
        assert!(scene.has("termed"), "without {call}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_pid_namespace_that_only_children_would_enter_is_refused_as_root() {
    let scene = Scene::default();
    // The outer namespace is the test's own, so that not even a faulty guard can see other processes.
    let script = "exec unshare --kill-child -pf --mount-proc sh -c 'unshare -p zklock run -p $LOCK touch ran; exit $?'";
    scene.shell(script).finish().refuses(71, "--fork");
    assert!(!scene.has("ran"));
}
