//! Makes one event of a file that is posted to a group.
//!
//! An implementation reports such a file as a message, as a `group_upload` notice, or as both in either order. The
//! message is preferred, since it has an id and is in the chat's history. So a notice waits a moment for it.

use std::collections::VecDeque;

use claw_protocol::{Chat, Event, Media, MediaKind, Segment, UserId};
use tokio::time::Instant;

use crate::limits::{MAX_UPLOADS, UPLOAD_MEMORY, UPLOAD_WAIT};

/// The recent reports of files that have come in only one of the two forms, oldest first.
#[derive(Default)]
pub(crate) struct Uploads(VecDeque<Report>);

/// How a file was reported.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Form {
    Message,
    Notice,
}

struct Report {
    file: File,
    form: Form,
    at: Instant,
    /// The event of a notice that still waits for its message.
    waiting: Option<Event>,
}

/// What the two reports of a file have in common. They give it different ids.
#[derive(Eq, PartialEq)]
struct File {
    chat: Chat,
    sender: UserId,
    name: String,
}

impl Uploads {
    /// Takes any message, or the event of a notice, and passes what is to be stored now to `store`.
    pub(crate) fn add(
        &mut self,
        event: Event,
        form: Form,
        now: Instant,
        mut store: impl FnMut(Event),
    ) {
        let Some(file) = File::of(&event) else { return store(event) };
        self.0.retain(|report| report.waiting.is_some() || now - report.at < UPLOAD_MEMORY);
        let other = self.0.iter().position(|report| report.file == file && report.form != form);
        if let Some(other) = other.and_then(|index| self.0.remove(index)) {
            if other.waiting.is_some() {
                store(event);
            }
            return;
        }
        if self.0.len() >= MAX_UPLOADS
            && let Some(oldest) = self.0.pop_front().and_then(|report| report.waiting)
        {
            store(oldest);
        }
        let mut report = Report { file, form, at: now, waiting: None };
        match form {
            Form::Message => store(event),
            Form::Notice => report.waiting = Some(event),
        }
        self.0.push_back(report);
    }

    /// Returns when the oldest notice has waited long enough.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let oldest = self.0.iter().find(|report| report.waiting.is_some())?;
        Some(oldest.at + UPLOAD_WAIT)
    }

    /// Ends the wait of the oldest notice, and returns its event.
    pub(crate) fn release(&mut self) -> Option<Event> {
        self.0.iter_mut().find_map(|report| report.waiting.take())
    }
}

impl File {
    /// Returns the file of a group message. QQ posts a file alone.
    fn of(event: &Event) -> Option<Self> {
        let chat = &event.address.chat;
        match event.message()?.segments.as_slice() {
            [Segment::Media(Media { kind: MediaKind::File, name, .. })] if !chat.is_private() => {
                Some(Self {
                    chat: chat.clone(),
                    sender: event.sender.id.clone(),
                    name: name.clone(),
                })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use claw_protocol::{AccountId, Address, MediaSource, Message, Sender};
    use jiff::Timestamp;

    use super::*;

    /// Reports one file at each of these seconds, and returns the positions of the reports that are stored.
    fn stored(reports: &[(Form, u64)]) -> Vec<usize> {
        let start = Instant::now();
        let mut uploads = Uploads::default();
        let mut stored = Vec::new();
        for (index, &(form, second)) in reports.iter().enumerate() {
            let now = start + std::time::Duration::from_secs(second);
            while uploads.deadline().is_some_and(|deadline| deadline <= now) {
                stored.extend(uploads.release());
            }
            let file = Media::new(MediaKind::File, "a.txt", MediaSource::Handle("h".into()));
            let message = Message::new(index.to_string(), vec![Segment::Media(file)]);
            let address =
                Address { account: AccountId::new("onebot", "a"), chat: Chat::group("1") };
            let event = Event::new(address, Sender::new("2", ""), Timestamp::UNIX_EPOCH, message);
            uploads.add(event, form, now, |event| stored.push(event));
            assert!(uploads.0.len() <= MAX_UPLOADS);
        }
        stored.extend(std::iter::from_fn(|| uploads.release()));
        stored.iter().map(|event| event.message_id().as_str().parse().unwrap()).collect()
    }

    #[test]
    fn each_file_is_stored_once_and_as_its_message_if_that_comes_in_time() {
        use Form::{Message, Notice};
        assert_eq!(stored(&[(Notice, 0)]), [0]);
        assert_eq!(stored(&[(Notice, 0), (Message, 1)]), [1]);
        assert_eq!(stored(&[(Message, 0), (Notice, 1)]), [0]);
        assert_eq!(stored(&[(Notice, 0), (Message, 10)]), [0]);
        assert_eq!(stored(&[(Message, 0), (Notice, 60)]), [0, 1]);
        assert_eq!(stored(&[(Notice, 0), (Message, 0), (Notice, 1), (Message, 1)]), [1, 3]);
        assert_eq!(stored(&[(Notice, 0); MAX_UPLOADS + 1]), Vec::from_iter(0..=MAX_UPLOADS));
    }
}
