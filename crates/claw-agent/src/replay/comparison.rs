//! What a turn did then, and what it does in a replay.

use claw_llm::{Catalog, Price, Usage};
use claw_protocol::{
    Masker,
    reply::{is_no_reply, visible},
    transcript::{Answer, Entry},
};
use claw_store::{Action, Id, Outcome, Record};
use serde::Serialize;
use serde_json::Value;

use crate::turn::is_mark;

/// The result of one replay.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The turn.
    pub request_id: Id,
    /// What began it.
    pub asked: String,
    /// What it did then.
    pub before: Side,
    /// What it does now.
    pub after: Side,
    /// Whether the two differ in their ending, words or calls.
    pub is_changed: bool,
    /// How the request differs from the first one, apart from the persona.
    pub notes: Vec<String>,
}

/// One run of a turn.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Side {
    /// The model that answered last, or was asked.
    pub model: String,
    /// How it ended.
    pub ending: Ending,
    /// All that it said to the chat, with an empty line between two messages.
    pub text: String,
    /// Its tool calls, each as the tool's name and its arguments.
    pub calls: Vec<String>,
    /// Why it failed or was cut short.
    pub error: Option<String>,
    /// What it used.
    #[serde(flatten)]
    pub tokens: Tokens,
}

/// How a run of a turn ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// It said something.
    Answered,
    /// It said nothing.
    Silent,
    /// It failed.
    Failed,
    /// It made a call for which no result was recorded.
    Unrecorded,
}

/// Tokens, and what they cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Those of the prompts, including the cached ones.
    pub input: u64,
    /// Those that came from the provider's cache.
    pub cached: u64,
    /// Those of the answers.
    pub output: u64,
    /// Their cost at today's prices. It is `None` if no model among them has a price.
    pub cost: Option<f64>,
}

impl Tokens {
    pub(super) fn of(usage: Usage, price: Option<Price>) -> Self {
        Self {
            input: usage.input,
            cached: usage.cached,
            output: usage.output,
            cost: price.map(|price| price.cost(&usage)),
        }
    }

    /// Returns these and `more` together.
    #[must_use]
    pub fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            cached: self.cached.saturating_add(more.cached),
            output: self.output.saturating_add(more.output),
            cost: self.cost.into_iter().chain(more.cost).reduce(|sum, cost| sum + cost),
        }
    }
}

impl Side {
    pub(super) fn new(model: &str) -> Self {
        let tokens = Tokens::default();
        Self {
            model: model.into(),
            ending: Ending::Silent,
            text: String::new(),
            calls: Vec::new(),
            error: None,
            tokens,
        }
    }

    /// Returns what the turn of `record` did. `turn` is what it has logged.
    pub(super) fn recorded(record: &Record, turn: &[Entry], models: &dyn Catalog) -> Self {
        let mut side = Self::new("");
        for step in &record.steps {
            match &step.action {
                Action::Model { model, input_tokens, cached_tokens, output_tokens, .. } => {
                    let usage = Usage::new(input_tokens.unwrap_or(0), output_tokens.unwrap_or(0));
                    // A model that has left the config has no price.
                    let price = models.model(model).ok().and_then(|model| model.facts().price);
                    side.tokens = side
                        .tokens
                        .plus(Tokens::of(usage.with_cached(cached_tokens.unwrap_or(0)), price));
                    side.model.clone_from(model);
                }
                Action::ModelFailed { model, .. } => side.model.clone_from(model),
                _ => {}
            }
        }
        for entry in turn {
            match entry {
                Entry::Assistant(answer) if !is_mark(&answer.text) => side.add(answer),
                _ => {}
            }
        }
        if let Some(verdict) =
            record.verdict.as_ref().filter(|verdict| verdict.outcome == Outcome::Failed)
        {
            side.end(Ending::Failed, verdict.to_string());
        }
        side
    }

    /// Adds the words and the calls of `answer`.
    pub(super) fn add(&mut self, answer: &Answer) {
        self.say(&visible(&answer.text));
        for call in &answer.calls {
            let arguments: Option<Value> = serde_json::from_str(&call.arguments).ok();
            if let Some(text) = arguments
                .as_ref()
                .filter(|_| call.name == "message")
                .and_then(|given| given["text"].as_str())
            {
                self.say(text);
            }
            let arguments =
                arguments.map_or_else(|| call.arguments.clone(), |arguments| arguments.to_string());
            self.calls.push(format!("{} {arguments}", call.name));
        }
    }

    pub(super) fn end(&mut self, ending: Ending, error: String) {
        self.ending = ending;
        self.error = Some(error);
    }

    pub(super) fn masked(mut self, masker: &Masker) -> Self {
        for text in [&mut self.text].into_iter().chain(&mut self.calls).chain(&mut self.error) {
            *text = masker.mask(text).into_owned();
        }
        self
    }

    fn say(&mut self, words: &str) {
        let words = words.trim();
        if !words.is_empty() && !is_no_reply(words) {
            self.text = format!("{}\n\n{words}", self.text).trim_start().to_owned();
            self.ending = Ending::Answered;
        }
    }
}
