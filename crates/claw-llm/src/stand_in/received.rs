//! A recorded request.

use std::{collections::BTreeMap, net::SocketAddr};

use serde_json::Value;

use crate::Api;

/// A request as it arrived. Its methods read all APIs alike.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Received {
    /// The API that it was sent to.
    pub api: Api,
    /// Whether it asks for embeddings, and not for an answer.
    pub embeds: bool,
    /// Where it came from, which is the same for requests on one connection.
    pub peer: SocketAddr,
    /// Its headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Its body, or null if that was not JSON.
    pub body: Value,
    /// The body's size in bytes.
    pub size: usize,
    /// The rule that it broke, if it was refused.
    pub refusal: Option<String>,
}

impl Received {
    /// Returns its `messages`, or on Responses the items of its `input`.
    pub fn messages(&self) -> &[Value] {
        list(&self.body[if self.api == Api::Responses { "input" } else { "messages" }])
    }

    /// Returns the texts that it wants embedded.
    pub fn inputs(&self) -> Vec<&str> {
        let input = &self.body["input"];
        [input].into_iter().chain(list(input)).filter_map(Value::as_str).collect()
    }

    /// Returns all the words in it, the system prompt and tool results included.
    pub fn text(&self) -> String {
        let system = [&self.body["system"], &self.body["instructions"]];
        words(system.into_iter().chain(self.messages().iter().map(content)))
    }

    /// Returns the words since the model last spoke: the user's, or its tools' results.
    pub fn newest(&self) -> String {
        let mut since = self.messages().rsplit(|message| {
            let role = &message["role"];
            role == "assistant" || role == "system" || message["type"] == "function_call"
        });
        words(since.next().unwrap_or_default().iter().map(content))
    }

    /// Returns whether it ends with a tool's result.
    pub fn follows_tool(&self) -> bool {
        self.messages().last().is_some_and(|last| {
            last["role"] == "tool"
                || last["type"] == "function_call_output"
                || list(&last["content"]).last().is_some_and(|block| block["type"] == "tool_result")
        })
    }

    /// Returns the names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let tools = list(&self.body["tools"]).iter();
        tools.filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str()).collect()
    }

    /// Returns how many images it carries.
    pub fn images(&self) -> usize {
        let parts = self.messages().iter().flat_map(|message| list(&message["content"]));
        let is_image = |part: &&Value| {
            matches!(part["type"].as_str(), Some("image" | "image_url" | "input_image"))
        };
        let bare_images = self.messages().iter().flat_map(|message| list(&message["images"]));
        parts.filter(is_image).count() + bare_images.count()
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn content(message: &Value) -> &Value {
    message.get("output").unwrap_or(&message["content"])
}

fn words<'a>(contents: impl Iterator<Item = &'a Value>) -> String {
    let texts = contents.flat_map(|content| {
        let parts = list(content).iter().map(|part| part.get("text").unwrap_or(&part["content"]));
        [content].into_iter().chain(parts).filter_map(Value::as_str)
    });
    texts.collect::<Vec<_>>().join("\n")
}
