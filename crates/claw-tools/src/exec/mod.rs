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

/// The longest command. Linux takes no argument beyond 128 KiB.
const MAX_COMMAND_BYTES: usize = 100_000;
/// How long the processes of a command may take to go once they are told to.
const GRACE: Duration = Duration::from_secs(5);

/// Returns `execute`. No confined command can read `never_readable`: the config file and the data folder.
pub fn execute(settings: &ExecSettings, never_readable: &[PathBuf]) -> Arc<dyn Tool> {
    let offline = if settings.sandbox && !settings.network { ", no network" } else { "" };
    let description = format!(
        "Run a shell command in your folder ({} s{offline}). Background jobs end with it.",
        settings.timeout_s
    );
    let policy = Policy { settings: settings.clone(), never_readable: never_readable.into() };
    Arc::new(Execute {
        spec: ToolSpec::of::<Call>("execute", description),
        policy: Arc::new(policy),
    })
}

struct Execute {
    spec: ToolSpec,
    policy: Arc<Policy>,
}

struct Policy {
    settings: ExecSettings,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    never_readable: Vec<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
struct Call {
    command: String,
}

/// The folders of one command, as canonical paths.
struct Folders {
    workspace: PathBuf,
    files: PathBuf,
    scratch: PathBuf,
}

#[async_trait]
impl Tool for Execute {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        let Call { command } = tool::arguments(arguments)?;
        if command.len() > MAX_COMMAND_BYTES {
            return Err(ToolError::new(format!(
                "the command is longer than {MAX_COMMAND_BYTES} bytes"
            )));
        }
        // A task of its own, so that the cleaning up outlives a call that is dropped.
        let (_wanted, abandoned) = oneshot::channel();
        let task = run(self.policy.clone(), command, caller.workspace.clone(), abandoned);
        tokio::spawn(task).await.map_err(ToolError::new)?
    }
}

async fn run(
    policy: Arc<Policy>,
    command: String,
    workspace: PathBuf,
    abandoned: oneshot::Receiver<()>,
) -> Result<String, ToolError> {
    let seconds = policy.settings.timeout_s;
    let not_run = |error| ToolError::new(format!("the command was not run: {error}"));
    let (mut child, scratch) =
        crate::blocking(move || start(&policy, &command, &workspace).map_err(not_run)).await?;

    // The command's processes are killed when this closes, which the kernel does too if the gateway dies.
    let lifeline = child.stdin.take();
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let mut output = Output::default();
    let supervise = async {
        let status = tokio::select! {
            status = timeout(Duration::from_secs(seconds), child.wait()) => status.ok(),
            _ = abandoned => None,
        };
        drop(lifeline);
        #[cfg(windows)]
        drop(child.start_kill());
        _ = timeout(GRACE, child.wait()).await;
        status
    };
    let status = {
        let mut collect =
            std::pin::pin!(futures::future::maybe_done(output.collect(stdout, stderr)));
        let mut supervise = std::pin::pin!(supervise);
        tokio::select! {
            () = &mut collect => supervise.await,
            status = &mut supervise => {
                _ = timeout(GRACE, collect).await;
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
        // `cmd` cannot work in the verbatim paths that Windows calls canonical.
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
