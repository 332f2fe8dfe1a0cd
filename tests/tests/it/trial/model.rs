//! The model of a trial: it answers, asks, takes notes and lives through beats, and checks what it is shown.

use std::{fs, time::Duration};

use claw_llm::stand_in::{Received, Reply};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::ledger::{Ledger, Tag};
use crate::stage::Stage;

pub(super) const YES: char = '✅';
pub(super) const NO: char = '❌';
/// How the agent's word on a decision starts.
pub(super) const DECIDED: &str = "decided";
/// A beat makes two calls, and so is still running when the next is due.
const BEAT_CALL: Duration = Duration::from_millis(600);
/// Fewer than the tries that a model gets, so that every message can be answered.
const MAX_MISHAPS: u32 = 2;

/// Moves the end of a beat to when its call is answered or given up.
struct Beating(Ledger, usize);

/// Returns the settings of a world that beats every second.
pub(super) fn world() -> Value {
    json!({ "enabled": true, "windows": ["00:00-24:00"], "beat_s": 1, "calls_per_day": 10_000_000 })
}

/// Makes the stage's model this one, which takes `thinking` for each call.
pub(super) fn play(stage: &Stage, ledger: &Ledger, thinking: Duration) {
    let persona = stage.path("data/workspaces/main/persona");
    fs::create_dir_all(&persona).unwrap();
    fs::write(persona.join("world.md"), "You tend a lighthouse.").unwrap();
    let ledger = ledger.clone();
    stage.model.answer_later(move |request| {
        let tools = request.tools();
        let (reply, beating) = if tools.contains(&"save_notes") {
            (Reply::call("save_notes", json!({ "history": "Talked.", "memory": "Talk." })), None)
        } else if tools.contains(&"observe") {
            beat(request, &ledger)
        } else {
            (answer(request, &ledger), None)
        };
        async move {
            sleep(beating.as_ref().map_or(thinking, |_| BEAT_CALL)).await;
            drop(beating);
            reply
        }
    });
}

/// The first call gives the beat a number, which the second is shown.
fn beat(request: &Received, ledger: &Ledger) -> (Reply, Option<Beating>) {
    let (reply, number) = match said_by(request, "assistant").last() {
        Some(number) => (Reply::text("All is well."), number.parse().unwrap()),
        None => {
            let (beats, now) = (&mut ledger.entries().beats, Instant::now());
            let number = beats.len();
            beats.push(now..now);
            (Reply::text(number.to_string()).and_call("observe", "{}"), number)
        }
    };
    (reply, Some(Beating(ledger.clone(), number)))
}

fn answer(request: &Received, ledger: &Ledger) -> Reply {
    // Above a message's own line is what was recalled for it.
    let lines: Vec<_> = said_by(request, "user").filter_map(|text| text.lines().last()).collect();
    let messages = lines.iter().filter(|line| line.starts_with("say ") || line.starts_with("ask "));
    let tags: Vec<_> = messages.filter_map(|line| Tag::find(line)).collect();
    if !tags.is_sorted_by(|a, b| a.chat == b.chat && a.number + 1 == b.number) {
        ledger.entries().garbled.push(format!("{lines:?}"));
    }
    let line = lines.last().copied().unwrap_or_default();
    if let Some(reply) = Tag::find(line).and_then(|tag| mishap(tag, ledger)) {
        return reply;
    }
    match (line.split_once(' '), line.split_once(" chose ")) {
        (Some(("say", tag)), _) => Reply::text(format!("re {tag}")),
        (Some(("ask", _)), _) if request.newest().starts_with("Posted as") => {
            Reply::text("NO_REPLY")
        }
        // Also after a call that a crash has interrupted.
        (Some(("ask", tag)), _) => {
            let options = json!({ YES: format!("yes {tag}"), NO: format!("no {tag}") });
            Reply::call(
                "ask",
                json!({ "question": format!("{tag}?"), "options": options, "ttl_s": 3600 }),
            )
        }
        (_, Some((_, choice))) => Reply::text(format!("{DECIDED} {choice}")),
        _ => Reply::text("I was not expecting that."),
    }
}

fn mishap(tag: Tag, ledger: &Ledger) -> Option<Reply> {
    let entries = &mut *ledger.entries();
    let said = entries.said.get_mut(&tag).filter(|said| said.mishaps < MAX_MISHAPS)?;
    entries.mishaps.pop().inspect(|_| said.mishaps += 1)
}

fn said_by<'a>(request: &'a Received, role: &'a str) -> impl Iterator<Item = &'a str> {
    let messages = request.messages().iter().filter(move |message| message["role"] == role);
    messages.filter_map(|message| message["content"].as_str())
}

impl Drop for Beating {
    fn drop(&mut self) {
        self.0.entries().beats[self.1].end = Instant::now();
    }
}
