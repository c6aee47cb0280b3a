//! Where and how to connect.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use super::adapter::Transport;
pub use super::adapter::{Credentials, Tls};

#[derive(Clone)]
pub struct Settings {
    pub servers: Servers,
    pub session_timeout: Duration,
    /// Whether the user chose that timeout, and so is told of a shorter one.
    pub reports_shorter_session: bool,
    pub connect_timeout: Duration,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
}

impl Settings {
    /// Tells whether a server has granted less than was asked for. The protocol counts whole milliseconds.
    pub fn is_cut_short(&self, granted: Duration) -> bool {
        granted.as_millis() < self.session_timeout.as_millis()
    }

    pub(super) fn transport(&self) -> Transport {
        let Self { servers, session_timeout, credentials, tls, .. } = self.clone();
        Transport { chroot: servers.chroot, session_timeout, credentials, tls }
    }
}

/// ZooKeeper's connect string: `a:2181,b,[::1]:2181/chroot`.
#[derive(Clone, Debug, PartialEq)]
pub struct Servers {
    pub(super) list: Vec<Server>,
    /// The node that all paths start from; empty for none.
    pub(super) chroot: String,
}

/// One entry of the list: a name or an address, and a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Server {
    /// The name or address, without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
}

impl Server {
    /// Returns its address, if it is given as one.
    pub fn address(&self) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.host.parse().ok()?, self.port))
    }
}

impl FromStr for Servers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // Mesos and Marathon write the list as a URL.
        let text = text
            .split_at_checked(5)
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("zk://"))
            .map_or(text, |url| url.1);
        let text = without_last_comma(text);
        let (hosts, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
        // A password may hold a slash, so this looks past the first.
        if hosts.contains('@') || (chroot.contains('@') && parse_list(hosts).is_err()) {
            return Err("a user and password do not go here; put them in --auth-file or ZKLOCK_AUTH".into());
        } else if text.contains("://") {
            return Err("expected HOST:PORT,…/CHROOT, with no scheme but zk://".into());
        } else if chroot.contains(',') {
            return Err("a chroot goes once, after the last server".into());
        }
        let chroot = super::path::clean(&format!("/{chroot}"))?.trim_end_matches('/').to_owned();
        let mut list = parse_list(hosts)?;
        list.sort();
        list.dedup();
        Ok(Self { list, chroot })
    }
}

fn without_last_comma(text: &str) -> &str {
    text.trim_end().strip_suffix(',').unwrap_or(text).trim_end()
}

fn parse_list(hosts: &str) -> Result<Vec<Server>, String> {
    without_last_comma(hosts).split(',').map(|server| parse_server(server.trim())).collect()
}

fn parse_server(server: &str) -> Result<Server, String> {
    let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "2181"));
    let is_valid = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None if host.contains(':') => {
            return Err(format!("'{server}': put commas between servers, and brackets around an IPv6 address"));
        }
        None => rustls::pki_types::ServerName::try_from(host).is_ok(),
    };
    match port.parse::<u16>() {
        _ if host.is_empty() => Err("a server's name is empty".into()),
        _ if !is_valid => Err(format!("'{host}' is no host name or address")),
        Ok(port @ 1..) => Ok(Server { host: host.trim_matches(['[', ']']).into(), port }),
        _ => Err(format!("'{port}' is no port from 1 to 65535")),
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.list.iter().map(Server::to_string).collect::<Vec<_>>().join(","), self.chroot)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
