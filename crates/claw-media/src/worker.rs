//! Runs a parser in a child process, which is another copy of this program.
//!
//! The child gets its task as an argument and the file on standard input. It writes one byte that says how the task
//! ended, and then the result or the detail of the error.

use std::{
    env,
    io::{self, Read as _, Write as _},
    path::{Path, PathBuf},
    process::{self, Stdio},
    sync::OnceLock,
};

use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    process::Command,
};

use crate::{MediaError, Reader, task::Task};

/// The first argument of a child.
const FLAG: &str = "--parse-for-claw-media";
/// The variables that a program may need in order to start. A child gets no other, since they may hold secrets.
const INHERITED: [&str; 3] = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SystemRoot"];
/// Gives a child a hidden console of its own.
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;
/// The most bytes that are read from a child. Its text may grow a little after it is cut.
const MAX_OUTPUT_BYTES: u64 = 4 * Reader::MAX_TEXT_BYTES as u64;

// The first byte of a child's output.
const DONE: u8 = b'=';
const PASSWORD: u8 = b'p';
const SCANNED: u8 = b's';
const UNSUPPORTED: u8 = b'u';
const TOO_LARGE: u8 = b'l';
const DAMAGED: u8 = b'd';

/// The path of this program, once it is known to answer to [`FLAG`]. That is a fact about the whole process.
static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Makes every [`Reader`] of this program parse in child processes. Call it first in `main`.
///
/// The children are copies of the program. In one of them, this call parses one file and exits the process, so nothing
/// that follows it in `main` runs there. If the system cannot tell the program's path, the parsers stay in the process.
pub fn isolate_parsers() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == FLAG) {
        let task = arguments.next().and_then(|name| Task::named(name.to_str()?));
        let is_served = task.is_some_and(|task| serve(task).is_ok());
        process::exit(if is_served { 0 } else { 1 });
    }
    // On Linux, this link leads to the running program even after an upgrade has replaced its file.
    let link = Some(PathBuf::from("/proc/self/exe"))
        .filter(|link| cfg!(target_os = "linux") && link.exists());
    if let Some(program) = link.or_else(|| env::current_exe().ok()) {
        PROGRAM.get_or_init(|| program);
    }
}

/// Returns the program to start as a child, if parsers are isolated.
pub(crate) fn program() -> Option<&'static Path> {
    PROGRAM.get().map(PathBuf::as_path)
}

/// Has a child do `task`. The child is killed if the future is dropped.
pub(crate) async fn run(program: &Path, task: Task, bytes: &[u8]) -> Result<Vec<u8>, MediaError> {
    let inherited = INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    let mut command = Command::new(program);
    command.args([FLAG, task.name()]).env_clear().envs(inherited);
    // A parser's complaints may quote the file, so they go to no log.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    // Ctrl-C in a terminal then reaches only the parent, which decides when its work ends.
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(windows)]
    command.creation_flags(CREATE_NO_WINDOW);
    let mut child = command.spawn()?;

    let pipes = child.stdin.take().zip(child.stdout.take());
    let (mut stdin, stdout) = pipes.ok_or_else(|| io::Error::other("the child has no pipes"))?;
    // A child reads all its input before it writes. If it dies first, its exit status says more than this error.
    _ = stdin.write_all(bytes).await;
    drop(stdin);
    let mut output = Vec::new();
    stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
    let status = child.wait().await?;
    if !status.success() || output.is_empty() {
        return Err(MediaError::Crashed { detail: status.to_string() });
    }
    decode(output.remove(0), output)
}

/// Does the child's work.
fn serve(task: Task) -> io::Result<()> {
    #[cfg(unix)]
    limit_this_process()?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let (ending, rest) = encode(task.run(bytes));
    let mut stdout = io::stdout().lock();
    stdout.write_all(&[ending])?;
    stdout.write_all(&rest)?;
    stdout.flush()
}

#[cfg(unix)]
fn limit_this_process() -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

    // The limit on processor time ends a loop even if the parent has died meanwhile.
    let seconds = 2 * Reader::TIME_LIMIT.as_secs();
    let memory = cfg!(target_os = "linux").then_some((Resource::Data, Reader::MEMORY_LIMIT));
    for (resource, wanted) in
        [(Resource::Cpu, seconds), (Resource::Core, 0)].into_iter().chain(memory)
    {
        let limit = getrlimit(resource).maximum.map_or(wanted, |maximum| maximum.min(wanted));
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
    }
    // Conversations come first on a busy machine. The parser works as well if the system refuses this.
    _ = nice(2);
    Ok(())
}

fn encode(result: Result<Vec<u8>, MediaError>) -> (u8, Vec<u8>) {
    match result {
        Ok(bytes) => (DONE, bytes),
        Err(MediaError::Password) => (PASSWORD, Vec::new()),
        Err(MediaError::Scanned) => (SCANNED, Vec::new()),
        Err(MediaError::Unsupported { what }) => (UNSUPPORTED, what.into()),
        Err(MediaError::TooLarge { detail }) => (TOO_LARGE, detail.into()),
        Err(MediaError::Damaged { detail }) => (DAMAGED, detail.into()),
        Err(other) => (DAMAGED, other.to_string().into()),
    }
}

fn decode(ending: u8, rest: Vec<u8>) -> Result<Vec<u8>, MediaError> {
    let detail = || String::from_utf8_lossy(&rest).into_owned();
    match ending {
        DONE => Ok(rest),
        PASSWORD => Err(MediaError::Password),
        SCANNED => Err(MediaError::Scanned),
        UNSUPPORTED => Err(MediaError::Unsupported { what: detail() }),
        TOO_LARGE => Err(MediaError::TooLarge { detail: detail() }),
        DAMAGED => Err(MediaError::Damaged { detail: detail() }),
        _ => Err(MediaError::Crashed { detail: "it wrote something other than a result".into() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ending_crosses_the_pipe_unchanged() {
        for error in [
            MediaError::Password,
            MediaError::Scanned,
            MediaError::unsupported("a tape"),
            MediaError::damaged("no trailer"),
            MediaError::TooLarge { detail: "many pixels".into() },
        ] {
            let expected = error.to_string();
            let (ending, rest) = encode(Err(error));
            assert_eq!(decode(ending, rest).unwrap_err().to_string(), expected);
        }
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn a_child_that_dies_or_says_nothing_is_an_error() {
        for program in ["/usr/bin/false", "/usr/bin/true"] {
            let result = run(Path::new(program), Task::Pdf, &vec![0; 1 << 20]).await;
            assert!(matches!(result, Err(MediaError::Crashed { .. })), "{result:?}");
        }
    }
}
