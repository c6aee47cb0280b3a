//! Digest credentials, and a root with an ACL.

use futures::executor::block_on;
use harness::{Launch, Nodes, Scene, Signal, class_path, step};
use zookeeper_client::{Acl, Acls, Client, CreateMode, Error, Permission as P};

const PASSWORD: &str = "s3cret:with spaces";

/// A scene whose root belongs to ann and bob, each with a credentials file, and a session of both.
fn protected() -> (Scene, Nodes) {
    let (scene, mut connector) = (Scene::default(), Client::connector());
    for user in ["ann", "bob"] {
        scene.write(user, format!("digest:{user}:{PASSWORD}\n"));
        connector = connector.with_auth("digest", format!("{user}:{PASSWORD}").as_bytes());
    }
    let owners = Nodes::connect_with(connector, &scene.servers);
    block_on(owners.client.create(scene.root(), b"", &CreateMode::Persistent.with_acls(Acls::creator_all()))).unwrap();
    (scene, owners)
}

fn tree(nodes: &Nodes, top: &str) -> Vec<String> {
    let below = nodes.children(top).into_iter().flat_map(|name| tree(nodes, &format!("{top}/{name}")));
    [top.to_owned()].into_iter().chain(below).collect()
}

#[test]
fn a_stranger_or_a_wrong_password_is_refused_by_every_command() {
    let (scene, _owners) = protected();
    let holder = scene.hold("--auth-file ann --once key");
    let commands = [
        "run -p $LOCK true",
        "run -p $LOCK/new true",
        "list $LOCK",
        "break $LOCK --force",
        "history $LOCK",
        "forget $LOCK key",
        "acquire $LOCK --ttl 1m",
        "release $LOCK --owner a",
        "status $LOCK",
    ];
    for credentials in ["", "digest:ann:wrong"] {
        for command in commands {
            let outcome = scene.zklock(command).env("ZKLOCK_AUTH", credentials).finish();
            outcome.refuses(77, "an ACL denies access").saying("--auth-file or ZKLOCK_AUTH");
        }
    }
    holder.release().quietly();
}

/// Since 3.8.4 and 3.9.2, asking whether a node exists needs the right to read it.
#[test]
fn a_chroot_need_not_be_readable() {
    let (scene, owners) = protected();
    owners.put(&scene.path, b"");
    scene.zklock(&format!("list /lock -z {}{}", scene.servers, scene.root())).finish().exits(0).quietly();
}

#[test]
fn a_stranger_can_change_no_node_of_a_lock_or_a_record() {
    let (scene, owners) = protected();
    let holder = scene.hold(&format!("--auth-file ann --once-per day -p {}/a/b", scene.root()));
    let (stranger, nodes) = (&scene.nodes().client, tree(&owners, scene.root()));
    assert!(nodes.iter().any(|node| node.contains(".runs/")), "{nodes:?}");
    for node in &nodes {
        let open = CreateMode::Persistent.with_acls(Acls::anyone_all());
        assert_eq!(
            block_on(stranger.create(&format!("{node}/forged"), b"", &open)).err(),
            Some(Error::NoAuth),
            "{node}"
        );
        assert_eq!(block_on(stranger.set_data(node, b"forged", None)).err(), Some(Error::NoAuth), "{node}");
        assert_eq!(block_on(stranger.set_acl(node, &Acls::anyone_all(), None)).err(), Some(Error::NoAuth), "{node}");
        let refusal = if node == scene.root() { Error::NotEmpty } else { Error::NoAuth };
        assert_eq!(block_on(stranger.delete(node, None)), Err(refusal), "{node}");
    }
    holder.release().quietly();
}

