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
    pub connect_timeout: Duration,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
}

impl Settings {
    pub(super) fn transport(&self) -> Transport {
        let Self { servers, session_timeout, credentials, tls, .. } = self.clone();
        Transport { chroot: servers.chroot, session_timeout, credentials, tls }
    }
}

/// ZooKeeper's connect string: `a:2181,b,[::1]:2181/chroot`.
#[derive(Clone, Debug, PartialEq)]
pub struct Servers {
    pub(super) list: Vec<Server>,
    /// Empty for none.
    pub(super) chroot: String,
}

/// One entry of the list: a name or an address, and a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Server {
    /// Without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
}

impl Server {
    /// Its address, if it is given as one.
    pub fn address(&self) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.host.parse().ok()?, self.port))
    }
}

impl FromStr for Servers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (hosts, chroot) = text.split_at(text.find('/').unwrap_or(text.len()));
        if text.contains("://") || hosts.contains('@') {
            return Err("expected HOST:PORT,…/CHROOT, with no scheme, user or password".into());
        } else if chroot.contains(',') {
            return Err("a chroot goes once, after the last server".into());
        }
        let chroot = super::path::clean(&format!("/{chroot}"))?.trim_end_matches('/').to_owned();
        let mut list = hosts.split(',').map(|server| parse_server(server.trim())).collect::<Result<Vec<_>, _>>()?;
        list.sort();
        list.dedup();
        Ok(Self { list, chroot })
    }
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
