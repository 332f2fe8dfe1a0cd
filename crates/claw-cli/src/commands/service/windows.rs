//! A scheduled task. Unlike a Windows service, it runs as its user without a stored password, and so finds that user's files.

use std::path::Path;

use anyhow::Result;
use claw_gateway::config::process_env;

use super::{
    plan::{Plan, Service, Step, xml},
    supervisor,
};

pub(super) fn plan(service: &Service) -> Result<Plan> {
    let schtasks = |verb, more: &[&str]| {
        Step::new(["schtasks", verb, "/TN", "claw"].iter().chain(more).copied())
    };
    let file = Path::new(&service.data).join("claw-task.xml");
    Ok(Plan {
        text: task(service)?,
        is_utf16: true,
        stop: schtasks("/End", &[]),
        install: vec![
            schtasks("/Create", &["/F", "/XML", &file.to_string_lossy()]),
            schtasks("/Run", &[]),
        ],
        uninstall: vec![schtasks("/Delete", &["/F"])],
        status: schtasks("/Query", &[]),
        log: Path::new(&service.data).join(supervisor::LOG).to_string_lossy().into_owned(),
        file,
    })
}

fn task(service: &Service) -> Result<String> {
    let names: Vec<_> = ["USERDOMAIN", "USERNAME"].into_iter().filter_map(process_env).collect();
    anyhow::ensure!(!names.is_empty(), "USERNAME is not set, so the task's user is not known");
    let user = xml(&names.join("\\"));
    let program = xml(&quote(&service.program));
    let words: Vec<_> = supervisor::arguments(service).iter().map(|word| quote(word)).collect();
    let arguments = xml(&words.join(" "));
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><BootTrigger/></Triggers>
  <Principals>
    <Principal id="user"><UserId>{user}</UserId><LogonType>S4U</LogonType></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="user">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"#
    ))
}

/// Quotes one argument. No path on Windows has a quote in it, but a backslash at its end would escape the closing one.
fn quote(word: &str) -> String {
    let backslashes = word.len() - word.trim_end_matches('\\').len();
    format!("\"{}{}\"", word.replace('"', ""), "\\".repeat(backslashes))
}
