//! Why a connection failed. The client crate returns only "no available hosts", and logs the cause.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber, field::Field};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// Waiting may help.
    Passing(String),
    /// The server hung up during the TLS handshake.
    NoTlsAnswer,
    /// The answer to the credentials overtook the session's. Netty servers do so now and then.
    OutOfOrder,
    /// One side does not accept who the other is.
    Rejected(&'static str),
    /// Our own settings cannot work.
    Unusable(&'static str),
}

impl Cause {
    pub fn words(&self) -> &str {
        match self {
            Self::Passing(words) => words,
            Self::NoTlsAnswer => {
                "it hung up during the TLS handshake, as a server does past maxClientCnxns or with a broken key store"
            }
            Self::OutOfOrder => "it answered out of order",
            Self::Rejected(words) | Self::Unusable(words) => words,
        }
    }
}

/// Keeps the crate's last complaint, and nothing else: other messages hold the session's password.
#[derive(Clone, Default)]
pub struct Complaint(Arc<Mutex<String>>);

impl Complaint {
    pub fn cause(&self, uses_tls: bool) -> Cause {
        let logged = self.0.lock().expect("no thread panics");
        // What comes before this holds the server's name, which may contain any of the marks.
        let (stage, complaint) = logged.split_once(" due to ").unwrap_or_default();
        let has = |marks: &[&str]| marks.iter().any(|mark| complaint.contains(mark));
        let hung_up = has(&["Eof", "unexpected-eof", "reset by peer", "Broken pipe", "connection to server has lost"]);
        if let Some((_, fault)) = complaint.split_once("InvalidCertificate(") {
            Cause::Rejected(certificate_fault(fault))
        } else if has(&["AlertReceived(HandshakeFailure", "AlertReceived(ProtocolVersion", "PeerIncompatible"]) {
            Cause::Rejected(
                "it refused the TLS handshake; it needs TLS 1.2+ with ECDHE and GCM, and may want --tls-cert",
            )
        } else if has(&["AlertReceived", "fatal alert"]) {
            Cause::Rejected("it wants a client certificate that it trusts; check --tls-cert and --tls-key")
        } else if uses_tls && stage.starts_with("fails in connecting") && (hung_up || has(&["InvalidMessage"])) {
            Cause::NoTlsAnswer
        } else if hung_up {
            let or_tls = if uses_tls { "a client certificate" } else { "--tls" };
            Cause::Passing(format!(
                "it hung up, as a server does without a quorum, past maxClientCnxns from one host, or if it wants {or_tls}"
            ))
        } else if has(&["unsupported server version"]) {
            Cause::OutOfOrder
        } else if has(&["lookup address"]) {
            Cause::Passing("unknown host".into())
        } else if let Some((_, message)) = complaint.split_once("message: \"") {
            Cause::Passing(message.split('"').next().unwrap_or_default().to_lowercase())
        } else if complaint.is_empty() || has(&["TimedOut", "no response"]) {
            Cause::Passing("no answer".into())
        } else {
            Cause::Passing(complaint.into())
        }
    }
}

/// From rustls's name for what is wrong with the server's certificate.
fn certificate_fault(fault: &str) -> &'static str {
    const FAULTS: [(&str, &str); 6] = [
        ("presented: []", "its certificate has no subjectAltName, and a common name is not enough"),
        ("NotValidForName", "its certificate is for another name; use that name in --servers"),
        ("Expired", "its certificate has expired, by this host's clock"),
        ("NotValidYet", "its certificate is not yet valid, by this host's clock"),
        ("CaUsedAsEndEntity", "its certificate is marked CA:TRUE, which a server's may not be"),
        ("UnsupportedCertVersion", "its certificate is X.509 version 1, and so has no subjectAltName"),
    ];
    let known = FAULTS.iter().find(|(mark, _)| fault.contains(mark));
    known.map_or("its certificate is not trusted; name its authority with --tls-ca", |(_, words)| words)
}

impl Subscriber for Complaint {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && metadata.target() == "zookeeper_client::session"
    }

    fn event(&self, event: &Event) {
        event.record(&mut |_: &Field, value: &dyn Debug| {
            let message = format!("{value:?}");
            if message.starts_with("fails ") {
                *self.0.lock().expect("no thread panics") = message;
            }
        });
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
