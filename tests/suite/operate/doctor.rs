//! `doctor` finds each fault by itself, and none on a sound set-up.

use std::time::Duration;

use futures::executor::block_on;
use harness::{
    Config, CpuLimit, Ensemble, Launch, Nodes, Op, Outcome, Proxy, Scene, Server, Stopwatch, build_call_refuser,
    free_port, scene_with_link,
};
use zookeeper_client::{Acls, Client, CreateMode};

use crate::faults::host_names::as_new_user;

/// A busy machine must not pass for a silent server.
pub const DOCTOR: &str = "doctor --connect-timeout 50s";

/// Assertions on what `doctor` has printed.
pub trait Findings {
    /// Asserts that nothing is a problem.
    fn has_no_problem(self) -> Self;
    /// Asserts that there is exactly one problem, and that it has these words.
    fn has_one_problem(self, words: &str) -> Self;
    fn finds(self, label: &str, words: &str) -> Self;
}

impl Findings for Outcome {
    #[track_caller]
    fn has_no_problem(self) -> Self {
        assert!(!self.stdout.contains("PROBLEM"), "{}", self.stdout);
        self.exits(0).quietly()
    }

    #[track_caller]
    fn has_one_problem(self, words: &str) -> Self {
        assert_eq!(self.stdout.matches("PROBLEM").count(), 1, "{}", self.stdout);
        self.exits(1).quietly().finds("PROBLEM", words)
    }

    #[track_caller]
    fn finds(self, label: &str, words: &str) -> Self {
        let is_found = self.stdout.lines().any(|line| line.starts_with(label) && line.contains(words));
        assert!(is_found, "expected {label} with {words:?} in:\n{}", self.stdout);
        self
    }
}

fn doctor(scene: &Scene, words: &str) -> Outcome {
    scene.zklock(&format!("{DOCTOR} {words}")).finish()
}

/// Gives the scene's root to ann, whose credentials are in the file `ann`, and returns a session of hers.
fn protect(scene: &Scene) -> Nodes {
    scene.write("ann", "digest:ann:s3cret");
    let ann = Nodes::connect_with(Client::connector().with_auth("digest", b"ann:s3cret"), &scene.servers);
    block_on(ann.client.create(scene.root(), b"", &CreateMode::Persistent.with_acls(Acls::creator_all()))).unwrap();
    ann
}

#[test]
fn a_sound_ensemble_has_no_problem_and_keeps_no_node_or_session() {
    let ensemble = Ensemble::start_direct(Config::default().with_long_sessions());
    let scene = Scene::on(ensemble.addresses());
    for path in ["", "$LOCK/a/b"] {
        let mut outcome = doctor(&scene, path).has_no_problem().finds("ok", "these 3 addresses are one ensemble");
        for server in &ensemble.servers {
            outcome = outcome.finds("ok", &format!("{}: connected, and a write takes", server.address()));
        }
        outcome
            .finds("ok", "a session lasts 40s, so a job survives an outage of about 19s")
            .finds("ok", "clock agrees");
    }
    let leader = &ensemble.servers[ensemble.leader()];
    harness::before_expiry("no session is left", || leader.ask("mntr").contains("zk_global_sessions\t0\n"));
    assert_eq!(leader.nodes().children("/"), ["zookeeper"]);
}

#[test]
fn a_holder_of_any_layout_is_no_problem_and_is_not_disturbed() {
    for layout in ["", "--layout single"] {
        let scene = Scene::default();
        let holder = scene.hold(layout);
        doctor(&scene, "$LOCK").has_no_problem().finds("ok", "can be locked");
        holder.release().quietly();
    }
}

#[test]
fn a_dead_or_unknown_server_is_named() {
    let (scene, dead) = (Scene::default(), format!("127.0.0.1:{}", free_port()));
    for (server, cause) in [(dead.as_str(), "connection refused"), ("zk.invalid:2181", "unknown host")] {
        let outcome = doctor(&scene, &format!("-z {server},{} $LOCK", scene.servers));
        outcome.has_one_problem(&format!("{server}: {cause}")).finds("ok", "can be locked");
    }
}

