//! The server list, and what is said when no server will do.

use harness::{Config, Ensemble, Launch, Scene, Server, free_port, scene_with_link};

use super::pick;

fn dead() -> String {
    format!("127.0.0.1:{}", free_port())
}

#[test]
fn dead_silent_and_unknown_hosts_are_passed_over() {
    let (scene, silent, _) = scene_with_link();
    silent.silence();
    let servers = format!(" {} , zk.invalid,{}, {} ", dead(), silent.address(), scene.servers);
    // The order of attempts is random.
    for _ in 0..6 {
        scene.run("", "echo ran").env("ZKLOCK_SERVERS", &servers).finish().exits(0).quietly().printing("ran\n");
    }
}

#[test]
fn when_none_answers_the_error_tells_what_each_did() {
    let ((scene, silent, _), dead) = (scene_with_link(), dead());
    silent.silence();
    let outcome = scene.run(&format!("-z {dead},{} --connect-timeout 3", silent.address()), ": >ran").finish();
    let outcome = outcome.refuses(69, &format!("{dead}: connection refused"));
    outcome.saying(&format!("{}: no answer", silent.address()));
    assert!(!scene.has("ran"));
}

#[test]
fn an_unknown_host_is_named_with_the_default_port() {
    let scene = Scene::default();
    // Its name has one of the marks of a server that hung up.
    let list = scene.zklock("list -v -z Eof.invalid --connect-timeout 1m").start();
    list.await_step("Eof.invalid:2181: unknown host");
}

#[test]
fn a_bad_server_list_is_refused_with_the_cause() {
    let scene = Scene::default();
    let cases = [
        ("a.invalid:0", "no port"),
        ("a.invalid:http", "no port"),
        ("a.invalid,,b.invalid", "name is empty"),
        ("a.invalid:1 b.invalid:2", "put commas between servers"),
        ("2001:db8::1:2181", "brackets around an IPv6 address"),
        ("http://a.invalid", "no scheme but zk://"),
        (",", "name is empty"),
        ("a.invalid/app,b.invalid/app", "a chroot goes once"),
        ("a.invalid/app/..", "'..'"),
    ];
    for (servers, cause) in cases {
        scene.zklock("list -z").arg(servers).finish().refuses(64, cause).saying("--servers");
        scene.zklock("list").env("ZKLOCK_SERVERS", servers).finish().refuses(78, cause).saying("ZKLOCK_SERVERS");
    }
}

#[test]
fn a_list_may_be_a_url_and_end_with_a_comma() {
    let scene = Scene::default();
    let (_holder, server, root) = (scene.hold(""), &scene.servers, scene.root());
    for list in [format!("zk://{server},{server}{root}"), format!("ZK://{server},{root}"), format!("{server}{root}, ")]
    {
        scene.zklock("run -n -p /lock true").env("ZKLOCK_SERVERS", list).finish().exits(1).quietly();
    }
    scene.run(&format!("-n -z {server},"), "true").finish().exits(1).quietly();
}

#[test]
fn a_password_in_the_list_is_refused_and_not_shown() {
    for list in ["zk://ann:s3cret@a.invalid/app", "ann:s3cret@a.invalid", "zk://ann:s3cret/x@a.invalid"] {
        let outcome = Scene::on(list).zklock("list -v --config /dev/null").finish().exits(78).saying("--auth-file");
        assert!(!outcome.stderr.contains("s3cret"), "{outcome:?}");
    }
}

#[test]
fn a_session_that_is_shorter_than_the_user_asked_for_gets_one_line() {
    let scene = Scene::default();
    scene
        .run("--session-timeout 5m", "true")
        .finish()
        .refuses(0, "a session of 40s, not 5m; raise its maxSessionTimeout");
    scene.run("--session-timeout 39.0005", "true").finish().exits(0).quietly();
    let server = Server::start(Config::default().line("maxSessionTimeout=30000"));
    Scene::on(server.address()).run("", "true").finish().exits(0).quietly();
}

#[test]
fn a_chroot_is_a_prefix_of_every_path() {
    let scene = Scene::default();
    let chrooted = format!("-z {}{}/", scene.servers, scene.root());
    let holder = scene.hold("");
    scene.zklock(&format!("run {chrooted} -n -p /lock true")).finish().exits(1);
    scene.zklock(&format!("break {chrooted} /lock")).finish().exits(0);
    holder.process.finish().exits(75);
}

#[test]
fn a_missing_chroot_is_named_and_not_created() {
    let scene = Scene::default();
    for command in ["run -p /a true", "run -p /a --once-per day true", "list", "break /a", "history /a", "metrics"] {
        let outcome = scene.zklock(&format!("-z {}$LOCK {command}", scene.servers)).finish();
        outcome.refuses(78, &format!("the chroot {} does not exist", scene.path));
    }
    assert!(!scene.nodes().exists(scene.root()));
}

#[test]
fn spare_slashes_name_the_same_lock() {
    let scene = Scene::default();
    let _holder = scene.hold("");
    scene.zklock(&format!("run -n -p /{}//lock/ true", scene.root())).finish().exits(1).quietly();
}

#[test]
fn a_path_that_zookeeper_forbids_is_refused_before_connecting() {
    let scene = Scene::on(dead());
    let cases = [("lock", "start with '/'"), ("/a/../b", "'..'"), ("/a\x01", "U+0001"), ("/a/🔒", "U+1F512")];
    for (path, cause) in cases {
        for command in [format!("run -p {path} true"), format!("list {path}"), format!("break {path}")] {
            scene.zklock(&command).finish().refuses(64, cause);
        }
    }
}

#[test]
fn ipv6_works_and_a_host_past_its_connection_limit_is_told_so() {
    let server =
        Server::prepare(Config::default().line("clientPortAddress=::1\nmaxClientCnxns=1\nmaxSessionTimeout=40000"));
    server.launch();
    let scene = Scene::on(format!("[::1]:{}", server.port));
    let holder = scene.hold("--connect-timeout 1m");
    scene.zklock("list --connect-timeout 3").finish().refuses(69, "maxClientCnxns");
    let patient = scene.zklock("list --json --connect-timeout 1m").start();
    holder.release();
    assert_eq!(pick(&patient.finish().json(), "path"), [""; 0]);
}

#[test]
fn a_request_that_the_server_always_hangs_up_on_is_not_repeated_for_ever() {
    let server = Server::start(Config::default().with_long_sessions().java_option("-Djute.maxbuffer=2048"));
    let scene = Scene::on(server.address());
    scene.run(&format!("--note {}", "n".repeat(1000)), "touch ran").finish().refuses(69, "jute.maxbuffer");
    assert!(!scene.has("ran"));
}

#[test]
fn local_sessions_that_cannot_be_upgraded_are_named() {
    let ensemble = Ensemble::start_direct(Config::default().with_long_sessions().line("localSessionsEnabled=true"));
    for server in [ensemble.leader(), ensemble.follower()] {
        let scene = Scene::on(ensemble.servers[server].address());
        scene.run("-n", "true").finish().refuses(78, "localSessionsUpgradingEnabled");
    }
}
