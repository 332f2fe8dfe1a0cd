//! Makes a file into what a model can take.

use std::io::ErrorKind;

use claw_media::Content;
use claw_protocol::{Media, MediaKind};

use super::{Attachments, Derived};
use crate::{context::TurnContext, failure::with_causes};

const VIDEO: &str = "it is a video, which you cannot watch";

/// What a file holds for a model.
pub(crate) enum Opened {
    /// A picture, whose [scaled](Derived::Scaled) form is now in the workspace.
    Picture,
    Document(String),
    /// The words of a recording.
    Speech(String),
}

impl Attachments {
    /// Opens the file at `path`. If it is an attachment, `media` says where to fetch it.
    pub(crate) async fn open(
        &self,
        turn: TurnContext<'_>,
        path: &str,
        media: Option<&Media>,
    ) -> Result<Opened, String> {
        let workspace = &turn.agent.workspace;
        let kind = media.map(|media| media.kind);
        if let Some(media) = media {
            if let Some(words) = &media.transcript {
                return Ok(Opened::Speech(words.clone()));
            }
            self.fetch(turn.account, turn.agent, turn.job, path, media).await?;
        }
        let size = workspace.size(path).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => "this chat has no such file, or it is too old to be kept".into(),
            _ => error.to_string(),
        })?;
        if workspace.size(Derived::Scaled.path(path)).await.is_ok() {
            return Ok(Opened::Picture);
        }

        // The result may be as large as the file.
        let _room = turn.setup.bytes_in_flight.reserve(2 * size).await;
        let bytes = workspace.read(path).await.map_err(|error| error.to_string())?;
        let content = Content::of(&bytes);
        if content == Content::Picture {
            let picture = self.reader.picture(bytes).await.map_err(|error| with_causes(&error))?;
            keep(turn, Derived::Scaled, path, picture.bytes).await?;
            return Ok(Opened::Picture);
        }
        let is_recording =
            kind == Some(MediaKind::Audio) || matches!(content, Content::Audio { .. });
        if !is_recording
            && (kind == Some(MediaKind::Video) || matches!(content, Content::Video { .. }))
        {
            return Err(VIDEO.into());
        }
        if kind == Some(MediaKind::Image) && !is_recording {
            // An expired link often gives a web page or an error in place of the picture.
            return Err("what the platform gave is no picture in a known format".into());
        }

        let text = match workspace.read(Derived::Text.path(path)).await {
            Ok(kept) => String::from_utf8_lossy(&kept).into_owned(),
            Err(_) => {
                let text = match is_recording {
                    true => super::voice::transcribe(turn, path, &bytes).await?,
                    false => self
                        .reader
                        .document(path, bytes)
                        .await
                        .map_err(|error| with_causes(&error))?,
                };
                // A text is quick to read again, and a tool may change it.
                if is_recording || content != Content::Text {
                    keep(turn, Derived::Text, path, text.clone()).await?;
                }
                text
            }
        };
        Ok(if is_recording { Opened::Speech(text) } else { Opened::Document(text) })
    }
}

async fn keep(
    turn: TurnContext<'_>,
    derived: Derived,
    path: &str,
    bytes: impl AsRef<[u8]> + Send + 'static,
) -> Result<(), String> {
    let saved = turn.agent.workspace.save(derived.path(path), turn.journal.next_id(), bytes).await;
    saved.map_err(|error| format!("what was made of it could not be saved ({error})"))
}
