//! Logs to standard error: one write a line, without secrets or raw control characters.

use std::{
    collections::VecDeque,
    fmt::{self, Write as _},
    io::{self, IsTerminal as _, Write as _},
    sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard},
};

use claw_protocol::{Masker, Secret};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Metadata,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};
use tracing_subscriber::{
    Layer, Registry,
    layer::{Context, SubscriberExt as _},
};

use crate::{config::Config, lock};

/// How many secrets of earlier configs stay masked. Past it the oldest are forgotten.
const MAX_RETIRED_SECRETS: usize = 256;

/// How many lines are kept for the console, and how many bytes of each.
const KEPT_LINES: usize = 500;
const KEPT_BYTES: usize = 2000;

/// Changes the running logger.
#[derive(Clone, Debug)]
pub struct LogHandle(Arc<RwLock<State>>, Arc<Mutex<VecDeque<Line>>>);

/// A line that has been logged.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Line {
    number: u64,
    level: &'static str,
    text: Box<str>,
}

/// How much is logged.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogLevel {
    /// Only failures.
    Error,
    /// Also what may need attention.
    Warn,
    /// Also what happens in normal work.
    #[default]
    Info,
    /// Also details, of claw's own code only.
    Debug,
    /// Everything, of claw's own code only.
    Trace,
}

/// How a log line is written.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogFormat {
    /// Time, level, message, then `key=value` pairs.
    #[default]
    Text,
    /// One flat JSON object.
    Json,
}

/// Installs the process's logger. Nothing is masked before the first [`LogHandle::apply`].
pub fn init(level: LogLevel, format: LogFormat) -> LogHandle {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    // There is nowhere left to report a failure to write to standard error.
    let write = |line: &str| drop(io::stderr().write_all(line.as_bytes()));
    let handle = LogHandle::new(level, format);
    let logger = Logger { handle: handle.clone(), colour, write };
    if tracing::subscriber::set_global_default(Registry::default().with(logger)).is_err() {
        tracing::warn!("another logger is installed, so claw cannot mask secrets in the log");
    }
    handle
}

impl LogHandle {
    /// Takes on the level, format and secrets of `config`.
    ///
    /// Earlier secrets stay masked, since work that began under the old config may still report them.
    pub fn apply(&self, config: &Config) {
        self.set(config.gateway.log_level, config.gateway.log_format, &config.secrets);
    }

    /// Returns the kept lines that follow the one with this number, and the newest one's number.
    pub(crate) fn lines_after(&self, number: u64) -> (Vec<Line>, u64) {
        let lines = lock(&self.1);
        let newest = lines.back().map_or(0, |line| line.number);
        // A greater number is of an earlier process.
        let wanted = lines.iter().filter(|line| line.number > number || number > newest);
        (wanted.cloned().collect(), newest)
    }

    fn keep(&self, level: Level, text: &str) {
        let text = match text.len() {
            ..=KEPT_BYTES => text.to_owned(),
            _ => format!(
                "{}…",
                text.split_at(text.floor_char_boundary(KEPT_BYTES - '…'.len_utf8())).0
            ),
        };
        let mut lines = lock(&self.1);
        let number = lines.back().map_or(1, |line| line.number + 1);
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(Line { number, level: level.as_str(), text: text.into() });
    }

    fn new(level: LogLevel, format: LogFormat) -> Self {
        Self(Arc::new(RwLock::new(State { level, format, ..State::default() })), Arc::default())
    }

    fn set(&self, level: LogLevel, format: LogFormat, current: &[Secret]) {
        let mut state = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let retired = state.secrets.iter().filter(|secret| !current.contains(secret));
        let secrets: Vec<_> =
            current.iter().chain(retired.take(MAX_RETIRED_SECRETS)).cloned().collect();
        *state = State { level, format, masker: Masker::new(secrets.clone()), secrets };
        drop(state);
        tracing::callsite::rebuild_interest_cache();
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<LogLevel> for Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Error => Self::ERROR,
            LogLevel::Warn => Self::WARN,
            LogLevel::Info => Self::INFO,
            LogLevel::Debug => Self::DEBUG,
            LogLevel::Trace => Self::TRACE,
        }
    }
}

