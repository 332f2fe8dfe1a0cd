//! What a message costs, seen from outside the process. `cargo xtask bench` runs these, which need Linux.
//!
//! They print their figures, and assert only that every message was answered.

mod history;
mod memory;
mod message;
mod meter;
mod postgres;
mod talk;
mod tokens;

use std::time::Duration;

use tokio::time::{Instant, interval};

use self::{
    meter::{Meter, percentile},
    talk::Talk,
};
use super::{platform::Platform, show};
use crate::stage::*;

/// How many chats wait for an answer at a time.
const AT_ONCE: usize = 20;
const NO_LATENCY: Duration = Duration::ZERO;

#[tokio::test]
#[ignore = "a benchmark"]
async fn cost_as_the_store_grows() {
    const TALKING: usize = 100;
    show("\nsessions   turns each     events   CPU a message   a chat's first   memory      start");
    for (sessions, turns) in [(100, 100), (1000, 100), (100, 1000), (1000, 1000)] {
        let stage = stage(Platform::Telegram, NO_LATENCY).await;
        let mut talk = Talk::new(&stage, Platform::Telegram);
        let gateway = start(&stage, Platform::Telegram).await;
        talk.converse(1, 1, 1).await;
        gateway.signal("TERM").await;
        gateway.end().await.expect(0, &[]);
        history::fill(&stage, sessions, turns).await;

        let began = Instant::now();
        let gateway = start(&stage, Platform::Telegram).await;
        let started = began.elapsed();
        let meter = Meter::of(&gateway);
        let first = meter.cpu_ms_for_each(talk.converse(TALKING, 1, AT_ONCE)).await;
        let cpu = meter.cpu_ms_for_each(talk.converse(TALKING, 30, AT_ONCE)).await;
        let events = sessions * turns;
        let memory = meter.resident_mib();
        show(format_args!(
            "{sessions:>8}{turns:>13}{events:>11}{cpu:>13.2} ms{first:>14.1} ms{memory:>5.0} MiB{started:>11.0?}"
        ));
    }
}

#[tokio::test]
#[ignore = "a benchmark"]
async fn a_flooding_chat_and_the_others() {
    const QUIET: usize = 10;
    const LATENCY: Duration = Duration::from_millis(100);
    show("\nplatform   flood a second   others' median   their 99th percentile");
    for platform in Platform::ALL {
        for per_second in [0, 500] {
            let stage = stage(platform, LATENCY).await;
            let _gateway = start(&stage, platform).await;
            let mut talk = Talk::new(&stage, platform);
            let mut flooder = Talk::new(&stage, platform);
            let flood = async {
                let chat = platform.private_chats(QUIET + 1).last().unwrap();
                let mut ticks = interval(Duration::from_millis(10));
                loop {
                    ticks.tick().await;
                    for _ in 0..per_second / 100 {
                        flooder.say(chat);
                    }
                }
            };
            let waits = tokio::select! {
                waits = talk.converse(QUIET, 80, QUIET) => waits,
                never = flood => never,
            };
            let median = percentile(&waits, 50);
            let p99 = percentile(&waits, 99);
            let platform = format!("{platform:?}");
            show(format_args!("{platform:<9}{per_second:>16}{median:>17.0?}{p99:>24.0?}"));
        }
    }
}

#[tokio::test]
#[ignore = "a benchmark"]
async fn ten_thousand_chats() {
    show("\nplatform   answers   peak memory");
    for platform in Platform::ALL {
        let stage = stage(platform, Duration::from_secs(1)).await;
        let gateway = start(&stage, platform).await;
        let answers = Talk::new(&stage, platform).converse(10_000, 2, 1000).await.len();
        let peak = Meter::of(&gateway).peak_mib();
        let platform = format!("{platform:?}");
        show(format_args!("{platform:<9}{answers:>9}{peak:>10.1} MiB"));
    }
}

/// Returns a stage with one account. Its settings are the defaults, except that it has no flood limits and no
/// pause between parts.
async fn stage(platform: Platform, latency: Duration) -> Stage {
    let mut stage = Stage::new().await;
    if platform == Platform::Telegram {
        stage.add_telegram();
        stage.config["channels"].as_object_mut().unwrap().remove("onebot");
        stage.qq.hang_up().await;
        stage.save();
    }
    talk::install_model(&stage, latency);
    stage
}

async fn start(stage: &Stage, platform: Platform) -> Process {
    if platform == Platform::OneBot {
        return stage.start().await;
    }
    let gateway = stage.spawn(&["gateway"]);
    gateway.err.says("connected account=").await;
    gateway
}
