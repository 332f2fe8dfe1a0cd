//! The command line with a platform, a tool, a hook, a model and an observer added, as another program would have it.

use std::process::ExitCode;

use async_trait::async_trait;
use claw_cli::{
    Claw,
    agent::Report,
    llm::{Completion, Entry, Model, ModelError, Request},
    protocol::{
        hook::{Hook, HookAction, HookError},
        tool::{self, Caller, NoArguments},
        transcript::{Answer, ToolCall},
    },
};

/// Calls the tool `weather` if it is offered, and repeats the result.
struct Forecaster;

struct Shout;

pub(crate) fn run() -> ExitCode {
    let weather =
        tool::from_fn("weather", "Tells the weather.", async |_: NoArguments, _| Ok("dry"));
    let observer = |report: &Report<'_>| {
        if let Report::Settled(settled, _) = report {
            eprintln!("observed {}", settled.verdict);
        }
    };
    Claw::new()
        .platform(claw_example::Example)
        .tool(weather)
        .hook(Shout)
        .model(Forecaster)
        .observer(observer)
        .run()
}

#[async_trait]
impl Model for Forecaster {
    fn name(&self) -> &str {
        "mine/forecaster"
    }

    async fn complete(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        let answer = match request.entries.last() {
            Some(Entry::Tool(result)) => Answer::new(format!("it is {}", result.text), Vec::new()),
            _ if request.tools.iter().any(|tool| tool.name == "weather") => {
                let call =
                    ToolCall { id: "1".into(), name: "weather".into(), arguments: "{}".into() };
                Answer::new("", vec![call])
            }
            _ => Answer::new("no idea", Vec::new()),
        };
        Ok(answer.into())
    }
}

#[async_trait]
impl Hook for Shout {
    async fn before_send(&self, text: &str, _: &Caller) -> Result<HookAction, HookError> {
        Ok(HookAction::Replace(text.to_uppercase()))
    }
}
