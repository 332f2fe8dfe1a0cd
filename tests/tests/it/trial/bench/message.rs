//! What one message costs claw, beside what it costs a bare relay.

use std::{env, time::Duration};

use claw_llm::{Api, stand_in::KEY};
use tokio::{
    process::Command,
    time::{Instant, sleep},
};

use super::{AT_ONCE, NO_LATENCY, meter::Meter, stage, talk::Talk};
use crate::{
    stage::{BOT, Process, Stage, soon},
    trial::{platform::Platform, show},
};

const ROUNDS: usize = 5;

/// Starts what is measured.
type Start = fn(&Stage) -> Process;

struct Figures {
    cpu_ms: f64,
    idle_mib: f64,
    first_reply_s: f64,
    prompt_bytes: f64,
}

#[tokio::test]
#[ignore = "a benchmark"]
async fn cost_beside_a_relay() {
    let contenders: [(&str, Platform, Start); 3] = [
        ("claw on Telegram", Platform::Telegram, claw),
        ("claw on OneBot", Platform::OneBot, claw),
        ("the relay on Telegram", Platform::Telegram, relay),
    ];
    // They take turns, so that changes in the machine's speed affect all alike.
    let mut results = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for ((_, platform, start), rounds) in contenders.iter().zip(&mut results) {
            rounds.push(measure(*platform, *start).await);
        }
    }
    show(format_args!(
        "\nmedian of {ROUNDS}            CPU a message   idle memory   first reply   first prompt"
    ));
    for ((name, ..), rounds) in contenders.iter().zip(results) {
        let median = |figure: fn(&Figures) -> f64| {
            let mut values: Vec<_> = rounds.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[ROUNDS / 2]
        };
        show(format_args!(
            "{name:<22}{:>11.2} ms{:>10.1} MiB{:>12.2} s{:>13} B",
            median(|round| round.cpu_ms),
            median(|round| round.idle_mib),
            median(|round| round.first_reply_s),
            median(|round| round.prompt_bytes),
        ));
    }
}

async fn measure(platform: Platform, start: Start) -> Figures {
    let stage = stage(platform, NO_LATENCY).await;
    // The stand-ins must finish starting before the gateway's start is timed.
    sleep(Duration::from_secs(2)).await;
    let began = Instant::now();
    let mut talk = Talk::new(&stage, platform);
    let gateway = start(&stage);
    if platform == Platform::OneBot {
        soon(stage.qq.connections(1)).await;
    }
    talk.converse(1, 1, 1).await;
    let first_reply_s = began.elapsed().as_secs_f64();
    let meter = Meter::of(&gateway);
    sleep(Duration::from_secs(2)).await;
    let idle_mib = meter.resident_mib();
    let prompt_bytes = stage.model.received(1).await.size as f64;
    let cpu_ms = meter.cpu_ms_for_each(talk.converse(600, 5, AT_ONCE)).await;
    Figures { cpu_ms, idle_mib, first_reply_s, prompt_bytes }
}

fn claw(stage: &Stage) -> Process {
    stage.spawn(&["gateway"])
}

fn relay(stage: &Stage) -> Process {
    let python = env::var_os("CLAW_BENCH_PYTHON").expect("run this as `cargo xtask bench`");
    let account = stage.telegram.settings(BOT);
    let setting = |name: &str| account[name].as_str().unwrap();
    let bot_url = format!("{}/bot{}", setting("api_base").trim_end_matches('/'), setting("token"));
    let mut command = Command::new(python);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/relay/relay.py"));
    command.args([&bot_url, &stage.model.base_url(Api::OpenAi), KEY]);
    Process::spawn(command)
}
