//! The messages that a test sends, and those that it reads back.

use serde_json::{Value, json};

/// A message from a person, which a test builds and passes to [`StandIn::say`](super::StandIn::say).
#[derive(Clone, Debug)]
#[doc(alias = "IncomingMessage")]
pub struct Say {
    pub(super) from: String,
    pub(super) chat: String,
    pub(super) kind: String,
    pub(super) content: Value,
    pub(super) mentions: Vec<String>,
    pub(super) parent: Option<String>,
    pub(super) thread: Option<String>,
    /// The root that the event names in place of its thread.
    pub(super) bare_root: Option<String>,
}

/// A message from a bot, as people see it now.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Posted {
    /// Its id.
    pub id: String,
    /// The name of the app that sent it.
    pub app: String,
    /// Its chat.
    pub chat: String,
    /// Its thread.
    pub thread: Option<String>,
    /// The message that it replies to.
    pub parent: Option<String>,
    /// Its `msg_type`.
    pub kind: String,
    /// Its words, with markup and escapes resolved.
    pub text: String,
    /// Whether it mentions anyone.
    pub pings: bool,
    /// The value of each button.
    pub buttons: Vec<Value>,
    /// The bytes of what is attached.
    pub attachments: Vec<Vec<u8>>,
    /// How often it has been rewritten.
    pub edits: usize,
}

impl Say {
    /// Creates a text message from the person named `from`.
    pub fn new(from: &str, chat: impl Into<String>, text: &str) -> Self {
        Self {
            from: from.into(),
            chat: chat.into(),
            kind: "text".into(),
            content: json!({ "text": text }),
            mentions: Vec::new(),
            parent: None,
            thread: None,
            bare_root: None,
        }
    }

    /// Mentions a person or an app by name. In a text, mentions come before the words.
    #[must_use]
    pub fn mentioning(mut self, name: &str) -> Self {
        self.mentions.push(name.into());
        self
    }

    /// Replies to a message.
    #[must_use]
    pub fn quoting(self, message: impl Into<String>) -> Self {
        Self { parent: Some(message.into()), ..self }
    }

    /// Puts it in a thread.
    #[must_use]
    pub fn in_thread(self, thread: &str) -> Self {
        Self { thread: Some(thread.into()), ..self }
    }

    /// Makes the event name only `root`, and not the thread. Fetching the message still gives its thread.
    #[must_use]
    pub fn with_only_root(self, root: impl Into<String>) -> Self {
        Self { bare_root: Some(root.into()), ..self }
    }

    /// Replaces the words with another `message_type` and its content.
    #[must_use]
    pub fn with_content(self, kind: &str, content: Value) -> Self {
        Self { kind: kind.into(), content, ..self }
    }

    /// Replaces the words with a bundle of earlier messages.
    #[must_use]
    pub fn forwarding(self, messages: &[String]) -> Self {
        self.with_content("merge_forward", json!({ "forwarded": messages }))
    }

    /// Returns the content as Feishu sends it. A card of schema 2.0 is replaced by a request to upgrade the client,
    /// unless its original is asked for.
    pub(super) fn wire_content(&self, wants_original: bool) -> String {
        if self.content["schema"] == "2.0" && !wants_original {
            let picture = json!({ "tag": "img", "image_key": "img_test_upgrade" });
            let words = json!({ "tag": "text", "text": "请升级至最新版本客户端，以查看内容" });
            return json!({ "title": null, "elements": [[picture, words]] }).to_string();
        }
        let Some(words) = self.content["text"].as_str().filter(|_| self.kind == "text") else {
            return self.content.to_string();
        };
        let keys: String =
            (1..=self.mentions.len()).map(|number| format!("@_user_{number} ")).collect();
        json!({ "text": keys + words }).to_string()
    }
}
