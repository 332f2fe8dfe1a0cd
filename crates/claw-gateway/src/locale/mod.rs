//! Shows operators the gateway's messages in their language.
//!
//! Every crate writes its messages in English, and so do the log and the store. A message is translated only where it is
//! shown, by finding the format string that made it. So a note that was stored long ago is translated too, and no error
//! type needs to know of languages. `cargo xtask locales` keeps the catalogs in step with the code.

mod template;
#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use claw_agent::Language;
use claw_protocol::adapter::Platform;

use self::template::Template;

/// The Chinese catalogs of the gateway and of the crates below it, platforms aside.
const CHINESE: [&str; 8] = [
    include_str!("../../locales/zh/api.json"),
    include_str!("../../locales/zh/config.json"),
    include_str!("../../locales/zh/doctor.json"),
    include_str!("../../locales/zh/libraries.json"),
    include_str!("../../locales/zh/notes.json"),
    include_str!("../../locales/zh/schema.json"),
    include_str!("../../locales/zh/services.json"),
    include_str!("../../locales/zh/tools.json"),
];

/// Where a message that no catalog has is taken apart, and what joins its parts again.
const JOINTS: [(&str, &str); 2] = [(": ", "："), ("; ", "；")];
/// The longest line that is translated, in bytes.
const MAX_LINE_BYTES: usize = 4096;
/// How deep one message may lie in another.
const MAX_DEPTH: usize = 12;

/// Translates finished messages. The default leaves them in English.
///
/// ```
/// use claw_gateway::{agent::Language, locale::Translator};
///
/// let translator = Translator::new(Language::Zh, &[]);
/// assert_eq!(translator.translate("no answer within 30 s"), "30 秒内没有回应");
/// assert_eq!(translator.translate("something else"), "something else");
/// ```
#[derive(Debug, Default)]
pub struct Translator {
    sentences: HashMap<String, String>,
    /// Each format string with its translation. The one that fixes the most text comes first.
    templates: Vec<(Template, Template)>,
}

impl Translator {
    /// Returns a translator for the messages of the gateway and of `platforms`.
    pub fn new(language: Language, platforms: &[Arc<dyn Platform>]) -> Self {
        if language != Language::Zh {
            return Self::default();
        }
        let of_platforms = platforms.iter().filter_map(|platform| platform.translations("zh"));
        CHINESE.into_iter().chain(of_platforms).fold(Self::default(), Self::with_catalog)
    }

    /// Adds a catalog in the form of [`Platform::translations`]. One that is not in that form is logged and left out.
    #[must_use]
    pub fn with_catalog(mut self, json: &str) -> Self {
        let entries: BTreeMap<String, String> = serde_json::from_str(json)
            .inspect_err(
                |error| tracing::error!(%error, "a catalog of translations cannot be read"),
            )
            .unwrap_or_default();
        for (english, translated) in &entries {
            self.add(english, translated);
            // Advice is written with the joint that appends it, and is also met after that joint has been split off.
            for (joint, own) in JOINTS {
                if let Some(rest) = english.strip_prefix(joint) {
                    self.add(rest, translated.trim_start_matches(own));
                }
            }
        }
        self.templates.sort_by_key(|(english, _)| Reverse(english.fixed_len()));
        self
    }

    /// Returns `text` in the language, as far as the catalogs know it. The rest stays as it is.
    pub fn translate(&self, text: &str) -> String {
        self.translate_at(text, 0)
    }

    fn add(&mut self, english: &str, translated: &str) {
        let template = Template::parse(english);
        if template.has_blanks() {
            self.templates.push((template, Template::parse(translated)));
        }
        self.sentences.insert(english.to_owned(), translated.to_owned());
    }

    fn translate_at(&self, text: &str, depth: usize) -> String {
        if let Some(translated) = self.sentences.get(text) {
            return translated.clone();
        }
        if self.sentences.is_empty() || depth > MAX_DEPTH {
            return text.to_owned();
        }
        if text.contains('\n') {
            let lines: Vec<_> =
                text.split('\n').map(|line| self.translate_at(line, depth)).collect();
            return lines.join("\n");
        }
        if text.len() > MAX_LINE_BYTES {
            return text.to_owned();
        }
        self.by_template(text, depth)
            .or_else(|| self.by_parts(text, depth))
            .unwrap_or_else(|| text.to_owned())
    }

    fn by_template(&self, text: &str, depth: usize) -> Option<String> {
        self.templates.iter().find_map(|(english, translated)| {
            let values = english.read(text)?;
            // A blank at the start would swallow all the messages before its own.
            let is_chain = |value: &str| JOINTS.iter().any(|(joint, _)| value.contains(joint));
            if english.starts_with_blank() && is_chain(values.first()?.1) {
                return None;
            }
            let mut has_unknown_words = false;
            let filled = translated.fill(|name, is_quoted| {
                let value =
                    values.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value);
                let new =
                    if is_quoted { value.to_owned() } else { self.translate_at(value, depth + 1) };
                has_unknown_words |= new == value && value.contains(' ');
                new
            });
            // One word proves little: a provider's "model not found" was not made from "model {name}".
            (english.fixed_words() > 1 || !has_unknown_words).then_some(filled)
        })
    }

    /// Translates the two sides of the first joint, as in `gateway.listen: must be IP:PORT`.
    fn by_parts(&self, text: &str, depth: usize) -> Option<String> {
        let splits = JOINTS.iter().filter_map(|joints| Some((text.split_once(joints.0)?, joints)));
        let ((head, tail), (joint, own)) = splits.min_by_key(|((head, _), _)| head.len())?;
        let new_head = self.translate_at(head, depth + 1);
        // A place such as `claw.yaml:3:` keeps its form, which editors read.
        let joint = if new_head == head { joint } else { own };
        Some(format!("{new_head}{joint}{}", self.translate_at(tail, depth + 1)))
    }
}
