//! Posting and editing messages.

use claw_adapter::Failure;
use claw_protocol::{Chat, Draft, Media, MediaSource, MessageId, Segment, readable};
use claw_transport::{Form, http::Method};
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Call, id},
    limits::{MAX_BUTTONS, MAX_UPLOAD},
    markdown,
    voice::Voice,
    wire::{Id, Object},
};

/// The most UTF-16 units of a message's content. Longer text goes in an embed, which holds 4,096.
pub(crate) const MAX_CONTENT: usize = 2000;
/// The error codes that say that a message is gone, or that its thread is archived.
const NOT_EDITABLE: [&str; 2] = ["10008", "50083"];
/// The flag that turns link previews off. It hides the message's own embeds too.
const SUPPRESS_EMBEDS: u64 = 1 << 2;
/// The error code for quoting a message without the Read Message History permission.
const NO_HISTORY_PERMISSION: &str = "160002";

/// A draft in Discord's terms.
pub(crate) struct Rendered<'a> {
    pub text: String,
    /// The name and the bytes of each attachment.
    pub files: Vec<(&'a str, &'a [u8])>,
    /// The only people who may be notified.
    users: Vec<Id>,
    /// The only attachment, if it is to be a voice message.
    voice: Option<Voice<'a>>,
}

impl Account {
    /// Posts `draft`. If it replaces a preview that can still be edited, the preview is edited instead.
    pub(crate) async fn post(
        &self,
        chat: &Chat,
        draft: &Draft,
        key: &str,
    ) -> Result<MessageId, Failure> {
        let mut rendered = Rendered::new(draft)?;
        match self.post_rendered(chat, draft, &rendered, key).await {
            // Voice messages need a permission of their own.
            Err(failure @ Failure::Refused { .. }) if rendered.voice.is_some() => {
                tracing::warn!(account = %self.id, "a voice message goes as a file; the bot may lack Send Voice Messages: {failure}");
                rendered.voice = None;
                self.post_rendered(chat, draft, &rendered, key).await
            }
            outcome => outcome,
        }
    }

    async fn post_rendered(
        &self,
        chat: &Chat,
        draft: &Draft,
        rendered: &Rendered<'_>,
        key: &str,
    ) -> Result<MessageId, Failure> {
        let channel = self.channel(chat).await?;
        let mut body = rendered.body(draft);
        if let Some(preview) = draft.replaces.as_ref().filter(|_| rendered.files.is_empty()) {
            let path = format!("/messages/{}", id(preview.as_str())?);
            let edit = Call::channel(Method::PATCH, "edit", channel, &path).json(&body);
            match self.api.call_once::<Object>(&edit).await {
                Err(failure) if NOT_EDITABLE.contains(&failure.code()) => {}
                result => return result.map(|_| preview.clone()),
            }
        }
        let replaces = draft.replaces.as_ref().map(MessageId::as_str);
        body["nonce"] = nonce(&format!("{channel} {key} {replaces:?}")).into();
        body["enforce_nonce"] = true.into();
        let mut body_with_quote = body.clone();
        if let Some(quote) = &draft.quote {
            body_with_quote["message_reference"] =
                json!({ "message_id": id(quote.as_str())?, "fail_if_not_exists": false });
        }
        let call = rendered.call(channel, &body_with_quote);
        let sent = match self.api.call_once::<Object>(&call).await {
            Err(why) if why.code() == NO_HISTORY_PERMISSION => {
                tracing::warn!(account = %self.id, "sending without the quote: {why}");
                self.api.call_once(&rendered.call(channel, &body)).await
            }
            result => result,
        };
        Ok(sent?.id.to_string().into())
    }
}

impl<'a> Rendered<'a> {
    pub(crate) fn new(draft: &'a Draft) -> Result<Self, Failure> {
        let mut text = String::new();
        let mut files = Vec::new();
        let mut users = Vec::new();
        for segment in &draft.segments {
            match segment {
                Segment::Text(words) if !draft.is_literal => markdown::render(words, &mut text),
                Segment::Mention { user, .. } => {
                    let user = id(user.as_str())?;
                    text += &format!("<@{user}>");
                    if !users.contains(&user) {
                        users.push(user);
                    }
                }
                Segment::Media(Media { name, source: MediaSource::Bytes(bytes), .. }) => {
                    if bytes.len() > MAX_UPLOAD {
                        return Err(Failure::refused(format!(
                            "a file is over the limit of {MAX_UPLOAD} bytes"
                        )));
                    }
                    let name = if name.is_empty() { "file" } else { name.as_str() };
                    files.push((name, &**bytes));
                }
                Segment::Media(_) => {
                    return Err(Failure::refused("an attachment came without its bytes"));
                }
                other => markdown::escape(&readable([other]), &mut text),
            }
        }
        Ok(Self { text, files, users, voice: Voice::of(draft) })
    }

    /// Returns the JSON body that a post and an edit share. Every field is set, since an edit keeps the old value of a
    /// missing one.
    pub(crate) fn body(&self, draft: &Draft) -> Value {
        if let Some(voice) = &self.voice {
            return voice.body();
        }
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

    /// Returns the call that posts `body`, as a multipart form if there are files.
    fn call(&self, channel: Id, body: &Value) -> Call {
        let call = Call::channel(Method::POST, "send", channel, "/messages");
        if let Some(voice) = &self.voice {
            return voice.upload(call, body);
        }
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

/// Returns rows of buttons for the draft's choices. A button's id is its emoji. The emoji is shown in the label rather
/// than as an icon, since Discord refuses an icon that it does not know.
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

/// Hashes a key to fit the 25 characters of a nonce. It uses FNV-1a, which unlike the standard hasher is the same in
/// every build.
fn nonce(key: &str) -> String {
    let hash = key.bytes().fold(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d_u128, |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b)
    });
    format!("{:024x}", (hash ^ (hash >> 96)) & ((1 << 96) - 1))
}
