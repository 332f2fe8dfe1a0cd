//! A model that follows a script, and is as strict about history as the real ones.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_llm::{
    AudioModel, Catalog, Completion, Failure, Model, ModelError, ModelFacts, Recording, Request,
    Usage,
};
use claw_protocol::{
    AudioFormat,
    transcript::{Answer, Entry, ToolCall},
};
use serde_json::Value;
use tokio::sync::watch;

/// How a recording begins. It is the signature of an MP3 file.
const RECORDING: &[u8] = b"ID3\0";

type Script = Arc<dyn Fn(&Asked) -> Reply + Send + Sync>;

/// A [`Catalog`] that returns the same scripted model for every name. Until it is given a script, it answers `ok`.
///
/// A model whose name ends in `/blind` has `vision: false`. As a speech model it knows one format, in which a recording is
/// `ID3`, a NUL and its words.
#[derive(Clone)]
pub struct ScriptedModel {
    script: Arc<Mutex<Script>>,
    asked: Arc<watch::Sender<Vec<Asked>>>,
    plain: Arc<AtomicBool>,
}

/// A request that a [`ScriptedModel`] received.
#[doc(alias = "RecordedRequest")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Asked {
    /// The name under which the model was called.
    pub model: String,
    /// The system prompt.
    pub system: String,
    /// The conversation.
    pub entries: Vec<Entry>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The most tokens that the answer may have.
    pub max_tokens: u32,
}

/// What a [`ScriptedModel`] does with one request.
#[derive(Clone, Debug)]
pub struct Reply {
    result: Result<Answer, ModelError>,
    delay: Duration,
    is_truncated: bool,
}

/// The scripted model under one of its names.
struct Named {
    name: String,
    model: ScriptedModel,
}

impl ScriptedModel {
    /// Answers each request with what `script` returns for it.
    pub fn script<R: Into<Reply>>(&self, script: impl Fn(&Asked) -> R + Send + Sync + 'static) {
        *self.script.lock().unwrap() = Arc::new(move |asked| script(asked).into());
    }

    /// Calls `tool` whenever the newest message contains `cue`, and otherwise answers `ok`.
    pub fn call_on(&self, cue: &'static str, tool: &'static str, arguments: Value) {
        self.script(move |asked| {
            if asked.newest().contains(cue) && !asked.follows_tool() {
                Reply::call(tool, arguments.clone())
            } else {
                "ok".into()
            }
        });
    }

    /// Makes the model report that it [can only chat](Model::is_plain).
    pub fn be_plain(&self) {
        self.plain.store(true, Ordering::Relaxed);
    }

    /// Returns the requests so far.
    pub fn requests(&self) -> Vec<Asked> {
        self.asked.borrow().clone()
    }

    /// Returns the last request.
    #[track_caller]
    pub fn last(&self) -> Asked {
        self.asked.borrow().last().expect("the model was never asked").clone()
    }

    /// Waits until there have been `count` requests.
    pub async fn asked(&self, count: usize) {
        self.asked.subscribe().wait_for(|asked| asked.len() >= count).await.unwrap();
    }
}

impl Default for ScriptedModel {
    fn default() -> Self {
        Self {
            script: Arc::new(Mutex::new(Arc::new(|_| "ok".into()))),
            asked: Arc::default(),
            plain: Arc::default(),
        }
    }
}

impl Catalog for ScriptedModel {
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(Named { name: name.to_owned(), model: self.clone() }))
    }

    fn audio_model(&self, _: &str) -> Result<Arc<dyn AudioModel>, ModelError> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl AudioModel for ScriptedModel {
    async fn transcribe(&self, recording: Recording<'_>) -> Result<String, ModelError> {
        let words =
            recording.bytes.strip_prefix(RECORDING).filter(|_| recording.extension == "mp3");
        let words = words
            .ok_or_else(|| ModelError::new(Failure::Rejected, "it is not what its name says"))?;
        Ok(String::from_utf8_lossy(words).into_owned())
    }

    async fn speak(
        &self,
        text: &str,
        voice: Option<&str>,
        _: AudioFormat,
    ) -> Result<Vec<u8>, ModelError> {
        voice.ok_or_else(|| ModelError::new(Failure::Rejected, "`voice` is required"))?;
        Ok([RECORDING, text.as_bytes()].concat())
    }
}

#[async_trait]
impl Model for Named {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_plain(&self) -> bool {
        self.model.plain.load(Ordering::Relaxed)
    }

