//! The form of a voice message. See <https://discord.com/developers/docs/resources/message#voice-messages>.

use std::time::Duration;

use claw_adapter::opus_duration;
use claw_protocol::{Draft, Media, MediaSource, Segment};
use claw_transport::Form;
use serde_json::{Value, json};

use crate::api::Call;

/// The flag of a voice message, which has one attachment and nothing else.
const IS_VOICE_MESSAGE: u64 = 1 << 13;
const FILE_NAME: &str = "voice-message.ogg";
/// The picture of a recording's loudness, in Base64. It is level, since the real one would take a decoder.
const WAVEFORM: &str = "gICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICA";

/// A recording that Discord can play as a voice message.
pub(crate) struct Voice<'a> {
    bytes: &'a [u8],
    length: Duration,
}

impl<'a> Voice<'a> {
    /// Returns the recording of `draft`, if that is to be a voice message and is in Ogg Opus.
    pub(crate) fn of(draft: &'a Draft) -> Option<Self> {
        match draft.segments.as_slice() {
            [Segment::Media(Media { is_voice: true, source: MediaSource::Bytes(bytes), .. })] => {
                Some(Self { bytes, length: opus_duration(bytes)? })
            }
            _ => None,
        }
    }

    /// Returns the JSON body of the message.
    pub(crate) fn body(&self) -> Value {
        let seconds = self.length.as_secs_f64();
        json!({
            "flags": IS_VOICE_MESSAGE,
            "attachments": [{ "id": 0, "filename": FILE_NAME, "duration_secs": seconds, "waveform": WAVEFORM }],
            "allowed_mentions": { "parse": [], "replied_user": false },
        })
    }

    /// Adds `body` and the recording to `call`.
    ///
    /// Discord ignores the length and the waveform unless the file's part has an audio type.
    pub(crate) fn upload(&self, call: Call, body: &Value) -> Call {
        let form = Form::default().text("payload_json", &body.to_string());
        call.upload(form.typed_file("files[0]", FILE_NAME, "audio/ogg", self.bytes))
    }
}
