//! The JSON lines that go to a hook's program and come back.

use std::fmt::Write as _;

use claw_protocol::{
    hook::{HookAction, HookEvent, MessageAction},
    tool::Caller,
};
use serde_json::{Value, json};

use super::error::{AnswerError, ProgramError};

/// Some Windows programs write this at the start of their output.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// One line from the program. Only its `id` has been checked.
pub(crate) struct Answer {
    pub(super) id: u64,
    fields: Value,
}

/// Returns the line for one request. `fields` is an object that holds the fields of this kind of event.
pub(super) fn request_line(
    id: u64,
    event: HookEvent,
    mut fields: Value,
    caller: &Caller,
) -> String {
    let Caller { address, sender, .. } = caller;
    fields["id"] = json!(id);
    fields["event"] = json!(event);
    fields["request_id"] = json!(caller.request);
    fields["agent"] = json!(caller.agent);
    fields["address"] = json!(address);
    fields["chat"] = json!({
        "channel": address.account.channel(),
        "account": address.account.name(),
        "kind": if address.chat.is_private() { "private" } else { "group" },
        "id": address.chat.id,
        "thread": address.chat.thread,
    });
    // `Sender`'s own JSON leaves out empty fields, and a script should not have to test for them.
    fields["sender"] = json!({ "id": sender.id, "name": sender.name, "is_bot": sender.is_bot });
    escape_non_ascii(&fields.to_string()) + "\n"
}

/// Writes every character beyond ASCII as `\uXXXX`, so that a program reads the same text in any locale.
fn escape_non_ascii(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character.is_ascii() {
            escaped.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            _ = write!(escaped, "\\u{unit:04x}");
        }
    }
    escaped
}

impl Answer {
    /// Parses one line of the program's output. A blank line is no answer, and no error either.
    pub(crate) fn parse(line: &[u8]) -> Result<Option<Self>, ProgramError> {
        let line = str::from_utf8(line).map_err(ProgramError::NotUtf8)?;
        let line = line.trim_start_matches(BYTE_ORDER_MARK).trim();
        if line.is_empty() {
            return Ok(None);
        }
        let fields: Value = serde_json::from_str(line).map_err(ProgramError::NotJson)?;
        let id = fields["id"].as_u64().ok_or(ProgramError::NoId)?;
        Ok(Some(Self { id, fields }))
    }

    /// Reads the answer to `message`.
    pub(crate) fn message_action(&self) -> Result<MessageAction, AnswerError> {
        match self.action()? {
            "continue" => Ok(MessageAction::Continue),
            "replace" => self.text("replace").map(MessageAction::Replace),
            "reply" => self.text("reply").map(MessageAction::Reply),
            "stop" => Ok(MessageAction::Stop(self.reason())),
            _ => Err(AnswerError::UnknownAction),
        }
    }

    /// Reads the answer to `before_model`, `after_tool` or `before_send`.
    pub(crate) fn text_action(&self, event: HookEvent) -> Result<HookAction, AnswerError> {
        self.hook_action(event, || self.text("replace"))
    }

    /// Reads the answer to `before_tool`.
    pub(crate) fn arguments_action(&self) -> Result<HookAction<Value>, AnswerError> {
        self.hook_action(HookEvent::BeforeTool, || match &self.fields["arguments"] {
            arguments @ Value::Object(_) => Ok(arguments.clone()),
            _ => Err(AnswerError::NoArguments),
        })
    }

    fn hook_action<T>(
        &self,
        event: HookEvent,
        replacement: impl FnOnce() -> Result<T, AnswerError>,
    ) -> Result<HookAction<T>, AnswerError> {
        match self.action()? {
            "continue" => Ok(HookAction::Continue),
            "replace" => replacement().map(HookAction::Replace),
            "reply" => Err(AnswerError::MisplacedReply(event)),
            "stop" => Ok(HookAction::Stop(self.reason())),
            _ => Err(AnswerError::UnknownAction),
        }
    }

    fn action(&self) -> Result<&str, AnswerError> {
        self.fields["action"].as_str().ok_or(AnswerError::NoAction)
    }

    fn text(&self, action: &'static str) -> Result<String, AnswerError> {
        let text = self.fields["text"].as_str().ok_or(AnswerError::NoText { action })?;
        Ok(text.to_owned())
    }

    /// A `stop` counts even without a reason. Were that an error, `on_error: continue` would let the text pass.
    fn reason(&self) -> String {
        let reason = self.fields["reason"].as_str().filter(|reason| !reason.trim().is_empty());
        reason.unwrap_or("the hook gave no reason").to_owned()
    }
}
