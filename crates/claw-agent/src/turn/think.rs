//! Gets one usable answer from the model, changing the request and trying again where that can help.

use std::{borrow::Cow, time::Duration};

use claw_llm::{Attempt, Chain, Completion, Failure, ModelError, Request};
use claw_protocol::{
    reply::{has_written_call, visible},
    tool::ToolSpec,
    transcript::{Answer, Entry},
};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Turn, attempts,
    estimate::{text_tokens, tokens, tool_tokens},
    model_input::ModelInput,
    plain,
    window::separate_inputs,
};
use crate::{kind::Destination, outbound::Preview, requests::Place, text::cut};

/// How often a request that overflows is made shorter and tried again.
const MAX_SHORTENINGS: u32 = 5;
/// How often a model that writes a tool call as text is asked again.
const MAX_REWRITES: u32 = 2;
/// A failure that took longer than this was a time-out, and says nothing about the request's content.
const QUICK_FAILURE: Duration = Duration::from_secs(60);
/// The most bytes of an unused answer that `claw why` shows.
const TRACED_BYTES: usize = 500;

const CALL_PROPERLY: &str = "\n[Your last answer had a tool call written as text. Nobody saw it, and nothing was run. \
Call the tool through tool calling, or answer without it.]";

impl<'a> Turn<'a> {
    /// Returns an answer that the turn can use. If the model writes a tool call as text, it is asked again.
    pub(super) async fn think(
        &mut self,
        input: &mut ModelInput<'a>,
    ) -> Result<Completion, ModelError> {
        let mut withheld = Vec::new();
        for _ in 0..=MAX_REWRITES {
            let mut completion = self.get_answer(input).await?;
            withheld.append(&mut completion.answer.withheld);
            if !is_written_call(&completion.answer, &input.tools) {
                completion.answer.withheld = withheld;
                return Ok(completion);
            }
            let text = self.context.setup.masker.mask(&completion.answer.text);
            let text = cut(&text, TRACED_BYTES);
            self.context.warn(&format!(
                "the model wrote a tool call as text, which is neither run nor sent: {text:?}"
            ));
            input.window.remark(CALL_PROPERLY);
        }
        let message = "the model keeps writing its tool calls as text; its server may need a tool parser switched on";
        Err(ModelError::new(Failure::Misconfigured, message))
    }

    /// Asks the model. A request that is too long is shortened, and the cause of any other refusal is searched for.
    async fn get_answer(&mut self, input: &mut ModelInput<'a>) -> Result<Completion, ModelError> {
        input.withhold(&self.withheld);
        let started = Instant::now();
        let room = input.room;
        let mut shortenings = 0;
        loop {
            let error = match self.ask(self.models, input, self.speaker.preview()).await {
                Ok(completion) => return Ok(completion),
                Err(error) => error,
            };
            let size = tokens(input.window.entries()).min(input.room);
            if error.kind == Failure::Overflow && shortenings < MAX_SHORTENINGS {
                shortenings += 1;
                input.room = size * 2 / 3;
                self.context.warn("the request was too long for the model and is tried shorter; context_tokens may be too high");
                continue;
            }
            // Cutting the conversation has not helped, so the prompt or the tools may be what does not fit.
            input.room = room;
            let is_suspect = error.may_be_refusal || input.window.follows_failure();
            let may_be_content = is_suspect && started.elapsed() < QUICK_FAILURE;
            // The future is boxed, because few turns get here and every turn's future would otherwise include its size.
            return Box::pin(self.get_past(error, may_be_content, input)).await;
        }
    }

    /// Fits `input` to the window and sends it.
    pub(super) async fn ask(
        &mut self,
        models: &Chain,
        input: &mut ModelInput<'_>,
        preview: Option<&Preview<'_>>,
    ) -> Result<Completion, ModelError> {
        let settings = &self.context.agent.config.settings;
        let context_tokens = models.window(settings.context_tokens);
        let window_tokens = context_tokens as usize;
        let max_tokens = settings.max_tokens as usize;
        let fixed_tokens = text_tokens(&input.system)
            + input.tools.iter().map(|tool| tool_tokens(tool)).sum::<usize>();
        // The conversation gets at least a quarter of the window, however long the system prompt is. If the request
        // then overflows, the search in `refusal` leaves out parts of the prompt.
        let free = window_tokens
            .saturating_sub(fixed_tokens + max_tokens.min(window_tokens / 4))
            .max(window_tokens / 4);
        let budget = input.room.min(free);
        let needs_answer =
            self.context.kind.destination != Destination::Driver && !self.has_spoken(&input.window);

        let place = Place {
            turn_position: input.window.turn_position(),
            round: input
                .window
                .turn()
                .iter()
                .filter(|entry| matches!(entry, Entry::Assistant(_)))
                .count(),
        };
        let mut entries = input.window.fit(budget.saturating_sub(input.views.tokens()));
        if matches!(entries, Cow::Owned(_)) {
            self.note_once("this turn did not fit the model's window, so the model was shown it with marked cuts".into());
        }
        if !models.is_plain() {
            separate_inputs(&mut entries);
        }
        input.views.attach(&mut entries, &input.tool_pictures);
        if models.is_plain() {
            entries = plain::conversation(&entries).into();
        }
        let size = fixed_tokens + tokens(&entries);
        let mut request = Request::new(&input.system, &entries);
        // Some servers refuse a request whose prompt and longest answer do not fit together.
        request.max_tokens =
            max_tokens.min(window_tokens.saturating_sub(size).max(window_tokens / 8)) as u32;
        request.context_tokens = Some(context_tokens);
        request.tools = &input.tools;
        request.temperature = settings.temperature;
        request.needs_answer = needs_answer;
        request.partial = preview.map(|preview| &preview.partial);

        self.requests
            .add(&request, place, self.tool_context.character, |image| input.views.path_of(image));
        let mut record = |attempt: Attempt<'_>| self.record(&attempt, size);
        match preview {
            Some(preview) => preview.during(Box::pin(models.complete(&request, &mut record))).await,
            None => models.complete(&request, &mut record).await,
        }
    }

    /// Records one attempt, and counts its tokens. `prompt_tokens` is the estimate to use if the provider reports no count.
    fn record(&mut self, attempt: &Attempt<'_>, prompt_tokens: usize) {
        self.requests.tried(attempt);
        attempts::record(
            self.context,
            self.models,
            attempt,
            prompt_tokens,
            &mut self.unsaved.batch,
        );
        for part in attempt.result.iter().flat_map(|completion| &completion.left_out) {
            self.note_once(format!("{} was not sent {part}", attempt.model));
        }
    }
}

/// Returns whether the model meant to call a tool, and wrote the call as words.
fn is_written_call(answer: &Answer, tools: &[&ToolSpec]) -> bool {
    if !answer.calls.is_empty() || tools.is_empty() {
        return false;
    }
    // Llama writes a call as bare JSON, with no tags around it.
    let is_bare_call = || {
        let words = visible(&answer.text);
        let json = words.starts_with('{').then(|| serde_json::from_str::<Value>(&words).ok());
        json.flatten().is_some_and(|call| {
            let has_arguments = !call["arguments"].is_null() || !call["parameters"].is_null();
            has_arguments && tools.iter().any(|tool| call["name"] == tool.name)
        })
    };
    has_written_call(&answer.text) || is_bare_call()
}
