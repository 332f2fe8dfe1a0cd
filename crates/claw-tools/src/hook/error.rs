//! Why a hook's program gave no usable answer.
//!
//! These texts are stored with the turn. They never quote a line that may hold a chat's text, because the hook may be
//! there to keep that text back. Such lines go to the log.

use std::{fmt::Write as _, io, process::ExitStatus, str::Utf8Error, sync::Arc};

use claw_protocol::hook::HookEvent;

use super::{MAX_LINE_BYTES, MAX_REQUESTS_IN_FLIGHT};

/// Why one call got no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// One failure of the program may fail several calls.
    #[error(transparent)]
    Program(Arc<ProgramError>),
    #[error("{MAX_REQUESTS_IN_FLIGHT} requests are waiting for the program already")]
    TooManyRequests,
    #[error("the request is longer than {MAX_LINE_BYTES} bytes")]
    RequestTooLong,
    #[error("the program did not begin to read its input within {seconds} s")]
    StillStarting { seconds: u64 },
    #[error("the program did not answer within {seconds} s, because other requests held it up")]
    Busy { seconds: u64 },
    #[error("the hook has been stopped")]
    Stopped,
}

/// What is wrong with the answer to one request. The program keeps running.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AnswerError {
    #[error("the program's answer has no `action`")]
    NoAction,
    #[error("the program's answer has an unknown `action`; use continue, replace, reply or stop")]
    UnknownAction,
    #[error("the program answered `reply` to `{}`, and only `message` takes a reply", .0.as_str())]
    MisplacedReply(HookEvent),
    #[error("the program answered `{action}` without a string in `text`")]
    NoText { action: &'static str },
    #[error("the program answered `replace` without an object in `arguments`")]
    NoArguments,
}

/// Why the program has to be started again.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramError {
    #[error("cannot run `{command}`: {source}")]
    Spawn { command: String, source: io::Error },
    #[error("{}", describe_exit(*.status, .last_error_line.as_deref()))]
    Exited { status: Option<ExitStatus>, last_error_line: Option<String> },
    #[error("the program did not answer within {seconds} s")]
    TimedOut { seconds: u64 },
    #[error("the program did not begin to read its input within {seconds} s")]
    NeverRead { seconds: u64 },
    #[error("the program's output cannot be read: {0}")]
    Read(#[source] io::Error),
    #[error("the program wrote a line longer than {MAX_LINE_BYTES} bytes")]
    LineTooLong,
    #[error("the program wrote a line that is not UTF-8")]
    NotUtf8(#[source] Utf8Error),
    #[error(
        "the program wrote a line that is not JSON; anything but answers belongs on standard error"
    )]
    NotJson(#[source] serde_json::Error),
    #[error("the program wrote an answer without the request's number in `id`")]
    NoId,
    #[error("the program answered the `id` {0}, which it was not asked or has answered before")]
    UnknownId(u64),
}

fn describe_exit(status: Option<ExitStatus>, last_error_line: Option<&str>) -> String {
    let mut text = match status {
        Some(status) => format!("the program exited ({status})"),
        None => "the program closed its output".to_owned(),
    };
    if let Some(line) = last_error_line {
        _ = write!(text, " after it said: {line}");
    }
    text
}
