//! Kerberos, against a real KDC. These tests are built only with `--features kerberos`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use futures::executor::block_on;
use harness::{Kdc, Launch, Proxy, Scene, Server, Signal, Stopwatch, eventually, step};
use zookeeper_client::{Acl, AuthId, Permission};

use super::doctor::{DOCTOR, Findings};

/// A KDC, a ZooKeeper that uses it, and a scene whose root belongs to ann.
struct Realm {
    kdc: Kdc,
    server: Server,
    scene: Scene,
}

impl Realm {
    fn start(server_principal: &str) -> Self {
        let kdc = Kdc::start();
        let server = Server::start(kdc.server_config(server_principal));
        let (scene, nodes) = (Scene::on(format!("localhost:{}", server.port)), server.nodes());
        nodes.put(&format!("{}/.keep", scene.root()), b"");
        let acl = [Acl::new(Permission::ALL, AuthId::new("sasl", "ann@ZKLOCK.TEST"))];
        block_on(nodes.client.set_acl(scene.root(), &acl, None)).unwrap();
        Self { kdc, server, scene }
    }

    /// Prepares a shell line on a host of this realm, whose ticket cache is the file `cache`.
    fn shell(&self, line: &str) -> Command {
        let mut command = self.scene.shell(line);
        command.env("KRB5_CONFIG", self.kdc.config_file()).env("KRB5CCNAME", self.scene.file("cache"));
        command
    }

    fn run(&self, options: &str) -> Command {
        self.shell(&format!("exec zklock run -p $LOCK {options} echo ran"))
    }

    fn kinit(&self, user: &str, keytab: &Path, options: &str) {
        self.shell(&format!("kinit {options} -k -t {} {user}", keytab.display())).finish().exits(0);
    }

    fn await_expiry(&self) {
        eventually("the ticket has expired", || !self.shell("klist -s").finish().status.success());
        // klist calls a ticket expired in its last second, in which it still works.
        let seen = SystemTime::now();
        eventually("that second is over", || seen.elapsed().is_ok_and(|since| since > Duration::from_millis(1100)));
    }
}

fn with_keytab(keytab: &Path) -> String {
    format!("--kerberos-keytab {}", keytab.display())
}

#[test]
fn a_ticket_is_an_identity_and_is_never_handed_on() {
    let realm = Realm::start("zookeeper/localhost");
    let [ann, bob] = ["ann", "bob"].map(|user| realm.kdc.add(user, ""));
    realm.kinit("ann", &ann, "");
    realm.run("--kerberos --once key").finish().exits(0).quietly().printing("ran\n");
    realm.shell(&format!("zklock {DOCTOR} --kerberos $LOCK")).finish().has_no_problem().finds("ok", "keeps strangers");
    realm.run("").finish().refuses(77, "an ACL denies");
    realm.kinit("bob", &bob, "");
    realm.run("--kerberos").finish().refuses(77, "an ACL denies").saying("Kerberos principal");
    // To delegate, a client asks for another ticket-granting ticket.
    let log = realm.kdc.log();
    let asked_for = |service| log.lines().any(|line| line.contains("TGS_REQ") && line.contains(service));
    assert!(asked_for("for zookeeper/localhost@") && !asked_for("for krbtgt/"), "{log}");
}

#[test]
fn a_keytab_needs_no_cache_and_leaves_the_jobs_own_alone() {
    let realm = Realm::start("zookeeper/localhost");
    std::fs::rename(realm.kdc.add("ann", ""), realm.scene.file("ann.keytab")).unwrap();
    realm.scene.write("conf/zklock.toml", "kerberos-keytab = '../ann.keytab'");
    let run = |job| realm.shell(&format!("zklock run --config conf/zklock.toml -p $LOCK -c '{job}'")).finish();
    run("test ! -e cache").exits(0).quietly();
    realm.kinit("bob", &realm.kdc.add("bob", ""), "");
    run("klist | grep -q \"principal: bob@\" && ! klist | grep zookeeper").exits(0).quietly();
}

#[test]
fn the_servers_principal_can_be_set() {
    let realm = Realm::start("zk/fleet");
    let ann = with_keytab(&realm.kdc.add("ann", ""));
    realm.run(&ann).finish().refuses(77, "zookeeper/localhost@ZKLOCK.TEST not found").saying("--kerberos-service");
    realm.run(&format!("{ann} --kerberos-service zk")).finish().refuses(77, "zk/localhost@ZKLOCK.TEST not found");
    realm.run(&format!("{ann} --kerberos-service zk/fleet")).finish().exits(0).printing("ran\n");
}

