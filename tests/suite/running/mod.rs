//! Running a command under a lock.
