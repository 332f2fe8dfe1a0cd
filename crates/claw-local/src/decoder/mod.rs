//! From a conversation to its answer. Everything here blocks.

mod llama;
mod matrix;
mod sampler;
mod template;

use std::{fs, path::Path};

use claw_llm::{Completion, Failure, ModelError, Usage};
use claw_protocol::transcript::Answer;
use tokio::sync::watch;

pub(crate) use self::template::Said;
use self::{
    llama::{Architecture, Llama, Past},
    template::Template,
};
use crate::{LocalChat, LocalError};

/// How many tokens of a prompt are read at a time, which bounds both memory and the wait for a cancellation.
const CHUNK: usize = 128;

pub(crate) struct Decoder {
    template: Template,
    llama: Llama,
    context: usize,
    /// The last conversation, which the next prompt usually begins with.
    past: Past,
}

/// A request, as a thread can own it.
pub(crate) struct Task {
    pub(crate) messages: Vec<Said>,
    pub(crate) max_tokens: usize,
    pub(crate) temperature: f32,
    /// The answer so far. The work stops once nobody listens.
    pub(crate) text: watch::Sender<String>,
}

impl Decoder {
    pub(crate) fn load(folder: &Path) -> Result<Self, LocalError> {
        let path = folder.join("config.json");
        let json = fs::read(&path).map_err(|error| LocalError::file(&path, error))?;
        let shape: Architecture =
            serde_json::from_slice(&json).map_err(|error| LocalError::file(&path, error))?;
        shape.check().map_err(|error| LocalError::file(&path, error))?;
        let context = shape.max_position_embeddings.min(LocalChat::CONTEXT_TOKENS as usize);
        let template = Template::load(&folder.join("tokenizer.json"))?;
        let path = folder.join("model.safetensors");
        let llama = Llama::load(&path, shape).map_err(|error| LocalError::file(&path, error))?;
        Ok(Self { template, llama, context, past: Past::default() })
    }

    pub(crate) fn answer(&mut self, task: &Task) -> Result<Completion, ModelError> {
        let prompt = self.template.prompt(&task.messages).map_err(failed)?;
        // A prompt that leaves room for only a few words is better shortened.
        if prompt.len() + task.max_tokens.min(self.context / 8) > self.context {
            let (length, context) = (prompt.len(), self.context);
            let message = format!("{length} tokens leave no room for an answer within {context}");
            return Err(ModelError::new(Failure::Overflow, message));
        }
        let cached = self.past.rewind(&prompt).map_err(failed)?;
        let mut scores = Vec::new();
        for chunk in prompt[cached..].chunks(CHUNK) {
            scores = self.read(chunk, task)?;
        }

        let limit = task.max_tokens.min(self.context - prompt.len());
        let (mut answer, mut completion) = (Vec::new(), Completion::default());
        loop {
            let token = sampler::pick(scores, &answer, task.temperature)
                .ok_or_else(|| failed("the scores are no numbers; the weights may be damaged"))?;
            completion.truncated = !self.template.ends(token);
            if !completion.truncated || answer.len() == limit {
                break;
            }
            answer.push(token);
            task.text.send_replace(self.template.decode(&answer).map_err(failed)?);
            scores = self.read(&[token], task)?;
        }
        let mut usage = Usage::default();
        (usage.input, usage.cached) = (prompt.len() as u64, cached as u64);
        usage.output = answer.len() as u64;
        completion.answer = Answer::new(task.text.borrow().as_str(), Vec::new());
        completion.usage = Some(usage);
        Ok(completion)
    }

    fn read(&mut self, tokens: &[u32], task: &Task) -> Result<Vec<f32>, ModelError> {
        if task.text.is_closed() {
            return Err(failed("nobody waits for the answer"));
        }
        self.llama.read(tokens, &mut self.past).map_err(failed)
    }
}

/// The same request would fail again, so it is not worth a retry.
pub(crate) fn failed(reason: impl ToString) -> ModelError {
    ModelError::new(Failure::Rejected, reason.to_string())
}
