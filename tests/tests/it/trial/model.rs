//! The model of a trial. It answers, asks questions, takes notes and plays the world's beats, and it checks each
//! conversation that it is shown.

use std::{collections::BTreeSet, fs, time::Duration};

use claw_llm::stand_in::{Received, Reply};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::ledger::{Ledger, ModelRequest, Tag};
use crate::stage::Stage;

pub(super) const YES: char = '✅';
pub(super) const NO: char = '❌';
/// The first word of what the agent says about a decision.
pub(super) const DECIDED: &str = "decided";
/// `story TITLE` is answered with [`story_parts`].
pub(super) const STORY: &str = "story";
/// A story whose title starts with this has a part on which the panicking gateway's `send` panics.
pub(super) const DOOMED: &str = "doomed";
/// The index of that part.
pub(super) const POISONED_PART: usize = 1;
/// `keep WORDS` is answered with `kept WORDS`.
pub(super) const KEEP: &str = "keep";
pub(super) const KEPT: &str = "kept";
/// `ponder WORDS` is answered likewise, but only after [`PONDER_TIME`].
pub(super) const PONDER: &str = "ponder";
const PONDER_TIME: Duration = Duration::from_secs(2);
/// All of a turn's `hurry WORD` messages get one answer, which is `heard` and their words.
pub(super) const HURRY: &str = "hurry";
const HURRIED_CALL: Duration = Duration::from_millis(150);
/// Every secret starts with this. The model enters each request that has one in the ledger.
pub(super) const SECRET: &str = "walnut";
/// The name of the model that has outages.
pub(super) const FRAIL_MODEL: &str = "frail";
/// Stories are answered on a common tick of this length, so that those asked for together end together.
const STORY_TICK_MS: u64 = 100;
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
    let installed_at = Instant::now();
    stage.model.answer_later(move |request| {
        let text = request.text();
        let secrets = secrets_in(&text);
        let tools = request.tools();
        let is_for_notes = tools.contains(&"save_notes");
        let is_hurried = text.contains(&format!("\n{HURRY} "));
        if !secrets.is_empty() {
            let request = ModelRequest { at: Instant::now(), is_for_notes, text };
            ledger.entries().requests_with_secrets.push(request);
        }
        let mut latency = latency;
        let mut beat_guard = None;
        let is_out = request.body["model"] == FRAIL_MODEL && ledger.entries().is_model_out;
        let reply = if is_out {
            Reply::error(402, "insufficient_quota", "No credit is left")
        } else if is_for_notes {
            // The notes repeat the secrets, so that `/forget` has to erase them there too.
            let notes = format!("Talked. {secrets}");
            Reply::call("save_notes", json!({ "history": notes, "memory": notes }))
        } else if tools.contains(&"observe") {
            let (reply, guard) = beat(request, &ledger);
            beat_guard = Some(guard);
            latency = BEAT_CALL;
            reply
        } else if is_hurried {
            latency = HURRIED_CALL;
            answer_hurried(request)
        } else {
            let line = own_lines(request).pop().unwrap_or_default();
            if line.starts_with(PONDER) {
                latency = PONDER_TIME;
            } else if line.starts_with(STORY) {
                let since_tick = installed_at.elapsed().as_millis() as u64 % STORY_TICK_MS;
                latency = Duration::from_millis(STORY_TICK_MS - since_tick);
            }
            answer(request, &ledger)
        };
        async move {
            sleep(latency).await;
            drop(beat_guard);
            reply
        }
    });
}

/// Returns the messages in which the model tells the story with this title.
pub(super) fn story_parts(title: &str) -> Vec<String> {
    let mut parts: Vec<_> = (1..=3).map(|number| format!("part {number} of {title}")).collect();
    if title.starts_with(DOOMED) {
        parts[POISONED_PART].push_str(" with poison");
    }
    parts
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
    let lines = own_lines(request);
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
        (Some((STORY, title)), _) => {
            let lines: Vec<_> =
                story_parts(title).iter().map(|part| format!("\"{part}\"")).collect();
            Reply::text(lines.join("\n"))
        }
        (Some((KEEP | PONDER, words)), _) => Reply::text(format!("{KEPT} {words}")),
        (_, Some((_, choice))) => Reply::text(format!("{DECIDED} {choice}")),
        _ => Reply::text("I was not expecting that."),
    }
}

/// Answers the hurried messages of the turn. Some turns call a tool first, so that a kill finds them partly stored.
fn answer_hurried(request: &Received) -> Reply {
    let ends_turn = |message: &&Value| {
        let text = message["content"].as_str().filter(|_| message["role"] == "assistant");
        text.is_some_and(|text| text.starts_with("heard") || text.contains("not answered"))
    };
    let turn: Vec<_> =
        request.messages().iter().rev().take_while(|message| !ends_turn(message)).collect();
    let inputs = turn.iter().rev().filter(|message| message["role"] == "user");
    let lines = inputs.filter_map(|message| message["content"].as_str()).flat_map(str::lines);
    let words: Vec<_> = lines.filter_map(|line| line.strip_prefix(HURRY)).collect();
    let has_called = turn.iter().any(|message| message["role"] == "tool");
    if words.len() % 2 == 1 && !has_called {
        return Reply::call("recall", json!({ "query": "nothing" }));
    }
    Reply::text(format!("heard{}", words.concat()))
}

/// Returns the last line of each user message. The lines above it hold what was recalled or overheard.
fn own_lines(request: &Received) -> Vec<&str> {
    texts_of(request, "user").filter_map(|text| text.lines().last()).collect()
}

/// Returns the secrets in `text`, joined by spaces.
fn secrets_in(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    let secrets: BTreeSet<_> = words.filter(|word| word.contains(SECRET)).collect();
    Vec::from_iter(secrets).join(" ")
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
