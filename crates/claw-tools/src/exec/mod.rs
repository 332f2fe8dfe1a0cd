//! The `execute` tool.

#[cfg(target_os = "linux")]
mod linux;
mod output;
#[cfg(not(target_os = "linux"))]
mod portable;
mod settings;
#[cfg(all(test, unix))]
mod tests;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::tool::{self, Caller, Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::{process::Child, sync::oneshot, time::timeout};

#[cfg(target_os = "linux")]
use self::linux as system;
use self::output::Output;
#[cfg(not(target_os = "linux"))]
use self::portable as system;
pub use self::settings::ExecSettings;

/// The longest command. It is passed as one argument, which Linux limits to 128 KiB.
const MAX_COMMAND_BYTES: usize = 100_000;
/// How long to wait for a command's processes to end after they have been killed.
const KILL_WAIT: Duration = Duration::from_secs(5);

/// Returns the `execute` tool, which runs a shell command in the caller's workspace.
///
/// No confined command can read the paths in `never_readable`. Pass the config file and the data folder.
///
/// ```
/// let mut settings = claw_tools::ExecSettings::default();
/// settings.timeout_s = 30;
/// let tool = claw_tools::execute(&settings, &["/etc/claw/claw.yaml".into()]);
/// assert!(tool.spec().description.contains("30 s"));
/// ```
pub fn execute(settings: &ExecSettings, never_readable: &[PathBuf]) -> Arc<dyn Tool> {
    let offline = if settings.sandbox && !settings.network { ", no network" } else { "" };
    let description = format!(
        "Run a shell command in your folder ({} s{offline}). Background jobs end with it.",
        settings.timeout_s
    );
    let policy = Policy { settings: settings.clone(), never_readable: never_readable.into() };
    Arc::new(ExecuteTool {
        spec: ToolSpec::of::<Arguments>("execute", description),
        policy: Arc::new(policy),
    })
}

struct ExecuteTool {
    spec: ToolSpec,
    policy: Arc<Policy>,
}

/// What commands may do.
struct Policy {
    settings: ExecSettings,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    never_readable: Vec<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
}

/// The folders of one command, as canonical paths.
struct Folders {
    workspace: PathBuf,
    files: PathBuf,
    /// A temporary folder that is deleted after the command.
    scratch: PathBuf,
}

#[async_trait]
impl Tool for ExecuteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        let Arguments { command } = tool::arguments(arguments)?;
        if command.len() > MAX_COMMAND_BYTES {
            return Err(ToolError::new(format!(
                "the command is longer than {MAX_COMMAND_BYTES} bytes"
            )));
        }
        // The command runs in a task of its own, so that it is cleaned up even if this call is dropped.
        let (_cancel_on_drop, cancelled) = oneshot::channel();
        let task = run(self.policy.clone(), command, caller.workspace.clone(), cancelled);
        tokio::spawn(task).await.map_err(ToolError::new)?
    }
}

/// Runs `command` until it exits, reaches the time limit or is cancelled.
async fn run(
    policy: Arc<Policy>,
    command: String,
    workspace: PathBuf,
    cancelled: oneshot::Receiver<()>,
) -> Result<String, ToolError> {
    let seconds = policy.settings.timeout_s;
    let not_run = |error| ToolError::new(format!("the command was not run: {error}"));
    let (mut child, scratch) =
        crate::blocking(move || start(&policy, &command, &workspace).map_err(not_run)).await?;

    // Closing this pipe kills the command's processes. If the gateway dies, the kernel closes it.
    let kill_on_close = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let mut output = Output::default();
    let supervise = async {
        let status = tokio::select! {
            status = timeout(Duration::from_secs(seconds), child.wait()) => status.ok(),
            _ = cancelled => None,
        };
        drop(kill_on_close);
        #[cfg(windows)]
        drop(child.start_kill());
        _ = timeout(KILL_WAIT, child.wait()).await;
        status
    };
    // The output is read while the command runs, and for a limited time after it has ended.
    let status = {
        let mut collect =
            std::pin::pin!(futures::future::maybe_done(output.collect(stdout, stderr)));
        let mut supervise = std::pin::pin!(supervise);
        tokio::select! {
            () = &mut collect => supervise.await,
            status = &mut supervise => {
                _ = timeout(KILL_WAIT, collect).await;
                status
            }
        }
    };
    _ = tokio::task::spawn_blocking(move || drop(scratch)).await;

    match status {
        Some(Ok(status)) => Ok(format!("{output}[{}]", describe(status))),
        Some(Err(error)) => {
            Err(ToolError::new(format!("{output}[the exit status was lost: {error}]")))
        }
        None => Err(ToolError::new(format!("{output}[killed at the time limit of {seconds} s]"))),
    }
}

/// Starts the shell, and returns it with its scratch folder. It blocks.
fn start(policy: &Policy, command: &str, workspace: &Path) -> io::Result<(Child, TempDir)> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let scratch = builder.prefix("claw-exec-").tempdir()?;
    let folders = Folders::new(workspace, scratch.path())?;

    let mut shell = system::shell(command, policy, &folders)?;
    shell.current_dir(&folders.files).env_clear().envs(system::environment());
    shell.env("HOME", &folders.files).env("SKILLS", folders.workspace.join("skills"));
    shell.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, &folders.scratch)));
    shell.envs(&policy.settings.env);
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok((tokio::process::Command::from(shell).spawn()?, scratch))
}

fn describe(status: ExitStatus) -> String {
    status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}"))
}

impl Folders {
    fn new(workspace: &Path, scratch: &Path) -> io::Result<Self> {
        // On Windows a canonical path starts with `\\?\`, and `cmd` cannot work in such a folder.
        let resolve = |path: &Path| {
            if cfg!(windows) { std::path::absolute(path) } else { path.canonicalize() }
        };
        let files = workspace.join("files");
        fs::create_dir_all(&files)?;
        Ok(Self {
            workspace: resolve(workspace)?,
            files: resolve(&files)?,
            scratch: resolve(scratch)?,
        })
    }
}