#[test]
fn with_every_server_silent_it_ends_within_the_connect_timeout() {
    let links = [(); 3].map(|()| Proxy::to(Server::shared().port));
    links.iter().for_each(Proxy::silence);
    let (scene, stopwatch) = (Scene::on(links.each_ref().map(Proxy::address).join(",")), Stopwatch::start());
    let outcome = scene.zklock("doctor $LOCK --connect-timeout 3").finish().exits(1);
    stopwatch.assert_under(Duration::from_millis(3200), "doctor");
    links.iter().fold(outcome, |outcome, link| outcome.finds("PROBLEM", &format!("{}: no answer", link.address())));
}

#[test]
fn a_slow_server_is_named() {
    let (scene, link, through_link) = scene_with_link();
    link.set_round_trip(Duration::from_millis(2200));
    doctor(&scene, &format!("{through_link} --session-timeout 20s")).has_one_problem("too slow for the session");
}

#[test]
fn two_ensembles_in_one_list_are_found() {
    let (scene, other) = (Scene::default(), Server::start(Config::default().with_long_sessions()));
    let outcome = doctor(&scene, &format!("-z {},{}", scene.servers, other.address()));
    outcome.has_one_problem("mixes ensembles").finds("PROBLEM", &other.address()).finds("PROBLEM", &scene.servers);
}

#[test]
fn a_short_session_is_a_problem_if_it_is_useless_or_not_what_the_user_asked_for() {
    doctor(&Scene::default(), "--session-timeout 5m").has_one_problem("a session of 40s, not 5m");
    let granting = |ms: u32| Server::start(Config::default().line(format!("maxSessionTimeout={ms}")));
    doctor(&Scene::on(granting(30_000).address()), "").has_no_problem().finds("note", "an outage of about 14s");
    doctor(&Scene::on(granting(999).address()), "").exits(1).finds("PROBLEM", "too short for any job");
}

#[test]
fn a_clock_that_faketime_has_moved_is_found() {
    for (shift, words) in [("+110s", "ahead of"), ("-110s", "behind")] {
        let scene = Scene::default();
        let mut command = scene.shell(&format!("faketime -m -f {shift} zklock {DOCTOR}"));
        let outcome = command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").finish();
        // A slow reply takes its time off the figure.
        outcome.has_one_problem(words).finds("PROBLEM", "clock is 1m");
    }
}

#[test]
fn the_zone_is_shown_and_an_unknown_one_is_found() {
    let scene = Scene::default();
    let with = |variables: &[(&str, &str)]| scene.zklock(DOCTOR).envs(variables.iter().copied()).finish();
    with(&[("TZ", "Asia/Tokyo")]).has_no_problem().finds("ok", "use TZ=Asia/Tokyo");
    with(&[("TZ", "Asia/Tokyo"), ("CRON_TZ", "JST-9")]).has_no_problem().finds("ok", "use CRON_TZ=JST-9");
    with(&[]).has_no_problem().finds("ok", "the host's zone");
    with(&[("TZ", "Mars/Olympus")]).has_one_problem("unknown time zone TZ=");
}

#[test]
fn bad_settings_and_a_missing_chroot_are_problems() {
    let scene = Scene::default();
    doctor(&scene, "--config missing").has_one_problem("cannot use missing");
    doctor(&scene, &format!("-z {}$LOCK", scene.servers)).has_one_problem("does not exist; create it");
}

#[test]
fn a_path_that_cannot_be_locked_is_found() {
    let scene = Scene::default();
    let ann = protect(&scene);
    doctor(&scene, "$LOCK").has_one_problem("cannot be locked: an ACL denies");
    block_on(ann.client.create(&scene.path, b"", &CreateMode::Persistent.with_acls(Acls::anyone_read()))).unwrap();
    doctor(&scene, "$LOCK --auth-file ann").has_one_problem("cannot be locked: an ACL denies");
    let ephemeral = ann.create(&format!("{}/ephemeral", scene.root()), b"", CreateMode::Ephemeral);
    doctor(&scene, &format!("{ephemeral}/a --auth-file ann")).has_one_problem("is an ephemeral node");
}

