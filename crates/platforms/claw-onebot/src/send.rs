//! Sends messages, and finds out from history whether an unconfirmed send arrived.

use std::time::Duration;

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{
    Chat, Draft, Media, MediaKind, MediaSource, Message, MessageId, Segment,
    adapter::{CallError, Gap, History, SendError},
    readable,
};
use claw_transport::{http, public};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    account::Account,
    connection::{ActionError, Data},
    forward::Forward,
    history::{StopReason, read_back},
    limits::{MAX_ATTACHMENT_BYTES, SEND_TIMEOUT},
    markdown::{self, Span},
    mentions,
    wire::{Frame, GENERATED_ID_PREFIX, NOTICE_ID_PREFIX, Part, Sticker, Target, qq_number},
};

/// The upload speed that the timeout assumes. NapCat allows one second for each 256 KB, and we must wait longer.
const BYTES_PER_SECOND: usize = 128 << 10;
/// The size that the timeout assumes for an image which the implementation downloads itself.
const URL_IMAGE_BYTES: usize = 8 << 20;

#[derive(Serialize)]
struct SendParams<'a> {
    #[serde(flatten)]
    target: Target,
    message: Vec<Part<'a>>,
}

#[derive(Serialize)]
struct UploadParams<'a> {
    #[serde(flatten)]
    target: Target,
    file: String,
    name: &'a str,
}

/// A draft's segments as QQ is to show them.
#[derive(Default)]
struct Rendered {
    /// The segments with every `@name` as text.
    plain: Vec<Segment>,
    /// The segments with mentions in place of names, if they name any member.
    with_mentions: Option<Vec<Segment>>,
    /// Whether they may name members, whose list could not be fetched.
    lacks_members: bool,
}

pub(crate) async fn send(
    account: &Account,
    chat: &Chat,
    draft: &Draft,
) -> Result<Option<MessageId>, SendError> {
    let target = Target::of(chat).map_err(SendError::Refused)?;
    if let Some(forward) = Forward::of(draft) {
        return receipt(forward.send(account, target).await);
    }
    let quote = draft.quote.as_ref();
    let Rendered { plain, with_mentions, .. } = render(account, chat, draft).await;
    if let Some(segments) = with_mentions {
        match post(account, target, quote, &segments).await {
            // The engine does not know of these mentions, so it could not take them out.
            Err(SendError::Refused(reason)) => {
                tracing::warn!(account = %account.id, %chat, "a message was refused, and is tried again with its names as text: {reason}");
            }
            outcome => return outcome,
        }
    }
    post(account, target, quote, &plain).await
}

async fn post(
    account: &Account,
    target: Target,
    quote: Option<&MessageId>,
    segments: &[Segment],
) -> Result<Option<MessageId>, SendError> {
    let timeout = send_timeout(segments)?;
    receipt(match segments {
        [Segment::Media(media)] if media.kind != MediaKind::Image && !media.is_voice => {
            let action = target.action("upload_group_file", "upload_private_file");
            let params = UploadParams { target, file: file_param(media)?, name: file_name(media) };
            account.calls.call_within(timeout, action, params).await
        }
        segments => {
            let action = target.action("send_group_msg", "send_private_msg");
            let params = SendParams { target, message: parts(quote, segments)? };
            account.calls.call_within(timeout, action, params).await
        }
    })
}

/// Returns the id that the response to a send gives the message.
fn receipt(outcome: Result<Data, ActionError>) -> Result<Option<MessageId>, SendError> {
    let data = outcome.map_err(to_send_error)?;
    let receipt = data.field().parse::<Frame<'_>>();
    let id = receipt.and_then(|receipt| receipt.message_id.non_empty());
    Ok(id.map(|id| MessageId::from(&*id)))
}

