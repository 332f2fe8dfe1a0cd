//! Saying things and showing what comes back.

use std::io::{self, IsTerminal as _};

use anyhow::Result;
use claw_gateway::{
    Endpoint, starter,
    terminal::{Terminal, Update},
};
use claw_protocol::AgentId;
use claw_store::{Action, Id, Outcome, Verdict};

use super::keyboard::Keyboard;
use crate::output;

pub(super) struct Conversation {
    terminal: Terminal,
    agent: Option<AgentId>,
    /// Whether the gateway is in this process, and so logs its errors to the same stream.
    embedded: bool,
    /// Whether it is known yet if the starter model answers.
    knows_model: bool,
}

impl Conversation {
    pub(super) async fn open(
        endpoint: Endpoint,
        agent: Option<AgentId>,
        embedded: bool,
    ) -> Result<Self> {
        Ok(Self { terminal: Terminal::open(endpoint).await?, agent, embedded, knows_model: false })
    }

    /// Says, once, that the starter model answers.
    pub(super) fn warn_of_starter(&mut self) {
        self.knows_model = true;
        output::warn(format_args!("warning: {}", starter::WARNING));
    }

    /// Says each line of standard input. Returns false if they came from a pipe and one got no reply.
    pub(super) async fn follow_input(&mut self) -> Result<bool> {
        let (mut keyboard, mut answered) = (Keyboard::open()?, true);
        loop {
            tokio::select! {
                line = keyboard.line() => match line? {
                    None => return Ok(answered || io::stdin().is_terminal()),
                    Some(line) if line.trim().is_empty() => {}
                    Some(line) => answered &= self.exchange(&line).await?,
                },
                update = self.terminal.next() => {
                    if let Err(error) = async { self.interject(update?, &mut keyboard).await }.await {
                        keyboard.close().await;
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Says `text`, shows what comes until it has its outcome, and returns whether that is a reply.
    pub(super) async fn exchange(&mut self, text: &str) -> Result<bool> {
        let request = self.terminal.say(text, self.agent.as_ref()).await?.request_id;
        loop {
            match self.terminal.next().await? {
                Update::Message { message_id, request_id, text, .. } => {
                    if request_id.is_none_or(|id| id == request) {
                        output::print(text)?;
                    } else {
                        output::warn(aside(request_id, &text));
                    }
                    self.terminal.confirm(&message_id).await?;
                }
                Update::Settled { request_id, verdict } if request_id == request => {
                    let replied = verdict.outcome == Outcome::Replied;
                    if !replied {
                        self.explain(request, &verdict).await?;
                    } else if !self.knows_model {
                        self.learn_model(request).await?;
                    }
                    return Ok(replied);
                }
                _ => {}
            }
        }
    }

    /// Shows a message that came while nothing was asked.
    async fn interject(&self, update: Update, keyboard: &mut Keyboard) -> Result<()> {
        if let Update::Message { message_id, request_id, text, .. } = update {
            keyboard.show(&aside(request_id, &text))?;
            self.terminal.confirm(&message_id).await?;
        }
        Ok(())
    }

    /// Only its steps say for sure which model a running gateway has used.
    async fn learn_model(&mut self, request: Id) -> Result<()> {
        for step in self.terminal.steps(request).await? {
            match step.action {
                Action::Model { model, .. } if model == starter::NAME && !self.knows_model => {
                    self.warn_of_starter()
                }
                Action::Model { .. } => self.knows_model = true,
                _ => {}
            }
        }
        Ok(())
    }

    async fn explain(&self, request: Id, verdict: &Verdict) -> Result<()> {
        output::warn(format_args!("no reply: {verdict}; see `claw why {request}`"));
        if self.embedded && verdict.outcome == Outcome::Failed {
            // The log has just said the detail.
            return Ok(());
        }
        for step in self.terminal.steps(request).await? {
            if let Action::Note { text } = step.action {
                output::warn(format_args!("  {}", output::one_line(text)));
            }
        }
        Ok(())
    }
}

/// Marks a message that does not answer what was just said.
fn aside(request: Option<Id>, text: &str) -> String {
    request.map_or_else(|| text.to_owned(), |id| format!("[for the earlier request {id}] {text}"))
}
