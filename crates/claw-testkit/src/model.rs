//! A model that follows a script, and is as strict about history as the real ones.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_llm::{Catalog, Completion, Failure, Model, ModelError, Request, Usage};
use claw_protocol::transcript::{Answer, Entry, ToolCall};
use serde_json::Value;
use tokio::sync::watch;

type Script = Arc<dyn Fn(&Asked) -> Reply + Send + Sync>;

/// A [`Catalog`] in which every name is this one model. Until it gets a script it answers `ok`.
#[derive(Clone)]
pub struct ScriptedModel {
    script: Arc<Mutex<Script>>,
    asked: Arc<watch::Sender<Vec<Asked>>>,
    plain: Arc<AtomicBool>,
}

/// A request that a [`ScriptedModel`] got.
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
    /// The room left for the answer.
    pub max_tokens: u32,
}

/// What a [`ScriptedModel`] does with one request.
#[derive(Clone, Debug)]
pub struct Reply {
    result: Result<Answer, ModelError>,
    delay: Duration,
    is_truncated: bool,
}

struct Named(String, ScriptedModel);

impl ScriptedModel {
    /// Answers each request with what `script` returns for it.
    pub fn script<R: Into<Reply>>(&self, script: impl Fn(&Asked) -> R + Send + Sync + 'static) {
        *self.script.lock().unwrap() = Arc::new(move |asked| script(asked).into());
    }

    /// Calls `tool` whenever the newest message has `cue`, and otherwise answers `ok`.
    pub fn call_on(&self, cue: &'static str, tool: &'static str, arguments: Value) {
        self.script(move |asked| match asked.newest().contains(cue) && !asked.follows_tool() {
            true => Reply::call(tool, arguments.clone()),
            false => "ok".into(),
        });
    }

    /// Makes it say that it [can only chat](Model::is_plain).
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
        Ok(Arc::new(Named(name.to_owned(), self.clone())))
    }
}

#[async_trait]
impl Model for Named {
    fn name(&self) -> &str {
        &self.0
    }

    fn is_plain(&self) -> bool {
        self.1.plain.load(Ordering::Relaxed)
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        if let Some(fault) = history_fault(request.entries) {
            return Err(ModelError::new(Failure::Rejected, fault));
        }
        let asked = Asked {
            model: self.0.clone(),
            system: request.system.to_owned(),
            entries: request.entries.to_vec(),
            tools: request.tools.iter().map(|tool| tool.name.clone()).collect(),
            max_tokens: request.max_tokens,
        };
        let script = Arc::clone(&self.1.script.lock().unwrap());
        let (reply, mut usage, number) =
            (script(&asked), Usage::default(), self.1.asked.borrow().len());
        (usage.input, usage.output) = (asked.text().len() as u64 / 4, 8);
        self.1.asked.send_modify(|all| all.push(asked));
        if let Some((partial, answer)) = request
            .partial
            .zip(reply.result.as_ref().ok())
            .filter(|(_, answer)| !answer.text.is_empty())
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
        [self.system.as_str()]
            .into_iter()
            .chain(self.entries.iter().map(Entry::text))
            .collect::<Vec<_>>()
            .join("\n")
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
    /// Calls one tool.
    pub fn call(tool: &str, arguments: impl ToString) -> Self {
        Self::from("").and_call(tool, arguments)
    }

    /// Fails.
    pub fn error(kind: Failure, message: &str) -> Self {
        Self {
            result: Err(ModelError::new(kind, message)),
            delay: Duration::ZERO,
            is_truncated: false,
        }
    }

    /// Calls one more tool.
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

    /// Ends at the limit on tokens.
    #[must_use]
    pub fn truncated(self) -> Self {
        Self { is_truncated: true, ..self }
    }

    /// Takes this many seconds on Tokio's clock, over which its text arrives character by character.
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

/// Returns the rule of the model APIs that `entries` break, if they break one.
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
