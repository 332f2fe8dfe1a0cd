//! The paths of attachments: `received/CHAT/REQUEST-INDEX-NAME`.

use claw_protocol::{Address, Media, Message, Segment};
use claw_store::{Id, Job};

use crate::workspace::{chat_file, chat_folder};

/// What is made of a file, and kept beside it. It is pruned and erased with the chat's other files.
#[derive(Clone, Copy)]
pub(crate) enum Derived {
    /// A picture as a model is shown it.
    Scaled,
    /// What the vision model has said of a picture.
    Description,
    /// A document's text, or a recording's words.
    Text,
}

impl Derived {
    /// Returns where this is kept for the file at `path`. No attachment's name begins with a dot.
    pub(crate) fn path(self, path: &str) -> String {
        let ending = match self {
            Self::Scaled => "scaled",
            Self::Description => "description",
            Self::Text => "text",
        };
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        format!("{folder}/.{name}.{ending}")
    }
}

pub(crate) fn media_in(segments: &[Segment]) -> impl Iterator<Item = &Media> {
    segments.iter().filter_map(|segment| match segment {
        Segment::Media(media) => Some(media),
        _ => None,
    })
}

/// Returns the attachments of the job's `message` with their paths, and then those of the message that it quotes.
pub(crate) fn all_of<'a>(
    job: &'a Job,
    message: &'a Message,
) -> impl Iterator<Item = (String, &'a Media)> {
    let quoted = message.quote.iter().flat_map(|quote| media_in(&quote.segments));
    let all = media_in(&message.segments).chain(quoted);
    all.enumerate().map(|(index, media)| (path_of(job, index, media), media))
}

/// Returns the path of `media`, which has this `index` in [`all_of`].
pub(crate) fn path_of(job: &Job, index: usize, media: &Media) -> String {
    let name = if media.name.is_empty() { media.kind.as_str() } else { &media.name };
    chat_file(&job.event.address, &format!("{}-{index}", job.id), name)
}

/// Returns whether `path` names a file of the chat at `address`.
pub(crate) fn is_in_chat(path: &str, address: &Address) -> bool {
    named_in(path, address).next() == Some(path)
}

/// Returns each path in `text` that names a file of the chat at `address`.
pub(crate) fn named_in<'a>(text: &'a str, address: &Address) -> impl Iterator<Item = &'a str> {
    let folder = chat_folder(address) + "/";
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_');
    let found: Vec<_> = text.match_indices(&folder).map(|(start, _)| start).collect();
    found.into_iter().filter_map(move |start| {
        let (_, rest) = text.split_at(start + folder.len());
        let name = rest.split(|c| !is_in_name(c)).next()?;
        let is_attachment = name.starts_with(char::is_alphanumeric);
        text.get(start..start + folder.len() + name.len()).filter(|_| is_attachment)
    })
}

/// Returns the request whose message may have the attachment at `path`.
pub(super) fn request_of(path: &str) -> Option<Id> {
    let (_, name) = path.rsplit_once('/')?;
    name.split('-').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_in_the_chats_own_folder_is_the_chats() {
        let address = "qq:default:group:1".parse().unwrap();
        assert!(is_in_chat("received/qq.default.group.1/a-0-报告_2.pdf", &address));
        for path in [
            "received/qq.default.group.12/a-0-b",
            "received/qq.default.group.1/../qq.default.group.2/a-0-b",
            "received/qq.default.group.1/a/../../b",
            "received/qq.default.group.1/.a-0-b.text",
            "received/qq.default.group.1/",
            "../received/qq.default.group.1/a-0-b",
        ] {
            assert!(!is_in_chat(path, &address), "{path}");
        }
    }
}
