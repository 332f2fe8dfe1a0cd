//! Takes one past turn again, with the results that its tools had.

use std::sync::Arc;

use claw_llm::{Attempt, Chain, Model, Request, Usage};
use claw_media::Reader;
use claw_protocol::{
    Masker,
    transcript::{Entry, ToolResult},
};
use claw_store::Id;

use super::comparison::{Comparison, Ending, Side, Tokens};
use crate::{
    attachments::Derived,
    config::AgentSettings,
    requests::{Message, StoredRequest},
    turn::{WAITING, ended_calls, is_same_call},
    workspace::Workspace,
};

/// The estimate of the answer's tokens, for a turn that has none to go by.
const USUAL_OUTPUT: u64 = 200;

/// A past turn that is ready to be taken again.
pub struct Replay {
    pub(super) id: Id,
    pub(super) asked: String,
    pub(super) request: StoredRequest,
    /// What the turn has logged.
    pub(super) turn: Vec<Entry>,
    pub(super) before: Side,
    pub(super) model: Arc<dyn Model>,
    pub(super) workspace: Workspace,
    pub(super) settings: AgentSettings,
    pub(super) masker: Masker,
}

impl Replay {
    /// Returns the name of the model that it asks.
    pub fn model(&self) -> &str {
        self.model.name()
    }

    /// Estimates what it will use: as many tokens as the turn did, with none of them cached.
    pub fn estimate(&self) -> Tokens {
        let usage = match self.before.tokens {
            Tokens { input: 0, .. } => Usage::new(self.prompt_tokens(), USUAL_OUTPUT),
            Tokens { input, output, .. } => Usage::new(input, output),
        };
        Tokens::of(usage, self.model.facts().price)
    }

    /// Asks the model. If that fails, the result says so.
    pub async fn run(self) -> Comparison {
        let mut notes = Vec::new();
        if self.request.is_changed {
            notes.push(
                "words in the conversation have been withdrawn, edited or erased since".into(),
            );
        }
        let entries = self.conversation(&mut notes).await;
        let after = self.converse(entries).await.masked(&self.masker);
        let before = self.before.masked(&self.masker);
        let is_changed = before.ending != after.ending
            || before.text != after.text
            || before.calls != after.calls;
        Comparison {
            request_id: self.id,
            asked: self.masker.mask(&self.asked).into_owned(),
            before,
            after,
            is_changed,
            notes,
        }
    }

    /// Returns the request's entries, with the pictures that are still there.
    async fn conversation(&self, notes: &mut Vec<String>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for Message { mut entry, pictures } in self.request.messages.iter().cloned() {
            for path in pictures {
                let bytes = self
                    .workspace
                    .read(Derived::Scaled.path(&path))
                    .await
                    .map_err(|error| error.to_string());
                let image = bytes.and_then(|bytes| {
                    Reader::scaled_picture(bytes).map_err(|error| error.to_string())
                });
                match (image, &mut entry) {
                    (Ok(image), Entry::User(input)) => input.images.push(image),
                    (Ok(_), _) => {}
                    (Err(why), _) => notes.push(format!("{path} is left out: {why}")),
                }
            }
            entries.push(entry);
        }
        entries
    }

    async fn converse(&self, mut entries: Vec<Entry>) -> Side {
        let models = Chain::new(vec![Arc::clone(&self.model)], Arc::default());
        let price = self.model.facts().price;
        let tools: Vec<_> = self.request.tools.iter().collect();
        let mut recorded: Vec<_> = ended_calls(&self.turn).collect();
        let mut side = Side::new(self.model.name());
        // Each round but the last uses up a recorded result.
        for round in 1.. {
            let mut request = Request::new(&self.request.system, &entries).with_tools(&tools);
            request.max_tokens = self.request.max_tokens;
            request.context_tokens = Some(models.window(self.settings.context_tokens));
            request.temperature = self.settings.temperature;
            request.needs_answer = round == 1;
            let mut count = |attempt: Attempt<'_>| {
                side.tokens =
                    side.tokens.plus(Tokens::of(attempt.usage.unwrap_or_default(), price));
            };
            let answer = match models.complete(&request, &mut count).await {
                Ok(completion) => completion.answer,
                Err(error) => {
                    side.end(Ending::Failed, error.to_string());
                    break;
                }
            };
            side.add(&answer);
            let calls = answer.calls.clone();
            entries.push(Entry::Assistant(answer));
            for call in &calls {
                let Some(index) = recorded.iter().position(|(old, _)| is_same_call(old, call))
                else {
                    side.end(
                        Ending::Unrecorded,
                        format!("no result was recorded for this call of {}", call.name),
                    );
                    return side;
                };
                let (_, result) = recorded.remove(index);
                entries
                    .push(Entry::Tool(ToolResult { call_id: call.id.clone(), ..result.clone() }));
            }
            let has_waited = self.turn.last().is_some_and(|entry| entry.text().ends_with(WAITING));
            if calls.is_empty() || (has_waited && recorded.is_empty()) {
                break;
            }
            entries.extend(self.input_after(round));
        }
        side
    }

    /// Returns the messages that joined the turn after its answer number `round`, if any did.
    fn input_after(&self, round: usize) -> Option<Entry> {
        let mut rounds = self.turn.split(|entry| matches!(entry, Entry::Assistant(_)));
        rounds.nth(round)?.iter().find(|entry| matches!(entry, Entry::User(_))).cloned()
    }

    fn prompt_tokens(&self) -> u64 {
        let request = &self.request;
        let messages = request.messages.iter().map(|message| message.entry.text().len());
        let tools =
            request.tools.iter().map(|tool| tool.description.len() + tool.parameters.get().len());
        (request.system.len() + messages.chain(tools).sum::<usize>()) as u64 / 3
    }
}
