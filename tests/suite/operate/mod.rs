//! Looking, intervening, connecting and configuring.
