//! The `execute` tool.

mod environment;
mod gaps;
mod host;
#[cfg(target_os = "linux")]
mod linux;
mod notes;
mod output;
#[cfg(not(target_os = "linux"))]
mod portable;
mod settings;
#[cfg(all(test, unix))]
mod tests;
mod toolchains;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::tool::{self, Caller, Reach, Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::{process::Child, sync::oneshot, time::timeout};

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(not(target_os = "linux"))]
use self::portable as system;
pub use self::{
    gaps::{SandboxGap, sandbox_gaps},
    settings::{ExecSettings, GitIdentity},
    toolchains::Toolchain,
};
use self::{host::Host, output::Output, toolchains::Toolchains};

/// The longest command. It is passed as one argument, which Linux limits to 128 KiB.
const MAX_COMMAND_BYTES: usize = 100_000;
/// How long to wait for a command's processes to end after they have been killed.
const KILL_WAIT: Duration = Duration::from_secs(5);

/// Returns the `execute` tool, which runs a shell command in the caller's workspace.
///
/// No confined command can read the paths in `never_readable`. Pass the config file and the data folder.
///
/// A call with `network: true` is [escalated](Reach::Escalated), and runs only if the caller
/// [is approved](Caller::is_approved).
///
/// ```
/// let mut settings = claw_tools::ExecSettings::default();
/// settings.timeout_s = 30;
/// let tool = claw_tools::execute(&settings, &["/etc/claw/claw.yaml".into()]);
/// assert!(tool.spec().description.contains("30 s"));
/// ```
pub fn execute(settings: &ExecSettings, never_readable: &[PathBuf]) -> Arc<dyn Tool> {
    Arc::new(ExecuteTool::new(Policy::new(settings, never_readable)))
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
    host: Host,
    support: system::Support,
}

/// The comments on these fields go to the model with every request, so they are short.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// Needs approval
    network: Option<bool>,
}

/// The arguments that the model is shown where commands have the network anyway.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct OnlineArguments {
    command: String,
}

/// One call of the tool.
struct Call {
    command: String,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    asks_for_network: bool,
    caller: Caller,
}

/// The folders of one command, as canonical paths.
struct Folders {
    workspace: PathBuf,
    files: PathBuf,
    /// A folder that is deleted after the command. It holds `temporary`, and the pieces of the sandbox.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    scratch: PathBuf,
    /// The folder for the command's temporary files.
    temporary: PathBuf,
}

/// All that is known about a command before its shell is set up.
struct Plan<'a> {
    policy: &'a Policy,
    call: &'a Call,
    folders: &'a Folders,
    toolchains: &'a Toolchains,
}

/// A shell that is ready to start, but for its environment and its streams.
struct Shell {
    command: Command,
    /// The path at which the command finds its temporary folder.
    temporary: PathBuf,
    /// It is `None` if there is no sandbox.
    confinement: Option<Confinement>,
}

/// What the sandbox of one command turned out to be.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
struct Confinement {
    has_network: bool,
    /// Other chats' files should be hidden but cannot be, and the command runs because it was approved.
    shows_other_chats: bool,
    reads_system_git_config: bool,
    gaps: Vec<SandboxGap>,
}

impl ExecuteTool {
    fn new(policy: Policy) -> Self {
        let settings = &policy.settings;
        let description = notes::description(settings);
        let spec = if settings.sandbox && !settings.network {
            ToolSpec::of::<Arguments>("execute", description)
        } else {
            ToolSpec::of::<OnlineArguments>("execute", description)
        };
        Self { spec, policy: Arc::new(policy) }
    }
}

impl Policy {
    fn new(settings: &ExecSettings, never_readable: &[PathBuf]) -> Self {
        Self {
            settings: settings.clone(),
            never_readable: never_readable.into(),
            host: Host::of_this_process(),
            support: system::Support::new(),
        }
    }

    fn reach(&self, asks_for_network: bool) -> Reach {
        if !self.settings.sandbox || !self.support.has_sandbox() {
            Reach::Unconfined
        } else if asks_for_network {
            Reach::Escalated
        } else {
            Reach::Confined
        }
    }
}

/// Returns the command, and whether it asks for the network. Both `reach` and `call` use this, so they cannot disagree.
fn parse(arguments: Value) -> Result<(String, bool), ToolError> {
    let Arguments { command, network } = tool::arguments(arguments)?;
    if command.len() > MAX_COMMAND_BYTES {
        return Err(ToolError::new(format!(
            "the command is longer than {MAX_COMMAND_BYTES} bytes"
        )));
    }
    Ok((command, network.unwrap_or(false)))
}

