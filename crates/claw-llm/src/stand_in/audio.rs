//! Speech that needs no model: a recording is the signature of its format, and then its words.

use axum::{
    body::Bytes,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse as _, Response},
};
use claw_protocol::AudioFormat;
use serde_json::{Value, json};

use super::KEY;

/// The most characters that are spoken at once.
const MAX_INPUT_CHARS: usize = 4096;

/// Returns a stand-in's recording of `text`.
pub fn speech(text: &str, format: AudioFormat) -> Vec<u8> {
    let signature: &[u8] = match format {
        AudioFormat::Opus => b"OggS\0",
        AudioFormat::Wav => b"RIFF\0\0\0\0WAVE\0",
        _ => b"ID3\0",
    };
    [signature, text.as_bytes()].concat()
}

pub(super) async fn speak(headers: HeaderMap, body: Bytes) -> Response {
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let format = match request["response_format"].as_str() {
        Some("mp3") | None => Some(AudioFormat::Mp3),
        Some("opus") => Some(AudioFormat::Opus),
        Some("wav") => Some(AudioFormat::Wav),
        Some(_) => None,
    };
    let is_speakable = |text: &&str| (1..=MAX_INPUT_CHARS).contains(&text.chars().count());
    let is_whole = request["model"].is_string() && request["voice"].is_string();
    let text = request["input"].as_str().filter(is_speakable).filter(|_| is_whole);
    let answer = text.zip(format).map(|(text, format)| speech(text, format));
    respond(&headers, answer.ok_or("`model`, `voice`, `input` or `response_format` is wrong"))
}

pub(super) async fn transcribe(headers: HeaderMap, body: Bytes) -> Response {
    let text = words_in_form(&headers, body).await;
    // Whisper starts with a space, and ends each segment with a line break.
    let answer = text.map(|text| json!({ "text": format!(" {text}\n") }).to_string().into_bytes());
    respond(&headers, answer.ok_or("`model` is missing, or `file` is not what its name says"))
}

async fn words_in_form(headers: &HeaderMap, body: Bytes) -> Option<String> {
    let types: Vec<_> = headers.get_all("content-type").iter().collect();
    let [content_type] = types[..] else { return None };
    let boundary = multer::parse_boundary(content_type.to_str().ok()?).ok()?;
    let chunks = futures::stream::iter([Ok::<_, std::io::Error>(body)]);
    let mut form = multer::Multipart::new(chunks, boundary);
    let mut has_model = false;
    let mut words = None;
    while let Some(field) = form.next_field().await.ok()? {
        has_model |= field.name() == Some("model");
        if field.name() == Some("file") {
            let (_, extension) = field.file_name()?.rsplit_once('.')?;
            let formats = [AudioFormat::Mp3, AudioFormat::Opus, AudioFormat::Wav];
            let format = formats.into_iter().find(|format| format.extension() == extension)?;
            let bytes = field.bytes().await.ok()?;
            words = match bytes.strip_prefix(&speech("", format)[..]) {
                Some(words) => String::from_utf8(words.into()).ok(),
                // A real WAV file is taken, and found to be silent.
                None => {
                    (format == AudioFormat::Wav && bytes.starts_with(b"RIFF")).then(String::new)
                }
            };
        }
    }
    words.filter(|_| has_model)
}

pub(super) fn respond(headers: &HeaderMap, answer: Result<Vec<u8>, &str>) -> Response {
    let has_key = headers.get("authorization").is_some_and(|key| *key == format!("Bearer {KEY}"));
    let (status, message) = match answer {
        _ if !has_key => (StatusCode::UNAUTHORIZED, "the key is wrong"),
        Ok(bytes) => return bytes.into_response(),
        Err(message) => (StatusCode::BAD_REQUEST, message),
    };
    (status, json!({ "error": { "message": message } }).to_string()).into_response()
}
