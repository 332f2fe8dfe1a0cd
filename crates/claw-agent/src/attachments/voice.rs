//! Turns recordings into words, and words into recordings.

use std::time::Duration;

use claw_llm::{Failure, ModelError, Recording};
use claw_media::Content;
use claw_store::Action;
use tokio::time::{Instant, sleep};

use crate::{context::TurnContext, workspace::chat_file};

/// The most characters that are spoken at once. OpenAI's API takes no more.
const MAX_SPOKEN_CHARS: usize = 4096;
/// The pause before the second and last try of a speech model that was busy or down.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A recording of the agent's words, saved among the files of its chat.
pub(crate) struct Speech {
    pub(crate) path: String,
    /// The file's name in the chat.
    pub(crate) name: String,
    /// Whether the platform plays it as a voice message.
    pub(crate) is_voice: bool,
}

impl Speech {
    /// Has the agent's speech model say `text`, in the format that the chat's platform plays. The error is for the model.
    pub(crate) async fn make(turn: TurnContext<'_>, text: &str) -> Result<Self, String> {
        let settings = &turn.agent.config.settings.media;
        let name = settings.speech_model.as_ref().ok_or("you have no voice, so write instead")?;
        if text.trim().is_empty() || text.chars().count() > MAX_SPOKEN_CHARS {
            return Err(format!("a voice message takes 1 to {MAX_SPOKEN_CHARS} characters"));
        }
        let played = turn.account.adapter.capabilities().voice_format;
        let format = played.unwrap_or_default();
        let speak = || async {
            let model = turn.setup.models.audio_model(name)?;
            model.speak(text, settings.voice.as_deref(), format).await
        };
        let bytes =
            call(turn, name, speak).await.ok_or("the speech model failed, so write instead")?;

        let extension = extension(&bytes).unwrap_or(format.extension());
        if extension != format.extension() {
            let wanted = format.extension();
            turn.warn(&format!(
                "{name} was asked for {wanted} and gave {extension}, which is sent as a file"
            ));
        }
        let name = format!("voice.{extension}");
        let id = turn.journal.next_id();
        let path = chat_file(turn.address(), &id.to_string(), &name);
        turn.agent.workspace.save(&path, id, bytes).await.map_err(|error| error.to_string())?;
        Ok(Self { path, name, is_voice: played.is_some() && extension == format.extension() })
    }
}

/// Returns the words of the recording that is saved at `path`.
pub(super) async fn transcribe(
    turn: TurnContext<'_>,
    path: &str,
    bytes: &[u8],
) -> Result<String, String> {
    let Some(name) = &turn.agent.config.settings.media.transcribe_model else {
        return Err(
            "it is a recording, and you cannot hear it (media.transcribe_model is not set)".into(),
        );
    };
    let named =
        path.rsplit_once('.').map(|(_, ending)| ending).filter(|ending| !ending.contains('/'));
    let recording = Recording::new(bytes, extension(bytes).or(named).unwrap_or("mp3"));
    let transcribe = || async { turn.setup.models.audio_model(name)?.transcribe(recording).await };
    match call(turn, name, transcribe).await {
        Some(words) if words.trim().is_empty() => Err("no words were heard in it".into()),
        Some(words) => Ok(words),
        None => Err("it is a recording, and turning it into words failed".into()),
    }
}

/// Calls the speech model `name`, and records each try. A provider's error is for the operator alone.
async fn call<T, F>(turn: TurnContext<'_>, name: &str, attempt: impl Fn() -> F) -> Option<T>
where
    F: Future<Output = Result<T, ModelError>>,
{
    for is_last in [false, true] {
        let began = Instant::now();
        let result = attempt().await;
        let model = name.to_owned();
        let ms = began.elapsed().as_millis() as u64;
        let error = match result {
            Ok(value) => {
                turn.record(Action::Model {
                    model,
                    ms,
                    input_tokens: None,
                    cached_tokens: None,
                    output_tokens: None,
                });
                return Some(value);
            }
            Err(error) => error,
        };
        let may_pass = matches!(error.kind, Failure::RateLimited | Failure::Unavailable);
        let error = turn.setup.masker.mask(&error.to_string()).into_owned();
        tracing::warn!(model, "a speech model failed: {error}");
        turn.record(Action::ModelFailed { model, ms, error });
        if is_last || !may_pass {
            break;
        }
        sleep(RETRY_PAUSE).await;
    }
    None
}

fn extension(bytes: &[u8]) -> Option<&'static str> {
    match Content::of(bytes) {
        Content::Audio { extension, .. } | Content::Video { extension, .. } => Some(extension),
        _ => None,
    }
}
