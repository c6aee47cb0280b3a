//! A real MIT Kerberos KDC on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Config, Launch, Running, eventually, free_port, scratch_dir, tool};

const REALM: &str = "ZKLOCK.TEST";

/// A realm of the test's own. Dropping it kills the KDC.
pub struct Kdc {
    process: Running,
    dir: TempDir,
}

impl Kdc {
    /// Starts a KDC that knows no users or services yet.
    pub fn start() -> Self {
        let (dir, port) = (scratch_dir(), free_port());
        let home = dir.path().display();
        // Tickets are forwardable, as Debian's krb5.conf has them.
        let settings = format!(
            "[libdefaults]\ndefault_realm = {REALM}\nforwardable = true\ndns_lookup_kdc = false\n\
             dns_lookup_realm = false\ndns_canonicalize_hostname = false\nqualify_shortname = \"\"\n\
             udp_preference_limit = 1\n\
             [realms]\n{REALM} = {{\nkdc = 127.0.0.1:{port}\nkdc_listen = 127.0.0.1:{port}\n\
             kdc_tcp_listen = 127.0.0.1:{port}\ndatabase_name = {home}/principals\nkey_stash_file = {home}/stash\n}}\n\
             [dbmodules]\ndb_module_dir = {modules}\n[logging]\nkdc = FILE:{home}/log\n",
            modules = tool("kdc/libraries").display()
        );
        fs::write(dir.path().join("krb5.conf"), settings).unwrap();
        program(&dir, "kdb5_util").args(["create", "-s", "-P", "master"]).finish().exits(0);
        // In the foreground, and dying with the thread that owns it.
        let process = program(&dir, "setpriv").args(["--pdeathsig", "KILL", "krb5kdc", "-n"]).start();
        let kdc = Self { process, dir };
        eventually("the KDC serves", || kdc.log().contains("commencing operation"));
        kdc
    }

    /// Adds a principal with `addprinc`'s options, or gives it a new key. Returns a new keytab for it.
    pub fn add(&self, principal: &str, options: &str) -> PathBuf {
        let keytab = self.dir.path().join(format!("{}.keytab", fastrand::u32(..)));
        for query in [format!("addprinc -randkey {options}"), format!("ktadd -k {}", keytab.display())] {
            program(&self.dir, "kadmin.local").args(["-q", &format!("{query} {principal}")]).finish().exits(0);
        }
        assert!(keytab.exists(), "kadmin.local made no keytab for {principal}");
        keytab
    }

    /// Returns the settings of a ZooKeeper that runs as this new principal.
    pub fn server_config(&self, principal: &str) -> Config {
        let (keytab, jaas) = (self.add(principal, ""), self.dir.path().join(format!("{}.jaas", fastrand::u32(..))));
        let login = format!(
            "Server {{ com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true \
             isInitiator=false keyTab=\"{}\" principal=\"{principal}@{REALM}\"; }};",
            keytab.display()
        );
        fs::write(&jaas, login).unwrap();
        Config::default()
            .with_long_sessions()
            .line("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
            .java_option(format!("-Djava.security.auth.login.config={}", jaas.display()))
            .java_option(format!("-Djava.security.krb5.conf={}", self.config_file().display()))
    }

    /// Returns the file for a client's `KRB5_CONFIG`.
    pub fn config_file(&self) -> PathBuf {
        self.dir.path().join("krb5.conf")
    }

    pub fn process(&self) -> &Running {
        &self.process
    }

    /// Returns the log, which has a line for each request.
    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap_or_default()
    }
}

/// Prepares a program that sees only this realm.
fn program(dir: &TempDir, name: &str) -> Command {
    let (mut command, settings) = (Command::new(name), dir.path().join("krb5.conf"));
    command.env("PATH", format!("{}:{}", tool("kdc/usr/sbin").display(), std::env::var("PATH").unwrap()));
    command.env("LD_LIBRARY_PATH", tool("kdc/libraries"));
    command.env("KRB5_CONFIG", &settings).env("KRB5_KDC_PROFILE", &settings);
    command
}
