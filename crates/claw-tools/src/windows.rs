//! What running a program takes on Windows, which has no process groups and no single encoding.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};

/// Gives a program a hidden console of its own, which the gateway's Ctrl-C does not reach.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// A program and all that it starts. Dropping this kills them, and so does the gateway's death.
pub(crate) struct Tree {
    _job: Job,
}

/// Starts `command` as the root of a tree. It joins the tree just after it starts, while Windows is still loading it.
pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Tree)> {
    let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
    let mut child = command.creation_flags(CREATE_NO_WINDOW).kill_on_drop(true).spawn()?;
    let joined = child.raw_handle().map_or(Ok(()), |handle| job.assign_process(handle as isize));
    // A program that has ended already cannot join, and need not.
    if child.try_wait()?.is_none() {
        joined?;
    }
    Ok((child, Tree { _job: job }))
}

/// Finds `program` as a shell would. Windows itself tries only `.exe`, so it would miss `npx.cmd`.
pub(crate) fn locate(
    program: &str,
    path: Option<&OsStr>,
    cwd: Option<&Path>,
) -> io::Result<PathBuf> {
    let cwd = std::path::absolute(cwd.unwrap_or(Path::new(".")))?;
    which::which_in(program, path, cwd)
        .map_err(|error| io::Error::new(io::ErrorKind::NotFound, error))
}

/// Decodes what programs have printed. `cmd` writes in the system's code page, such as GBK, and most others in UTF-8.
pub(crate) fn decode(output: &[u8]) -> String {
    output.split_inclusive(|byte| *byte == b'\n').map(claw_media::decode_text).collect()
}
