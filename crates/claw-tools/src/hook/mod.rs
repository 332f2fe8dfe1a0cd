//! Hooks that are programs, so that an operator can write one in any language.
//!
//! The program reads one JSON object a line from its standard input, and writes one answer a line to its standard
//! output. The guide `docs/guide/hooks.md` describes both.

mod connection;
mod error;
mod settings;
mod supervisor;
#[cfg(all(test, unix))]
mod tests;
pub(crate) mod wire;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{
    AgentId,
    hook::{Hook, HookAction, HookError, HookEvent, MessageAction, OnError},
    tool::Caller,
};
use serde_json::{Value, json};
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

pub use self::settings::HookSettings;
use self::{
    connection::Connection,
    error::{CallError, ProgramError},
    supervisor::{Request, Supervisor},
    wire::Answer,
};

/// The longest line in either direction, with its line break.
const MAX_LINE_BYTES: usize = 4 << 20;
/// The most requests that may wait for one program. One more fails at once.
const MAX_REQUESTS_IN_FLIGHT: usize = 256;

/// A [`Hook`] that asks a program. The program keeps running, and is started again whenever it fails.
///
/// Any number of turns can use it at once. Dropping it stops the program without waiting.
///
/// ```no_run
/// use claw_protocol::hook::HookEvent;
/// use claw_tools::hook::{HookSettings, ProgramHook};
///
/// # async fn example() -> Result<(), claw_tools::SettingsError> {
/// let mut settings = HookSettings::new("roll", "python3", [HookEvent::Message]);
/// settings.args.push("roll.py".into());
/// settings.check()?;
/// let hook = ProgramHook::start(settings);
/// // Give the hook to an engine here.
/// hook.stop().await;
/// # Ok(())
/// # }
/// ```
pub struct ProgramHook {
    settings: Arc<HookSettings>,
    supervisor: mpsc::Sender<Request>,
    request_permits: Arc<Semaphore>,
    next_id: AtomicU64,
    is_starting: Arc<AtomicBool>,
    stop: CancellationToken,
}

impl ProgramHook {
    /// Starts the program in the background, on the current Tokio runtime.
    pub fn start(settings: HookSettings) -> Self {
        let settings = Arc::new(settings);
        let (sender, receiver) = mpsc::channel(MAX_REQUESTS_IN_FLIGHT);
        let is_starting = Arc::new(AtomicBool::new(true));
        let stop = CancellationToken::new();
        let supervisor = Supervisor::new(Arc::clone(&settings), receiver, Arc::clone(&is_starting));
        tokio::spawn(supervisor.run(stop.clone()));
        Self {
            settings,
            supervisor: sender,
            request_permits: Arc::new(Semaphore::new(MAX_REQUESTS_IN_FLIGHT)),
            next_id: AtomicU64::new(1),
            is_starting,
            stop,
        }
    }

    /// Checks that the program starts, and that it neither exits nor writes any output within `duration`.
    ///
    /// The program is sent no request, and is stopped afterwards. The error may quote the program's standard error, so
    /// mask it before showing it.
    ///
    /// # Errors
    ///
    /// Fails if the program cannot be started, exits, or writes anything.
    pub async fn probe(settings: &HookSettings, duration: Duration) -> Result<(), HookError> {
        let mut connection = Connection::open(settings).map_err(HookError::new)?;
        let error = match timeout(duration, connection.receive()).await {
            Ok(Ok(answer)) => ProgramError::UnknownId(answer.id),
            Ok(Err(error)) => error,
            Err(_) => {
                connection.close().await;
                return Ok(());
            }
        };
        Err(HookError::new(connection.abort(error).await))
    }

    /// Returns the settings that it was started with.
    pub fn settings(&self) -> &HookSettings {
        &self.settings
    }

