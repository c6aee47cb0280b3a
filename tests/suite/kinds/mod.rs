//! Kinds of lock, layouts and other libraries.