#[async_trait]
impl Tool for ExecuteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, caller: &Caller) -> Result<String, ToolError> {
        let (command, asks_for_network) = parse(arguments)?;
        if self.policy.reach(asks_for_network) == Reach::Escalated && !caller.is_approved {
            return Err(ToolError::new(
                "the command was not run: `network: true` needs an admin's approval",
            ));
        }
        let call = Call { command, asks_for_network, caller: caller.clone() };
        // The command runs in a task of its own, so that it is cleaned up even if this call is dropped.
        let (_cancel_on_drop, cancelled) = oneshot::channel();
        tokio::spawn(run(self.policy.clone(), call, cancelled)).await.map_err(ToolError::new)?
    }

    fn reach(&self, arguments: &Value, caller: &Caller) -> Reach {
        // A call with bad arguments runs nothing, so it asks for nothing.
        let asks_for_network = matches!(parse(arguments.clone()), Ok((_, true)));
        let must_hide = caller.only_received.is_some();
        match self.policy.reach(asks_for_network) {
            Reach::Confined if must_hide && !self.policy.support.can_hide_files() => {
                Reach::Unconfined
            }
            reach => reach,
        }
    }
}

/// Runs a command until it exits, reaches the time limit or is cancelled.
async fn run(
    policy: Arc<Policy>,
    call: Call,
    cancelled: oneshot::Receiver<()>,
) -> Result<String, ToolError> {
    let seconds = policy.settings.timeout_s;
    let not_run = |error| ToolError::new(format!("the command was not run: {error}"));
    let (mut child, kill_on_close, scratch, confinement) =
        crate::blocking(move || start(&policy, &call).map_err(not_run)).await?;

    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let mut output = Output::default();
    let supervise = async {
        let status = tokio::select! {
            status = timeout(Duration::from_secs(seconds), child.wait()) => status.ok(),
            _ = cancelled => None,
        };
        drop(kill_on_close);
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
    if let Ok(Err(error)) = tokio::task::spawn_blocking(move || scratch.close()).await {
        tracing::warn!(%error, "a command's temporary folder could not be removed");
    }

    let mut output = output.to_string();
    if let Some(confinement) = confinement {
        let has_succeeded = matches!(&status, Some(Ok(status)) if status.success());
        output += &notes::after(&output, !has_succeeded, &confinement);
    }
    match status {
        Some(Ok(status)) => Ok(format!("{output}[{}]", describe(status))),
        Some(Err(error)) => {
            Err(ToolError::new(format!("{output}[the exit status was lost: {error}]")))
        }
        None => Err(ToolError::new(format!("{output}[killed at the time limit of {seconds} s]"))),
    }
}

/// Closing this kills a command's processes. If the gateway dies, the system closes it.
#[cfg(unix)]
type KillOnClose = Option<tokio::process::ChildStdin>;
#[cfg(windows)]
type KillOnClose = crate::windows::Tree;

fn spawn(mut command: tokio::process::Command) -> io::Result<(Child, KillOnClose)> {
    #[cfg(windows)]
    return crate::windows::spawn(command.stdin(Stdio::null()));
    #[cfg(unix)]
    {
        let mut child = command.stdin(Stdio::piped()).spawn()?;
        let pipe = child.stdin.take();
        Ok((child, pipe))
    }
}

/// Starts the shell, and returns it with its scratch folder and its confinement. It blocks.
fn start(
    policy: &Policy,
    call: &Call,
) -> io::Result<(Child, KillOnClose, TempDir, Option<Confinement>)> {
    let toolchains =
        Toolchains::find(&policy.settings.toolchains, &policy.host).map_err(|error| {
            io::Error::other(format!("`tools.exec.{}`: {}", error.key, error.message))
        })?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let scratch = builder.prefix("claw-exec-").tempdir()?;
    let folders = Folders::new(&call.caller.workspace, scratch.path())?;
    let plan = Plan { policy, call, folders: &folders, toolchains: &toolchains };

    let shell = system::shell(&plan)?;
    let variables = environment::variables(&plan, &shell)?;
    let mut command = shell.command;
    command.current_dir(&folders.files).env_clear().envs(variables);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let place = if shell.confinement.is_some() { " in the sandbox" } else { "" };
    let (child, kill_on_close) = spawn(command.into()).map_err(|error| {
        io::Error::new(error.kind(), format!("the shell could not be started{place}: {error}"))
    })?;
    Ok((child, kill_on_close, scratch, shell.confinement))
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
        let temporary = scratch.join("tmp");
        fs::create_dir(&temporary)?;
        Ok(Self {
            workspace: resolve(workspace)?,
            files: resolve(&files)?,
            scratch: resolve(scratch)?,
            temporary: resolve(&temporary)?,
        })
    }
}
