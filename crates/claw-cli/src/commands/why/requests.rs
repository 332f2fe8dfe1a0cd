//! `claw why --request`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use claw_agent::requests::{self, Message, StoredRequest};
use claw_store::{Record, SqlStore};
use serde_json::json;

use crate::{context::list_records, output};

pub(super) async fn print(store: &SqlStore, records: &[Record], as_json: bool) -> Result<ExitCode> {
    let mut turns = Vec::new();
    for record in records {
        let requests = requests::read(store, record).await?;
        if !requests.is_empty() {
            turns.push((record.job.id, requests));
        }
    }
    ensure!(
        !turns.is_empty(),
        "no request is stored: it asked no model, was merged into another turn, is a beat, or has been erased{}",
        list_records(records)
    );
    if as_json {
        let turns =
            turns.iter().map(|(id, requests)| json!({ "request_id": id, "requests": requests }));
        output::print_json(&turns.collect())?;
        return Ok(ExitCode::SUCCESS);
    }
    for (id, requests) in &turns {
        for (index, request) in requests.iter().enumerate() {
            let heading = format!(
                "request {} of {} in {id}, to {}",
                index + 1,
                requests.len(),
                request.model
            );
            output::print(format_args!(
                "{}, {}",
                output::one_line(heading),
                output::time(request.at)
            ))?;
            output::print(describe(request, requests[..index].last()).join("\n") + "\n")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the lines that show `request`, without what it repeats of the `previous` one.
fn describe(request: &StoredRequest, previous: Option<&StoredRequest>) -> Vec<String> {
    let mut lines = Vec::new();
    if !request.is_answered {
        lines.push("It got no answer.".into());
    }
    if request.is_changed {
        lines.push("Words in it have since been withdrawn, edited or erased, and are shown as they are now.".into());
    }
    if previous.is_some_and(|previous| previous.system == request.system) {
        lines.push("system: as before".into());
    } else {
        lines.extend(["system:".into(), output::quoted(&request.system)]);
    }
    let names = output::list(request.tools.iter().map(|tool| &tool.name));
    lines.push(output::one_line(format_args!("tools: {names}")));

    let earlier = previous.map_or(&[][..], |previous| &previous.messages);
    let repeated =
        request.messages.iter().zip(earlier).take_while(|(now, then)| now == then).count();
    if repeated > 0 {
        lines.push(format!("{}: as before", output::counted(repeated, "message")));
    }
    lines.extend(request.messages[repeated..].iter().flat_map(message_lines));
    lines
}

fn message_lines(message: &Message) -> Vec<String> {
    let mut lines = vec![format!("{}:", message.role())];
    let text = message.entry.text();
    if !text.is_empty() {
        lines.push(output::quoted(text));
    }
    let calls =
        message.calls().iter().map(|call| format!("  calls {} {}", call.name, call.arguments));
    let pictures = message.pictures.iter().map(|path| format!("  shows {path}"));
    lines.extend(calls.chain(pictures).map(output::one_line));
    lines
}