    /// Stops the program for good, and waits until it is gone. Calls in flight fail, and so do later ones.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.supervisor.closed().await;
    }

    /// Returns whether the settings ask for this event in this agent's turns.
    fn wants(&self, event: HookEvent, caller: &Caller) -> bool {
        self.handles(event) && self.applies_to(&caller.agent)
    }

    /// Asks the program about an event whose text it may replace.
    async fn ask_about_text(
        &self,
        event: HookEvent,
        fields: Value,
        caller: &Caller,
    ) -> Result<HookAction, HookError> {
        if !self.wants(event, caller) {
            return Ok(HookAction::Continue);
        }
        let answer = self.ask(event, fields, caller).await.map_err(HookError::new)?;
        answer.text_action(event).map_err(HookError::new)
    }

    /// Sends one request, and waits for its answer.
    async fn ask(
        &self,
        event: HookEvent,
        fields: Value,
        caller: &Caller,
    ) -> Result<Answer, CallError> {
        let permit = Arc::clone(&self.request_permits).try_acquire_owned();
        let permit = permit.map_err(|_| CallError::TooManyRequests)?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let line = wire::request_line(id, event, fields, caller);
        if line.len() > MAX_LINE_BYTES {
            return Err(CallError::RequestTooLong);
        }
        let (sender, receiver) = oneshot::channel();
        let request = Request {
            id,
            line,
            created_at: Instant::now(),
            is_suspect: false,
            caller: sender,
            _permit: permit,
        };
        // The channel has room for every permit, so this fails only once the supervisor has ended.
        self.supervisor.try_send(request).map_err(|_| CallError::Stopped)?;

        let call_timeout = self.settings.call_timeout();
        let seconds = call_timeout.as_secs();
        match timeout(call_timeout, receiver).await {
            Ok(Ok(result)) => result.map_err(CallError::Program),
            Ok(Err(_)) => Err(CallError::Stopped),
            Err(_) if self.is_starting.load(Ordering::Relaxed) => {
                Err(CallError::StillStarting { seconds })
            }
            Err(_) => Err(CallError::Busy { seconds }),
        }
    }
}

#[async_trait]
impl Hook for ProgramHook {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn handles(&self, event: HookEvent) -> bool {
        self.settings.events.contains(&event)
    }

    fn applies_to(&self, agent: &AgentId) -> bool {
        self.settings.agents.as_ref().is_none_or(|agents| agents.contains(agent))
    }

    fn on_error(&self) -> OnError {
        self.settings.on_error
    }

    async fn message(&self, text: &str, caller: &Caller) -> Result<MessageAction, HookError> {
        if !self.wants(HookEvent::Message, caller) {
            return Ok(MessageAction::Continue);
        }
        let fields = json!({ "text": text });
        let answer = self.ask(HookEvent::Message, fields, caller).await.map_err(HookError::new)?;
        answer.message_action().map_err(HookError::new)
    }

    async fn before_model(&self, input: &str, caller: &Caller) -> Result<HookAction, HookError> {
        self.ask_about_text(HookEvent::BeforeModel, json!({ "text": input }), caller).await
    }

    async fn before_tool(
        &self,
        tool: &str,
        arguments: &Value,
        caller: &Caller,
    ) -> Result<HookAction<Value>, HookError> {
        if !self.wants(HookEvent::BeforeTool, caller) {
            return Ok(HookAction::Continue);
        }
        let fields = json!({ "tool": tool, "arguments": arguments });
        let answer =
            self.ask(HookEvent::BeforeTool, fields, caller).await.map_err(HookError::new)?;
        answer.arguments_action().map_err(HookError::new)
    }

    async fn after_tool(
        &self,
        tool: &str,
        arguments: &Value,
        result: &str,
        caller: &Caller,
    ) -> Result<HookAction, HookError> {
        let fields = json!({ "tool": tool, "arguments": arguments, "text": result });
        self.ask_about_text(HookEvent::AfterTool, fields, caller).await
    }

    async fn before_send(&self, text: &str, caller: &Caller) -> Result<HookAction, HookError> {
        self.ask_about_text(HookEvent::BeforeSend, json!({ "text": text }), caller).await
    }
}

impl Drop for ProgramHook {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