#[async_trait]
impl History for Account {
    async fn find_sent(
        &self,
        chat: &Chat,
        draft: &Draft,
        since: Timestamp,
    ) -> Result<Vec<MessageId>, CallError> {
        // Times in history are whole seconds.
        let at = Timestamp::from_second(since.as_second()).unwrap_or(since);
        let history = read_back(self, &Gap::new(chat.clone(), at)).await;
        let bot = self.bot.get().map(i64::to_string);
        let own: Vec<_> = history
            .messages
            .iter()
            .filter(|event| Some(event.sender.id.as_str()) == bot.as_deref())
            .filter_map(|event| event.message())
            .collect();
        let found = match Forward::of(draft) {
            Some(forward) => forward.find_among(self, &own).await?,
            None => render(self, chat, draft).await.find_among(&own)?,
        };
        // The caller may know that a match is an earlier part of the same answer. A partial list could then hide the
        // real match and get the message sent twice, so it is an error.
        match history.end {
            StopReason::Failed(error) => Err(error.into()),
            StopReason::PageLimit => Err(CallError::Failed(
                "the chat has moved on too far to look for the message".into(),
            )),
            _ if history.unreadable > 0 => {
                Err(CallError::Failed("part of the chat's history cannot be read".into()))
            }
            StopReason::Reached | StopReason::Exhausted => Ok(found),
        }
    }
}

impl Rendered {
    /// Returns the ids of those of the bot's `messages` that are this one, in either form.
    fn find_among(&self, messages: &[&Message]) -> Result<Vec<MessageId>, CallError> {
        let forms = self.with_mentions.iter().chain([&self.plain]);
        let wanted: Vec<_> = forms.map(|form| fingerprint(form, |media| media.is_voice)).collect();
        // In history, a recording that was uploaded as a file is a file like any other.
        let is_voice = |media: &Media| media.kind == MediaKind::Audio;
        let mut found = Vec::new();
        for message in messages {
            if wanted.contains(&fingerprint(&message.segments, is_voice)) {
                found.push(message.id.clone());
            }
        }
        let has_mentions = messages.iter().any(|message| message.mentions().next().is_some());
        if found.is_empty() && self.lacks_members && has_mentions {
            return Err(CallError::Failed(
                "the message may have gone with mentions, and the group's members are unknown"
                    .into(),
            ));
        }
        Ok(found)
    }
}

/// Takes the Markdown out of a draft, and finds the members whom it names. A literal draft keeps its text.
async fn render(account: &Account, chat: &Chat, draft: &Draft) -> Rendered {
    let mut rendered = Rendered::default();
    if draft.is_literal {
        for segment in &draft.segments {
            let text = substitute(account, chat, segment).await;
            rendered.plain.push(text.map_or_else(|| segment.clone(), Segment::Text));
        }
        return rendered;
    }
    let mut spans = markdown::to_plain(&draft.segments);
    for span in &mut spans {
        if let Span::Other(segment) = span
            && let Some(text) = substitute(account, chat, segment).await
        {
            *segment = Segment::Text(text);
        }
    }
    rendered.plain = markdown::join(&spans);
    if let Ok(Target::Group(group)) = Target::of(chat)
        && mentions::has_candidate(&spans)
    {
        let members = mentions::members(account, group).await;
        rendered.lacks_members = members.is_none();
        let mentioned = members.map(|members| markdown::join(&members.mention(spans)));
        rendered.with_mentions = mentioned.filter(|segments| *segments != rendered.plain);
    }
    rendered
}

/// Returns the text that takes the place of `segment`, if QQ would drop it or it must not take effect.
async fn substitute(account: &Account, chat: &Chat, segment: &Segment) -> Option<String> {
    match segment {
        Segment::Mention { user, .. }
            if !chat.is_private() && qq_number(user.as_str()).is_some() =>
        {
            None
        }
        Segment::Media(Media { source: MediaSource::Url(url), .. }) => {
            // The implementation fetches the URL from inside the operator's network, so it must be public.
            let check =
                async { public::resolve_public(&http::parse_url(url)?, &*account.resolver).await };
            let error = check.await.err()?;
            tracing::warn!(account = %account.id, %chat, "an attachment's URL goes as text: {error}");
            Some(url.clone())
        }
        Segment::Text(_) | Segment::Face(_) | Segment::Media(_) => None,
        other => Some(readable([other])),
    }
}

