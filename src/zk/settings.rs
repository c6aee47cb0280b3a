//! Where and how to connect.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;
use std::time::Duration;

use zookeeper_client::{Client, Connector, SaslOptions, TlsOptions};

#[derive(Clone)]
pub struct Settings {
    pub servers: Servers,
    pub session_timeout: Duration,
    pub connect_timeout: Duration,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
}

impl Settings {
    pub(super) fn connector(&self) -> Connector {
        let mut connector = Client::connector().with_session_timeout(self.session_timeout);
        if let Some(Tls(options)) = &self.tls {
            connector = connector.with_tls(options.clone());
        }
        match self.credentials.clone() {
            None => connector,
            Some(Credentials::Digest(pair)) => connector.with_auth("digest", pair.as_bytes()),
            Some(Credentials::Sasl { user, password }) => connector.with_sasl(SaslOptions::digest_md5(user, password)),
        }
    }
}

/// ZooKeeper's connect string: `a:2181,b,[::1]:2181/chroot`.
#[derive(Clone, Debug, PartialEq)]
pub struct Servers {
    /// Each as `host:port`.
    pub(super) addresses: Vec<String>,
    /// Empty for none.
    pub(super) chroot: String,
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
        let mut addresses =
            hosts.split(',').map(|server| parse_address(server.trim())).collect::<Result<Vec<_>, _>>()?;
        addresses.sort();
        addresses.dedup();
        Ok(Self { addresses, chroot })
    }
}

fn parse_address(server: &str) -> Result<String, String> {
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
        Ok(port @ 1..) => Ok(format!("{host}:{port}")),
        _ => Err(format!("'{port}' is no port from 1 to 65535")),
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.addresses.join(","), self.chroot)
    }
}

/// Has no `Debug` or `Display`, and its errors quote nothing.
#[derive(Clone)]
pub enum Credentials {
    /// `USER:PASSWORD`.
    Digest(String),
    Sasl {
        user: String,
        password: String,
    },
}

impl FromStr for Credentials {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<_> = text.trim().splitn(3, ':').collect();
        match parts[..] {
            _ if text.trim().contains(['\n', '\r']) => Err("expected one line, and found more".into()),
            [scheme, user, password] if !user.is_empty() && !password.is_empty() => {
                match scheme.to_ascii_lowercase().as_str() {
                    "digest" => Ok(Self::Digest(format!("{user}:{password}"))),
                    "sasl" => Ok(Self::Sasl { user: user.into(), password: password.into() }),
                    _ => Err("the scheme must be digest or sasl; Kerberos is not supported".into()),
                }
            }
            _ => Err("expected digest:USER:PASSWORD or sasl:USER:PASSWORD".into()),
        }
    }
}

#[derive(Clone)]
pub struct Tls(TlsOptions);

impl Tls {
    pub fn trusting(authorities_pem: &str) -> Result<Self, String> {
        // The default provider spends tens of milliseconds on gathering entropy in each process.
        #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        TlsOptions::new().with_pem_ca(authorities_pem).map(Self).map_err(|_| "no certificate in PEM form".into())
    }

    pub fn identified_by(self, certificate_pem: &str, key_pem: &str) -> Result<Self, String> {
        // The library's message can quote a line of the key.
        let options = self.0.with_pem_identity(certificate_pem, key_pem);
        options.map(Self).map_err(|_| "expected a certificate and an unencrypted key in PEM form".into())
    }
}
