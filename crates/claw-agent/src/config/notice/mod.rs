//! The sentences that the gateway itself sends to chats, in each language.

mod chinese;
mod english;

use claw_protocol::{Address, UserId};
use claw_store::{Id, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The language of the gateway's own notices in chats.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Language {
    /// English.
    #[default]
    En,
    /// Simplified Chinese.
    Zh,
}

/// A sentence that the gateway sends, with the values that it needs.
#[derive(Clone, Copy)]
pub(crate) enum Notice<'a> {
    Failed { reason: &'a str, request: Id },
    CutOff,
    SentAsFile,
    Help,
    NewConversation,
    Stopped(usize),
    NoAgent,
    Status { agent: &'a str, model: Option<&'a str>, preset: &'a str },
    InWork { messages: usize, tasks: usize, questions: usize },
    Tokens { used: u64, limit: Option<u64> },
    Cost { used: f64, limit: Option<f64> },
    Models { current: &'a str, all: &'a str },
    ModelChosen(&'a str),
    NoSuchModel,
    ModelIsForAdmins,
    WhoAmI { user: &'a UserId, is_admin: bool, chat: &'a Address },
    NoRecord,
    Outcome { request: Id, verdict: &'a Verdict },
    Effort { agent: &'a str, answers: usize, failures: usize, tools: usize },
    SeeMore(Id),
    ForgetInPrivate,
    Forgotten,
    SharedNotesRemain,
    PairingCode(&'a str),
    AdminCodeReceived,
    Encrypted,
    WantsToRun { agent: &'a str, sender: &'a str, tool: &'a str },
    Approve,
    Deny,
    ApproveForTask,
    HowToAnswer { can_react: bool, code: &'a str, seconds: u64 },
    AdminsOnly,
    OnlyFor(&'a str),
    QuestionExpired(&'a str),
    QuestionClosed(&'a str),
    NotAnAdmin(&'a str),
    NotForYou(&'a str),
    VotersAreNamed,
    ChosenBy { choice: &'a str, name: &'a str },
    StoppedBy(&'a str),
    PollEnded(&'a str),
    NoAnswer,
    WhichQuestion(&'a [String]),
    Repeating,
    Paused { minutes: i64 },
    WaitingForModel { minutes: u64 },
    Outage { agent: &'a str, models: &'a str, class: &'a str, waiting: u64 },
    CommandIsForAdmins,
    OnlyInPrivate,
    NotAnAddress,
    TakenOver(&'a Address),
    HandedBack(&'a Address),
    IsPaused,
    IsNotPaused,
    NewDraft { id: Id, chat: &'a Address, asked: &'a str, text: &'a str },
    DraftIsClosed(Id),
    NoDrafts,
    MoreDrafts(usize),
    NoSuchDraft,
    DraftIsSent,
    DraftIsDropped,
}

impl Language {
    /// Returns the text of `notice` in this language.
    pub(crate) fn say(self, notice: Notice<'_>) -> String {
        match self {
            Self::En => english::say(notice),
            Self::Zh => chinese::say(notice),
        }
    }
}
