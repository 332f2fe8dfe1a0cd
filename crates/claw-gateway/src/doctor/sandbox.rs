//! Checks that the sandbox runs commands and confines them.

use std::{error::Error, fs};

use claw_protocol::{AccountId, Address, Chat, Sender, tool::Caller};
use serde_json::json;

use super::Finding;
use crate::config::Config;

/// Runs a command as an agent would, in a temporary workspace, and has it try to read a file outside its folder.
pub(super) async fn check(config: &Config) -> Finding {
    const REMEDY: &str = "run on a Linux with Landlock and check tools.exec; or take `execute` out of the presets, or \
set `tools.exec.sandbox: false`, and read docs/reference/security.md first";
    let settings = &config.tools.exec;
    if let Err(error) = settings.check_toolchains() {
        let remedy = "install it for the gateway's user, or take it out of tools.exec.toolchains";
        return Finding::failure("sandbox", error.message, remedy);
    }
    let run = async || -> Result<String, Box<dyn Error>> {
        let workspace = tempfile::tempdir()?;
        fs::write(workspace.path().join("outside"), "escaped")?;
        let address =
            Address { account: AccountId::new("doctor", "default"), chat: Chat::private("doctor") };
        let agent = config.default_agent.clone();
        let sender = Sender::new("doctor", "");
        let caller = Caller::new(agent, address, sender, workspace.path().into());
        let command = if settings.sandbox { "cat ../outside; echo alive" } else { "echo alive" };
        Ok(claw_tools::execute(settings, &[]).call(json!({ "command": command }), &caller).await?)
    };
    let runs_commands = config.presets.values().any(|preset| preset.offers("execute"));
    match run().await {
        Ok(output) if output.contains("escaped") => {
            Finding::failure("sandbox", "a command read a file outside its folder", REMEDY)
        }
        Ok(output) if !output.contains("alive") => Finding::failure("sandbox", output, REMEDY),
        Ok(_) if settings.sandbox => {
            let confined = "a command ran, and could not read outside its folder";
            let gaps: Vec<_> = claw_tools::sandbox_gaps().iter().map(ToString::to_string).collect();
            if gaps.is_empty() {
                Finding::ok("sandbox", confined)
            } else {
                Finding::warning("sandbox", format!("{confined}; but {}", gaps.join("; ")))
            }
        }
        Ok(_) => Finding::ok("sandbox", "it is off, so commands run with the gateway's own rights"),
        Err(error) if runs_commands => Finding::failure("sandbox", error, REMEDY),
        Err(_) => Finding::ok("sandbox", "there is none here, and no preset runs commands"),
    }
}