#[test]
fn two_identities_share_locks_and_records_whichever_came_first() {
    for (first, second) in [("ann", "bob"), ("bob", "ann")] {
        let (scene, _owners) = protected();
        let holder = scene.hold(&format!("--auth-file {first} --once key"));
        scene.run(&format!("--auth-file {second} -n"), "true").finish().exits(1).quietly();
        scene.zklock(&format!("break $LOCK --auth-file {second}")).finish().exits(0);
        holder.process.finish().exits(75);
        scene.run(&format!("--auth-file {second} --once key"), "echo ran").finish().exits(0).printing("ran\n");
        scene.run(&format!("--auth-file {first} --once key"), "echo ran").finish().exits(0).printing("");
    }
}

#[test]
fn an_acl_whose_digests_are_masked_is_not_copied() {
    let (scene, owners) = protected();
    let (acl, _) = block_on(owners.client.get_acl(scene.root())).unwrap();
    let without_admin = |entry: &Acl| Acl::new(P::CREATE | P::DELETE | P::READ | P::WRITE, entry.auth_id().clone());
    block_on(owners.client.set_acl(scene.root(), &acl.iter().map(without_admin).collect::<Vec<_>>(), None)).unwrap();
    scene.run("--auth-file ann", "true").finish().refuses(77, "cdrwa");
    assert_eq!(owners.children(scene.root()), [""; 0]);
}

#[test]
fn the_way_credentials_were_saved_changes_nothing() {
    let (scene, _owners) = protected();
    for (start, end) in [("", ""), ("", "\r\n"), ("\u{feff}", "\n"), ("\n ", " \n\n")] {
        let text = format!("{start}digest:ann:{PASSWORD}{end}");
        scene.write("saved", &text);
        scene.run("--auth-file saved", "true").finish().exits(0);
        scene.run("", "true").env("ZKLOCK_AUTH", &text).finish().exits(0);
    }
}

#[test]
fn credentials_follow_the_order_of_all_settings() {
    let (scene, _owners) = protected();
    let (right, wrong) = (scene.read("ann"), "digest:ann:wrong");
    scene.write("conf/beside", &right);
    scene.write("conf/c.toml", "auth-file = 'beside'");
    scene.run("--config conf/c.toml", "true").finish().exits(0);
    scene.run("--config conf/c.toml", "true").env("ZKLOCK_AUTH", wrong).finish().exits(77);
    scene.run("--auth-file ann", "true").env("ZKLOCK_AUTH", wrong).finish().exits(0);
    scene.run("", "true").env("ZKLOCK_AUTH_FILE", "ann").finish().exits(0);
    scene.run("", "true").env("ZKLOCK_AUTH_FILE", "ann").env("ZKLOCK_AUTH", right).finish().refuses(78, "unset one");
}

#[test]
fn no_secret_is_in_the_arguments_the_log_or_a_node() {
    let (scene, owners) = protected();
    for (variable, value) in [("ZKLOCK_AUTH", scene.read("ann")), ("ZKLOCK_AUTH_FILE", "ann".into())] {
        let script = format!(": >{variable}; exec sleep 120");
        let run = scene.run(&format!("-v --once {variable}"), &script).env(variable, value).start();
        scene.await_file(variable);
        let arguments = [run.pid(), run.guard()].map(|pid| std::fs::read(format!("/proc/{pid}/cmdline")).unwrap());
        let mut seen: Vec<_> =
            tree(&owners, scene.root()).iter().map(|node| owners.data(node)).chain(arguments).collect();
        run.signal(Signal::SIGTERM);
        seen.push(run.finish().saying(step::ACQUIRED).stderr.into());
        for text in seen.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            assert!(!text.contains("s3cret"), "{text}");
        }
    }
}

