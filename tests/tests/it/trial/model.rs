//! The model of a trial. It answers, asks questions, takes notes and plays the world's beats, and it checks each
//! conversation that it is shown.

use std::{fs, time::Duration};

use claw_llm::stand_in::{Received, Reply};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::ledger::{Ledger, Tag};
use crate::stage::Stage;

pub(super) const YES: char = '✅';
pub(super) const NO: char = '❌';
/// The first word of what the agent says about a decision.
pub(super) const DECIDED: &str = "decided";
/// How long each of a beat's two calls takes, so that a beat is still running when the next one is due.
const BEAT_CALL: Duration = Duration::from_millis(600);
/// The most calls for one message that fail. The gateway tries more often, so every message can be answered.
const MAX_FAILURES: u32 = 2;

/// Records the end of a beat's call when it is dropped, which is when the call is answered or abandoned.
struct BeatGuard {
    ledger: Ledger,
    number: usize,
}

/// Returns the settings of a world that beats every second.
pub(super) fn world() -> Value {
    json!({ "enabled": true, "windows": ["00:00-24:00"], "beat_s": 1, "calls_per_day": 10_000_000 })
}

/// Makes the stage's model behave as this one, which takes `latency` for each call.
pub(super) fn install(stage: &Stage, ledger: &Ledger, latency: Duration) {
    let persona = stage.path("data/workspaces/main/persona");
    fs::create_dir_all(&persona).unwrap();
    fs::write(persona.join("world.md"), "You tend a lighthouse.").unwrap();
    let ledger = ledger.clone();
    stage.model.answer_later(move |request| {
        let tools = request.tools();
        let mut latency = latency;
        let mut beat_guard = None;
        let reply = if tools.contains(&"save_notes") {
            Reply::call("save_notes", json!({ "history": "Talked.", "memory": "Talk." }))
        } else if tools.contains(&"observe") {
            let (reply, guard) = beat(request, &ledger);
            beat_guard = Some(guard);
            latency = BEAT_CALL;
            reply
        } else {
            answer(request, &ledger)
        };
        async move {
            sleep(latency).await;
            drop(beat_guard);
            reply
        }
    });
}

/// Answers one call of a beat. The first answer gives the beat a number, which comes back in the second request.
fn beat(request: &Received, ledger: &Ledger) -> (Reply, BeatGuard) {
    let guard = |number| BeatGuard { ledger: ledger.clone(), number };
    if let Some(number) = texts_of(request, "assistant").last() {
        return (Reply::text("All is well."), guard(number.parse().unwrap()));
    }
    let now = Instant::now();
    let beats = &mut ledger.entries().beats;
    let number = beats.len();
    beats.push(now..now);
    (Reply::text(number.to_string()).and_call("observe", "{}"), guard(number))
}

fn answer(request: &Received, ledger: &Ledger) -> Reply {
    // A message's own words are its last line. The lines above it hold what was recalled for it.
    let lines: Vec<_> = texts_of(request, "user").filter_map(|text| text.lines().last()).collect();
    if !is_consecutive(&lines) {
        ledger.entries().garbled.push(format!("{lines:?}"));
    }
    let line = lines.last().copied().unwrap_or_default();
    if let Some(failure) = Tag::find(line).and_then(|tag| take_failure(tag, ledger)) {
        return failure;
    }
    match (line.split_once(' '), line.split_once(" chose ")) {
        (Some(("say", tag)), _) => Reply::text(format!("re {tag}")),
        (Some(("ask", _)), _) if request.newest().starts_with("Posted as") => {
            Reply::text("NO_REPLY")
        }
        // This also asks again if a crash has interrupted the first call of the tool.
        (Some(("ask", tag)), _) => {
            let options = json!({ YES: format!("yes {tag}"), NO: format!("no {tag}") });
            let question =
                json!({ "question": format!("{tag}?"), "options": options, "ttl_s": 3600 });
            Reply::call("ask", question)
        }
        (_, Some((_, choice))) => Reply::text(format!("{DECIDED} {choice}")),
        _ => Reply::text("I was not expecting that."),
    }
}

/// Returns whether the load's messages among `lines` are from one chat, in order, and without gaps or repeats.
fn is_consecutive(lines: &[&str]) -> bool {
    let messages = lines.iter().filter(|line| line.starts_with("say ") || line.starts_with("ask "));
    let tags: Vec<_> = messages.filter_map(|line| Tag::find(line)).collect();
    tags.is_sorted_by(|first, next| first.chat == next.chat && first.number + 1 == next.number)
}

/// Returns a pending failure to give in place of an answer, unless this message has had its share of them.
fn take_failure(tag: Tag, ledger: &Ledger) -> Option<Reply> {
    let entries = &mut *ledger.entries();
    let message = entries.messages.get_mut(&tag)?;
    if message.failures >= MAX_FAILURES {
        return None;
    }
    let failure = entries.pending_failures.pop()?;
    message.failures += 1;
    Some(failure)
}

fn texts_of<'a>(request: &'a Received, role: &'a str) -> impl Iterator<Item = &'a str> {
    let messages = request.messages().iter().filter(move |message| message["role"] == role);
    messages.filter_map(|message| message["content"].as_str())
}

impl Drop for BeatGuard {
    fn drop(&mut self) {
        self.ledger.entries().beats[self.number].end = Instant::now();
    }
}
