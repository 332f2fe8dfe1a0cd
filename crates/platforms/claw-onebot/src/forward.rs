//! Sends the parts of a long answer as one merged forward, and recognises it in history.

use claw_protocol::{Draft, Forwarded, Message, MessageId, Segment, readable};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    account::Account,
    connection::{ActionError, Data},
    limits::{MAX_FORWARD_LINES, SEND_LOOKUP_TIMEOUT, SEND_TIMEOUT},
    lookup::fetch_forward,
    markdown,
    wire::{Frame, Target},
};

/// A merged forward that is to be sent.
pub(crate) struct Forward<'a> {
    /// The name that the draft gives its author.
    author: &'a str,
    /// Each message, as QQ is to show it.
    texts: Vec<String>,
}

#[derive(Serialize)]
struct Params {
    #[serde(flatten)]
    target: Target,
    messages: Vec<Value>,
}

impl<'a> Forward<'a> {
    /// Returns the forward that `draft` consists of, if it is one.
    pub(crate) fn of(draft: &'a Draft) -> Option<Self> {
        let [Segment::Forward { lines, .. }] = draft.segments.as_slice() else { return None };
        let shown = |line: &Forwarded| {
            if draft.is_literal {
                return line.text.clone();
            }
            readable(&markdown::join(&markdown::to_plain(&[Segment::text(&line.text)])))
        };
        Some(Self { author: &lines.first()?.sender, texts: lines.iter().map(shown).collect() })
    }

    /// Sends it. Every message in it has the bot's own number and nickname, so none can pass for someone else's.
    pub(crate) async fn send(
        &self,
        account: &Account,
        target: Target,
    ) -> Result<Data, ActionError> {
        let bot = account.bot.get().ok_or(ActionError::NotConnected)?.to_string();
        let name = nickname(account).await.unwrap_or_else(|| self.author.into());
        let node = |text: &String| {
            let content = json!([{ "type": "text", "data": { "text": text } }]);
            // Implementations that follow go-cqhttp read `uin` and `name`.
            let data = json!({ "user_id": bot, "nickname": name, "uin": bot, "name": name, "content": content });
            json!({ "type": "node", "data": data })
        };
        let params = Params { target, messages: self.texts.iter().map(node).collect() };
        let action = target.action("send_group_forward_msg", "send_private_forward_msg");
        account.calls.call_within(SEND_TIMEOUT, action, params).await
    }

    /// Returns the ids of those of the bot's `messages` that are this forward. It fails if that cannot be told.
    pub(crate) async fn find_among(
        &self,
        account: &Account,
        messages: &[&Message],
    ) -> Result<Vec<MessageId>, ActionError> {
        let mut found = Vec::new();
        for message in messages {
            if self.matches(account, message).await? {
                found.push(message.id.clone());
            }
        }
        Ok(found)
    }

    async fn matches(&self, account: &Account, message: &Message) -> Result<bool, ActionError> {
        match message.segments.as_slice() {
            [Segment::Forward { id, lines }] if lines.is_empty() => {
                Ok(self.has_lines(&fetch_forward(account, id).await?))
            }
            [Segment::Forward { lines, .. }] => Ok(self.has_lines(lines)),
            // Some implementations show a forward only as its card.
            [Segment::Other { .. }] => {
                Err(ActionError::Invalid("history does not show what a sent card holds".into()))
            }
            _ => Ok(false),
        }
    }

    /// Compares the texts with `lines`, which were shortened in number and in length when they were read.
    fn has_lines(&self, lines: &[Forwarded]) -> bool {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let is_same = |(text, line): (&String, &Forwarded)| match line.text.strip_suffix('…') {
            Some(start) => squeezed(text).starts_with(&squeezed(start)),
            None => squeezed(text) == squeezed(&line.text),
        };
        lines.len().min(MAX_FORWARD_LINES) == self.texts.len().min(MAX_FORWARD_LINES)
            && self.texts.iter().zip(lines).take(MAX_FORWARD_LINES).all(is_same)
    }
}

async fn nickname(account: &Account) -> Option<String> {
    let login =
        account.calls.call_within(SEND_LOOKUP_TIMEOUT, "get_login_info", json!({})).await.ok()?;
    let name = login.field().object::<Frame<'_>>()?.author()?.name;
    (!name.is_empty()).then_some(name)
}
