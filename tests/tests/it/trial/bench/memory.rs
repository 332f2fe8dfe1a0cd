//! What recall costs when the agent's shared memory is large.

use std::{fmt::Write as _, fs, ops::Range};

use fastrand::Rng;
use serde_json::json;

use super::{
    NO_LATENCY,
    meter::Meter,
    stage, start,
    talk::{Talk, sentence},
};
use crate::{
    stage::{Stage, soon},
    trial::{platform::Platform, show},
};

const MEMORIES: usize = 300_000;
/// One import takes only so many.
const MEMORIES_IN_A_FILE: usize = 100_000;
const CHATS: usize = 64;

#[tokio::test]
#[ignore = "a benchmark"]
async fn of_300_000_lines() {
    let stage = stage(Platform::OneBot, NO_LATENCY).await;
    let mut rng = Rng::with_seed(3);
    for first in (0..MEMORIES).step_by(MEMORIES_IN_A_FILE) {
        import(&stage, first..first + MEMORIES_IN_A_FILE, &mut rng).await;
    }
    let gateway = start(&stage, Platform::OneBot).await;
    let meter = Meter::of(&gateway);
    let mut talk = Talk::new(&stage, Platform::OneBot);
    talk.converse(1, 1, 1).await;
    let first = meter.cpu().as_secs_f64();
    let each = meter.cpu_ms_for_each(talk.converse(CHATS, 4, CHATS)).await;
    let peak = meter.peak_mib();

    let last_chat = Platform::OneBot.private_chats(CHATS).last().unwrap();
    stage.qq.private(last_chat, "/forget");
    soon(stage.qq.nth_sent(2 + 4 * CHATS)).await;
    let after_forget = meter.cpu_ms_for_each(talk.converse(1, 1, 1)).await / 1000.0;
    show(
        "\nmemories   CPU to the first answer   a message   after another chat's /forget   peak memory",
    );
    show(format_args!(
        "{MEMORIES:>8}{first:>24.2} s{each:>9.1} ms{after_forget:>29.2} s{peak:>10.0} MiB"
    ));
}

/// Imports the talk of 200 people in 20 groups, at about a thousand lines a day.
async fn import(stage: &Stage, numbers: Range<usize>, rng: &mut Rng) {
    let mut lines = String::new();
    for number in numbers {
        let day = number / 1000;
        let minute = number % 1000;
        let time = format!(
            "2024-{:02}-{:02}T{:02}:{:02}:00Z",
            1 + day / 28,
            1 + day % 28,
            minute / 60,
            minute % 60
        );
        let memory = json!({
            "id": number, "text": sentence(rng), "time": time,
            "speaker": format!("user{}", rng.u8(..200)), "conversation": format!("group{}", rng.u8(..20)),
        });
        writeln!(lines, "{memory}").unwrap();
    }
    let file = stage.path("memories.jsonl");
    fs::write(&file, lines).unwrap();
    stage.run(&["memory", "import", file.to_str().unwrap()]).await.expect(0, &[]);
}
