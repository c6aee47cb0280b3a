//! TLS, SASL and enforced authentication. A refusal is 77 or 78, where a timeout would be 69.

use std::process::Command;
use std::sync::LazyLock;

use futures::executor::block_on;
use harness::{Config, Launch, Op, Proxy, Scene, Server, eventually, free_port, step};
use zookeeper_client::{Acl, AuthId, Permission};

use super::doctor::{DOCTOR, Findings, doctor_with_hosts};
use crate::faults::host_names::assert_reconnects_without_threads;

pub const CLIENT: &str = "--tls-ca ca.pem --tls-cert client.pem --tls-key client.key";

/// The certificates, and the directory that every command here runs in.
static FILES: LazyLock<Scene> = LazyLock::new(|| {
    let scene = Scene::default();
    let script = r#"
        make() {
            name=$1; shift
            openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                -subj /CN=$name -keyout $name.key -out $name.pem "$@" && cat $name.key $name.pem >$name-store.pem
        }
        leaf() { make $1 -CA $2.pem -CAkey $2.key -addext basicConstraints=CA:FALSE ${3:+-addext subjectAltName=$3}; }
        make ca -addext basicConstraints=critical,CA:TRUE && make other-ca -addext basicConstraints=critical,CA:TRUE &&
        leaf server ca IP:127.0.0.1 && leaf client ca IP:127.0.0.1 && leaf stranger other-ca && leaf nameless ca &&
        leaf named ca DNS:localhost &&
        openssl pkey -in client.key -aes128 -passout pass:pass -out encrypted.key"#;
    scene.shell(script).finish().exits(0);
    scene
        .write("jaas", r#"Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_ann="s3cret"; };"#);
    scene
});

/// A server with SASL, and its TLS port.
fn start(more: &str) -> (Server, u16) {
    let (port, file) = (free_port(), |name| FILES.file(name).display().to_string());
    let config = Config::default()
        .line(format!("secureClientPort={port}\nsecureClientPortAddress=127.0.0.1\nmaxSessionTimeout=40000"))
        .line("serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory")
        .line(format!("ssl.keyStore.location={}\nssl.trustStore.location={}", file("server-store.pem"), file("ca.pem")))
        .line("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\nfips-mode=false")
        .java_option(format!("-Djava.security.auth.login.config={}", file("jaas")));
    let server = Server::start(config.line(more));
    // ZooKeeper opens its TLS port only after the plain one serves.
    eventually("the TLS port serves", || server.ask("conf").contains(&format!("secureClientPort={port}\n")));
    (server, port)
}

/// A server whose certificate is for `localhost`, its TLS port, and a scene that has the files of [`CLIENT`].
pub fn start_as_localhost() -> (Server, u16, Scene) {
    let (server, port) = start(&format!("ssl.keyStore.location={}", FILES.file("named-store.pem").display()));
    let scene = Scene::on(server.address());
    ["ca.pem", "client.pem", "client.key"].iter().for_each(|name| scene.write(name, FILES.read(name)));
    (server, port, scene)
}

/// Wants a client certificate on its TLS port.
static MUTUAL: LazyLock<(Server, u16)> = LazyLock::new(|| start(""));
/// Wants no client certificate, and SASL from everyone.
static ENFORCING: LazyLock<(Server, u16)> =
    LazyLock::new(|| start("ssl.clientAuth=none\nenforce.auth.enabled=true\nenforce.auth.schemes=sasl"));

fn zklock(port: u16, words: &str) -> Command {
    let mut command = FILES.zklock(words);
    command.env("ZKLOCK_SERVERS", format!("127.0.0.1:{port}")).env("ZKLOCK_CONNECT_TIMEOUT", "50s");
    command
}

fn root_for(root: &str, scheme: &str, id: &str) {
    let nodes = MUTUAL.0.nodes();
    nodes.put(root, b"");
    block_on(nodes.client.set_acl(root, &[Acl::new(Permission::ALL, AuthId::new(scheme, id))], None)).unwrap();
}

#[test]
fn a_client_certificate_connects_and_is_an_identity() {
    root_for("/x509", "x509", "CN=client");
    zklock(MUTUAL.1, &format!("run {CLIENT} -p /x509/a/b echo ran")).finish().exits(0).quietly().printing("ran\n");
    zklock(MUTUAL.0.port, "run -p /x509/a/b true").finish().refuses(77, "an ACL denies");
}

#[test]
fn tls_files_may_come_from_the_environment_or_a_config_file() {
    let variables = [("ZKLOCK_TLS_CA", "ca.pem"), ("ZKLOCK_TLS_CERT", "client.pem"), ("ZKLOCK_TLS_KEY", "client.key")];
    zklock(MUTUAL.1, "list /none").envs(variables).finish().exits(0);
    FILES.write("windows.pem", format!("\u{feff}{}", FILES.read("client-store.pem").replace('\n', "\r\n")));
    FILES.write("conf/tls.toml", "tls-ca = '../ca.pem'\ntls-cert = '../windows.pem'\ntls-key = '../windows.pem'");
    zklock(MUTUAL.1, "list /none --config conf/tls.toml").finish().exits(0);
}

#[test]
fn tls_alone_trusts_the_systems_authorities() {
    let list = || {
        let mut list = zklock(ENFORCING.1, "list --tls");
        list.env("ZKLOCK_AUTH", "sasl:ann:s3cret");
        list
    };
    list().env("SSL_CERT_FILE", "ca.pem").finish().exits(0);
    list().env("SSL_CERT_FILE", "other-ca.pem").finish().refuses(77, "not trusted; name its authority with --tls-ca");
}

#[test]
fn a_servers_certificate_must_be_trusted_current_and_for_its_name() {
    let port = MUTUAL.1;
    zklock(port, "list --tls-ca other-ca.pem").finish().refuses(77, "its certificate is not trusted");
    zklock(port, &format!("list {CLIENT} -z localhost:{port}")).finish().refuses(77, "is for another name");
    for (shift, cause) in [("+9d", "has expired"), ("-9d", "is not yet valid")] {
        let script = format!("faketime -f {shift} zklock list {CLIENT} -z 127.0.0.1:{port} --connect-timeout 50");
        FILES.shell(&script).env("FAKETIME_DONT_FAKE_MONOTONIC", "1").finish().refuses(77, cause);
    }
}

#[test]
fn other_faults_of_a_tls_server_are_named() {
    let cases = [
        ("nameless", "", "no subjectAltName"),
        ("ca", "", "marked CA:TRUE"),
        ("server", "-tls1_2 -cipher ECDHE-ECDSA-AES128-SHA256", "TLS 1.2+ with ECDHE and GCM"),
        // TLS 1.3 refuses a client only after the handshake.
        ("server", "-tls1_3 -Verify 1", "wants a client certificate"),
    ];
    for (name, options, cause) in cases {
        let port = free_port();
        let script = format!("exec openssl s_server -www -accept 127.0.0.1:{port} -cert {name}-store.pem {options}");
        let _server = FILES.shell(&script).start();
        zklock(port, "list --tls-ca ca.pem").finish().refuses(77, cause);
    }
}

#[test]
fn a_missing_or_untrusted_client_certificate_is_named() {
    for options in ["", "--tls-cert stranger.pem --tls-key stranger.key"] {
        let outcome = zklock(MUTUAL.1, &format!("list --tls-ca ca.pem {options}")).finish();
        outcome.refuses(77, "--tls-cert");
    }
}

#[test]
fn unusable_tls_files_are_named() {
    let cases = [
        ("--tls-ca client.key", 78, "client.key (--tls-ca): no certificate"),
        ("--tls-ca ca.pem --tls-cert client.pem", 64, "go together"),
        ("--tls-ca ca.pem --tls-cert client.key --tls-key client.pem", 78, "client.key (--tls-cert): no certificate"),
        ("--tls-ca ca.pem --tls-cert client.pem --tls-key encrypted.key", 78, "unencrypted key"),
        ("--tls-ca ca.pem --tls-cert client.pem --tls-key stranger.key", 78, "does not fit --tls-cert"),
    ];
    for (options, status, cause) in cases {
        zklock(MUTUAL.1, &format!("list {options}")).finish().refuses(status, cause);
    }
}

#[test]
fn tls_to_a_plain_port_is_named() {
    for port in [Server::shared().port, MUTUAL.0.port, ENFORCING.0.port] {
        let mut run = zklock(port, &format!("run {CLIENT} -p /plain true"));
        run.env("ZKLOCK_AUTH", "digest:ann:s3cret").finish().refuses(78, "this port does not speak TLS");
    }
}

#[test]
fn plain_text_to_a_tls_port_points_at_tls() {
    let list = zklock(MUTUAL.1, "list -v").start();
    list.await_step("if it wants --tls");
}

#[test]
fn sasl_gives_an_identity_and_a_wrong_password_is_named() {
    root_for("/sasl", "sasl", "ann");
    let run = |credentials| zklock(MUTUAL.0.port, "run -p /sasl/a/b true").env("ZKLOCK_AUTH", credentials).finish();
    run("sasl:ann:s3cret").exits(0).quietly();
    run("").refuses(77, "an ACL denies");
    assert!(
        !run("sasl:ann:s3cret2").refuses(77, "user and password").saying("authentication").stderr.contains("s3cret")
    );
}

#[test]
fn enforced_authentication_is_named() {
    let run = |credentials| zklock(ENFORCING.0.port, "run -p /a true").env("ZKLOCK_AUTH", credentials).finish();
    run("sasl:ann:s3cret").exits(0).quietly();
    for lacking in ["", "digest:ann:s3cret", "sasl:ann:wrong"] {
        run(lacking).refuses(77, "authentication").saying("--auth-file or ZKLOCK_AUTH");
    }
}

#[test]
fn a_holder_authenticates_again_after_a_broken_connection() {
    root_for("/again", "sasl", "ann");
    let proxy = Proxy::raw_to(MUTUAL.1);
    let as_ann = |port, words: &str| zklock(port, words).env("ZKLOCK_AUTH", "sasl:ann:s3cret").start();
    let holder = as_ann(proxy.port, &format!("run -v {CLIENT} -p /again/a --once key sleep 120"));
    holder.await_step(step::ACQUIRED);
    proxy.cut();
    holder.await_steps(step::CONNECTED, 2);
    as_ann(MUTUAL.0.port, "break /again/a").finish().exits(0);
    holder.finish().exits(75).saying("broken by");
    assert_eq!(as_ann(MUTUAL.0.port, "history /again/a --json").finish().json()[0]["exit_code"], 75);
}

#[test]
#[ignore = "needs root"]
fn a_holder_reconnects_by_name_with_tls_when_no_thread_can_be_had_as_root() {
    let (_server, port, scene) = start_as_localhost();
    assert_reconnects_without_threads(&scene, &Proxy::raw_to(port), CLIENT);
}

#[test]
fn doctor_checks_tls_and_credentials() {
    let doctor =
        |port, words: &str, login| zklock(port, &format!("{DOCTOR} {words}")).env("ZKLOCK_AUTH", login).finish();
    doctor(MUTUAL.1, CLIENT, "").has_no_problem();
    doctor(MUTUAL.1, "--tls-ca other-ca.pem", "").has_one_problem("its certificate is not trusted");
    doctor(MUTUAL.0.port, "", "sasl:ann:wrong").has_one_problem("authentication failed");
    // An open ACL is no problem where strangers cannot connect.
    doctor(ENFORCING.0.port, "/open", "sasl:ann:s3cret").has_no_problem();
}

#[test]
fn a_server_that_answers_the_login_first_is_no_problem() {
    let proxy = Proxy::to(Server::shared().port);
    proxy.answer_logins_first(6);
    zklock(proxy.port, DOCTOR).env("ZKLOCK_AUTH", "digest:ann:s3cret").finish().has_no_problem();
    assert_eq!(proxy.faults_sprung(), 6);
}

#[test]
fn a_login_is_not_repeated_on_a_server_that_hangs_up_on_everyone() {
    let proxy = Proxy::to(MUTUAL.0.port);
    (0..20).for_each(|_| proxy.drop_reply_to(Op::Connect, ""));
    zklock(proxy.port, DOCTOR).env("ZKLOCK_AUTH", "sasl:ann:s3cret").finish().has_one_problem("it hung up");
    assert_eq!(proxy.take_requests().iter().filter(|request| request.is(Op::Sasl, "")).count(), 1);
}

#[test]
#[ignore = "needs root"]
fn doctor_says_that_tls_needs_a_name_for_each_server_as_root() {
    let named = FILES.file("named-store.pem");
    let (_server, port) =
        start(&format!("ssl.keyStore.location={}\nsecureClientPortAddress=127.0.0.2", named.display()));
    let words = format!("-z localhost:{port} {CLIENT}");
    doctor_with_hosts(&FILES, "127.0.0.2 localhost\n", &words).has_no_problem();
    let outcome = doctor_with_hosts(&FILES, "127.0.0.2 localhost\n127.0.0.3 localhost\n", &words).exits(1);
    outcome.finds("PROBLEM", "name each server").finds("PROBLEM", "(127.0.0.3): connection refused");
}
