//! A long-running program, such as an MCP server or a hook, that does not outlive the gateway.

use std::{
    collections::BTreeMap,
    env, io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use claw_protocol::Secret;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

#[cfg(windows)]
use crate::windows;

/// How long a program gets to exit by itself once its input is closed.
pub(crate) const EXIT_GRACE: Duration = Duration::from_secs(2);
/// A longer line of standard error is logged in pieces.
pub(crate) const MAX_LOG_LINE_BYTES: usize = 8 * 1024;
/// The variables that programs need in order to run at all. The others are withheld, because they may hold the
/// gateway's secrets.
const INHERITED_VARIABLES: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL LC_CTYPE TZ TMPDIR \
    APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE";

/// What to run.
pub(crate) struct Program<'a> {
    pub(crate) command: &'a str,
    pub(crate) args: &'a [String],
    /// The variables that are added to the inherited ones.
    pub(crate) env: &'a BTreeMap<String, Secret>,
    pub(crate) cwd: Option<&'a Path>,
}

/// A running program. Dropping this kills the program and its process group, without waiting.
pub(crate) struct Process {
    child: Child,
    #[cfg(unix)]
    watchdog: Option<Child>,
    #[cfg(windows)]
    watchdog: windows::Tree,
    /// The task that logs standard error. It returns the last line.
    stderr_logger: AbortOnDropHandle<Option<String>>,
}

/// How a program ended.
pub(crate) struct Exit {
    /// Its exit status, unless it had to be killed.
    pub(crate) status: Option<ExitStatus>,
    /// The last line of its standard error, which often says why it ended.
    pub(crate) last_error_line: Option<String>,
}

impl Program<'_> {
    #[cfg(windows)]
    fn command(&self) -> io::Result<Command> {
        let own_path = self.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let path = own_path.map(|(_, path)| path.expose().into()).or_else(|| env::var_os("PATH"));
        windows::locate(self.command, path.as_deref(), self.cwd).map(Command::new)
    }
}

impl Process {
    /// Starts `program`, and passes each line of its standard error to `log`.
    pub(crate) fn spawn(
        program: &Program<'_>,
        log: impl Fn(&str) + Send + 'static,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        #[cfg(windows)]
        let mut command = program.command()?;
        #[cfg(not(windows))]
        let mut command = Command::new(program.command);
        command.args(program.args).env_clear().kill_on_drop(true);
        for name in INHERITED_VARIABLES.split(' ') {
            if let Some(value) = env::var_os(name) {
                command.env(name, value);
            }
        }
        for (name, value) in program.env {
            command.env(name, value.expose());
        }
        if let Some(folder) = program.cwd {
            command.current_dir(folder);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

        #[cfg(unix)]
        let watchdog = spawn_watchdog(&mut command);
        #[cfg(unix)]
        let mut child = command.spawn()?;
        #[cfg(windows)]
        let (mut child, watchdog) = windows::spawn(&mut command)?;
        let not_piped = || io::Error::other("its standard streams were not opened");
        let stdin = child.stdin.take().ok_or_else(not_piped)?;
        let stdout = child.stdout.take().ok_or_else(not_piped)?;
        let stderr = child.stderr.take().ok_or_else(not_piped)?;
        let stderr_logger = AbortOnDropHandle::new(tokio::spawn(log_lines(stderr, log)));
        Ok((Self { child, watchdog, stderr_logger }, stdout, stdin))
    }

    /// Waits until the program exits by itself.
    pub(crate) async fn exited(&mut self) {
        _ = self.child.wait().await;
    }

    /// Gives the program `grace` to exit, and then kills it and everything that it started.
    pub(crate) async fn end(mut self, grace: Duration) -> Exit {
        let status = timeout(grace, self.child.wait()).await.ok().and_then(Result::ok);
        #[cfg(windows)]
        drop(self.watchdog);
        #[cfg(unix)]
        if let Some(mut watchdog) = self.watchdog {
            // `wait` closes the watchdog's input, which makes it kill the process group.
            _ = timeout(EXIT_GRACE, watchdog.wait()).await;
        }
        _ = self.child.kill().await;
        let last_error_line = match timeout(EXIT_GRACE, self.stderr_logger).await {
            Ok(Ok(line)) => line,
            _ => None,
        };
        Exit { status, last_error_line }
    }
}

/// Checks that each key of `env` can be the name of an environment variable.
pub(crate) fn check_variable_names(env: &BTreeMap<String, Secret>) -> Result<(), &'static str> {
    if env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err("a variable's name cannot be empty or hold `=`");
    }
    Ok(())
}

/// Starts a shell that kills its own process group when its input closes, and puts `command` in that group.
///
/// The system closes the pipe even if the gateway dies by `kill -9`. Unlike a parent-death signal, this also reaches
/// the children of a launcher such as `npx`, and it works on every Unix.
#[cfg(unix)]
fn spawn_watchdog(command: &mut Command) -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"]).env_clear();
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let watchdog = match shell.spawn() {
        Ok(watchdog) => watchdog,
        Err(error) => {
            let program = command.as_std().get_program().display();
            tracing::warn!(%program, %error, "without /bin/sh, a program may outlive a crash of the gateway");
            return None;
        }
    };
    command.process_group(watchdog.id()?.try_into().ok()?);
    Some(watchdog)
}

/// Returns what a program has printed, as text.
pub(crate) fn decode(output: &[u8]) -> String {
    #[cfg(windows)]
    return windows::decode(output);
    #[cfg(not(windows))]
    String::from_utf8_lossy(output).into_owned()
}

/// Passes each line that is not blank to `log`, and returns the last one.
async fn log_lines(stderr: ChildStderr, log: impl Fn(&str)) -> Option<String> {
    let mut reader = BufReader::new(stderr);
    let mut last_line = None;
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut reader).take(MAX_LOG_LINE_BYTES as u64);
        let Ok(1..) = limited.read_until(b'\n', &mut line).await else { return last_line };
        let text = decode(line.trim_ascii_end());
        if !text.is_empty() {
            log(&text);
            last_line = Some(text);
        }
    }
}
