//! The answer, put together from chunks. One that is not streamed is read as a single chunk.

use claw_protocol::{
    reply::visible,
    transcript::{Answer, Replay, ToolCall},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, value::RawValue};

use crate::{
    Completion, Failure, ModelError, Usage,
    endpoint::Reader,
    fault,
    wire::{self, Text, text},
};

/// Collects the pieces of one answer as they arrive.
#[derive(Default)]
pub(crate) struct AnswerBuilder {
    text: String,
    refusal: String,
    /// `Some("")` is not `None`: a provider that sent an empty one wants it back.
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Vec<Map<String, Value>>,
    calls: Vec<ToolCall>,
    /// For each call, its `index` and the fields that this client does not interpret.
    extras: Vec<(Option<u64>, Map<String, Value>)>,
    /// Whether it ran into the length limit, once it has stopped.
    truncated: Option<bool>,
    /// Whether any piece of an answer has come.
    has_begun: bool,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Tokens>,
    error: Option<IgnoredAny>,
    /// Where MiniMax says how the request went, with a code of 0 if all is well.
    base_resp: Option<Status>,
}

#[derive(Deserialize)]
struct Status {
    status_code: Option<i64>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    message: Option<Delta<'a>>,
    finish_reason: Option<Text<'a>>,
    /// Moonshot puts the usage here.
    usage: Option<Tokens>,
    /// OpenRouter may put an error here.
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    /// A string, though some servers send a list of blocks.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<Text<'a>>,
    reasoning_content: Option<Text<'a>>,
    reasoning: Option<Text<'a>>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<CallDelta<'a>>>,
}

#[derive(Deserialize)]
struct CallDelta<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Option<Text<'a>>,
    #[serde(rename = "type")]
    _kind: Option<IgnoredAny>,
    function: Option<FunctionDelta<'a>>,
    #[serde(flatten)]
    extra: Map<String, Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    /// A string of JSON, though some servers send the object itself.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptTokens>,
    /// DeepSeek's name for cached tokens.
    prompt_cache_hit_tokens: Option<u64>,
    /// Moonshot's name for them.
    cached_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct PromptTokens {
    cached_tokens: Option<u64>,
}

impl Reader for AnswerBuilder {
    fn event(&mut self, data: &[u8]) -> Result<(), ModelError> {
        if data == b"[DONE]" {
            // Not every server gives a finish reason first.
            if self.has_begun {
                self.truncated.get_or_insert(false);
            }
            return Ok(());
        }
        self.read_chunk(data, false)
    }

    fn document(&mut self, body: &[u8]) -> Result<(), ModelError> {
        self.read_chunk(body, true)
    }

    fn text_so_far(&self) -> String {
        self.text.clone()
    }

    fn reasoning_so_far(&self) -> String {
        // Servers use one of three fields, or put the same words in several.
        let mut plain = self.reasoning_content.iter().chain(&self.reasoning);
        plain.find(|words| !words.is_empty()).cloned().unwrap_or_else(|| {
            let details = self.reasoning_details.iter();
            let words = details.filter_map(|detail| detail.get("text").or(detail.get("summary")));
            words.filter_map(Value::as_str).collect()
        })
    }

    fn has_stopped(&self) -> bool {
        self.truncated.is_some()
    }
}

impl AnswerBuilder {
    pub(crate) fn finish(mut self, provider: &str) -> Result<Completion, ModelError> {
        if !self.refusal.is_empty() {
            let message = format!("the model refused: {}", self.refusal);
            return Err(ModelError::new(Failure::Rejected, message));
        }
        let truncated = self.truncated.unwrap_or(false);
        wire::finish_calls(&mut self.calls, truncated);

        let mut calls = Map::new();
        for (call, (_, extra)) in self.calls.iter().zip(self.extras) {
            if !extra.is_empty() {
                calls.insert(call.id.clone(), extra.into());
            }
        }
        let details = Some(self.reasoning_details).filter(|details| !details.is_empty());
        // The caller takes reasoning out of the text, but MiniMax needs it back with the results.
        let has_tags = !self.calls.is_empty() && visible(&self.text) != self.text.trim();
        let fields = [
            ("content", has_tags.then(|| self.text.as_str().into())),
            ("reasoning_content", self.reasoning_content.map(Value::from)),
            // The details hold the same words, with their signatures.
            ("reasoning", self.reasoning.filter(|_| details.is_none()).map(Value::from)),
            ("reasoning_details", details.map(Value::from)),
            ("calls", (!calls.is_empty()).then(|| calls.into())),
        ];
        let data: Map<_, _> = fields
            .into_iter()
            .filter_map(|(name, value)| value.map(|value| (name.into(), value)))
            .collect();

        let mut answer = Answer::new(self.text, self.calls);
        answer.replay =
            (!data.is_empty()).then(|| Replay { provider: provider.into(), data: data.into() });
        Ok(Completion { answer, truncated, usage: self.usage, ..Completion::default() })
    }

