//! Calls the configured hooks for one turn, and records all that they change.

use std::{sync::Mutex, time::Duration};

use claw_protocol::{
    hook::{Hook, HookAction, HookError, HookEvent, MessageAction, OnError},
    tool::Caller,
};
use claw_store::Action;
use serde_json::Value;

use crate::{
    context::TurnContext,
    failure::{Failure, with_causes},
    sync::lock,
    text::cut,
    workers::Supervisor,
};

/// A guard against a hook that never returns. Hook programs have shorter time-outs of their own.
const TIMEOUT: Duration = Duration::from_secs(300);
/// The most bytes of each text that a step shows.
const TRACED_BYTES: usize = 500;

/// The hooks of one turn.
pub(crate) struct Hooks<'a> {
    turn: TurnContext<'a>,
    supervisor: &'a Supervisor,
    /// The failure of a hook, if one has failed the turn.
    failure: Mutex<Option<Failure>>,
}

/// A point at which hooks are called, with what they are shown there besides a text.
#[derive(Clone, Copy)]
pub(crate) enum Point<'p> {
    Message,
    BeforeModel,
    /// The text is the call's arguments, as JSON.
    BeforeTool {
        tool: &'p str,
    },
    AfterTool {
        tool: &'p str,
        arguments: &'p Value,
    },
    BeforeSend,
}

/// What one hook, or all of them together, want done with a text.
pub(crate) enum Decision {
    Keep,
    Replace(String),
    /// Only a message can be answered like this.
    Reply(String),
    /// From [`Hooks::run`], it holds a sentence that names the hook and gives its reason.
    Stop(String),
}

/// Returns whether a hook has changed or stopped the record's message, so that no model may see it as it was sent.
pub(crate) fn was_screened(record: &claw_store::Record) -> bool {
    record.steps.iter().any(|step| {
        matches!(&step.action, Action::Hook { event, action, .. } if event == HookEvent::Message.as_str() && action != "reply")
    })
}

impl<'a> Hooks<'a> {
    pub(crate) fn new(turn: TurnContext<'a>, supervisor: &'a Supervisor) -> Self {
        Self { turn, supervisor, failure: Mutex::default() }
    }

