//! Translates the gateway's own messages in an answer, for a caller that asks for it.

use axum::{
    extract::{Request, State},
    http::HeaderMap,
    middleware::Next,
    response::Response,
};
use claw_agent::Language;
use serde_json::Value;

use super::{AppState, error::edit_json};
use crate::locale::Translator;

/// `Accept-Language` would not do: a browser sends it by itself, and programs match on the English.
const HEADER: &str = "claw-language";

/// The fields that hold the gateway's own words, and never those of a person or a model.
const OWN_FIELDS: [&str; 15] = [
    "description",
    "detail",
    "error",
    "first_steps",
    "hint",
    "later_steps",
    "message",
    "notes",
    "problems",
    "reason",
    "reload_error",
    "remedy",
    "rule",
    "store_error",
    "title",
];

pub(super) fn of(headers: &HeaderMap) -> Language {
    let is_chinese = headers.get(HEADER).is_some_and(|language| language == "zh");
    if is_chinese { Language::Zh } else { Language::En }
}

pub(super) async fn translate(State(shared): AppState, request: Request, next: Next) -> Response {
    let language = of(request.headers());
    let response = next.run(request).await;
    if language == Language::En {
        return response;
    }
    let platforms = &shared.wiring.extensions.platforms;
    let translator = shared.chinese.get_or_init(|| Translator::new(language, platforms));
    edit_json(response, |body| visit(body, translator)).await
}

/// Looks for the gateway's own fields in `value`.
fn visit(value: &mut Value, translator: &Translator) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, translator)),
        Value::Object(fields) => {
            let is_note = fields.get("step").is_some_and(|step| step == "note");
            for (key, field) in fields {
                match key.as_str() {
                    // These are shown exactly as a model wrote them, or was given them.
                    "arguments" | "requests" => {}
                    "text" if is_note => translate_texts(field, translator),
                    "memory_errors" => {
                        let errors =
                            field.as_object_mut().into_iter().flat_map(|it| it.values_mut());
                        errors.for_each(|error| translate_texts(error, translator));
                    }
                    key if OWN_FIELDS.contains(&key) => translate_texts(field, translator),
                    _ => visit(field, translator),
                }
            }
        }
        _ => {}
    }
}

fn translate_texts(value: &mut Value, translator: &Translator) {
    match value {
        Value::String(text) => *text = translator.translate(text),
        Value::Array(items) => items.iter_mut().for_each(|item| translate_texts(item, translator)),
        _ => visit(value, translator),
    }
}
