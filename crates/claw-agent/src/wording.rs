//! How a person's message is written for a model: who sent it, and its content as words.

use std::collections::{BTreeSet, HashMap};

use claw_protocol::{Media, Message, NoticeKind, Quote, Segment, Sender, UserId, readable};
use claw_store::Job;
use futures::future::join_all;

use crate::{attachments, context::TurnContext, names::Names, text::quoted};

/// The most bytes that are shown of a name or an id, of a line of other talk, and of a quoted message.
pub(crate) const NAME_BYTES: usize = 80;
pub(crate) const LINE_BYTES: usize = 1000;
const QUOTE_BYTES: usize = 4000;
/// The most people whose names are asked for at once. Others go by their ids.
const MAX_LOOKUPS: usize = 20;

/// Writes the messages of one chat.
pub(crate) struct Wording<'a> {
    turn: TurnContext<'a>,
    bot: Option<UserId>,
    /// The names of those whom the messages leave without one.
    names: HashMap<UserId, String>,
}

impl<'a> Wording<'a> {
    /// Looks up the names that the messages of `jobs` lack.
    pub(crate) async fn new(turn: TurnContext<'a>, names: &Names, jobs: &[Job]) -> Self {
        let bot = turn.bot();
        let mut unnamed: BTreeSet<&UserId> = jobs.iter().flat_map(unnamed_people).collect();
        unnamed.retain(|user| Some(*user) != bot.as_ref());
        let mut lookups = Vec::new();
        for user in unnamed.into_iter().take(MAX_LOOKUPS) {
            lookups.push(async move { Some((user.clone(), names.of_member(turn, user).await?)) });
        }
        Self { turn, bot, names: join_all(lookups).await.into_iter().flatten().collect() }
    }

    /// Returns a sender's name and id, and whether they are an admin.
    pub(crate) fn sender(&self, sender: &Sender) -> String {
        if self.bot.as_ref() == Some(&sender.id) {
            return "you".into();
        }
        let role = if self.turn.account.policy.is_admin(&sender.id) { ", an admin" } else { "" };
        format!("{} ({}{role})", quoted(self.name(sender), NAME_BYTES), sender.id)
    }

    /// Returns what a sender is called in memory.
    pub(crate) fn speaker<'s>(&'s self, sender: &'s Sender) -> &'s str {
        Some(self.name(sender)).filter(|name| !name.is_empty()).unwrap_or(sender.id.as_str())
    }

    /// Returns the name by which a sender is known, which may be empty.
    fn name<'s>(&'s self, sender: &'s Sender) -> &'s str {
        self.names.get(&sender.id).filter(|_| sender.name.is_empty()).unwrap_or(&sender.name)
    }

    /// Returns the content of the job's message, with the path of each attachment.
    pub(crate) fn words(&self, job: &Job) -> String {
        let segments = job.event.message().map_or(&[][..], |message| &message.segments);
        self.write(segments, Some((job, 0)))
    }

    /// Returns the content of `message` for memory, where a path would only be noise.
    pub(crate) fn words_without_paths(&self, message: &Message) -> String {
        self.write(&message.segments, None)
    }

    /// Returns the line for a message that is not the one to be answered. `label` says why it is shown.
    pub(crate) fn line(&self, label: &str, job: &Job) -> String {
        let event = &job.event;
        let id = quoted(event.message_id().as_str(), NAME_BYTES);
        let quote = event.message().and_then(|message| message.quote.as_ref());
        let reply =
            quote.map(|quote| format!(", in reply to {}", quoted(quote.id.as_str(), NAME_BYTES)));
        let words = quoted(&self.words(job), LINE_BYTES);
        let sender = self.sender(&event.sender);
        format!("[{label}, id {id}{}] {sender}: {words}\n", reply.unwrap_or_default())
    }

    /// Returns the line for the message that the job's message replies to, if there is one.
    pub(crate) fn quote_line(&self, job: &Job) -> Option<String> {
        let message = job.event.message()?;
        let Quote { id, sender, segments, .. } = message.quote.as_ref()?;
        if segments.is_empty() {
            return Some("[quoted: a message that could not be fetched]\n".into());
        }
        let id = quoted(id.as_str(), NAME_BYTES);
        let sender = sender.as_ref().map_or_else(|| "someone".into(), |sender| self.sender(sender));
        let own_attachments = attachments::media_in(&message.segments).count();
        let words = quoted(&self.write(segments, Some((job, own_attachments))), QUOTE_BYTES);
        Some(format!("[quoted from this chat, id {id}] {sender}: {words}\n"))
    }

    /// Returns the line for the job's notice, if it has one that the agent can be told of.
    pub(crate) fn notice_line(&self, job: &Job) -> Option<String> {
        let event = &job.event;
        let notice = event.notice()?;
        let what = match notice.kind {
            NoticeKind::Poke => "poked you",
            NoticeKind::Join => "has joined this group",
            _ => return None,
        };
        let time = self.turn.agent.zone().to_datetime(event.at).strftime("%Y-%m-%d %a %H:%M");
        let words = match notice.text.as_str() {
            "" => String::new(),
            text => format!(": {}", quoted(text, LINE_BYTES)),
        };
        Some(format!(
            "[{}, {time}] {} {what}{words}",
            notice.kind.as_str(),
            self.sender(&event.sender)
        ))
    }

    /// `paths` has the job of the attachments in `segments`, and the index of the first of them in that job.
    fn write(&self, segments: &[Segment], mut paths: Option<(&Job, usize)>) -> String {
        let mut shown = Vec::with_capacity(segments.len());
        for segment in segments {
            shown.push(match (segment, &mut paths) {
                (Segment::Mention { user, .. }, _) if self.bot.as_ref() == Some(user) => {
                    Segment::text("@you")
                }
                (Segment::Mention { user, name: None }, _) => {
                    Segment::Mention { user: user.clone(), name: self.names.get(user).cloned() }
                }
                (Segment::Media(media), Some((job, index))) => {
                    let path = attachments::path_of(job, *index, media);
                    *index += 1;
                    Segment::Text(attachment(media, &path))
                }
                (segment, _) => segment.clone(),
            });
        }
        readable(&shown)
    }
}

fn attachment(media: &Media, path: &str) -> String {
    match &media.transcript {
        Some(words) => format!("[voice: {path}] {words}"),
        None => format!("[{}: {path}]", media.kind.as_str()),
    }
}

/// Returns the senders and the mentioned people whom the job's message and its quote leave without a name.
fn unnamed_people(job: &Job) -> Vec<&UserId> {
    let message = job.event.message();
    let quote = message.and_then(|message| message.quote.as_ref());
    let senders =
        [&job.event.sender].into_iter().chain(quote.and_then(|quote| quote.sender.as_ref()));
    let mut people: Vec<_> =
        senders.filter(|sender| sender.name.is_empty()).map(|sender| &sender.id).collect();
    let own = message.into_iter().flat_map(|message| &message.segments);
    for segment in own.chain(quote.into_iter().flat_map(|quote| &quote.segments)) {
        if let Segment::Mention { user, name: None } = segment {
            people.push(user);
        }
    }
    people
}
