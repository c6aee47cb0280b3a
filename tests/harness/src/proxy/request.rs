//! What the proxy understands of ZooKeeper's requests.

/// ZooKeeper's request codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Connect = 0,
    Delete = 2,
    Exists = 3,
    GetData = 4,
    SetData = 5,
    GetAcl = 6,
    Ping = 11,
    GetChildren = 12,
    Check = 13,
    Multi = 14,
    MultiRead = 22,
    Sasl = 102,
    Close = -11,
}

/// One request as its client sent it.
#[derive(Clone, Debug)]
pub struct Request {
    pub op: i32,
    pub bytes: Vec<u8>,
    /// Numbers the proxy's connections, in the order in which they were accepted.
    pub connection: usize,
}

impl Request {
    /// Tells whether this is an `op` whose bytes include `text`, such as part of a path.
    pub fn is(&self, op: Op, text: &str) -> bool {
        self.op == op as i32 && String::from_utf8_lossy(&self.bytes).contains(text)
    }

    /// Tells whether this is zklock's heartbeat: a transaction that only checks the root node.
    pub fn is_heartbeat(&self) -> bool {
        // The request's header has 12 bytes. Each operation, and the end mark, has a header of 9.
        const LENGTH: usize = 12 + 9 + b"\0\0\0\x01/".len() + size_of::<i32>() + 9;
        self.is(Op::Multi, "/") && self.bytes.len() == LENGTH && int_at(&self.bytes, 12) == Op::Check as i32
    }
}

/// Reads one of the protocol's 32-bit integers.
pub(super) fn int_at(message: &[u8], offset: usize) -> i32 {
    i32::from_be_bytes(message[offset..offset + 4].try_into().unwrap())
}

/// Zeroes the session id and the password in a connect request.
pub(super) fn zero_session(request: &mut [u8]) {
    // Before them come the length, the protocol's version, the last zxid and the timeout.
    let password_length = int_at(request, 28) as usize;
    request[20..28].fill(0);
    request[32..32 + password_length].fill(0);
}
