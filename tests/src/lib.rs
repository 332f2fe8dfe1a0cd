//! End-to-end tests of the claw binary.
