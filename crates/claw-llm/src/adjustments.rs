//! How requests to one model are changed after the provider has refused a parameter by name.
//!
//! Detection relies mostly on the names of our own fields and tools, since every provider's wording contains those. A
//! refusal that names none is left to the caller. The operator's `extra_body` is never left out, since it may say where
//! data is allowed to go.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use claw_protocol::tool::ToolSpec;

use crate::{Api, Failure, HistoryNeeds, LimitField, ModelError, Request, client::Call};

/// The most models of one provider whose adjustments are kept. Any further model learns them again at each request.
const MAX_MODELS: usize = 256;

/// The fields that a request can do without, each with the word by which a refusal names it.
const OPTIONAL_FIELDS: [(&str, &str); 10] = [
    ("temperature", "temperature"),
    ("max_tokens", "max_tokens"),
    ("max_completion_tokens", "max_completion_tokens"),
    ("max_output_tokens", "max_output_tokens"),
    ("stream_options", "stream_options"),
    ("cache_control", "cache_control"),
    ("reasoning_content", "reasoning_content"),
    ("reasoning_details", "reasoning_details"),
    ("include", "encrypted content is not supported"),
    ("include", "'include'"),
];

/// The fields that carry the agent's `max_tokens`.
const LIMIT_FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// What differs from the provider's settings, for one model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Adjustments {
    pub uses_responses: bool,
    pub limit_field: Option<LimitField>,
    /// The most that `max_tokens` may be, on an API that cannot do without the field.
    pub max_tokens: Option<u32>,
    pub history_needs: Option<HistoryNeeds>,
    omitted_fields: BTreeSet<&'static str>,
    refused_tools: BTreeSet<String>,
}

/// The adjustments of one provider's models, by their ids.
#[derive(Default)]
pub(crate) struct AdjustmentCache(Mutex<HashMap<String, Arc<Adjustments>>>);

impl Adjustments {
    /// Returns the adjustments with which to try again after `error`, and a sentence that says what changes.
    pub(crate) fn after(error: &ModelError, call: &Call<'_>) -> Option<(Self, String)> {
        if !matches!(error.kind, Failure::Rejected | Failure::Misconfigured) {
            return None;
        }
        let refusal = error.message.to_lowercase();
        let mut next = call.adjustments.clone();
        let change = next
            .switch_api(&refusal, call)
            .or_else(|| next.omit_named_tools(&refusal, call))
            .or_else(|| next.change_limit(&refusal, call))
            .or_else(|| next.add_history_need(&refusal, call))
            .or_else(|| next.omit_field(&refusal, call))
            .or_else(|| next.omit_all_tools(&refusal, call))?;
        Some((next, change))
    }

    /// Returns whether the model takes the optional `field`, as far as is known.
    pub(crate) fn sends(&self, field: &str) -> bool {
        !self.omitted_fields.contains(field)
    }

