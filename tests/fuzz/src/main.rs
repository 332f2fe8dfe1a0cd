//! Every fuzz target in one binary. The checks are in each crate's `fuzz` module, where CI compiles and runs them.

#![no_main]

mod stretch;

use std::sync::LazyLock;

use self::stretch::stretch;

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("CLAW_FUZZ_TARGET").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

fn run(input: &[u8]) {
    match TARGET.as_str() {
        "cq" => claw_onebot::fuzz::cq(&stretch(input)),
        "frames" => claw_feishu::fuzz::frames(input),
        "openai" => claw_llm::fuzz::openai(input),
        "anthropic" => claw_llm::fuzz::anthropic(input),
        "responses" => claw_llm::fuzz::responses(input),
        "ollama" => claw_llm::fuzz::ollama(input),
        "splitter" => claw_protocol::fuzz::splitter(&stretch(input)),
        "filter" => claw_protocol::fuzz::filter(&stretch(input)),
        "telegram" => claw_telegram::fuzz::telegram(&stretch(input)),
        "slack" => claw_slack::fuzz::slack(&stretch(input)),
        "discord" => claw_discord::fuzz::discord(&stretch(input)),
        "feishu" => claw_feishu::fuzz::feishu(&stretch(input)),
        "dingtalk" => claw_dingtalk::fuzz::dingtalk(&stretch(input)),
        "wecom" => claw_wecom::fuzz::wecom(&stretch(input)),
        "qqbot" => claw_qqbot::fuzz::qqbot(&stretch(input)),
        "matrix" => claw_matrix::fuzz::matrix(&stretch(input)),
        "plain" => claw_onebot::fuzz::plain(&stretch(input)),
        "blocks" => claw_slack::fuzz::blocks(input),
        "rich" => claw_telegram::fuzz::rich(input),
        "files" => claw_media::fuzz::files(input),
        "html" => claw_media::fuzz::html(&stretch(input)),
        "schemas" => claw_tools::fuzz::schemas(input),
        "hooks" => claw_tools::fuzz::hooks(input),
        "skills" => claw_agent::fuzz::skills(&stretch(input)),
        "ogg" => claw_adapter::fuzz::ogg(input),
        "translation" => claw_gateway::fuzz::translation(&stretch(input)),
        other => panic!("CLAW_FUZZ_TARGET names no target: {other:?}"),
    }
}