/// Returns the message in OneBot's array form. A quote with a generated id is left out, since QQ does not know that id.
fn parts<'a>(
    quote: Option<&'a MessageId>,
    segments: &'a [Segment],
) -> Result<Vec<Part<'a>>, SendError> {
    if let [Segment::Media(media)] = segments
        && media.is_voice
    {
        // A voice message can hold nothing else, not even a quote.
        return Ok(vec![Part::Record { file: file_param(media)? }]);
    }
    let generated = [GENERATED_ID_PREFIX, NOTICE_ID_PREFIX];
    let quote = quote.filter(|id| !generated.iter().any(|prefix| id.as_str().starts_with(prefix)));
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
            Segment::Media(media) if media.kind == MediaKind::Image => Part::Image {
                file: file_param(media)?,
                sticker: media.is_sticker.then(Sticker::default),
            },
            _ => return Err(SendError::Refused("on QQ a file must be sent alone".into())),
        });
    }
    if matches!(*parts, [] | [Part::Reply { .. }]) {
        return Err(SendError::Refused("the message is empty".into()));
    }
    Ok(parts)
}

/// Returns the `file` parameter: Base64 or a URL. It is never a path or a handle, which the implementation would look
/// up on its own host.
fn file_param(media: &Media) -> Result<String, SendError> {
    match &media.source {
        MediaSource::Bytes(bytes) => {
            let mut file = String::from("base64://");
            BASE64_STANDARD.encode_string(bytes, &mut file);
            Ok(file)
        }
        // Send the URL as it was parsed and checked. Another parser might find another host in the original.
        MediaSource::Url(url) => http::parse_url(url)
            .map(Into::into)
            .map_err(|error| SendError::Refused(error.to_string())),
        _ => Err(SendError::Refused("an attachment must be given as bytes or a URL".into())),
    }
}

fn file_name(media: &Media) -> &str {
    let base_name = media.name.rsplit(['/', '\\']).next();
    base_name.filter(|name| !matches!(*name, "" | "." | "..")).unwrap_or("file")
}

/// Returns how long the send may take, which grows with its attachments. It refuses attachments over the limit.
fn send_timeout(segments: &[Segment]) -> Result<Duration, SendError> {
    let mut attached_bytes = 0;
    let mut linked_bytes = 0;
    for segment in segments {
        match segment {
            Segment::Media(Media { source: MediaSource::Bytes(bytes), .. }) => {
                attached_bytes += bytes.len()
            }
            Segment::Media(_) => linked_bytes = URL_IMAGE_BYTES,
            _ => {}
        }
    }
    if attached_bytes > MAX_ATTACHMENT_BYTES {
        return Err(SendError::Refused(format!(
            "the attachments are over the limit of {} MiB",
            MAX_ATTACHMENT_BYTES >> 20
        )));
    }
    let upload_seconds = (attached_bytes + linked_bytes) / BYTES_PER_SECOND;
    Ok(SEND_TIMEOUT + Duration::from_secs(upload_seconds as u64))
}

fn to_send_error(error: ActionError) -> SendError {
    match &error {
        ActionError::NotConnected => SendError::NotConnected,
        ActionError::Busy => SendError::RateLimited { retry_after: Duration::from_secs(1) },
        // NapCat answers `Timeout: NTEvent ...` when QQ is slow to confirm, often for a message that was posted.
        ActionError::Refused { reason, .. }
            if reason.to_ascii_lowercase().contains("timeout") || reason.contains("超时") =>
        {
            SendError::Unconfirmed(error.to_string())
        }
        ActionError::Refused { .. } | ActionError::Encode(_) | ActionError::Invalid(_) => {
            SendError::Refused(error.to_string())
        }
        ActionError::Lost | ActionError::Timeout(_) | ActionError::Queued => {
            SendError::Unconfirmed(error.to_string())
        }
    }
}

/// Returns a text by which a sent message can be recognised in history. It leaves out what QQ changes: QQ renames
/// images and voice messages, adds mentions to quotes, and trims spaces.
fn fingerprint(segments: &[Segment], is_voice: fn(&Media) -> bool) -> String {
    let mut fingerprint = String::new();
    for segment in segments {
        match segment {
            Segment::Text(text) => fingerprint.extend(text.split_whitespace()),
            Segment::Face(_) => fingerprint.push_str(" face "),
            Segment::Media(media) if media.kind == MediaKind::Image => {
                fingerprint.push_str(" image ")
            }
            Segment::Media(media) if is_voice(media) => fingerprint.push_str(" voice "),
            Segment::Media(media) => fingerprint.extend([" file ", file_name(media)]),
            _ => {}
        }
    }
    fingerprint
}
