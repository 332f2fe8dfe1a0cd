//! A scripted model, an in-memory platform and conformance suites for testing with claw.
