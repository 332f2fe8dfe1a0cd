//! A server's program, which does not outlive this process.

use std::{
    env, io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::ServerSettings;

/// How long a program gets to exit by itself once its input is closed.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// A longer line of standard error is logged in pieces.
const MAX_LOG_LINE_BYTES: u64 = 8 * 1024;
/// What programs need to run at all. The rest of the environment holds the gateway's secrets.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL LC_CTYPE TZ TMPDIR \
    APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// Dropping it kills the program, without waiting.
pub(super) struct Process {
    child: Child,
    warden: Option<Child>,
    log: AbortOnDropHandle<()>,
}

impl Process {
    pub(super) fn spawn(
        server: &str,
        program: &str,
        settings: &ServerSettings,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let inherited = INHERITED.split(' ').filter_map(|name| Some((name, env::var_os(name)?)));
        let own = settings.env.iter().map(|(name, value)| (name, value.expose()));
        let mut command = Command::new(program);
        command.args(&settings.args).env_clear().envs(inherited).envs(own).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &settings.cwd {
            command.current_dir(folder);
        }
        let warden = warden(server, &mut command);
        let mut child = command.spawn()?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("its streams were not opened"));
        };
        let log = AbortOnDropHandle::new(tokio::spawn(log(server.to_owned(), errors)));
        Ok((Self { child, warden, log }, output, input))
    }

    /// Waits until the program ends by itself.
    pub(super) async fn exited(&mut self) {
        _ = self.child.wait().await;
    }

    /// Ends the program and what it started. Returns its status if it had ended without force.
    pub(super) async fn end(mut self) -> Option<ExitStatus> {
        let status = timeout(EXIT_GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        if let Some(mut warden) = self.warden {
            // Waiting closes its input.
            _ = timeout(EXIT_GRACE, warden.wait()).await;
        }
        _ = self.child.kill().await;
        // A program's last words are often the reason.
        _ = timeout(EXIT_GRACE, self.log).await;
        status
    }
}

/// Starts a shell that kills its process group when its input closes, and puts `command` in that group.
///
/// The system closes the pipe even after `kill -9`. Unlike a parent-death signal, this also reaches what a launcher
/// such as `npx` has started, and works beyond Linux.
#[cfg(unix)]
fn warden(server: &str, command: &mut Command) -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"]).env_clear();
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let warden = shell.spawn().inspect_err(|error| {
        tracing::warn!(server, %error, "without /bin/sh, an MCP server may outlive a crash");
    });
    let warden = warden.ok()?;
    command.process_group(warden.id()?.try_into().ok()?);
    Some(warden)
}

#[cfg(not(unix))]
fn warden(_: &str, _: &mut Command) -> Option<Child> {
    None
}

async fn log(server: String, errors: ChildStderr) {
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    while let Ok(1..) = (&mut errors).take(MAX_LOG_LINE_BYTES).read_until(b'\n', &mut line).await {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        if !text.is_empty() {
            tracing::info!(server, %text, "an MCP server says");
        }
        line.clear();
    }
}
