//! Why a connection failed. The client crate does not tell, so this connects once more and looks.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_io::{Async, Timer};
use futures::AsyncReadExt;
use futures::future::{Either, select};
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName};
use rustls::{AlertDescription, CertificateError, ClientConfig, RootCertStore};

use super::adapter::{Connection, Failure, REPLY_TOO_LARGE, Tls, Transport};
use crate::exit::Status;

/// How long a server has to accept a connection and finish its TLS handshake.
const CONNECT_TIME: Duration = Duration::from_secs(8);
/// How long to listen for the alert with which TLS 1.3 refuses a client after the handshake.
const ALERT_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub struct Cause {
    pub words: String,
    /// The status to end with, if waiting will not help.
    pub lasting: Option<Status>,
}

impl Cause {
    pub fn passing(words: impl Into<String>) -> Self {
        Self { words: words.into(), lasting: None }
    }

    pub fn lasting(status: Status, words: impl Into<String>) -> Self {
        Self { words: words.into(), lasting: Some(status) }
    }

    pub fn no_answer() -> Self {
        #[cfg(feature = "kerberos")]
        if super::adapter::is_awaiting_kdc() {
            return Self::passing("no answer from the Kerberos KDC");
        }
        Self::passing("no answer")
    }

    /// Puts a failure into words, or returns None if only `explain` can find its cause.
    pub fn of_failure(failure: Failure) -> Option<Self> {
        Some(match failure {
            Failure::NoAnswer => Self::no_answer(),
            Failure::ReplyTooLarge => Self::lasting(Status::Unavailable, format!("it {REPLY_TOO_LARGE}")),
            Failure::KeyMismatch => Self::lasting(Status::Config, "the key in --tls-key does not fit --tls-cert"),
            Failure::Unauthenticated => Self::lasting(
                Status::Denied,
                "authentication failed; check the user and password in --auth-file or ZKLOCK_AUTH",
            ),
            #[cfg(feature = "kerberos")]
            Failure::NoTicket { why, is_lasting } => Self { words: why, lasting: is_lasting.then_some(Status::Denied) },
            #[cfg(feature = "kerberos")]
            Failure::TicketRefused => Self::lasting(
                Status::Denied,
                "it refused our Kerberos ticket; check --kerberos-service, the server's keytab, and both clocks",
            ),
            Failure::SessionLost | Failure::Unknown => return None,
        })
    }

    pub fn of(error: &io::Error) -> Self {
        let text = error.to_string().to_lowercase();
        let is_own_limit = matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM));
        Self {
            words: text.split(" (os error").next().unwrap_or_default().into(),
            lasting: is_own_limit.then_some(Status::System),
        }
    }
}

/// Finds out why a server that is known as `host` did not give us a session just now.
pub async fn explain(host: &str, address: SocketAddr, tls: Option<&Tls>) -> Cause {
    let fault = shake_hands(host, address, tls).await.err();
    fault.unwrap_or_else(|| hung_up(if tls.is_some() { "a client certificate" } else { "--tls" }))
}

/// Connects to one address, and goes as far as the end of the TLS handshake, if there is one.
pub async fn shake_hands(host: &str, address: SocketAddr, tls: Option<&Tls>) -> Result<(), Cause> {
    let stream = match within(CONNECT_TIME, Async::<TcpStream>::connect(address)).await {
        Some(Ok(stream)) => stream,
        Some(Err(error)) if matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => {
            return Err(hung_up("--tls"));
        }
        Some(Err(error)) => return Err(Cause::of(&error)),
        None => return Err(Cause::no_answer()),
    };
    let (Some(config), Ok(name)) = (tls.and_then(tls_config), ServerName::try_from(host.to_owned())) else {
        return Ok(());
    };
    let handshake = futures_rustls::TlsConnector::from(Arc::new(config)).connect(name, stream);
    match within(CONNECT_TIME, handshake).await.ok_or_else(Cause::no_answer)? {
        Ok(mut stream) => {
            let alert = within(ALERT_TIME, stream.read(&mut [0])).await.and_then(Result::err);
            alert.as_ref().and_then(refusal).map_or(Ok(()), Err)
        }
        Err(error) => Err(match refusal(&error) {
            Some(cause) => cause,
            // A busy server hangs up just as a plain port does on TLS, so this asks again plainly.
            None if Connection::is_served(host, address, &Transport::default()).await => {
                Cause::lasting(Status::Config, "this port does not speak TLS; use the secureClientPort, or drop --tls")
            }
            None => Cause::passing(
                "it hung up during the TLS handshake, as a server does past maxClientCnxns or with a broken key store",
            ),
        }),
    }
}

fn hung_up(or_it_wants: &str) -> Cause {
    Cause::passing(format!(
        "it hung up, as a server does without a quorum, past maxClientCnxns from one host, or if it wants {or_it_wants}"
    ))
}

/// Gives the work's value, or None if that takes longer than `span`.
pub async fn within<T>(span: Duration, work: impl Future<Output = T>) -> Option<T> {
    if let Either::Left((value, _)) = select(pin!(work), Timer::after(span)).await { Some(value) } else { None }
}

/// Returns the same configuration as the client crate builds for itself.
fn tls_config(tls: &Tls) -> Option<ClientConfig> {
    let certificates = |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect::<Vec<_>>();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(&tls.authorities));
    let revoked = CertificateRevocationListDer::pem_slice_iter(tls.authorities.as_bytes()).flatten();
    let provider = rustls::crypto::CryptoProvider::get_default()?.clone();
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).with_crls(revoked).build().ok()?;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .ok()?
        .with_webpki_verifier(verifier);
    let Some((certificate, key)) = &tls.identity else { return Some(config.with_no_client_auth()) };
    config.with_client_auth_cert(certificates(certificate), PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?).ok()
}

/// Explains an error by which one side of a TLS connection refuses the other.
fn refusal(error: &io::Error) -> Option<Cause> {
    use rustls::Error::{AlertReceived, InvalidCertificate, PeerIncompatible};
    let words = match error.get_ref()?.downcast_ref()? {
        InvalidCertificate(fault) => certificate_fault(fault),
        AlertReceived(AlertDescription::HandshakeFailure | AlertDescription::ProtocolVersion) | PeerIncompatible(_) => {
            "it refused the TLS handshake; it needs TLS 1.2+ with ECDHE and GCM, and may want --tls-cert"
        }
        AlertReceived(_) => "it wants a client certificate that it trusts; check --tls-cert and --tls-key",
        _ => return None,
    };
    Some(Cause::lasting(Status::Denied, words))
}

fn certificate_fault(fault: &CertificateError) -> &'static str {
    use CertificateError::*;
    let detail = if let Other(other) = fault { other.0.downcast_ref() } else { None };
    match (fault, detail) {
        (NotValidForNameContext { presented, .. }, _) if presented.is_empty() => {
            "its certificate has no subjectAltName, and a common name is not enough"
        }
        (NotValidForName | NotValidForNameContext { .. }, _) => {
            "its certificate is for another name; use that name in --servers"
        }
        (Expired | ExpiredContext { .. }, _) => "its certificate has expired, by this host's clock",
        (NotValidYet | NotValidYetContext { .. }, _) => "its certificate is not yet valid, by this host's clock",
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => "its certificate is marked CA:TRUE, which a server's may not be",
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "its certificate is X.509 version 1, and so has no subjectAltName"
        }
        _ => "its certificate is not trusted; name its authority with --tls-ca",
    }
}
