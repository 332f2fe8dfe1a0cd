//! A launch agent, which macOS runs while its user is logged in.

use anyhow::{Context as _, Result};

use super::plan::{Plan, Service, Step, user_id, xml};

const LABEL: &str = "claw.gateway";

pub(super) fn plan(service: &Service) -> Result<Plan> {
    let domain = format!("gui/{}", user_id().context("launchd needs macOS")?);
    let name = format!("{domain}/{LABEL}");
    let file = service.home.join(format!("Library/LaunchAgents/{LABEL}.plist"));
    Ok(Plan {
        text: property_list(service),
        is_utf16: false,
        stop: Step::new(["launchctl", "bootout", &name]),
        install: vec![Step::new(["launchctl", "bootstrap", &domain, &file.to_string_lossy()])],
        uninstall: Vec::new(),
        status: Step::new(["launchctl", "print", &name]),
        log: format!("{}/{}", service.data, super::supervisor::LOG),
        file,
    })
}

/// launchd can neither rotate a log nor tell a wrong config from a crash, so it runs claw's own supervisor.
fn property_list(service: &Service) -> String {
    let words = super::supervisor::arguments(service);
    let arguments: String = [&service.program]
        .into_iter()
        .chain(&words)
        .map(|word| format!("    <string>{}</string>\n", xml(word)))
        .collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>RunAtLoad</key><true/>
  <key>ExitTimeOut</key><integer>45</integer>
</dict>
</plist>
"#
    )
}
