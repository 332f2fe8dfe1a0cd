//! The `claw` program, linked again for the end-to-end tests.
//!
//! Cargo builds a binary only for its own package's tests. Having one here means that it is never stale or missing,
//! and that no test has to run Cargo.
//!
//! It has one command that `claw` lacks: `gateway-that-panics`. With the variable `CLAW_EXTENDED` set, it has the
//! additions of `extended.rs`.

mod extended;
#[cfg(unix)]
mod panicking;

fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    if std::env::args_os().nth(1).is_some_and(|command| command == "gateway-that-panics") {
        panicking::run_gateway();
    }
    if std::env::var_os("CLAW_EXTENDED").is_some() {
        return extended::run();
    }
    claw_cli::main()
}