#[derive(Debug, Default)]
struct State {
    level: LogLevel,
    format: LogFormat,
    /// Newest first.
    secrets: Vec<Secret>,
    masker: Masker,
}

/// Not `tracing_subscriber::fmt`, because a secret must be masked before escaping changes how it is spelt.
struct Logger<W> {
    handle: LogHandle,
    colour: bool,
    write: W,
}

/// The fields of a span or an event, in order. A later value replaces an earlier one of the same name.
#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl<W: Fn(&str) + 'static> Layer<Registry> for Logger<W> {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, Registry>) -> bool {
        let level = Level::from(self.handle.state().level);
        let limit = if metadata.target().starts_with("rmcp") {
            // It narrates every session at `info`, without saying which server's.
            level.min(Level::WARN)
        } else if metadata.target().starts_with("deadpool") {
            // It warns of each lost connection, where the engine says once that the store is away.
            Level::ERROR
        } else if !metadata.target().starts_with("claw") {
            // HTTP and WebSocket libraries print headers and frames at `debug`.
            level.min(Level::INFO)
        } else if metadata.is_span() {
            // Spans carry the request id, which a warning needs at any level.
            level.max(Level::INFO)
        } else {
            level
        };
        *metadata.level() <= limit
    }

    fn register_callsite(&self, _: &'static Metadata<'static>) -> tracing::subscriber::Interest {
        tracing::subscriber::Interest::sometimes()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(Level::from(self.handle.state().level).max(Level::INFO).into())
    }

    fn on_new_span(&self, values: &span::Attributes<'_>, id: &span::Id, cx: Context<'_, Registry>) {
        let mut fields = Fields::default();
        values.record(&mut fields);
        if let Some(span) = cx.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, cx: Context<'_, Registry>) {
        if let Some(span) = cx.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, Registry>) {
        let mut fields = Fields::default();
        for span in cx.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            for (name, value) in span.extensions().get::<Fields>().iter().flat_map(|own| &own.0) {
                fields.set(name, value.clone());
            }
        }
        event.record(&mut fields);
        let state = self.handle.state();
        for (_, value) in &mut fields.0 {
            if let Value::String(text) = value
                && let std::borrow::Cow::Owned(masked) = state.masker.mask(text)
            {
                *text = masked;
            }
        }
        let format = state.format;
        drop(state);
        let level = *event.metadata().level();
        let plain = fields.text(level, false);
        self.handle.keep(level, &plain);
        let line = match format {
            LogFormat::Text if self.colour => fields.text(level, true),
            LogFormat::Text => plain,
            LogFormat::Json => fields.json(event.metadata()),
        };
        (self.write)(&(line + "\n"));
    }
}

impl Fields {
    fn set(&mut self, name: &'static str, value: Value) {
        self.0.retain(|(other, _)| *other != name);
        self.0.push((name, value));
    }

    fn text(&self, level: Level, colour: bool) -> String {
        let now = Timestamp::now();
        let mut line = String::with_capacity(256);
        let code = match level {
            Level::ERROR => 31,
            Level::WARN => 33,
            Level::INFO => 32,
            _ => 34,
        };
        // Writing to a `String` cannot fail.
        let _ = match colour {
            true => write!(line, "{now:.3} \x1b[{code}m{level:>5}\x1b[0m "),
            false => write!(line, "{now:.3} {level:>5} "),
        };
        let message = self.0.iter().find(|(name, _)| *name == "message");
        for c in message.and_then(|(_, text)| text.as_str()).unwrap_or_default().chars() {
            if is_unsafe(c) { line.extend(c.escape_default()) } else { line.push(c) }
        }
        let needs_quotes = |c| matches!(c, ' ' | '"' | '=') || is_unsafe(c);
        for (name, value) in self.0.iter().filter(|(name, _)| *name != "message") {
            let _ = match value.as_str() {
                Some(text) if text.is_empty() || text.contains(needs_quotes) => {
                    write!(line, " {name}={text:?}")
                }
                Some(text) => write!(line, " {name}={text}"),
                None => write!(line, " {name}={value}"),
            };
        }
        line
    }