    pub(crate) fn turn(&self) -> TurnContext<'a> {
        self.turn
    }

    /// Returns whether any hook wants to be called for `event`.
    pub(crate) fn handle(&self, event: HookEvent) -> bool {
        self.for_event(event).next().is_some()
    }

    /// Shows `text` to each hook in order, until one stops it or replies. An error must end the turn.
    pub(crate) async fn run(&self, point: Point<'_>, text: &str) -> Result<Decision, Failure> {
        if !self.handle(point.event()) {
            return Ok(Decision::Keep);
        }
        // This is boxed, because most turns have no hooks and all would carry its size.
        Box::pin(self.run_each(point, text)).await
    }

    /// Fails if a hook has failed the turn. A tool that calls hooks cannot end the turn itself, so the turn asks here.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        lock(&self.failure).clone().map_or(Ok(()), Err)
    }

    async fn run_each(&self, point: Point<'_>, text: &str) -> Result<Decision, Failure> {
        let event = point.event();
        let caller = self.turn.caller();
        let hooks: Vec<_> = self.for_event(event).collect();
        let mut replacement = None;
        for hook in hooks {
            let text = replacement.as_deref().unwrap_or(text);
            let shown = self.traced(text);
            match self.call(hook, point, text, &caller).await {
                Ok(Decision::Keep) => {}
                Ok(Decision::Replace(new)) if new == text => {}
                Ok(Decision::Replace(new)) => {
                    let detail = format!("{shown} became {}", self.traced(&new));
                    self.record(hook, event, "replace", &detail);
                    replacement = Some(new);
                }
                Ok(Decision::Reply(reply)) => {
                    self.record(hook, event, "reply", &self.traced(&reply));
                    return Ok(Decision::Reply(reply));
                }
                Ok(Decision::Stop(reason)) => {
                    let reason = self.traced(&reason);
                    self.record(hook, event, "stop", &format!("{reason}, for {shown}"));
                    let name = hook.name();
                    return Ok(Decision::Stop(format!("the hook {name} stopped it: {reason}")));
                }
                Err(error) => self.failed(hook, event, &error)?,
            }
        }
        Ok(replacement.map_or(Decision::Keep, Decision::Replace))
    }

    fn for_event(&self, event: HookEvent) -> impl Iterator<Item = &'a dyn Hook> {
        let agent = &self.turn.agent.config.id;
        let hooks = self.turn.setup.hooks.iter().map(AsRef::as_ref);
        hooks.filter(move |hook| hook.handles(event) && hook.applies_to(agent))
    }

    /// Calls one hook. A panic or a hang becomes an error.
    async fn call(
        &self,
        hook: &dyn Hook,
        point: Point<'_>,
        text: &str,
        caller: &Caller,
    ) -> Result<Decision, HookError> {
        let place = format!("the hook {}", hook.name());
        let call = self.supervisor.catch(&place, point.call(hook, text, caller));
        match tokio::time::timeout(TIMEOUT, call).await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => Err(HookError::new(panic.to_string())),
            Err(_) => Err(HookError::new(format!("no answer within {} s", TIMEOUT.as_secs()))),
        }
    }

    /// Records that `hook` has failed, and returns the turn's failure unless the hook may be passed over.
    fn failed(&self, hook: &dyn Hook, event: HookEvent, error: &HookError) -> Result<(), Failure> {
        let error = self.turn.setup.masker.mask(&with_causes(error)).into_owned();
        self.record(hook, event, "error", &cut(&error, 4 * TRACED_BYTES));
        let detail = format!("the hook {} failed at {}: {error}", hook.name(), event.as_str());
        if hook.on_error() == OnError::Continue {
            tracing::warn!("{detail}; the turn goes on without it");
            return Ok(());
        }
        let failure = Failure::new("hook_error", detail);
        *lock(&self.failure) = Some(failure.clone());
        Err(failure)
    }

    fn record(&self, hook: &dyn Hook, event: HookEvent, action: &str, detail: &str) {
        self.turn.record(Action::hook(hook.name(), event, action, detail));
    }

    /// Returns `text` as a step shows it: masked, short and in quotes.
    fn traced(&self, text: &str) -> String {
        format!("{:?}", cut(&self.turn.setup.masker.mask(text), TRACED_BYTES))
    }
}

impl Point<'_> {
    fn event(self) -> HookEvent {
        match self {
            Self::Message => HookEvent::Message,
            Self::BeforeModel => HookEvent::BeforeModel,
            Self::BeforeTool { .. } => HookEvent::BeforeTool,
            Self::AfterTool { .. } => HookEvent::AfterTool,
            Self::BeforeSend => HookEvent::BeforeSend,
        }
    }

    async fn call(
        self,
        hook: &dyn Hook,
        text: &str,
        caller: &Caller,
    ) -> Result<Decision, HookError> {
        let action = match self {
            Self::Message => {
                return match hook.message(text, caller).await? {
                    MessageAction::Continue => Ok(Decision::Keep),
                    MessageAction::Replace(text) => Ok(Decision::Replace(text)),
                    MessageAction::Reply(text) => Ok(Decision::Reply(text)),
                    MessageAction::Stop(reason) => Ok(Decision::Stop(reason)),
                    _ => Err(unknown_action()),
                };
            }
            Self::BeforeTool { tool } => {
                let arguments = serde_json::from_str(text).map_err(HookError::new)?;
                return match hook.before_tool(tool, &arguments, caller).await? {
                    HookAction::Replace(new) if new == arguments => Ok(Decision::Keep),
                    action => decision(action),
                };
            }
            Self::BeforeModel => hook.before_model(text, caller).await?,
            Self::AfterTool { tool, arguments } => {
                hook.after_tool(tool, arguments, text, caller).await?
            }
            Self::BeforeSend => hook.before_send(text, caller).await?,
        };
        decision(action)
    }
}

fn decision(action: HookAction<impl ToString>) -> Result<Decision, HookError> {
    match action {
        HookAction::Continue => Ok(Decision::Keep),
        HookAction::Replace(new) => Ok(Decision::Replace(new.to_string())),
        HookAction::Stop(reason) => Ok(Decision::Stop(reason)),
        _ => Err(unknown_action()),
    }
}

fn unknown_action() -> HookError {
    HookError::new("this release of the engine does not know the action that it returned")
}
