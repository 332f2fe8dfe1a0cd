use std::sync::Arc;

use claw_llm::{
    Api, Catalog as _, Completion, Model, ModelError, ProviderSettings, Providers, Request,
    stand_in::{Received, Reply, StandIn},
};
use claw_protocol::transcript::{Answer, Entry, Image, Input, ToolCall, ToolResult};

pub(crate) const APIS: [Api; 4] = [Api::OpenAi, Api::Anthropic, Api::Responses, Api::Ollama];
/// Those that have keys and check a conversation.
pub(crate) const HOSTED_APIS: [Api; 3] = [Api::OpenAi, Api::Anthropic, Api::Responses];

/// A stand-in and a client of it.
pub(crate) struct Fixture {
    pub server: StandIn,
    pub model: Arc<dyn Model>,
}

impl Fixture {
    pub(crate) async fn new(api: Api) -> Self {
        Self::named("local", api, |_| {}).await
    }

    pub(crate) async fn named(
        name: &str,
        api: Api,
        adjust: impl Fn(&mut ProviderSettings),
    ) -> Self {
        Self::with_model(&format!("{name}/org/model"), api, adjust).await
    }

    pub(crate) async fn with_model(
        model: &str,
        api: Api,
        adjust: impl Fn(&mut ProviderSettings),
    ) -> Self {
        let (name, _) = model.split_once('/').unwrap();
        let server = StandIn::start().await.unwrap();
        let mut settings = server.settings(api);
        adjust(&mut settings);
        let providers = Providers::new(&[(name.into(), settings)].into(), &|_| None).unwrap();
        Self { server, model: providers.model(model).unwrap() }
    }

    /// Returns what the client makes of `reply`.
    pub(crate) async fn read(&self, reply: Reply) -> Result<Completion, ModelError> {
        self.server.script([reply]);
        self.model.complete(&Request::new("Be brief.", &[Entry::user("Rain?")])).await
    }

    /// Returns the request that `entries` make, which must be accepted.
    pub(crate) async fn send(&self, entries: &[Entry]) -> Received {
        self.model.complete(&Request::new("Be brief.", entries)).await.unwrap();
        self.server.requests().pop().unwrap()
    }
}

/// A stream with one event for each line of `lines`.
pub(crate) fn events(lines: &str) -> Reply {
    Reply::raw(200, lines.trim().lines().map(|line| format!("data: {}\n\n", line.trim())))
}

pub(crate) fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }
}

pub(crate) fn result(id: &str, text: &str) -> Entry {
    Entry::Tool(ToolResult { call_id: id.into(), text: text.into(), is_error: false })
}

/// The question, `answer` as it comes back from a store, and a result for each call.
pub(crate) fn round(answer: &Answer) -> Vec<Entry> {
    let stored = serde_json::from_str(&serde_json::to_string(answer).unwrap()).unwrap();
    let results = answer.calls.iter().map(|call| result(&call.id, "dry"));
    [Entry::user("Rain?"), Entry::Assistant(stored)].into_iter().chain(results).collect()
}

pub(crate) fn calls(answer: &Answer) -> Vec<(&str, &str)> {
    answer.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

pub(crate) fn picture(caption: &str) -> Entry {
    let mut input = Input::default();
    input.text = caption.into();
    input.images.push(Image { media_type: "image/png", bytes: b"png".as_slice().into() });
    Entry::User(input)
}
