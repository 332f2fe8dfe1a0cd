//! The pipes to one run of a hook's program.

use std::{collections::VecDeque, mem, time::Duration};

use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    process::{ChildStdin, ChildStdout},
    time::{Instant, sleep_until},
};

use super::{HookSettings, MAX_LINE_BYTES, error::ProgramError, wire::Answer};
use crate::process::{EXIT_GRACE, MAX_LOG_LINE_BYTES, Process, Program};

/// How long to wait for the end of the output after the program has exited, and the other way round. A child of the
/// program may keep the output open for good.
const EXIT_WAIT: Duration = Duration::from_millis(500);
/// These make Python use UTF-8 in any locale, and write each answer at once. The hook's own `env` overrides them.
const DEFAULT_VARIABLES: [(&str, &str); 2] = [("PYTHONUTF8", "1"), ("PYTHONUNBUFFERED", "1")];

/// A running program, with what is on its way in and out.
pub(super) struct Connection {
    hook_name: String,
    process: Process,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    /// The input that the pipe has not taken yet.
    unwritten: VecDeque<u8>,
    bytes_written: u64,
    is_stdin_broken: bool,
    /// The line of output that is being read.
    partial_line: Vec<u8>,
    exited_at: Option<Instant>,
}

impl Connection {
    /// Starts the program.
    pub(super) fn open(settings: &HookSettings) -> Result<Self, ProgramError> {
        let mut env = settings.env.clone();
        for (name, value) in DEFAULT_VARIABLES {
            env.entry(name.into()).or_insert_with(|| value.into());
        }
        let program = Program {
            command: &settings.command,
            args: &settings.args,
            env: &env,
            cwd: settings.cwd.as_deref(),
        };
        let hook = settings.name.clone();
        let log = move |text: &str| tracing::info!(hook, %text, "a hook says");
        let (process, stdout, stdin) = Process::spawn(&program, log)
            .map_err(|source| ProgramError::Spawn { command: settings.command.clone(), source })?;
        Ok(Self {
            hook_name: settings.name.clone(),
            process,
            stdin,
            stdout: BufReader::new(stdout),
            unwritten: VecDeque::new(),
            bytes_written: 0,
            is_stdin_broken: false,
            partial_line: Vec::new(),
            exited_at: None,
        })
    }

    /// Queues `line`, and returns its offset in the program's input. [`Self::receive`] does the writing.
    pub(super) fn send(&mut self, line: &str) -> u64 {
        let offset = self.bytes_written + self.unwritten.len() as u64;
        self.unwritten.extend(line.as_bytes());
        offset
    }

    /// Returns how much of its input the program has read. Where the system cannot tell, all that was written counts.
    pub(super) fn bytes_read(&self) -> u64 {
        self.bytes_written.saturating_sub(bytes_in_pipe(&self.stdin))
    }

    /// Waits for the next answer, and writes the queued input meanwhile. Dropping the future loses nothing.
    pub(super) async fn receive(&mut self) -> Result<Answer, ProgramError> {
        loop {
            let line = self.read_line().await?;
            match Answer::parse(&line) {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => {}
                Err(error) => {
                    let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LOG_LINE_BYTES)]);
                    let text = text.trim_end();
                    tracing::warn!(hook = self.hook_name, %text, "a hook wrote a line that is not an answer");
                    return Err(error);
                }
            }
        }
    }

    /// Closes the program's input, and kills the program unless it then exits by itself.
    pub(super) async fn close(self) {
        drop(self.stdin);
        self.process.end(EXIT_GRACE).await;
    }

    /// Kills a program that has failed with `error`. If it had exited, the returned error says how.
    pub(super) async fn abort(self, error: ProgramError) -> ProgramError {
        if !matches!(error, ProgramError::Exited { .. }) {
            self.process.end(Duration::ZERO).await;
            return error;
        }
        // Once the program has read a request, its standard error may quote the chat.
        let may_quote_chat = self.bytes_read() > 0;
        let exit = self.process.end(EXIT_WAIT).await;
        let last_error_line = exit.last_error_line.filter(|_| !may_quote_chat);
        ProgramError::Exited { status: exit.status, last_error_line }
    }

    /// Reads and writes at the same time, so that a full pipe in one direction never blocks the other.
    async fn read_line(&mut self) -> Result<Vec<u8>, ProgramError> {
        const EXITED: ProgramError = ProgramError::Exited { status: None, last_error_line: None };
        loop {
            // One byte past the limit shows that the line is too long.
            let room = (MAX_LINE_BYTES + 1).saturating_sub(self.partial_line.len());
            let mut stdout = (&mut self.stdout).take(room as u64);
            let (input, _) = self.unwritten.as_slices();
            let can_write = !input.is_empty() && !self.is_stdin_broken;
            let has_exited = self.exited_at.is_some();
            let output_deadline = self.exited_at.unwrap_or_else(Instant::now) + EXIT_WAIT;
            tokio::select! {
                // Output comes first, so that an answer written just before an exit still counts.
                biased;
                result = stdout.read_until(b'\n', &mut self.partial_line) => {
                    result.map_err(ProgramError::Read)?;
                    break;
                }
                result = self.stdin.write(input), if can_write => match result {
                    Ok(count) => {
                        self.unwritten.drain(..count);
                        self.bytes_written += count as u64;
                    }
                    // The program's exit, or the timeout, follows and says more than this error does.
                    Err(_) => self.is_stdin_broken = true,
                },
                () = self.process.exited(), if !has_exited => self.exited_at = Some(Instant::now()),
                () = sleep_until(output_deadline), if has_exited => return Err(EXITED),
            }
        }
        match mem::take(&mut self.partial_line) {
            line if line.is_empty() => Err(EXITED),
            line if line.len() > MAX_LINE_BYTES => Err(ProgramError::LineTooLong),
            line => Ok(line),
        }
    }
}

/// Returns how many bytes have been written to the pipe and not yet read from it.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no way to ask this")]
fn bytes_in_pipe(pipe: &ChildStdin) -> u64 {
    use std::os::fd::AsRawFd as _;

    let mut count: libc::c_int = 0;
    // SAFETY: the descriptor is open, and `FIONREAD` writes one `c_int`. If the call fails, `count` stays zero.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut count) };
    count.try_into().unwrap_or(0)
}

/// Other systems do not tell this to the writing end of a pipe.
#[cfg(not(target_os = "linux"))]
fn bytes_in_pipe(_: &ChildStdin) -> u64 {
    0
}
