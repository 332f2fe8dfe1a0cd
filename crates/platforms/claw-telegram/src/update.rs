//! Turning updates into events.

use claw_protocol::{
    Address, Chat, Emoji, Event, Media, MediaKind, MediaSource, Message, Payload, Quote, Reaction,
    Segment, Sender, adapter::BadInput,
};
use jiff::Timestamp;

use crate::{account::Account, chats::Target, entities, reaction, wire};

/// Why an update gives no event.
pub(crate) type Unusable = (BadInput, &'static str);

/// Reads the updates of one bot.
pub(crate) struct Reader<'a> {
    pub account: &'a Account,
    pub me: wire::Me,
}

impl Reader<'_> {
    /// Appends the events of `update` to `events`. A notice about a chat has none.
    pub(crate) fn read(
        &self,
        update: wire::Update,
        events: &mut Vec<Event>,
    ) -> Result<(), Unusable> {
        if let Some(message) = update.message {
            events.extend(self.message(*message)?);
        } else if let Some(change) = update.message_reaction {
            self.reactions(update.update_id, *change, events)?;
        } else if let Some(press) = update.callback_query {
            events.push(self.press(*press)?);
        } else {
            return Err((BadInput::Unknown, "an update of a kind that was not asked for"));
        }
        Ok(())
    }

    fn message(&self, mut wire: wire::Message) -> Result<Option<Event>, Unusable> {
        let (here, chats) = (wire.chat.id, &self.account.chats);
        let to = wire.migrate_to_chat_id.map(|supergroup| (here, supergroup));
        if let Some((group, supergroup)) =
            to.or(wire.migrate_from_chat_id.map(|group| (group, here)))
        {
            chats.migrate(group, supergroup);
            return Ok(None);
        }
        if wire.notice.is_some() || wire.forum_topic_created.is_some() {
            return Ok(None);
        }
        let (chat, target) = chats.known_as(&wire.chat, wire.topic());
        let (sender, at) = (sender(wire.sender_chat.take(), wire.from.take())?, time(wire.date)?);
        // In a topic, a message that replies to nothing is given the topic's opening notice as its parent.
        let parent =
            wire.reply_to_message.take().filter(|parent| parent.forum_topic_created.is_none());
        let quote = parent.map(|parent| self.quote(target, *parent, wire.quote.take()));
        let mut message = self.content(target, wire);
        if message.segments.is_empty() {
            return Err((BadInput::Unknown, "a message with content of an unknown kind"));
        }
        message.quote = quote;
        Ok(Some(self.event(chat, sender, at, message)))
    }

    fn quote(
        &self,
        target: Target,
        mut parent: wire::Message,
        excerpt: Option<wire::Excerpt>,
    ) -> Quote {
        let mut quote = Quote::new(target.message_id(parent.id));
        quote.sender = sender(parent.sender_chat.take(), parent.from.take()).ok();
        quote.segments = match excerpt {
            Some(excerpt) => vec![Segment::Text(excerpt.text)],
            None => self.content(target, parent).segments,
        };
        quote
    }

    fn content(&self, target: Target, wire: wire::Message) -> Message {
        let mut message = Message::new(target.message_id(wire.id), Vec::new());
        entities::read(wire.text, wire.entities, &self.me, &mut message);
        let segments = &mut message.segments;
        let mut attach = |kind, file: wire::File| {
            let mut media = Media::new(
                kind,
                file.file_name.unwrap_or_default(),
                MediaSource::Handle(file.file_id),
            );
            media.size = file.file_size;
            segments.push(Segment::Media(media));
        };
        if let Some(photo) = wire.photo.into_iter().max_by_key(|size| size.width) {
            attach(MediaKind::Image, photo);
        } else if let Some(file) = wire.document {
            let is_image = matches!(
                file.mime_type.as_deref(),
                Some("image/jpeg" | "image/png" | "image/webp")
            );
            attach(if is_image { MediaKind::Image } else { MediaKind::File }, *file);
        } else if let Some(file) = wire.audio {
            attach(MediaKind::Audio, *file);
        } else if let Some(file) = wire.video {
            attach(MediaKind::Video, *file);
        }
        let other = |kind: &str, summary| Segment::Other { kind: kind.into(), summary };
        segments.extend(wire.sticker.map(|it| other("sticker", it.emoji.unwrap_or_default())));
        segments.extend(
            wire.location.map(|it| other("location", format!("{}, {}", it.latitude, it.longitude))),
        );
        segments.extend(
            wire.contact
                .map(|it| other("contact", format!("{} {}", it.first_name, it.phone_number))),
        );
        segments.extend(wire.poll.map(|it| other("poll", it.question)));
        message
    }

    fn reactions(
        &self,
        update: i64,
        change: wire::ReactionChange,
        events: &mut Vec<Event>,
    ) -> Result<(), Unusable> {
        let (chat, target) = self.account.chats.known_as(&change.chat, None);
        let (sender, at) = (sender(change.actor_chat, change.user)?, time(change.date)?);
        // Each list is all that this person has on the message.
        let (old, new) = (&change.old_reaction, &change.new_reaction);
        for (these, others, removed) in [(old, new, true), (new, old, false)] {
            for emoji in
                these.iter().filter(|it| !others.contains(it)).filter_map(|it| it.emoji.as_deref())
            {
                let mut reaction =
                    Reaction::new(target.message_id(change.message_id), Emoji::from(emoji));
                reaction.stands_for = reaction::meaning(&reaction.emoji);
                reaction.removed = removed;
                let mut event = self.event(chat.clone(), sender.clone(), at, reaction);
                event.key = format!("{update}:{emoji}");
                events.push(event);
            }
        }
        Ok(())
    }

    fn press(&self, press: wire::Press) -> Result<Event, Unusable> {
        let (message, data) = press
            .message
            .zip(press.data)
            .ok_or((BadInput::Unknown, "a press of an unknown button"))?;
        let (chat, target) = self.account.chats.known_as(&message.chat, message.topic());
        let reaction = Reaction::new(target.message_id(message.id), data.as_str());
        // A press has no time of its own.
        let mut event =
            self.event(chat, sender(None, Some(press.from))?, Timestamp::now(), reaction);
        event.key = press.id;
        Ok(event)
    }

    fn event(
        &self,
        chat: Chat,
        sender: Sender,
        at: Timestamp,
        payload: impl Into<Payload>,
    ) -> Event {
        Event::new(Address { account: self.account.id.clone(), chat }, sender, at, payload)
    }
}

/// Someone who writes as a chat is that chat: the user beside it is a placeholder that many people share.
fn sender(chat: Option<wire::Chat>, user: Option<wire::User>) -> Result<Sender, Unusable> {
    if let Some(chat) = chat {
        return Ok(Sender::new(chat.id.to_string(), chat.title.unwrap_or_default()));
    }
    let user = user.ok_or((BadInput::Malformed, "an update without a sender"))?;
    let mut sender = Sender::new(user.id.to_string(), user.first_name);
    if let Some(last_name) = user.last_name {
        sender.name.extend([" ", &last_name]);
    }
    sender.is_bot = user.is_bot;
    Ok(sender)
}

fn time(seconds: i64) -> Result<Timestamp, Unusable> {
    Timestamp::from_second(seconds)
        .map_err(|_| (BadInput::Malformed, "an update with an impossible date"))
}
