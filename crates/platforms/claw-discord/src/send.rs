//! Posting and editing messages.

use claw_protocol::{Chat, Draft, Media, MediaSource, MessageId, Segment, readable};
use claw_transport::{Form, http::Method};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Call, Failure, id},
    limits::{MAX_BUTTONS, MAX_UPLOAD},
    markdown,
    wire::{Id, Object},
};

/// The most UTF-16 units of a message's content. Longer text goes in an embed, which holds 4,096.
const MAX_CONTENT: usize = 2000;
/// The message is gone, or its thread is archived.
const NOT_EDITABLE: [u64; 2] = [10008, 50083];
/// The flag that turns link previews off. It hides the message's own embeds too.
const SUPPRESS_EMBEDS: u64 = 1 << 2;
const NO_HISTORY_PERMISSION: u64 = 160002;

/// A draft in Discord's terms.
pub(crate) struct Rendered<'a> {
    pub text: String,
    pub files: Vec<(&'a str, &'a [u8])>,
    /// The only people who may be notified.
    users: Vec<Id>,
}

impl Account {
    /// Posts `draft`, or edits the message that it replaces while that can be done.
    pub(crate) async fn post(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<MessageId, Failure> {
        let rendered = Rendered::new(draft)?;
        let (channel, mut body) = (self.channel(chat).await?, rendered.body(draft));
        if let Some(preview) = draft.replaces.as_ref().filter(|_| rendered.files.is_empty()) {
            let path = format!("/messages/{}", id(preview.as_str())?);
            match self
                .api
                .once::<Object>(&Call::channel(Method::PATCH, "edit", channel, &path).json(&body))
                .await
            {
                Err(Failure::Refused { code, .. }) if NOT_EDITABLE.contains(&code) => {}
                result => return result.map(|_| preview.clone()),
            }
        }
        body["nonce"] =
            nonce(&format!("{channel} {key} {:?}", draft.replaces.as_ref().map(MessageId::as_str)))
                .into();
        body["enforce_nonce"] = true.into();
        let mut quoting = body.clone();
        if let Some(quote) = &draft.quote {
            quoting["message_reference"] =
                json!({ "message_id": id(quote.as_str())?, "fail_if_not_exists": false });
        }
        let sent = match self.api.once::<Object>(&rendered.call(channel, &quoting)).await {
            Err(Failure::Refused { code: NO_HISTORY_PERMISSION, why }) => {
                tracing::warn!(account = %self.id, "sending without the quote: {why}");
                self.api.once(&rendered.call(channel, &body)).await
            }
            result => result,
        };
        Ok(sent?.id.to_string().into())
    }
}

impl<'a> Rendered<'a> {
    pub(crate) fn new(draft: &'a Draft) -> Result<Self, Failure> {
        let (mut text, mut files, mut users) = (String::new(), Vec::new(), Vec::new());
        for segment in &draft.segments {
            match segment {
                Segment::Text(words) if !draft.is_literal => markdown::render(words, &mut text),
                Segment::Mention { user, .. } => {
                    let user = id(user.as_str())?;
                    text += &format!("<@{user}>");
                    users.extend((!users.contains(&user)).then_some(user));
                }
                Segment::Media(Media { name, source: MediaSource::Bytes(bytes), .. }) => {
                    if bytes.len() > MAX_UPLOAD {
                        return Err(Failure::refused(format!(
                            "a file is over the limit of {MAX_UPLOAD} bytes"
                        )));
                    }
                    files.push((if name.is_empty() { "file" } else { name.as_str() }, &**bytes));
                }
                Segment::Media(_) => {
                    return Err(Failure::refused("an attachment came without its bytes"));
                }
                other => markdown::escape(&readable([other]), &mut text),
            }
        }
        Ok(Self { text, files, users })
    }

    /// Returns what a post and an edit have in common. Each field is given, since an edit keeps those left out.
    pub(crate) fn body(&self, draft: &Draft) -> Value {
        let (content, embeds, flags) = match self.text.encode_utf16().count() {
            ..=MAX_CONTENT => (self.text.as_str(), json!([]), SUPPRESS_EMBEDS),
            // A link in an embed gets no preview.
            _ => ("", json!([{ "description": self.text }]), 0),
        };
        json!({
            "content": content, "embeds": embeds, "flags": flags, "components": buttons(draft),
            "allowed_mentions": { "parse": [], "users": self.users, "replied_user": false },
        })
    }

    fn call(&self, channel: Id, body: &Value) -> Call {
        let call = Call::channel(Method::POST, "send", channel, "/messages");
        if self.files.is_empty() {
            return call.json(body);
        }
        let mut body = body.clone();
        let names = self
            .files
            .iter()
            .enumerate()
            .map(|(id, (name, _))| json!({ "id": id, "filename": name }));
        body["attachments"] = names.collect();
        let mut form = Form::default().text("payload_json", &body.to_string());
        for (index, (name, bytes)) in self.files.iter().enumerate() {
            form = form.file(&format!("files[{index}]"), name, bytes);
        }
        call.upload(form)
    }
}

/// A button's id is its emoji. The emoji goes in the label too, since Discord refuses one that it does not know as an icon.
fn buttons(draft: &Draft) -> Vec<Value> {
    let choices = if draft.choices.len() > MAX_BUTTONS { &[][..] } else { &draft.choices };
    let button = |choice: &claw_protocol::Choice| {
        let label: String =
            format!("{} {}", choice.emoji.as_str(), choice.value).chars().take(40).collect();
        json!({ "type": 2, "style": 2, "label": label, "custom_id": choice.emoji })
    };
    choices
        .chunks(5)
        .map(|row| json!({ "type": 1, "components": row.iter().map(button).collect::<Value>() }))
        .collect()
}

/// Fits a key into the 25 characters of a nonce. FNV-1a is the same in every build, unlike the standard hasher.
fn nonce(key: &str) -> String {
    let hash = key.bytes().fold(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d_u128, |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b)
    });
    format!("{:024x}", (hash ^ (hash >> 96)) & ((1 << 96) - 1))
}
