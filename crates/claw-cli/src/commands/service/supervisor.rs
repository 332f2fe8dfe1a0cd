//! Runs the gateway where the system keeps no log and does not restart it well: on Windows and macOS.

use std::{
    env,
    fs::{self, File},
    io::{self, Write as _},
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context as _, Result};
use tokio::{
    io::{AsyncBufReadExt as _, BufReader},
    process::{Child, Command},
};

use super::plan::Service;
use crate::{Context, claw::WRONG_CONFIG, signals::Signals};

/// The log's name in the data folder.
pub(super) const LOG: &str = "claw.log";
/// A log of this size becomes `claw.log.1`, in place of the last.
const MAX_LOG_BYTES: u64 = 10 << 20;
const RESTART_DELAY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The file for the gateway's log
    #[arg(long, value_name = "FILE")]
    log: PathBuf,
    /// A variable for the gateway
    #[arg(long = "env", value_name = "NAME=VALUE")]
    variables: Vec<String>,
}

/// Returns the arguments with which the program runs this for `service`.
pub(super) fn arguments(service: &Service) -> Vec<String> {
    let log = Path::new(&service.data).join(LOG);
    let words = ["service", "run", "--config", &service.config, "--log", &log.to_string_lossy()]
        .map(str::to_owned);
    let variables = service.variables.iter().map(|(name, value)| format!("--env={name}={value}"));
    words.into_iter().chain(variables).collect()
}

pub(super) async fn run(args: &Args, context: &Context) -> Result<ExitCode> {
    // The Task Scheduler stops a task by killing it. The gateway must then end too.
    #[cfg(windows)]
    {
        let job = win32job::Job::create_with_limit_info(
            win32job::ExtendedLimitInfo::new().limit_kill_on_job_close(),
        )?;
        job.assign_current_process()?;
        // The handle stays open until this process ends.
        job.into_handle();
    }
    open(&args.log).with_context(|| format!("cannot write {}", args.log.display()))?;
    let mut signals = Signals::catch()?;
    loop {
        let mut command = Command::new(env::current_exe()?);
        command.arg("gateway").arg("--config").arg(context.source.path());
        command.envs(args.variables.iter().filter_map(|variable| variable.split_once('=')));
        let mut gateway =
            command.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut lines =
            BufReader::new(gateway.stderr.take().context("the gateway has no log")?).split(b'\n');
        let mut is_stopping = false;
        loop {
            tokio::select! {
                () = signals.next() => {
                    is_stopping = true;
                    ask_to_stop(&gateway)?;
                }
                line = lines.next_segment() => match line? {
                    // A full disk must not end the gateway, which reports it in its health.
                    Some(line) => _ = append(&args.log, &line),
                    None => break,
                },
            }
        }
        let status = gateway.wait().await?;
        if is_stopping || status.success() {
            return Ok(ExitCode::SUCCESS);
        }
        if status.code() == Some(WRONG_CONFIG.into()) {
            return Ok(WRONG_CONFIG.into());
        }
        _ = append(
            &args.log,
            format!("the gateway has ended ({status}), and is started again").as_bytes(),
        );
        tokio::select! {
            () = signals.next() => return Ok(ExitCode::SUCCESS),
            () = tokio::time::sleep(RESTART_DELAY) => {}
        }
    }
}

#[cfg(unix)]
fn ask_to_stop(gateway: &Child) -> Result<()> {
    use rustix::process::{Pid, Signal, kill_process};
    let pid = gateway.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    Ok(pid.map_or(Ok(()), |pid| kill_process(pid, Signal::TERM))?)
}

/// The gateway shares this console, so it has had the same signal.
#[cfg(windows)]
fn ask_to_stop(_: &Child) -> Result<()> {
    Ok(())
}

fn append(log: &Path, line: &[u8]) -> io::Result<()> {
    if fs::metadata(log).is_ok_and(|file| file.len() >= MAX_LOG_BYTES) {
        fs::rename(log, log.with_added_extension("1"))?;
    }
    open(log)?.write_all(&[line, b"\n"].concat())
}

fn open(log: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(log)
}
