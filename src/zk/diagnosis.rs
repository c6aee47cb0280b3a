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
    /// One side does not accept who the other is.
    Rejected(&'static str),
    /// Our own settings cannot work.
    Unusable(&'static str),
}

impl Cause {
    pub fn words(&self) -> &str {
        match self {
            Self::Passing(words) => words,
            Self::NoTlsAnswer => "it hung up during the TLS handshake",
            Self::Rejected(words) | Self::Unusable(words) => words,
        }
    }
}

/// Keeps the crate's last complaint, and nothing else: other messages hold the session's password.
#[derive(Clone, Default)]
pub struct Complaint(Arc<Mutex<String>>);

impl Complaint {
    pub fn cause(&self, uses_tls: bool) -> Cause {
        let complaint = self.0.lock().expect("no thread panics");
        let has = |marks: &[&str]| marks.iter().any(|mark| complaint.contains(mark));
        let hung_up = has(&["Eof", "reset", "Broken pipe", "connection to server has lost"]);
        if has(&["NotValidForName"]) {
            Cause::Rejected("its certificate is for another name; use that name in --servers")
        } else if has(&["InvalidCertificate(Expired", "InvalidCertificate(NotValidYet"]) {
            Cause::Rejected("its certificate has expired, or is not yet valid")
        } else if has(&["InvalidCertificate"]) {
            Cause::Rejected("its certificate is not trusted; name its authority with --tls-ca")
        } else if has(&["AlertReceived", "fatal alert"]) {
            Cause::Rejected("it refused the TLS handshake; check the client certificate in --tls-cert and --tls-key")
        } else if uses_tls && has(&["in connecting"]) && (hung_up || has(&["InvalidMessage"])) {
            Cause::NoTlsAnswer
        } else if hung_up {
            let or_tls = if uses_tls { "a client certificate" } else { "--tls" };
            Cause::Passing(format!(
                "it hung up, as a server does without a quorum, past maxClientCnxns from one host, or if it wants {or_tls}"
            ))
        } else if has(&["lookup address"]) {
            Cause::Passing("unknown host".into())
        } else if let Some((_, message)) = complaint.split_once("message: \"") {
            Cause::Passing(message.split('"').next().unwrap_or_default().to_lowercase())
        } else {
            Cause::Passing("no answer".into())
        }
    }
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
