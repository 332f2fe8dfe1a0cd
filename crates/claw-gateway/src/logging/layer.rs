//! The `tracing` layer, which decides what is logged and writes it.

use tracing::{Event, Level, Metadata, level_filters::LevelFilter, span};
use tracing_subscriber::{Layer, Registry, layer::Context};

use super::{LogFormat, LogHandle, LogLevel, fields::Fields};

/// Takes the place of `tracing_subscriber::fmt`, because a secret must be masked before escaping changes its spelling.
pub(super) struct Logger<W> {
    pub(super) handle: LogHandle,
    pub(super) colour: bool,
    pub(super) write: W,
}

impl<W: Fn(&str) + 'static> Layer<Registry> for Logger<W> {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, Registry>) -> bool {
        let level = Level::from(self.handle.state().level);
        let limit = if metadata.target().starts_with("rmcp") {
            // The MCP library logs every session at `info`, without naming the server.
            level.min(Level::WARN)
        } else if metadata.target().starts_with("deadpool") {
            // The pool warns of each lost connection, while the engine says once that the store is unavailable.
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
            if let Some(span_fields) = span.extensions().get::<Fields>() {
                fields.extend(span_fields);
            }
        }
        event.record(&mut fields);
        let state = self.handle.state();
        fields.mask(&state.masker);
        let format = state.format;
        drop(state);
        let level = *event.metadata().level();
        let plain = fields.text(level, false);
        self.handle.recent.push(level, &plain);
        let line = match format {
            LogFormat::Text if self.colour => fields.text(level, true),
            LogFormat::Text => plain,
            LogFormat::Json => fields.json(event.metadata()),
        };
        (self.write)(&(line + "\n"));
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
