//! One answer from the model, however often the request must be changed to get it.

use claw_llm::{Attempt, Completion, Failure, ModelError, Request};
use claw_protocol::tool::ToolSpec;
use claw_store::Action;

use super::{
    Turn, plain,
    window::{self, Window, text_tokens},
};
use crate::{Report, budget};

/// How often a request that overflows is made shorter and tried again.
const SHORTENINGS: u32 = 5;
const IMAGES_REFUSED: &str = "\n[You cannot see the images in this message.]";

impl Turn<'_> {
    pub(super) async fn think(
        &mut self,
        system: &str,
        tools: &[&ToolSpec],
        window: &mut Window,
    ) -> Result<Completion, ModelError> {
        let settings = &self.scope.agent.config.settings;
        let context = settings.context_tokens.min(self.models.context_tokens().unwrap_or(u32::MAX));
        let (context, max_tokens) = (context as usize, settings.max_tokens as usize);
        let fixed = text_tokens(system)
            + tools.iter().map(|tool| 100 + text_tokens(&tool.description)).sum::<usize>();
        let mut shortenings = 0;
        loop {
            let budget = self.room.min(context.saturating_sub(fixed + max_tokens.min(context / 4)));
            let mut entries = window.fit(budget);
            if self.models.is_plain() {
                entries = plain::conversation(&entries).into();
            }
            let size = window::tokens(&entries);
            let mut request = Request::new(system, &entries);
            // Some servers refuse a request whose prompt and longest answer do not fit together.
            request.max_tokens =
                max_tokens.min(context.saturating_sub(fixed + size).max(context / 8)) as u32;
            (request.tools, request.temperature) = (tools, settings.temperature);
            let (models, preview) = (self.models, self.preview);
            request.partial = preview.map(|preview| &preview.partial);
            let mut record = |attempt: Attempt<'_>| self.record(&attempt);
            let result = match preview {
                Some(preview) => {
                    preview.during(Box::pin(models.complete(&request, &mut record))).await
                }
                None => models.complete(&request, &mut record).await,
            };
            let error = match result {
                Ok(completion) => {
                    budget::spend(
                        self.scope,
                        budget::cost(&completion, fixed + size),
                        &mut self.batch,
                    );
                    return Ok(completion);
                }
                Err(error) => error,
            };
            if error.kind == Failure::Overflow && shortenings < SHORTENINGS {
                (shortenings, self.room) = (shortenings + 1, size * 2 / 3);
                self.warn("the request was too long for the model and is tried shorter; context_tokens may be too high");
            } else if matches!(
                error.kind,
                Failure::Rejected
                    | Failure::Overflow
                    | Failure::Unavailable
                    | Failure::Misconfigured
            ) && let Some(input) = window.input().filter(|input| !input.images.is_empty())
            {
                // Servers without vision refuse images with a 400, a 404 or a 500.
                input.images.clear();
                input.text.push_str(IMAGES_REFUSED);
                self.warn("the model refused the request, which is tried again without its images");
            } else {
                return Err(error);
            }
        }
    }

    fn record(&mut self, attempt: &Attempt<'_>) {
        let (model, ms) = (attempt.model.to_owned(), attempt.elapsed.as_millis() as u64);
        let action = match attempt.result {
            Ok(Completion { usage, .. }) => Action::Model {
                model,
                ms,
                input_tokens: usage.map(|usage| usage.input),
                cached_tokens: usage.map(|usage| usage.cached),
                output_tokens: usage.map(|usage| usage.output),
            },
            Err(error) => Action::ModelFailed {
                model,
                ms,
                error: self.scope.setup.masker.mask(&error.to_string()).into_owned(),
            },
        };
        self.steps.push(self.scope.core.step(action));
        (self.scope.core.observer)(Report::Model(&self.scope.agent.config.id, attempt));
    }
}