#[test]
fn a_lock_that_a_stranger_could_break_is_a_problem_once_there_are_credentials() {
    let scene = Scene::default();
    doctor(&scene, "$LOCK").has_no_problem().finds("note", "anyone who can connect can take or break");
    let (ann, root) = (protect(&scene), scene.root());
    doctor(&scene, &format!("{root}-open --auth-file ann")).has_one_problem("as / is open to all");
    doctor(&scene, "$LOCK --auth-file ann").has_one_problem(&format!("create {root}/.keep"));
    ann.create(&format!("{root}/.keep"), b"", CreateMode::Persistent);
    doctor(&scene, "$LOCK --auth-file ann").has_no_problem().finds("ok", "keeps strangers from breaking");
    assert_eq!(ann.children(root), [".keep"]);
}

#[test]
fn a_server_that_hangs_up_on_a_stranger_once_is_not_taken_to_refuse_strangers() {
    let (scene, link, through) = scene_with_link();
    protect(&scene);
    // The third connection is the one without credentials.
    (0..2).for_each(|_| link.hold_back(Op::Connect, "").release());
    link.drop_reply_to(Op::Connect, "");
    doctor(&scene, &format!("{through} {}-open --auth-file ann", scene.root())).has_one_problem("as / is open to all");
    assert_eq!(link.faults_sprung(), 1);
}

#[test]
fn a_closed_root_without_a_path_is_no_problem() {
    let scene = Scene::default();
    protect(&scene);
    doctor(&scene, &format!("-z {}{}", scene.servers, scene.root())).has_no_problem().finds("note", "give a PATH");
}

#[test]
fn a_kernel_without_pidfds_is_found() {
    let scene = Scene::default();
    build_call_refuser(&scene, "SYS_pidfd_open");
    scene.shell(&format!("./refuse zklock {DOCTOR}")).finish().has_one_problem("Linux 5.3");
}

#[test]
#[ignore = "needs root"]
fn a_missing_or_foreign_proc_is_found_as_root() {
    let cases = [
        ("--mount sh -c 'mount -t tmpfs none /proc && exec \"$@\"' sh", "/proc does not show"),
        ("--pid --fork", "/proc does not show"),
        ("--pid", "another pid namespace"),
    ];
    let scene = Scene::default();
    for (namespace, words) in cases {
        scene.shell(&format!("unshare {namespace} zklock {DOCTOR}")).finish().has_one_problem(words);
    }
    scene.shell(&format!("unshare --pid --fork --mount-proc zklock {DOCTOR}")).finish().has_no_problem();
}

#[test]
#[ignore = "needs root"]
fn a_cpu_limit_is_a_problem_only_without_the_right_to_take_priority_as_root() {
    let (scene, limit) = (Scene::default(), CpuLimit::new(0.5));
    let (enter, as_user) = (limit.enter(), as_new_user("--nice=0", DOCTOR));
    scene.shell(&format!("{enter}; {as_user}")).finish().has_one_problem("limit of 0.50 CPUs");
    scene.shell(&format!("{enter}; zklock {DOCTOR}")).finish().has_no_problem().finds("ok", "limit of 0.50 CPUs");
}

/// Runs `doctor` on a host whose only names are these.
pub fn doctor_with_hosts(scene: &Scene, hosts: &str, words: &str) -> Outcome {
    scene.write("hosts", hosts);
    let mut command = scene.command("unshare");
    command.args(["--mount", "sh", "-c", &format!("mount --bind hosts /etc/hosts && zklock {DOCTOR} {words}")]);
    command.env("RESOLV_MULTI", "on").finish()
}

#[test]
#[ignore = "needs root"]
fn each_address_of_a_name_is_checked_as_root() {
    let (scene, port) = (Scene::default(), Server::shared().port);
    let with = |other| {
        doctor_with_hosts(&scene, &format!("127.0.0.1 zk.test\n{other} zk.test\n"), &format!("-z zk.test:{port}"))
    };
    with("127.0.0.2").has_one_problem("(127.0.0.2): connection refused");
    with("::1").has_no_problem().finds("note", "other address family");
}
