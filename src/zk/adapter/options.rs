//! How a connection is secured and who it says it is.

use std::str::FromStr;
use std::time::Duration;

use zookeeper_client::{Client, Connector, SaslOptions, TlsOptions};

/// All that a connection needs to know, but for its server.
#[derive(Clone, Default)]
pub struct Transport {
    /// The node that all paths start from; empty for none.
    pub chroot: String,
    pub session_timeout: Duration,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
}

impl Transport {
    /// Returns how long a server may be silent before the crate drops its connection.
    pub(super) fn silence_limit(&self) -> Duration {
        (self.session_timeout / 5).max(Duration::from_secs(8)).min(self.session_timeout * 2 / 5)
    }

    #[cfg_attr(not(feature = "kerberos"), expect(unused_variables))]
    pub(super) fn connector(&self, host: &str) -> Connector {
        let mut connector = Client::connector().with_session_timeout(self.session_timeout);
        connector = connector.with_fail_eagerly().with_connection_timeout(self.silence_limit());
        if let Some(tls) = &self.tls {
            connector = connector.with_tls(tls.options.clone());
        }
        match self.credentials.clone() {
            None => connector,
            Some(Credentials::Digest(pair)) => connector.with_auth("digest", pair.as_bytes()),
            Some(Credentials::Sasl { user, password }) => connector.with_sasl(SaslOptions::digest_md5(user, password)),
            #[cfg(feature = "kerberos")]
            Some(Credentials::Kerberos(kerberos)) => connector.with_sasl(kerberos.sasl(host)),
        }
    }
}

/// Who we are. It has no `Debug` or `Display`, and its errors quote nothing.
#[derive(Clone)]
pub enum Credentials {
    /// `USER:PASSWORD`.
    Digest(String),
    Sasl {
        user: String,
        password: String,
    },
    #[cfg(feature = "kerberos")]
    Kerberos(super::Kerberos),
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
                    _ => Err("the scheme must be digest or sasl; for Kerberos, use --kerberos".into()),
                }
            }
            _ => Err("expected digest:USER:PASSWORD or sasl:USER:PASSWORD".into()),
        }
    }
}

/// Whom to trust, and our own certificate. The PEM text is kept for `zk::probe`.
#[derive(Clone)]
pub struct Tls {
    options: TlsOptions,
    pub authorities: String,
    /// The certificate and its key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    pub fn trusting(authorities: &str) -> Result<Self, String> {
        // The default provider spends tens of milliseconds on gathering entropy in each process.
        #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let options = TlsOptions::new().with_pem_ca(authorities).map_err(|_| "no certificate in PEM form")?;
        Ok(Self { options, authorities: authorities.into(), identity: None })
    }

    pub fn identified_by(self, certificate: &str, key: &str) -> Result<Self, String> {
        // The library's message can quote a line of the key.
        let options = self.options.with_pem_identity(certificate, key);
        let options = options.map_err(|_| "expected a certificate and an unencrypted key in PEM form")?;
        Ok(Self { options, identity: Some((certificate.into(), key.into())), ..self })
    }
}