    /// Reads one chunk of a stream or, with `is_document`, a whole answer that was not streamed.
    fn read_chunk(&mut self, json: &[u8], is_document: bool) -> Result<(), ModelError> {
        let no_answer = || fault::from_success_body(json);
        let chunk: Chunk<'_> = serde_json::from_slice(json).map_err(|_| no_answer())?;
        let choice = chunk.choices.into_iter().flatten().next();
        let status = chunk.base_resp.and_then(|status| status.status_code).unwrap_or(0);
        let has_error = chunk.error.is_some() || status != 0;
        if has_error || choice.as_ref().map_or(is_document, |choice| choice.error.is_some()) {
            return Err(no_answer());
        }
        self.record_usage(chunk.usage);
        let Some(choice) = choice else { return Ok(()) };
        self.record_usage(choice.usage);
        let reason = text(&choice.finish_reason);
        if !reason.is_empty() {
            self.truncated = Some(wire::is_truncated(reason)?);
        }
        let delta = if is_document {
            choice.message.or(choice.delta)
        } else {
            choice.delta.or(choice.message)
        };
        let Some(delta) = delta else { return if is_document { Err(no_answer()) } else { Ok(()) } };

        self.has_begun = true;
        if let Some(content) = delta.content {
            self.add_content(content).map_err(|_| no_answer())?;
        }
        self.refusal.push_str(text(&delta.refusal));
        append(&mut self.reasoning_content, &delta.reasoning_content);
        append(&mut self.reasoning, &delta.reasoning);
        for piece in delta.reasoning_details.into_iter().flatten() {
            self.add_detail(piece);
        }
        for piece in delta.tool_calls.into_iter().flatten() {
            self.add_call(piece, is_document)?;
        }
        Ok(())
    }

    /// Takes the words of a string or of a list of blocks. Blocks of other types hold reasoning or references.
    fn add_content(&mut self, content: &RawValue) -> Result<(), serde_json::Error> {
        if content.get().starts_with('"') {
            self.text.push_str(text(&serde_json::from_str(content.get())?));
            return Ok(());
        }
        let content: Value = serde_json::from_str(content.get())?;
        for block in content.as_array().map_or(std::slice::from_ref(&content), Vec::as_slice) {
            let is_words = matches!(block["type"].as_str(), None | Some("text" | "output_text"));
            let words = block.as_str().or(block["text"].as_str()).filter(|_| is_words);
            self.text.push_str(words.unwrap_or_default());
            self.refusal.push_str(block["refusal"].as_str().unwrap_or_default());
        }
        Ok(())
    }

    fn record_usage(&mut self, tokens: Option<Tokens>) {
        let Some(tokens) = tokens else { return };
        let Some(input) = tokens.prompt_tokens else { return };
        let cached = tokens.prompt_tokens_details.and_then(|details| details.cached_tokens);
        self.usage = Some(Usage {
            input,
            cached: cached.or(tokens.prompt_cache_hit_tokens).or(tokens.cached_tokens).unwrap_or(0),
            output: wire::output_tokens(input, tokens.completion_tokens, tokens.total_tokens),
        });
    }

    fn add_call(&mut self, piece: CallDelta<'_>, is_document: bool) -> Result<(), ModelError> {
        let function = piece.function.unwrap_or_default();
        let id = text(&piece.id);
        let name = text(&function.name);
        let arguments = function.arguments.map_or("", RawValue::get);
        let unquoted: Option<Text<'_>> = serde_json::from_str(arguments).ok();
        let arguments = if unquoted.is_some() { text(&unquoted) } else { arguments };

        // Not every server numbers its calls or gives each an id of its own, so a name under a new id, or with new
        // arguments after finished ones, also starts a call.
        let starts_another = |call: &ToolCall| {
            let has_new_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let has_new_arguments =
                || arguments.starts_with('{') && wire::as_object(&call.arguments).is_some();
            is_document || (!name.is_empty() && (has_new_id || has_new_arguments()))
        };
        let known = self
            .extras
            .iter()
            .rposition(|(index, _)| piece.index.is_none() || *index == piece.index);
        let at = match known.filter(|at| !starts_another(&self.calls[*at])) {
            Some(at) => at,
            None => {
                wire::open_call(&mut self.calls)?;
                self.extras.push((piece.index, Map::new()));
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[at];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        call.arguments.push_str(arguments);
        self.extras[at].1.extend(piece.extra.into_iter().filter(|(_, value)| !value.is_null()));
        Ok(())
    }

    /// OpenRouter streams a detail in pieces, and wants it back as it would have sent it whole.
    fn add_detail(&mut self, piece: Map<String, Value>) {
        let continued = self.reasoning_details.last_mut().filter(|last| {
            let same = ["type", "index"].iter().all(|key| last.get(*key) == piece.get(*key));
            let is_signed = last
                .get("signature")
                .and_then(Value::as_str)
                .is_some_and(|signature| !signature.is_empty());
            same && !is_signed && !piece.contains_key("data")
        });
        let Some(detail) = continued else { return self.reasoning_details.push(piece) };
        for (key, value) in piece {
            match (detail.get_mut(&key), value) {
                (_, Value::Null) => {}
                (Some(Value::String(words)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    words.push_str(&more);
                }
                (_, value) => _ = detail.insert(key, value),
            }
        }
    }
}

fn append(field: &mut Option<String>, piece: &Option<Text<'_>>) {
    if piece.is_some() {
        field.get_or_insert_default().push_str(text(piece));
    }
}
