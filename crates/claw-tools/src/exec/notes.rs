//! What the model is told about the sandbox: in the tool's description, and after a command that it may have stopped.

use std::{fmt::Write as _, path::PathBuf};

use super::{Confinement, ExecSettings, SandboxGap};

/// What programs print when a path is closed to them, in lower case.
const FILE_ERRORS: [&str; 3] = ["permission denied", "read-only file system", "eacces"];
/// What programs print when seccomp refuses a call.
const CALL_ERRORS: [&str; 2] = ["operation not permitted", "eperm"];
/// What programs print when they find no network.
const NETWORK_ERRORS: [&str; 11] = [
    "network is unreachable",
    "name resolution",
    "name or service not known",
    "could not resolve",
    "couldn't resolve",
    "unable to resolve",
    "failed to lookup address",
    "failed to connect",
    "connection refused",
    "eai_again",
    "enetunreach",
];

/// Returns the tool's description. It goes to the model with every request, so it is short.
pub(super) fn description(settings: &ExecSettings) -> String {
    let offline = if settings.sandbox && !settings.network { ", no network" } else { "" };
    let mut text = format!(
        "Run a shell command in your folder ({} s{offline}). Background jobs end with it.",
        settings.timeout_s
    );
    if settings.sandbox {
        _ = write!(
            text,
            " Sandboxed: writes only there and in $TMPDIR{}",
            list(&settings.writable)
        );
        _ = write!(text, "; reads system programs{}.", list(&settings.readable));
    }
    if !settings.toolchains.is_empty() {
        let names: Vec<_> = settings.toolchains.iter().map(ToString::to_string).collect();
        _ = write!(text, " Toolchains: {}.", names.join(", "));
    }
    text
}

/// Returns the lines that go between a confined command's `output` and its exit status.
pub(super) fn after(output: &str, has_failed: bool, confinement: &Confinement) -> String {
    let mut notes = String::new();
    if confinement.shows_other_chats {
        notes +=
            "[sandbox: this system cannot hide other chats' files in received/ from a command]\n";
    }
    if !has_failed {
        return notes;
    }
    let output = output.to_lowercase();
    let words: Vec<_> = output.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    // A code such as `eperm` must be a whole word, since it is also a part of ordinary names.
    let mentions = |errors: &[&str]| {
        errors.iter().any(|error| {
            if error.contains(' ') { output.contains(error) } else { words.contains(error) }
        })
    };
    let is_file_error = mentions(&FILE_ERRORS);
    let is_call_error = mentions(&CALL_ERRORS);
    let is_network_error = !confinement.has_network && mentions(&NETWORK_ERRORS);
    if is_file_error {
        notes += "[the sandbox may be the cause: it closes paths outside your folder and $TMPDIR, \
                  unless the operator lists them in tools.exec]\n";
    }
    if is_call_error {
        notes += "[the sandbox may be the cause: it denies Unix sockets, root's powers and other processes]\n";
    }
    if is_network_error {
        notes += "[the sandbox may be the cause: it has no network; to ask for it, call again with network: true]\n";
    }
    if is_file_error || is_call_error || is_network_error {
        for gap in &confinement.gaps {
            // With the network, a command uses the machine's loopback.
            if !(confinement.has_network && *gap == SandboxGap::Loopback) {
                _ = writeln!(notes, "[sandbox: {gap}]");
            }
        }
    }
    notes
}

/// Returns each of `paths` after a comma.
fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| format!(", {}", path.display())).collect()
}
