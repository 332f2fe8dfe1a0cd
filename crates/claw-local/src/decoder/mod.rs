//! Generates the answer to a conversation. Everything here blocks.

mod llama;
mod matrix;
mod sampler;
mod template;

use std::{fs, path::Path};

use claw_llm::{Completion, Failure, ModelError, Usage};
use claw_protocol::transcript::Answer;
use tokio::sync::watch;

pub(crate) use self::template::ChatMessage;
use self::{
    llama::{Architecture, KvCache, Llama},
    template::Template,
};
use crate::{LocalChat, LocalError};

/// How many tokens of a prompt are read at a time, which bounds both memory and the wait for a cancellation.
const CHUNK_TOKENS: usize = 128;

pub(crate) struct Decoder {
    template: Template,
    llama: Llama,
    context: usize,
    /// The last conversation, which the next prompt usually begins with.
    cache: KvCache,
}

/// An owned copy of a request, which can move to a blocking thread.
pub(crate) struct Job {
    pub(crate) messages: Vec<ChatMessage>,
    pub(crate) max_tokens: usize,
    pub(crate) temperature: f32,
    /// The answer so far. The work stops once the receiver is dropped.
    pub(crate) text: watch::Sender<String>,
}

impl Decoder {
    pub(crate) fn load(folder: &Path) -> Result<Self, LocalError> {
        let path = folder.join("config.json");
        let json = fs::read(&path).map_err(|error| LocalError::file(&path, error))?;
        let architecture: Architecture =
            serde_json::from_slice(&json).map_err(|error| LocalError::file(&path, error))?;
        architecture.check().map_err(|error| LocalError::file(&path, error))?;
        let context = architecture.max_position_embeddings.min(LocalChat::CONTEXT_TOKENS as usize);
        let template = Template::load(&folder.join("tokenizer.json"))?;
        let path = folder.join("model.safetensors");
        let llama =
            Llama::load(&path, architecture).map_err(|error| LocalError::file(&path, error))?;
        Ok(Self { template, llama, context, cache: KvCache::default() })
    }

    pub(crate) fn answer(&mut self, job: &Job) -> Result<Completion, ModelError> {
        let prompt = self.template.prompt(&job.messages).map_err(failed)?;
        // A prompt that leaves room for only a few words is better shortened.
        if prompt.len() + job.max_tokens.min(self.context / 8) > self.context {
            let length = prompt.len();
            let context = self.context;
            let message = format!("{length} tokens leave no room for an answer within {context}");
            return Err(ModelError::new(Failure::Overflow, message));
        }
        let cached = self.cache.rewind(&prompt).map_err(failed)?;
        let mut scores = Vec::new();
        for chunk in prompt[cached..].chunks(CHUNK_TOKENS) {
            scores = self.read(chunk, job)?;
        }

        let limit = job.max_tokens.min(self.context - prompt.len());
        let mut answer = Vec::new();
        let mut completion = Completion::default();
        loop {
            let token = sampler::pick(scores, &answer, job.temperature)
                .ok_or_else(|| failed("the scores are no numbers; the weights may be damaged"))?;
            completion.truncated = !self.template.is_end(token);
            if !completion.truncated || answer.len() == limit {
                break;
            }
            answer.push(token);
            job.text.send_replace(self.template.decode(&answer).map_err(failed)?);
            scores = self.read(&[token], job)?;
        }
        let mut usage = Usage::default();
        usage.input = prompt.len() as u64;
        usage.cached = cached as u64;
        usage.output = answer.len() as u64;
        completion.answer = Answer::new(job.text.borrow().as_str(), Vec::new());
        completion.usage = Some(usage);
        Ok(completion)
    }

    fn read(&mut self, tokens: &[u32], job: &Job) -> Result<Vec<f32>, ModelError> {
        if job.text.is_closed() {
            return Err(failed("nobody waits for the answer"));
        }
        self.llama.forward(tokens, &mut self.cache).map_err(failed)
    }
}

/// Returns an error that is not retried, since the same request would fail again.
pub(crate) fn failed(reason: impl ToString) -> ModelError {
    ModelError::new(Failure::Rejected, reason.to_string())
}