#[test]
fn a_missing_expired_or_wrong_ticket_is_named() {
    let realm = Realm::start("zookeeper/localhost");
    let (outdated, ann) = (realm.kdc.add("ann", "+requires_preauth"), realm.kdc.add("ann", ""));
    realm.run("--kerberos").finish().refuses(77, "No Kerberos credentials available").saying("kinit").printing("");
    realm.kinit("ann", &ann, "-l 2s");
    realm.await_expiry();
    realm.run("--kerberos").finish().refuses(77, "expired").saying("kinit");
    realm.shell(&format!("zklock {DOCTOR} --kerberos")).finish().has_one_problem("expired");
    realm.run(&with_keytab(&outdated)).finish().refuses(77, "Preauthentication failed").saying("--kerberos-keytab");
    // The KDC now makes tickets with a key that the server lacks.
    realm.kdc.add("zookeeper/localhost", "");
    realm.run(&with_keytab(&ann)).finish().refuses(77, "it refused our Kerberos ticket");
}

#[test]
fn a_silent_or_dead_kdc_holds_up_neither_the_connect_timeout_nor_a_signal() {
    let realm = Realm::start("zookeeper/localhost");
    let ann = with_keytab(&realm.kdc.add("ann", ""));
    realm.kdc.process().signal(Signal::SIGSTOP);
    let (waiting, stopwatch) = (realm.run(&ann).start(), Stopwatch::start());
    realm.run(&format!("{ann} --connect-timeout 3")).finish().refuses(69, "no answer from the Kerberos KDC");
    waiting.signal(Signal::SIGTERM);
    waiting.finish().dies_of(Signal::SIGTERM);
    stopwatch.assert_under(Duration::from_millis(3500), "both runs");
    realm.kdc.process().signal(Signal::SIGKILL);
    let outcome = realm.run(&format!("{ann} -v --connect-timeout 3")).finish();
    outcome.exits(69).saying("Cannot contact any KDC").printing("");
}

#[test]
fn a_holder_reconnects_after_its_first_ticket_has_expired() {
    let realm = Realm::start("zookeeper/localhost");
    let (ann, link) = (realm.kdc.add("ann", "-maxlife 8sec"), Proxy::raw_to(realm.server.port));
    let hold = |options: &str| {
        let job = "until [ -e end ]; do sleep 0.05; done";
        let line = format!("exec zklock run -v -z localhost:{} {options} -c '{job}'", link.port);
        realm.shell(&line).start_until(step::ACQUIRED)
    };
    let from_keytab = hold(&format!("{} -p $LOCK/a --once key", with_keytab(&ann)));
    realm.kinit("ann", &ann, "");
    let from_cache = hold("--kerberos -p $LOCK/b --once key");
    realm.await_expiry();
    link.cut();
    from_keytab.await_steps(step::CONNECTED, 2);
    from_cache.await_step("expired");
    realm.kinit("ann", &ann, "");
    from_cache.await_steps(step::CONNECTED, 2);
    realm.scene.write("end", "");
    // Recording the outcome takes ann's identity.
    for (holder, lock) in [(from_keytab, "a"), (from_cache, "b")] {
        holder.finish().exits(0);
        let history = realm.shell(&format!("zklock history {} $LOCK/{lock} --json", with_keytab(&ann))).finish();
        assert_eq!(history.json()[0]["outcome"], "succeeded");
    }
}

#[test]
fn the_guard_of_a_killed_holder_frees_the_lock_with_the_keytab() {
    let realm = Realm::start("zookeeper/localhost");
    let ann = with_keytab(&realm.kdc.add("ann", ""));
    let holder = realm.shell(&format!("exec zklock run -v {ann} -p $LOCK sleep 120")).start_until(step::ACQUIRED);
    holder.signal(Signal::SIGKILL);
    realm.run(&format!("{ann} -w 20")).finish().exits(0).printing("ran\n");
}

#[test]
fn unusable_settings_are_named() {
    let scene = Scene::default();
    scene.write("text", "not a keytab");
    let cases = [
        ("--kerberos-keytab missing", 78, "cannot use missing (--kerberos-keytab)"),
        ("--kerberos-keytab text", 78, "no keytab"),
        ("--kerberos-service zk/a@REALM", 64, "NAME or NAME/INSTANCE"),
    ];
    for (options, status, cause) in cases {
        scene.run(options, ": >ran").finish().refuses(status, cause);
    }
    scene.run("--kerberos", ": >ran").env("ZKLOCK_AUTH", "digest:ann:s3cret").finish().refuses(78, "only one");
    assert!(!scene.has("ran"));
}
