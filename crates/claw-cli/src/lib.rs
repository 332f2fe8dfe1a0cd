#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc)]

mod claw;
mod commands;
mod context;
mod open_files;
mod output;
mod program;
mod signals;

use std::{process::ExitCode, sync::Arc};

use claw_protocol::adapter::Platform;
pub use {claw_agent as agent, claw_llm as llm, claw_protocol as protocol};

pub use self::claw::Claw;
use self::{context::Context, program::Program};

/// Runs the command that the process was given, with nothing added. [`Claw`] adds to it.
pub fn main() -> ExitCode {
    Claw::new().run()
}

/// The platforms in this build. Each is a feature.
fn platforms() -> Vec<Arc<dyn Platform>> {
    vec![
        #[cfg(feature = "dingtalk")]
        Arc::new(claw_dingtalk::DingTalk::default()),
        #[cfg(feature = "discord")]
        Arc::new(claw_discord::Discord::default()),
        #[cfg(feature = "feishu")]
        Arc::new(claw_feishu::Feishu::default()),
        #[cfg(feature = "onebot")]
        Arc::new(claw_onebot::OneBot::default()),
        #[cfg(feature = "slack")]
        Arc::new(claw_slack::Slack::default()),
        #[cfg(feature = "telegram")]
        Arc::new(claw_telegram::Telegram::default()),
        #[cfg(feature = "wecom")]
        Arc::new(claw_wecom::WeCom::default()),
    ]
}
