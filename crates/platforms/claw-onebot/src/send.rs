//! Sending, and finding out afterwards whether a send arrived.

use std::{borrow::Cow, time::Duration};

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource, MessageId, Segment,
    adapter::{CallError, History, SendError},
    readable,
};
use claw_transport::{http, public};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    account::Account,
    connection::Failure,
    history::{End, Since, read_back},
    limits::{ATTACHMENT_BYTES, SEND_TIMEOUT},
    wire::{Frame, Part, Target, qq_number},
};

/// NapCat allows an upload a second for each 256 KB. We must wait longer than it does.
const BYTES_PER_SECOND: usize = 128 << 10;
/// The size allowed for, in the wait, when the implementation fetches an image itself.
const URL_IMAGE_BYTES: usize = 8 << 20;

#[derive(Serialize)]
struct Post<'a> {
    #[serde(flatten)]
    target: Target,
    message: Vec<Part<'a>>,
}

#[derive(Serialize)]
struct Upload<'a> {
    #[serde(flatten)]
    target: Target,
    file: String,
    name: &'a str,
}

pub(crate) async fn send(
    account: &Account,
    chat: &Chat,
    draft: &Draft,
) -> Result<Option<MessageId>, SendError> {
    let target = Target::of(chat).map_err(SendError::Refused)?;
    let segments = as_shown(account, chat, draft).await;
    let timeout = timeout(&segments)?;
    let outcome = match &*segments {
        [Segment::Media(media)] if media.kind != MediaKind::Image => {
            let action = target.action("upload_group_file", "upload_private_file");
            account
                .calls
                .call_within(
                    timeout,
                    action,
                    Upload { target, file: file(media)?, name: file_name(media) },
                )
                .await
        }
        segments => {
            let action = target.action("send_group_msg", "send_private_msg");
            account
                .calls
                .call_within(
                    timeout,
                    action,
                    Post { target, message: parts(draft.quote.as_ref(), segments)? },
                )
                .await
        }
    };
    let data = outcome.map_err(classify)?;
    Ok(data
        .field()
        .parse::<Frame<'_>>()
        .and_then(|receipt| receipt.message_id.filled())
        .map(|id| (*id).into()))
}

#[async_trait]
impl History for Account {
    async fn find_sent(
        &self,
        chat: &Chat,
        draft: &Draft,
        since: Timestamp,
    ) -> Result<Vec<MessageId>, CallError> {
        // History tells whole seconds.
        let at = Timestamp::from_second(since.as_second()).unwrap_or(since);
        let stretch = read_back(self, chat, &Since { message: None, at }).await;
        let wanted = likeness(&as_shown(self, chat, draft).await);
        let bot = self.bot.get().map(i64::to_string);
        let own = stretch
            .messages
            .iter()
            .filter(|event| Some(event.sender.id.as_str()) == bot.as_deref());
        let matching = own
            .filter_map(|event| event.message())
            .filter(|message| likeness(&message.segments) == wanted);
        let found: Vec<_> = matching.map(|message| message.id.clone()).collect();
        // The caller may know a match to be an earlier part, so a partial list could get a message sent twice.
        match stretch.end {
            End::Failed(failure) => Err(failure.into()),
            End::PageLimit => Err(CallError::Failed(
                "the chat has moved on too far to look for the message".into(),
            )),
            _ if stretch.unreadable > 0 => {
                Err(CallError::Failed("part of the chat's history cannot be read".into()))
            }
            End::Reached | End::Exhausted => Ok(found),
        }
    }
}

/// Replaces by text each segment that QQ would drop, or that must not take effect.
async fn as_shown<'a>(account: &Account, chat: &Chat, draft: &'a Draft) -> Cow<'a, [Segment]> {
    let mut shown = Cow::Borrowed(&*draft.segments);
    for (index, segment) in draft.segments.iter().enumerate() {
        let text = match segment {
            Segment::Mention { user, .. }
                if !chat.is_private() && qq_number(user.as_str()).is_some() =>
            {
                continue;
            }
            Segment::Media(Media { source: MediaSource::Url(url), .. }) => {
                // The implementation fetches the URL, from inside the operator's network.
                let check = async {
                    public::resolve_public(&http::parse_url(url)?, &*account.resolver).await
                };
                let Err(error) = check.await else { continue };
                tracing::warn!(account = %account.id, %chat, "an attachment's URL goes as text: {error}");
                url.clone()
            }
            Segment::Text(_) | Segment::Face(_) | Segment::Media(_) => continue,
            other => readable([other]),
        };
        shown.to_mut()[index] = Segment::Text(text);
    }
    shown
}

