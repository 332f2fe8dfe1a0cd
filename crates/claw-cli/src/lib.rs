#![doc = include_str!("../README.md")]

mod claw;
mod commands;
mod context;
mod language;
mod open_files;
mod output;
mod program;
mod signals;
mod times;

use std::{process::ExitCode, sync::Arc};

use claw_protocol::adapter::Platform;
pub use {claw_agent as agent, claw_llm as llm, claw_protocol as protocol};

pub use self::claw::Claw;
use self::{context::Context, program::Program};

/// Runs the command that the process was given, with nothing added. [`Claw`] adds to it.
pub fn main() -> ExitCode {
    Claw::new().run()
}

/// Returns the platforms whose features are on, in the order in which `claw init` offers them.
fn platforms() -> Vec<Arc<dyn Platform>> {
    macro_rules! by_feature {
        ($($feature:literal => $platform:ty,)*) => {
            vec![$(#[cfg(feature = $feature)] Arc::new(<$platform>::default())),*]
        };
    }
    by_feature! {
        "onebot" => claw_onebot::OneBot,
        "qqbot" => claw_qqbot::QqBot,
        "weixin" => claw_weixin::Weixin,
        "feishu" => claw_feishu::Feishu,
        "dingtalk" => claw_dingtalk::DingTalk,
        "wecom" => claw_wecom::WeCom,
        "telegram" => claw_telegram::Telegram,
        "slack" => claw_slack::Slack,
        "discord" => claw_discord::Discord,
        "matrix" => claw_matrix::Matrix,
    }
}
