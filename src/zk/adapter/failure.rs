//! Why a connection could not be opened.

#[derive(Clone, PartialEq)]
pub enum Failure {
    SessionLost,
    Unauthenticated,
    KeyMismatch,
    #[cfg(feature = "kerberos")]
    NoTicket {
        why: String,
        is_lasting: bool,
    },
    #[cfg(feature = "kerberos")]
    TicketRefused,
    NoAnswer,
    ReplyTooLarge,
    /// Anything else that the network or the server did.
    Unknown,
}