fn parts<'a>(
    quote: Option<&'a MessageId>,
    segments: &'a [Segment],
) -> Result<Vec<Part<'a>>, SendError> {
    let quote = quote.filter(|id| !id.as_str().starts_with(crate::wire::MADE_UP_ID));
    let mut parts: Vec<_> = quote.iter().map(|id| Part::Reply { id: id.as_str() }).collect();
    for segment in segments {
        parts.push(match segment {
            Segment::Text(text) if text.is_empty() => continue,
            // QQ would run the name and the next word together.
            Segment::Text(text)
                if matches!(parts.last(), Some(Part::At { .. }))
                    && !text.starts_with(char::is_whitespace) =>
            {
                Part::Text { text: format!(" {text}").into() }
            }
            Segment::Text(text) => Part::Text { text: text.into() },
            Segment::Mention { user, .. } => Part::At { qq: user.as_str() },
            Segment::Face(id) => Part::Face { id },
            Segment::Media(media) if media.kind == MediaKind::Image => {
                Part::Image { file: file(media)? }
            }
            _ => return Err(SendError::Refused("on QQ a file must be sent alone".into())),
        });
    }
    if matches!(*parts, [] | [Part::Reply { .. }]) {
        return Err(SendError::Refused("the message is empty".into()));
    }
    Ok(parts)
}

/// Never a path or a handle, which the implementation would look up on its own host.
fn file(media: &Media) -> Result<String, SendError> {
    match &media.source {
        MediaSource::Bytes(bytes) => {
            let mut file = String::from("base64://");
            BASE64_STANDARD.encode_string(bytes, &mut file);
            Ok(file)
        }
        // As it was checked, since another parser might find another host in the original.
        MediaSource::Url(url) => http::parse_url(url)
            .map(Into::into)
            .map_err(|error| SendError::Refused(error.to_string())),
        _ => Err(SendError::Refused("an attachment must be given as bytes or a URL".into())),
    }
}

fn file_name(media: &Media) -> &str {
    media
        .name
        .rsplit(['/', '\\'])
        .next()
        .filter(|name| !matches!(*name, "" | "." | ".."))
        .unwrap_or("file")
}

fn timeout(segments: &[Segment]) -> Result<Duration, SendError> {
    let (mut attached, mut linked) = (0, 0);
    for segment in segments {
        match segment {
            Segment::Media(Media { source: MediaSource::Bytes(bytes), .. }) => {
                attached += bytes.len()
            }
            Segment::Media(_) => linked = URL_IMAGE_BYTES,
            _ => {}
        }
    }
    if attached > ATTACHMENT_BYTES {
        return Err(SendError::Refused(format!(
            "the attachments are over the limit of {} MiB",
            ATTACHMENT_BYTES >> 20
        )));
    }
    Ok(SEND_TIMEOUT + Duration::from_secs(((attached + linked) / BYTES_PER_SECOND) as u64))
}

fn classify(failure: Failure) -> SendError {
    match &failure {
        Failure::NotConnected => SendError::NotConnected,
        Failure::Busy => SendError::RateLimited { retry_after: Duration::from_secs(1) },
        // NapCat answers `Timeout: NTEvent ...` when QQ is slow to confirm, often for a message that was posted.
        Failure::Refused { reason, .. }
            if reason.to_ascii_lowercase().contains("timeout") || reason.contains("超时") =>
        {
            SendError::Unconfirmed(failure.to_string())
        }
        Failure::Refused { .. } | Failure::Invalid(_) => SendError::Refused(failure.to_string()),
        Failure::Lost | Failure::Timeout(_) | Failure::Queued => {
            SendError::Unconfirmed(failure.to_string())
        }
    }
}

/// Returns what survives QQ's handling of a message: it renames images, adds mentions to quotes, and trims spaces.
fn likeness(segments: &[Segment]) -> String {
    let mut likeness = String::new();
    for segment in segments {
        match segment {
            Segment::Text(text) => likeness.extend(text.split_whitespace()),
            Segment::Face(_) => likeness.push_str(" face "),
            Segment::Media(media) if media.kind == MediaKind::Image => likeness.push_str(" image "),
            Segment::Media(media) => likeness.extend([" file ", file_name(media)]),
            _ => {}
        }
    }
    likeness
}