#[test]
fn no_error_quotes_a_misplaced_secret() {
    let scene = Scene::default();
    let mut outcomes = vec![];
    for text in
        ["s3cret", "ann:s3cret", "kerberos:ann:s3cret", "digest::s3cret", "digest:ann:s3cret\ndigest:bob:s3cret"]
    {
        scene.write("file", text);
        for option in ["--auth-file", "--config", "--tls-ca"] {
            outcomes.push(scene.zklock(&format!("list -v {option} file")).finish());
        }
        outcomes.push(scene.zklock("list -v").env("ZKLOCK_AUTH", text).finish());
    }
    for line in ["auth = 'digest:ann:s3cret'", "auth-file = 'digest:ann:s3cret'", "auth-file = 'digest:ann:s3cret"] {
        scene.write("file", line);
        outcomes.push(scene.zklock("list -v --config file").finish());
    }
    for (variable, text) in [("ZKLOCK_AUTH_FILE", "sasl:ann:s3cret"), ("ZKLOCK_SERVERS", "ann:s3cret@zk.invalid")] {
        outcomes.push(scene.zklock("list -v").env(variable, text).finish());
    }
    for outcome in outcomes {
        assert!(!outcome.stderr.contains("s3cret"), "{outcome:?}");
        outcome.exits(78);
    }
    scene.zklock("list").env("ZKLOCK_AUTH", "gssapi:a:b").finish().refuses(78, "use --kerberos");
}

#[test]
fn the_manuals_steps_protect_a_root_and_rotate_its_password_while_locks_are_held() {
    let scene = Scene::default();
    let blocks = include_str!("../../../docs/operating.md").split("```zkcli\n").skip(1);
    let steps: Vec<_> = blocks.map(|block| block.split("```").next().unwrap().replace("/lock", scene.root())).collect();
    let [protect, add_new, drop_old] = &steps[..] else { panic!("{steps:?}") };
    let cli = |lines: &str| {
        scene.write("lines", lines);
        let java = r#"java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -cp "$JARS""#;
        let script = format!("{java} org.apache.zookeeper.ZooKeeperMain -server $ZKLOCK_SERVERS <lines 2>&1");
        scene.shell(&script).env("JARS", class_path()).finish().stdout
    };
    let statuses = || {
        ["", "--auth-file old", "--auth-file new"].map(|options| {
            let run = scene.zklock(&format!("run -s -p $LOCK -p $LOCK/{} {options} true", fastrand::u32(..))).finish();
            let history = scene.zklock(&format!("history $LOCK {options}")).finish();
            assert_eq!(run.status, history.status, "{run:?} {history:?}");
            run.status.code().unwrap()
        })
    };
    scene.write("old", "digest:jobs:OLD-PASSWORD");
    scene.write("new", "digest:jobs:NEW-PASSWORD");

    scene.run("--once before", "true").finish().exits(0);
    cli(protect);
    assert_eq!(statuses(), [77, 0, 77]);
    let holder = scene.hold("-s --auth-file old --once during");
    assert!(cli(add_new).contains("NoAuth for"), "the manual tells of this complaint");
    assert_eq!(statuses(), [77, 0, 0]);
    holder.release().quietly();
    let holder = scene.hold("-s --auth-file new --once after");
    cli(drop_old);
    assert_eq!(statuses(), [77, 77, 0]);
    holder.release().quietly();
    assert_eq!(scene.zklock("history $LOCK --json --auth-file new").finish().quietly().json().len(), 3);
}

#[test]
fn the_roots_acl_governs_a_reservation_and_status_needs_only_to_read() {
    let (scene, owners) = protected();
    let mut acl = block_on(owners.client.get_acl(scene.root())).unwrap().0;
    acl.push(Acl::new(P::READ, zookeeper_client::AuthId::anyone()));
    block_on(owners.client.set_acl(scene.root(), &acl, None)).unwrap();
    scene.zklock("acquire $LOCK --ttl 1h --owner a --auth-file ann").finish().exits(0);
    for command in
        ["release $LOCK --owner a", "acquire $LOCK --ttl 1 --owner a", "break $LOCK", "run -p $LOCK --owner a true"]
    {
        scene.zklock(command).finish().refuses(77, "an ACL denies access");
    }
    scene.zklock("status $LOCK").finish().exits(1).quietly();
    scene.zklock("acquire $LOCK --ttl 2h --owner a --auth-file bob").finish().exits(0);
    scene.zklock("release $LOCK --owner a --auth-file bob").finish().exits(0);
    scene.zklock("status $LOCK").finish().exits(0).quietly();
}