    pub(crate) fn allowed_tools<'a>(&self, tools: &'a [&'a ToolSpec]) -> Cow<'a, [&'a ToolSpec]> {
        if !self.sends("tools") {
            return Cow::Borrowed(&[]);
        }
        if self.refused_tools.is_empty() {
            return Cow::Borrowed(tools);
        }
        tools.iter().copied().filter(|tool| !self.refused_tools.contains(&tool.name)).collect()
    }

    /// Returns the parts of `request` that are not sent, for the operator. A change that loses nothing is not listed.
    pub(crate) fn left_out(&self, request: &Request<'_>) -> Vec<String> {
        let mut parts = Vec::new();
        if request.temperature.is_some() && !self.sends("temperature") {
            parts.push("`temperature`, which it refuses".to_owned());
        }
        let is_lowered = self.max_tokens.is_some_and(|limit| limit < request.max_tokens);
        if is_lowered || !LIMIT_FIELDS.iter().all(|field| self.sends(field)) {
            parts.push(format!("`max_tokens: {}`, which it refuses", request.max_tokens));
        }
        if !request.tools.is_empty() && !self.sends("tools") {
            parts.push("all tools, since it takes none".to_owned());
        }
        for tool in request.tools.iter().filter(|tool| self.refused_tools.contains(&tool.name)) {
            parts.push(format!("the tool {}, whose schema it refuses", tool.name));
        }
        parts
    }

    /// Switches to the Responses API if the refusal recommends it.
    ///
    /// Like the methods below, it returns a description of its change, or `None` if it does not apply.
    fn switch_api(&mut self, refusal: &str, call: &Call<'_>) -> Option<String> {
        let is_named = refusal.contains("/responses") || refusal.contains("responses api");
        if self.uses_responses || call.api() != Api::OpenAi || !is_named {
            return None;
        }
        self.uses_responses = true;
        Some("switched to the Responses API (`api: responses` does so at once)".into())
    }

    fn omit_named_tools(&mut self, refusal: &str, call: &Call<'_>) -> Option<String> {
        let tools = call.request.tools;
        // Gemini numbers the tools inside `tools[0]`.
        let mut indexes = numbers_after(refusal, "function_declarations");
        if indexes.is_empty() {
            indexes = numbers_after(refusal, "tools");
        }
        let is_about_schema =
            ["schema", "parameters", "function"].iter().any(|word| refusal.contains(word));
        let named: Vec<&str> = tools
            .iter()
            .enumerate()
            .filter(|(index, tool)| {
                indexes.contains(index) || (is_about_schema && names_tool(refusal, &tool.name))
            })
            .map(|(_, tool)| tool.name.as_str())
            .collect();
        self.refused_tools.extend(named.iter().map(|name| (*name).to_owned()));
        (!named.is_empty()).then(|| format!("these tools are left out: {}", named.join(", ")))
    }

    fn change_limit(&mut self, refusal: &str, call: &Call<'_>) -> Option<String> {
        if !refusal.contains("max_tokens") {
            return None;
        }
        match call.api() {
            Api::OpenAi
                if self.limit_field.is_none() && refusal.contains("max_completion_tokens") =>
            {
                self.limit_field = Some(match call.provider.limit_field {
                    LimitField::MaxTokens => LimitField::MaxCompletionTokens,
                    LimitField::MaxCompletionTokens => LimitField::MaxTokens,
                });
                Some("the other `limit_field` is used".into())
            }
            // The refusal states both our limit and the model's own, which is the largest number below ours.
            Api::Anthropic => {
                let sent = call.request.max_tokens.min(self.max_tokens.unwrap_or(u32::MAX));
                let numbers = refusal.split(|c: char| !c.is_ascii_digit());
                let numbers = numbers.filter_map(|digits| digits.parse::<u32>().ok());
                let limit = numbers.filter(|number| (1000..sent).contains(number)).max()?;
                self.max_tokens = Some(limit);
                Some(format!("`max_tokens` is lowered to {limit}"))
            }
            _ => None,
        }
    }

    fn add_history_need(&mut self, refusal: &str, call: &Call<'_>) -> Option<String> {
        let is_missing =
            ["missing", "must be passed", "required"].iter().any(|word| refusal.contains(word));
        let (field, need) = [
            ("reasoning_content", HistoryNeeds::Reasoning),
            ("thought_signature", HistoryNeeds::ThoughtSignature),
        ]
        .into_iter()
        .find(|(field, _)| is_missing && refusal.contains(field))?;
        let is_new = self.history_needs.is_none() && call.provider.history_needs != need;
        if !is_new || call.api() != Api::OpenAi {
            return None;
        }
        self.history_needs = Some(need);
        Some(format!("earlier answers get a `{field}`"))
    }

    fn omit_field(&mut self, refusal: &str, call: &Call<'_>) -> Option<String> {
        let body = String::from_utf8(call.body().ok()?).ok()?;
        let (field, _) = OPTIONAL_FIELDS.into_iter().find(|(field, word)| {
            let is_required = call.api() == Api::Anthropic && *field == "max_tokens";
            let is_sent = self.sends(field) && body.contains(&format!("\"{field}\":"));
            refusal.contains(word) && is_sent && !is_required
        })?;
        self.omitted_fields.insert(field);
        Some(format!("`{field}` is left out"))
    }

    fn omit_all_tools(&mut self, refusal: &str, call: &Call<'_>) -> Option<String> {
        let has_any = |words: &[&str]| words.iter().any(|word| refusal.contains(word));
        let names_tools =
            has_any(&["tools", "tool use", "tool choice", "tool calling", "function calling"]);
        let is_unsupported = has_any(&["support", "enable", "unrecognized"]);
        // A refusal of one unnamed schema must not remove all the tools.
        let is_about_one = has_any(&["schema", "parameters"]);
        let is_refused = names_tools && is_unsupported && !is_about_one;
        if !is_refused || call.request.tools.is_empty() {
            return None;
        }
        self.omitted_fields.insert("tools");
        Some("all tools are left out".into())
    }
}

impl AdjustmentCache {
    pub(crate) fn get(&self, model: &str) -> Arc<Adjustments> {
        self.lock().get(model).cloned().unwrap_or_default()
    }

    pub(crate) fn set(&self, model: &str, adjustments: Arc<Adjustments>) {
        let mut models = self.lock();
        if models.len() < MAX_MODELS || models.contains_key(model) {
            models.insert(model.to_owned(), adjustments);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Adjustments>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns each number that follows `list` as an index does: `tools[3]`, `tools.3` or `tools/3`.
fn numbers_after(text: &str, list: &str) -> Vec<usize> {
    let indexes = text.split(list).skip(1).filter_map(|rest| {
        let rest = rest.strip_prefix(['[', '.', '/'])?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    });
    indexes.collect()
}

/// Returns whether `refusal` names the tool. A name that is also a word, such as `message`, must be in quotes.
fn names_tool(refusal: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    if name.contains(['_', '-']) {
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-');
        return refusal.split(is_separator).any(|word| word == name);
    }
    ['\'', '"', '`'].iter().any(|quote| refusal.contains(&format!("{quote}{name}{quote}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_past_the_limit_is_not_remembered() {
        let adjustment_cache = AdjustmentCache::default();
        let switched = Arc::new(Adjustments { uses_responses: true, ..Adjustments::default() });
        for number in 0..=MAX_MODELS {
            adjustment_cache.set(&number.to_string(), Arc::clone(&switched));
        }
        assert!(adjustment_cache.get("0").uses_responses);
        assert!(!adjustment_cache.get(&MAX_MODELS.to_string()).uses_responses);
    }
}
