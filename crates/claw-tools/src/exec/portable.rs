//! Runs commands on systems other than Linux, where there is no sandbox.

use std::{ffi::OsString, io, process::Command};

use super::{Plan, SandboxGap, Shell};

/// What this system offers to a sandbox, which is nothing.
pub(super) struct Support;

impl Support {
    pub(super) fn new() -> Self {
        Self
    }

    pub(super) fn has_sandbox(&self) -> bool {
        false
    }

    pub(super) fn can_hide_files(&self) -> bool {
        false
    }
}

pub(super) fn gaps() -> Vec<SandboxGap> {
    Vec::new()
}

/// Returns a shell that runs the planned command. It fails unless the operator has turned the sandbox off.
pub(super) fn shell(plan: &Plan<'_>) -> io::Result<Shell> {
    if plan.policy.settings.sandbox {
        return Err(io::Error::other(
            "the sandbox needs Linux, and only `tools.exec.sandbox: false` runs commands without it",
        ));
    }
    Ok(Shell {
        command: unconfined(&plan.call.command),
        temporary: plan.folders.temporary.clone(),
        confinement: None,
    })
}

/// Returns the gateway's own environment variables that programs need in order to run.
pub(super) fn environment() -> impl Iterator<Item = (&'static str, OsString)> {
    let names = ["PATH", "LANG", "PATHEXT", "SystemRoot", "ComSpec"];
    names.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
}

#[cfg(unix)]
fn unconfined(command: &str) -> Command {
    use std::os::unix::process::CommandExt as _;
    // A background job waits for standard input to close, then kills the new process group.
    const WRAPPER: &str = r#"exec 3<&0 </dev/null 2>&1
        (trap '' HUP INT TERM; read -r _ <&3; kill -s KILL -- "-$$") >/dev/null 2>&1 &
        [ -x /bin/bash ] && exec /bin/bash -c -- "$1" 3<&-
        exec /bin/sh -c -- "$1" 3<&-"#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", WRAPPER, "sh", command]).process_group(0);
    shell
}

#[cfg(windows)]
fn unconfined(command: &str) -> Command {
    use std::os::windows::process::CommandExt as _;
    let mut shell = Command::new("cmd");
    shell.args(["/D", "/S", "/C"]).raw_arg(format!("\"{command}\""));
    shell
}