    fn facts(&self) -> ModelFacts {
        ModelFacts::default().with_vision(!self.name.ends_with("/blind"))
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        if let Some(fault) = history_fault(request.entries) {
            return Err(ModelError::new(Failure::Rejected, fault));
        }
        let asked = Asked {
            model: self.name.clone(),
            system: request.system.to_owned(),
            entries: request.entries.to_vec(),
            tools: request.tools.iter().map(|tool| tool.name.clone()).collect(),
            max_tokens: request.max_tokens,
        };
        let script = Arc::clone(&self.model.script.lock().unwrap());
        let reply = script(&asked);
        let number = self.model.asked.borrow().len();
        let mut usage = Usage::default();
        usage.input = asked.text().len() as u64 / 4;
        usage.output = 8;
        self.model.asked.send_modify(|all| all.push(asked));
        if let Some(partial) = request.partial
            && let Ok(answer) = &reply.result
            && !answer.text.is_empty()
        {
            let count = answer.text.chars().count();
            for length in 1..=count {
                tokio::time::sleep(reply.delay / count as u32).await;
                partial.set(answer.text.chars().take(length).collect());
            }
        } else if !reply.delay.is_zero() {
            tokio::time::sleep(reply.delay).await;
        }
        let mut completion = Completion::from(reply.result?);
        for (index, call) in completion.answer.calls.iter_mut().enumerate() {
            call.id = format!("call_{number}_{index}");
        }
        completion.usage = Some(usage);
        completion.truncated = reply.is_truncated;
        Ok(completion)
    }
}

impl Asked {
    /// Returns the system prompt and every message, joined.
    pub fn text(&self) -> String {
        let mut texts = vec![self.system.as_str()];
        texts.extend(self.entries.iter().map(Entry::text));
        texts.join("\n")
    }

    /// Returns what was said since the model last spoke.
    pub fn newest(&self) -> String {
        let new = self
            .entries
            .rsplit(|entry| matches!(entry, Entry::Assistant(_)))
            .next()
            .unwrap_or_default();
        new.iter().map(Entry::text).collect::<Vec<_>>().join("\n")
    }

    /// Returns whether the last message is a tool's result.
    pub fn follows_tool(&self) -> bool {
        matches!(self.entries.last(), Some(Entry::Tool(_)))
    }

    /// Returns how many images the request carries.
    pub fn images(&self) -> usize {
        self.entries
            .iter()
            .map(|entry| if let Entry::User(input) = entry { input.images.len() } else { 0 })
            .sum()
    }
}

impl Reply {
    /// Returns a reply that calls one tool.
    pub fn call(tool: &str, arguments: impl ToString) -> Self {
        Self::from("").and_call(tool, arguments)
    }

    /// Returns a reply that makes the model call fail.
    pub fn error(kind: Failure, message: &str) -> Self {
        Self {
            result: Err(ModelError::new(kind, message)),
            delay: Duration::ZERO,
            is_truncated: false,
        }
    }

    /// Adds another tool call to the reply.
    #[must_use]
    pub fn and_call(mut self, tool: &str, arguments: impl ToString) -> Self {
        if let Ok(answer) = &mut self.result {
            answer.calls.push(ToolCall {
                id: String::new(),
                name: tool.into(),
                arguments: arguments.to_string(),
            });
        }
        self
    }

    /// Marks the reply as cut off at the token limit.
    #[must_use]
    pub fn truncated(self) -> Self {
        Self { is_truncated: true, ..self }
    }

    /// Makes the reply take this many seconds on Tokio's clock. If it is streamed, its text arrives character by character.
    #[must_use]
    pub fn after(self, seconds: u64) -> Self {
        Self { delay: Duration::from_secs(seconds), ..self }
    }
}

impl<T: Into<String>> From<T> for Reply {
    fn from(text: T) -> Self {
        Self {
            result: Ok(Answer::new(text, Vec::new())),
            delay: Duration::ZERO,
            is_truncated: false,
        }
    }
}

/// Checks `entries` against the rules that model APIs have for a conversation, and returns the first rule that they break.
pub fn history_fault(entries: &[Entry]) -> Option<&'static str> {
    if !matches!(entries.first(), Some(Entry::User(_)))
        || matches!(entries.last(), Some(Entry::Assistant(_)))
    {
        return Some("a conversation starts with the user and does not end with the model");
    }
    let mut open: Vec<&str> = Vec::new();
    for entry in entries {
        match entry {
            Entry::Tool(result) if open.contains(&result.call_id.as_str()) => {
                open.retain(|id| *id != result.call_id)
            }
            Entry::Tool(_) => return Some("a result answers no open call"),
            _ if !open.is_empty() => break,
            Entry::Assistant(answer) if !answer.calls.is_empty() => {
                open.extend(answer.calls.iter().map(|call| &*call.id))
            }
            _ if entry.text().is_empty() => return Some("a message is empty"),
            _ => {}
        }
    }
    (!open.is_empty()).then_some("a call has no result")
}
