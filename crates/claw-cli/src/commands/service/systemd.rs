//! A systemd unit: the system's for root, and otherwise the user's own.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::plan::{Plan, Service, Step, user_id};

pub(super) fn plan(service: &Service) -> Result<Plan> {
    let is_root = user_id() == Some(0);
    let scope = if is_root { "--system" } else { "--user" };
    let systemctl = |words: &[&str]| Step::new(["systemctl", scope].iter().chain(words).copied());
    let mut install = vec![systemctl(&["daemon-reload"]), systemctl(&["enable", "--now", "claw"])];
    let mut folder = PathBuf::from("/etc/systemd/system");
    if !is_root {
        // Without this, a user's services run only while that user is logged in.
        install.insert(0, Step::new(["loginctl", "enable-linger"]));
        folder = service.home.join(".config/systemd/user");
    }
    Ok(Plan {
        file: folder.join("claw.service"),
        text: unit(service, is_root)?,
        is_utf16: false,
        stop: systemctl(&["stop", "claw"]),
        install,
        uninstall: vec![systemctl(&["disable", "claw"])],
        status: systemctl(&["status", "--no-pager", "claw"]),
        log: format!("journalctl {scope} -u claw -f"),
    })
}

fn unit(service: &Service, is_root: bool) -> Result<String> {
    ensure!(
        !service.program.contains(['"', '\'', '\\']),
        "systemd cannot run a program with a quote or a backslash in its path"
    );
    let program = quote(&service.program);
    // Only in a command's arguments does `$` name a variable.
    let config = quote(&service.config).replace('$', "$$");
    // The system's manager sets no home folder by itself.
    let home = ("HOME", service.home.to_string_lossy().into_owned());
    let variables = service.variables.iter().chain([&home]);
    let environment: String = variables
        .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
        .collect();
    let target = if is_root { "multi-user.target" } else { "default.target" };
    Ok(format!(
        "[Unit]
Description=claw, a gateway that puts LLM agents into chats
Wants=network-online.target
After=network-online.target

[Service]
ExecStart={program} gateway --config {config}
{environment}Restart=on-failure
RestartSec=5
# A wrong config exits 2, and no restart mends it.
RestartPreventExitStatus=2
# Only the gateway gets SIGTERM, so its MCP servers last until its turns have ended.
KillMode=mixed
TimeoutStopSec=45

[Install]
WantedBy={target}
"
    ))
}

fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%")
    )
}
