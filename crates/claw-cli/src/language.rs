//! The language in which commands explain things.

use std::sync::Arc;

use claw_agent::Language;
use claw_gateway::{config::process_env, locale::Translator};
use claw_protocol::adapter::Platform;

/// Returns the language of the user's locale, or else English.
pub(crate) fn of_locale() -> Language {
    let mut names = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().filter_map(process_env);
    let locale = names.find(|name| !name.is_empty());
    #[cfg(windows)]
    let locale = locale.or_else(sys_locale::get_locale);
    let is_chinese = locale.is_some_and(|name| name.starts_with("zh"));
    if is_chinese { Language::Zh } else { Language::En }
}

/// Returns a translator for the messages of the commands and of all that they use.
pub(crate) fn translator(language: Language, platforms: &[Arc<dyn Platform>]) -> Translator {
    let translator = Translator::new(language, platforms);
    match language {
        Language::Zh => translator.with_catalog(include_str!("../locales/zh.json")),
        _ => translator,
    }
}
