//! Why a job ended without an answer. The operator gets the detail, and the chat at most one short notice.

use std::{error::Error, fmt};

use claw_store::{Outcome, StoreError, Verdict};

/// The reason of a turn whose message was withdrawn.
const RECALLED: &str = "recalled";
/// The reason of a turn in a chat that a person has taken over.
const PAUSED: &str = "paused";

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) verdict: Verdict,
    /// This goes to the log and to `claw why`, and never to a chat.
    pub(crate) detail: String,
    /// Whether it is logged as an error, and whoever waits for the job is told.
    pub(crate) is_announced: bool,
    /// Whether the cause may be what this one conversation holds, so that other chats are not affected.
    pub(crate) may_be_about_input: bool,
    /// Whether the turn is to wait for its models, instead of ending.
    pub(crate) is_outage: bool,
}

impl Failure {
    /// A failure with the outcome `failed`. `reason` is the fixed word that `claw why` and the metrics show.
    pub(crate) fn new(reason: &'static str, detail: impl Into<String>) -> Self {
        Self {
            is_announced: true,
            ..Self::quiet(Verdict::because(Outcome::Failed, reason), detail.into())
        }
    }

    /// A failure whose detail is `error` with all its causes.
    pub(crate) fn caused_by(reason: &'static str, error: &dyn Error) -> Self {
        Self::new(reason, with_causes(error))
    }

    /// The end of a turn that was told to stop. Whoever stopped it tells the chat.
    pub(crate) fn stopped(by: &str) -> Self {
        Self::quiet(Outcome::Cancelled.into(), format!("stopped by {by}"))
    }

    /// The end of a turn whose message was withdrawn before it was answered.
    pub(crate) fn recalled() -> Self {
        let verdict = Verdict::because(Outcome::Cancelled, RECALLED);
        Self::quiet(verdict, "it is not answered, because it was withdrawn".into())
    }

    /// The end of a turn whose message or answer a hook has stopped.
    pub(crate) fn stopped_by_hook(detail: String) -> Self {
        Self::quiet(Verdict::because(Outcome::Ignored, "hook"), detail)
    }

    /// The end of a turn in a chat that is paused.
    pub(crate) fn paused() -> Self {
        Self::quiet(
            Verdict::because(Outcome::Ignored, PAUSED),
            "a person has taken this chat over".into(),
        )
    }

    fn quiet(verdict: Verdict, detail: String) -> Self {
        Self { verdict, detail, is_announced: false, may_be_about_input: false, is_outage: false }
    }

    /// Makes this a failure that is only recorded, because the chat has been told of it before.
    pub(crate) fn without_notice(self) -> Self {
        Self { is_announced: false, ..self }
    }

    pub(crate) fn is_cancellation(&self) -> bool {
        self.verdict.outcome == Outcome::Cancelled
    }

    pub(crate) fn is_recall(&self) -> bool {
        self.reason() == RECALLED
    }

    pub(crate) fn is_stop_by_hook(&self) -> bool {
        self.reason() == "hook"
    }

    pub(crate) fn is_pause(&self) -> bool {
        self.reason() == PAUSED
    }

    /// Returns whether it shows that the agent's models, hooks, settings or workspace do not work.
    pub(crate) fn is_fault_of_agent(&self) -> bool {
        matches!(
            self.reason(),
            "model_error" | "no_model" | "hook_error" | "config_error" | "workspace_error"
        )
    }

    pub(crate) fn reason(&self) -> &str {
        self.verdict.reason.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::caused_by("store_error", &error)
    }
}

/// Returns the text of `error`, followed by that of each cause which it does not already include.
pub(crate) fn with_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| Error::source(*cause)) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
