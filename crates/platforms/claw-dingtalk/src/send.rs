//! Sending messages, through the chat's session webhook or the robot API, as Markdown or as plain text.
//!
//! Another route or form is tried only after a definite refusal, so nothing is posted twice.

use claw_adapter::Failure;
use claw_protocol::{Chat, Draft, Media, MessageId, Segment};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    account::Account,
    api::{Api, UNAUTHORIZED},
    limits::MESSAGE_BYTES,
    markdown, media,
    webhook::Webhook,
};

type SendResult = Result<Option<MessageId>, Failure>;

/// A text message in the forms that it can take.
struct Text<'a> {
    plain: Value,
    markdown: Option<Value>,
    mentions: Vec<&'a str>,
}

/// Sends `draft`. Only a message that goes through the robot API gets an id.
pub(crate) async fn send(account: &Account, chat: &Chat, draft: &Draft) -> SendResult {
    let api = &account.api;
    if let [Segment::Media(media)] = draft.segments.as_slice() {
        return send_media(account, chat, media).await;
    }
    let text = Text::new(chat, draft)?;
    let Some(webhook) = account.webhooks.get(chat, Timestamp::now()) else {
        return text.send_by_api(api, chat).await;
    };
    // Only the API returns an id, by which a reply can quote the question that it answers.
    if !draft.choices.is_empty() && text.mentions.is_empty() {
        return match text.send_by_api(api, chat).await {
            Err(Failure::Refused { code, reason: why, .. }) if code != UNAUTHORIZED => {
                tracing::warn!(account = %account.id, why, "a question goes by webhook, so a quote will not identify it");
                text.send_by_webhook(api, &webhook).await
            }
            sent => sent,
        };
    }
    match text.send_by_webhook(api, &webhook).await {
        Err(Failure::Refused { reason: why, .. }) => {
            tracing::info!(account = %account.id, why, "the session webhook refused; trying the robot API");
            let sent = text.send_by_api(api, chat).await;
            // If the API refuses too, the message may be at fault rather than the webhook, so the webhook is kept.
            if sent.is_ok() {
                account.webhooks.forget(chat, &webhook);
            }
            sent
        }
        sent => sent,
    }
}

/// Sends an attachment. A voice message that is refused is sent as a file.
async fn send_media(account: &Account, chat: &Chat, media: &Media) -> SendResult {
    let api = &account.api;
    if media.is_voice {
        let as_voice = async {
            let (key, param) = media::upload_voice(api, media).await?;
            post_by_api(api, chat, key, &param).await
        };
        match as_voice.await {
            Err(Failure::Refused { code, reason: why, .. }) if code != UNAUTHORIZED => {
                tracing::warn!(account = %account.id, why, "a voice message goes as a file");
            }
            sent => return sent,
        }
    }
    let (key, param) = media::upload(api, media).await?;
    post_by_api(api, chat, key, &param).await
}

impl<'a> Text<'a> {
    fn new(chat: &Chat, draft: &'a Draft) -> Result<Self, Failure> {
        let mut text = String::new();
        let mut mentions = Vec::new();
        for segment in &draft.segments {
            match segment {
                Segment::Text(words) => text.push_str(words),
                Segment::Mention { user, .. } if !chat.is_private() => {
                    text.extend(["@", user.as_str(), " "]);
                    mentions.push(user.as_str());
                }
                Segment::Media(_) => {
                    return Err(Failure::refused("an attachment needs a message of its own"));
                }
                other => text.push_str(&claw_protocol::readable([other])),
            }
        }
        if !draft.choices.is_empty() && !chat.is_private() {
            text.push_str("\n\nMention the bot in your answer, or it will not arrive.");
        }
        let markdown = (!draft.is_literal).then(|| markdown::render(&text)).flatten();
        let markdown =
            markdown.map(|rendered| json!({ "title": rendered.title, "text": rendered.text }));
        Ok(Self {
            plain: json!({ "content": text }),
            markdown: markdown.filter(|param| param.to_string().len() <= MESSAGE_BYTES),
            mentions,
        })
    }

    async fn send_by_webhook(&self, api: &Api, webhook: &Webhook) -> SendResult {
        let body = |kind: &str, param| json!({ "msgtype": kind, kind: param, "at": { "atUserIds": self.mentions } });
        if let Some(markdown) = &self.markdown {
            match webhook.post(api, &body("markdown", markdown)).await {
                Err(Failure::Refused { code, reason: why, .. }) if code != UNAUTHORIZED => {
                    tracing::warn!(why, "Markdown was refused; sending plain text")
                }
                sent => return sent.map(|()| None),
            }
        }
        webhook.post(api, &body("text", &self.plain)).await.map(|()| None)
    }

    async fn send_by_api(&self, api: &Api, chat: &Chat) -> SendResult {
        if let Some(markdown) = &self.markdown {
            match post_by_api(api, chat, "sampleMarkdown", markdown).await {
                Err(Failure::Refused { code, reason: why, .. }) if code != UNAUTHORIZED => {
                    tracing::warn!(why, "Markdown was refused; sending plain text")
                }
                sent => return sent,
            }
        }
        post_by_api(api, chat, "sampleText", &self.plain).await
    }
}

/// Posts through the robot API. `key` names the type of message, and `param` is its content.
async fn post_by_api(api: &Api, chat: &Chat, key: &str, param: &Value) -> SendResult {
    let mut body = json!({ "msgKey": key, "msgParam": param.to_string() });
    let call = if chat.is_private() {
        body["userIds"] = json!([chat.id]);
        "oToMessages/batchSend"
    } else {
        body["openConversationId"] = json!(chat.id);
        "groupMessages/send"
    };
    let answer = api.robot(call, body).await?;
    // A person in one of these lists got nothing, though the call succeeded.
    let has_entries = |key: &str| answer[key].as_array().is_some_and(|people| !people.is_empty());
    if has_entries("invalidStaffIdList") {
        return Err(Failure::refused(
            "DingTalk knows no such staff id; publish the robot to this person. Someone outside the organisation can \
             only get text, for 90 minutes after writing",
        ));
    }
    if has_entries("flowControlledStaffIdList") {
        return Err(Failure::RateLimited(std::time::Duration::from_secs(60)));
    }
    crate::api::required(&answer, "processQueryKey").map(|key| Some(key.into()))
}