    fn json(self, metadata: &Metadata<'_>) -> String {
        let mut object: Map<_, _> = self.0.into_iter().map(|(k, v)| (k.to_owned(), v)).collect();
        object.insert("time".into(), format!("{:.3}", Timestamp::now()).into());
        object.insert("level".into(), metadata.level().as_str().into());
        object.entry("target").or_insert(metadata.target().into());
        let json = Value::Object(object).to_string();
        // JSON itself escapes only the ASCII controls.
        json.chars().fold(String::with_capacity(json.len() + 1), |mut line, c| {
            if is_unsafe(c) {
                line += &format!("\\u{:04x}", c as u32)
            } else {
                line.push(c)
            }
            line
        })
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}").into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value.into());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value.into());
    }
}

/// Whether `c` could forge a line, drive a terminal or reorder what it shows.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Returns each write that `work` causes.
    fn capture(format: LogFormat, work: impl FnOnce(&LogHandle)) -> Vec<String> {
        let (sender, writes) = mpsc::channel();
        let write = move |line: &str| sender.send(line.to_owned()).unwrap();
        let handle = LogHandle::new(LogLevel::Info, format);
        let logger = Logger { handle: handle.clone(), colour: false, write };
        tracing::subscriber::with_default(Registry::default().with(logger), || work(&handle));
        writes.try_iter().collect()
    }

    fn without_time(lines: &[String]) -> Vec<&str> {
        lines.iter().map(|line| line.split_once(' ').unwrap().1.trim_start()).collect()
    }

    #[test]
    fn old_and_new_secrets_are_masked_and_a_value_cannot_forge_a_line() {
        let lines = capture(LogFormat::Text, |log| {
            log.set(LogLevel::Info, LogFormat::Text, &["test-\"old\"".into()]);
            log.set(LogLevel::Info, LogFormat::Text, &["test-new".into()]);
            let _span = tracing::info_span!("turn", request_id = "r1").entered();
            tracing::warn!(error = "bad test-\"old\"\n", parts = 2, "test-new\n\x1b[2J你好");
        });
        let line = "WARN ***\\n\\u{1b}[2J你好 request_id=r1 error=\"bad ***\\n\" parts=2\n";
        assert_eq!(without_time(&lines), [line]);
    }

    #[test]
    fn json_is_flat_and_keeps_the_request_id_at_any_level() {
        let lines = capture(LogFormat::Json, |log| {
            log.set(LogLevel::Error, LogFormat::Json, &["test-key".into()]);
            let _span = tracing::info_span!("turn", request_id = "r1").entered();
            tracing::warn!("hidden");
            tracing::error!(status = 401, "test-key\u{9b}");
        });
        let [line] = &lines[..] else { panic!("{lines:?}") };
        assert!(!line.contains('\u{9b}'));
        let line: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["message"], "***\u{9b}");
        assert_eq!((&line["request_id"], &line["status"]), (&"r1".into(), &401.into()));
    }

    #[test]
    fn a_reload_changes_the_level_of_our_own_code_only() {
        let lines = capture(LogFormat::Text, |log| {
            for level in [LogLevel::Info, LogLevel::Trace] {
                log.set(level, LogFormat::Text, &[]);
                tracing::debug!("ours");
                tracing::debug!(target: "hyper", "theirs");
            }
        });
        assert_eq!(without_time(&lines), ["DEBUG ours\n"]);
    }

    #[test]
    fn the_newest_lines_are_kept_for_the_console() {
        let log = LogHandle::new(LogLevel::Info, LogFormat::Text);
        (0..=KEPT_LINES).for_each(|_| log.keep(Level::INFO, &"汉".repeat(KEPT_BYTES)));
        let (lines, newest) = log.lines_after(0);
        assert_eq!((lines.len(), lines[0].number, newest), (KEPT_LINES, 2, 501));
        assert!(lines[0].text.ends_with('…'));
        assert!(lines[0].text.len() <= KEPT_BYTES && log.lines_after(newest).0.is_empty());
    }

    #[test]
    fn retired_secrets_are_bounded() {
        let log = LogHandle::new(LogLevel::Info, LogFormat::Text);
        for n in 0..2 * MAX_RETIRED_SECRETS {
            log.set(LogLevel::Info, LogFormat::Text, &[format!("test-key-{n}").into()]);
        }
        assert_eq!(log.state().secrets.len(), MAX_RETIRED_SECRETS + 1);
    }
}
