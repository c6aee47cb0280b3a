//! The options that every command takes.

use std::path::PathBuf;

use clap::{Args, ValueHint};

/// These stay text here, since the environment and the config file give them too.
#[derive(Args, Default)]
#[command(next_help_heading = "Connection", about = None, long_about = None)]
pub(crate) struct ConnectionOptions {
    /// ZooKeeper's servers: a:2181,b:2181/chroot
    #[arg(short = 'z', long, global = true, value_name = "LIST")]
    pub servers: Option<String>,
    /// The session timeout to ask for [default: 40s]
    #[arg(long, global = true, value_name = "DUR", hide_short_help = true, allow_negative_numbers = true)]
    pub session_timeout: Option<String>,
    /// Exit 69 if there is no session by then [default: 30s for run, else 5s]
    #[arg(long, global = true, value_name = "DUR", hide_short_help = true, allow_negative_numbers = true)]
    pub connect_timeout: Option<String>,
    /// A file that holds digest:USER:PASSWORD or sasl:USER:PASSWORD
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub auth_file: Option<String>,
    /// Log in with the user's Kerberos ticket
    #[arg(long, global = true, hide_short_help = true)]
    pub kerberos: bool,
    /// Log in with Kerberos, as the first principal in this keytab
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub kerberos_keytab: Option<String>,
    /// Log in with Kerberos, to servers of this principal: NAME or NAME/INSTANCE [default: zookeeper]
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub kerberos_service: Option<String>,
    /// Connect with TLS, trusting the system's authorities
    #[arg(long, global = true, hide_short_help = true)]
    pub tls: bool,
    /// Connect with TLS, trusting the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub tls_ca: Option<String>,
    /// The client certificate, in PEM
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub tls_cert: Option<String>,
    /// The client certificate's key, in PEM
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub tls_key: Option<String>,
    /// Read this file in place of the user's and the system's config.toml
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub config: Option<PathBuf>,
    /// Show steps and timings on stderr
    #[arg(short, long, global = true, overrides_with = "verbose")]
    pub verbose: bool,
}
