//! The `claw` program, linked again for the end-to-end tests.
//!
//! Cargo builds a binary only for its own package's tests. Having one here means that it is never stale or missing,
//! and that no test has to run Cargo.

fn main() -> std::process::ExitCode {
    claw_cli::main()
}
