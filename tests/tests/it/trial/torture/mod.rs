//! One gateway on SQLite, killed again and again while all around it fails. `cargo xtask torture` runs the ignored test.
//!
//! The time from a gateway's start to its kill is called a life. Each life meets one fault. Beside the load, six
//! scenarios run in chats of their own: [`two_agents`], [`forget`], [`steering`], [`panics`], [`outages`] and [`drafts`].

mod forget;
mod panics;
mod steering;
mod two_agents;

use std::{cell::Cell, collections::BTreeMap, fs, ops::Range, sync::Arc, time::Duration};

use claw_llm::stand_in::Reply;
use claw_onebot::stand_in::Fate;
use claw_store::{Outcome, Record, SqlStore, Store as _};
use claw_telegram::stand_in::Fault as TelegramFault;
use fastrand::Rng;
use serde_json::json;
use tokio::{process::Command, time::sleep};

use self::{forget::Forgetting, panics::Panics, steering::Steering, two_agents::TwoAgents};
use super::{
    audit::{Audit, is_settled, read_journal},
    drafts::{self, Drafts},
    ledger::Ledger,
    load::Load,
    model,
    outages::{self, Outages},
    platform::{Platform, qq_chats},
    seed, setting, show, wait_until,
};
use crate::stage::*;

/// How many messages the load sends at once.
const BURST: u32 = 5;
/// How long a fault lasts.
const FAULT_MS: Range<u64> = 50..700;
/// How long the gateway runs before and after a fault, and how long it stays dead.
const PAUSE_MS: Range<u64> = 0..400;
/// How soon a gateway is killed if it is not meant to finish starting.
const STARTING_MS: Range<u64> = 0..30;
/// How long before a kill the scenarios send their last messages.
const LAST_WORDS_MS: Range<u64> = 0..150;
/// By design, the gateway gives up on an event whose turn is cut off by more kills than this.
const MAX_CRASHES: u64 = 3;
/// An outage lasts this many lives, which is more than a turn would survive if waiting counted as running.
const OUTAGE_LIVES: u64 = MAX_CRASHES + 2;
/// One begins after every so many lives.
const OUTAGE_CYCLE: u64 = 8;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Fault {
    QqDropped,
    QqReceiptLost,
    QqSendLost,
    TelegramDropped,
    TelegramReceiptLost,
    TelegramRateLimit,
    ModelRateLimit,
    StreamCut,
    /// The config changes in a way that makes both accounts connect again.
    Reload,
    BrokenReload,
    FullDisk,
    PanicInSend,
    PanicInRun,
}

struct Torture {
    stage: Arc<Stage>,
    ledger: Ledger,
    rng: Rng,
    /// The log of every gateway that has run.
    logs: Vec<Lines>,
    two_agents: TwoAgents,
    forgetting: Forgetting,
    steering: Steering,
    panics: Panics,
    outages: Outages,
    drafts: Drafts,
}

#[tokio::test]
async fn nothing_is_lost_or_repeated_through_kills_and_each_fault() {
    trial(Fault::all().len(), 8, 15).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn at_full_size() {
    trial(setting("KILLS").unwrap_or(200) as usize, 40, 100).await;
}

/// Runs the trial, and fails unless the audit is clean. Half of the `chats` are on each platform.
async fn trial(kills: usize, chats: usize, per_second: u32) {
    let seed = seed();
    let mut rng = Rng::with_seed(seed);
    let ledger = Ledger::default();
    for chat in two_agents::CHATS
        .into_iter()
        .chain(forget::CHATS)
        .chain(steering::CHATS)
        .chain([panics::CHAT])
    {
        ledger.entries().scenario_posts.insert(chat, Vec::new());
    }
    let stage = Arc::new(stage(MODES[rng.usize(..MODES.len())]).await);
    model::install(&stage, &ledger, Duration::from_millis(20));
    let chats = qq_chats(chats / 2).chain(Platform::Telegram.private_chats(chats / 2));
    let mut load = Load::new(&stage, &ledger, chats, rng.fork());
    let faults = Fault::schedule(kills, &mut rng);
    let mut torture = Torture {
        outages: Outages::new(&ledger, &outages::CHATS),
        drafts: Drafts::new(&ledger, &drafts::CHATS),
        stage,
        ledger,
        rng,
        logs: Vec::new(),
        two_agents: TwoAgents::default(),
        forgetting: Forgetting::default(),
        steering: Steering::default(),
        panics: Panics::default(),
    };
    let mut gateway = torture.start(faults.first()).await;
    soon(torture.stage.qq.connections(1)).await;
    load.warm_up().await;

    let is_over = Cell::new(false);
    let burst = Cell::new(BURST);
    let lives = async {
        for (life, &fault) in faults.iter().enumerate() {
            println!("life {life}: {fault:?}");
            // The gateway that panics is a debug build, which the full load would bury.
            burst.set(if fault.is_panic() { 1 } else { BURST });
            torture.run_and_kill(gateway, life as u64, fault).await;
            gateway = torture.start(faults.get(life + 1)).await;
        }
        is_over.set(true);
        gateway
    };
    let (gateway, ()) = tokio::join!(
        lives,
        load.talk(Duration::from_secs(1) * BURST / per_second, || burst.get(), || is_over.get())
    );
    torture.finish(gateway).await;

    let store = torture.store();
    let audit = torture.audit(&store).await;
    let unconfirmed = unconfirmed_ids(&store).await.len();
    let unanswered = torture.ledger.entries().unanswered().count();
    let early_kills = torture.logs.len() - kills - 1;
    show(format_args!("\nseed {seed}: {kills} kills at work and {early_kills} while starting"));
    show(format_args!("{:?}", count_each(&faults)));
    show(format_args!("{audit}{unconfirmed} unconfirmed, and {unanswered} never answered"));
    assert!(audit.is_clean(), "the audit failed");
    assert_eq!(torture.stage.model.refusals(), [""; 0]);
}

async fn stage(mode: Mode) -> Stage {
    let mut stage = Stage::in_mode(mode).await;
    stage.config["channels"]["onebot"]["group_policy"] = "open".into();
    stage.config["agents"]["defaults"]["world"] = model::world();
    stage.config["agents"]["defaults"]["memory_window"] = 12.into();
    // Notes are taken this often so that a chat has some by the time of its next `/forget`.
    stage.config["agents"]["defaults"]["memory"] = json!({ "batch_rounds": 2 });
    stage.add_telegram();
    two_agents::configure(&mut stage.config);
    steering::configure(&mut stage.config);
    outages::configure(&mut stage.config);
    drafts::configure(&mut stage.config, &drafts::CHATS);
    stage.save();
    stage
}

impl Torture {
    /// Starts a gateway that is to meet `fault`.
    async fn start(&mut self, fault: Option<&Fault>) -> Process {
        let gateway = self.spawn(fault);
        gateway.err.says(" started ").await;
        gateway
    }

    fn spawn(&mut self, fault: Option<&Fault>) -> Process {
        // Nothing makes the shipped binary panic, so another program takes over its data folder for such a life.
        let gateway = match fault {
            Some(fault) if fault.is_panic() => self.stage.spawn_panicking_gateway(),
            _ => self.stage.spawn(&["gateway"]),
        };
        self.logs.push(gateway.err.clone());
        gateway
    }

    async fn run_and_kill(&mut self, gateway: Process, life: u64, fault: Fault) {
        // A life that catches up may also be followed by a kill during the next start, so one kill is kept spare.
        let catches_up = life.is_multiple_of(MAX_CRASHES - 1);
        if catches_up {
            self.catch_up().await;
            self.prepare_scenarios().await;
        }
        match life % OUTAGE_CYCLE {
            0 => self.outages.begin(&self.stage, &self.store()).await,
            OUTAGE_LIVES => self.outages.end(),
            _ => {}
        }
        // In half of the lives the scenarios meet the fault, and in the others the kill.
        let meets_fault = self.rng.bool();
        self.pause(PAUSE_MS).await;
        if meets_fault {
            self.expose_scenarios().await;
        }
        self.inject(fault, &gateway).await;
        self.pause(FAULT_MS).await;
        // In one life out of four, the gateway dies with the fault still there.
        if self.rng.u8(..4) > 0 {
            self.repair(fault, &gateway).await;
            self.pause(PAUSE_MS).await;
        }
        if !meets_fault {
            self.expose_scenarios().await;
            self.pause(LAST_WORDS_MS).await;
        }
        assert!(!gateway.err.has_ended(), "the gateway has exited");
        gateway.kill().await;
        self.stage.qq.come_back();
        self.stage.save();
        self.pause(PAUSE_MS).await;

        if catches_up && self.rng.bool() {
            let starting = self.spawn(None);
            self.pause(STARTING_MS).await;
            starting.kill().await;
        }
    }

    /// Waits until the turns that are open now have ended. At most [`MAX_CRASHES`] kills come between two such waits.
    async fn catch_up(&self) {
        let store = self.store();
        let newest = store.newest_id().await.unwrap();
        let is_done = async || store.open_jobs().await.unwrap().iter().all(|job| job.id > newest);
        assert!(wait_until(is_done).await, "work did not resume");
    }

    /// Runs the steps of the scenarios that need a working gateway.
    async fn prepare_scenarios(&mut self) {
        let store = self.store();
        self.two_agents.ask_and_wait(&self.stage, &store).await;
        self.drafts.hold(&self.stage, &store).await;
        self.steering.settle(&self.stage, &store, &mut self.rng).await;
        self.forgetting.tell_secrets(&self.stage, &self.ledger, &store).await;
    }

    /// Sends the messages of the scenarios that a fault or a kill is about to disturb.
    async fn expose_scenarios(&mut self) {
        self.drafts.decide_older(&self.stage).await;
        self.outages.talk(&self.stage);
        self.two_agents.ask_before_trouble(&self.stage);
        self.forgetting.forget(&self.stage);
        self.steering.hurry(&self.stage, &mut self.rng);
    }

    async fn inject(&mut self, fault: Fault, gateway: &Process) {
        let Stage { qq, telegram, config, .. } = &*self.stage;
        let fail_twice = |failure: Reply| {
            self.ledger.entries().pending_failures.extend([failure.clone(), failure]);
        };
        match fault {
            Fault::QqDropped => qq.hang_up().await,
            Fault::QqReceiptLost => qq.next_sends([Fate::ReceiptWithheld, Fate::PostedButTimedOut]),
            Fault::QqSendLost => qq.next_sends([Fate::BlockedAndTimedOut]),
            Fault::TelegramDropped => {
                telegram.fail_next("getUpdates", TelegramFault::Dropped);
                telegram.fail_next("sendMessage", TelegramFault::Dropped);
            }
            Fault::TelegramReceiptLost => {
                telegram.fail_next("sendMessage", TelegramFault::LostReceipt);
            }
            Fault::TelegramRateLimit => telegram.fail_next("sendMessage", TelegramFault::RateLimit),
            Fault::ModelRateLimit => {
                fail_twice(Reply::error(429, "rate_limit_exceeded", "Slow down"));
            }
            Fault::StreamCut => fail_twice(Reply::text("No chat may see this half").cut()),
            Fault::Reload => {
                let mut config = config.clone();
                config["gateway"]["max_concurrent_turns"] = 3.into();
                config["channels"]["onebot"]["backfill_chats"] = 201.into();
                config["channels"]["telegram"]["api_base"] = format!("{}/", telegram.url()).into();
                self.stage.write(&config.to_string());
                gateway.err.says(" reloaded ").await;
            }
            Fault::BrokenReload => {
                self.stage.write(&json!({ "gatewya": {} }).to_string());
                gateway.err.says("was not applied").await;
            }
            Fault::FullDisk => self.fill_disk(gateway).await,
            Fault::PanicInSend => {
                let store = self.store();
                self.panics.panic_in_send(&self.stage, &store).await;
            }
            Fault::PanicInRun => {
                let store = self.store();
                self.panics.panic_in_run(&self.stage, &store, gateway).await;
            }
        }
    }

    async fn fill_disk(&mut self, gateway: &Process) {
        // The first limit lies just past the end of SQLite's write-ahead log, so a commit may be written in part.
        let log_size = fs::metadata(self.stage.path("data/claw.db-wal")).unwrap().len();
        let limit = log_size + self.rng.u64(..100_000);
        limit_file_size(gateway, &limit.to_string()).await;
        // A log that is being reused does not grow, so a second limit makes sure that writes fail.
        sleep(Duration::from_millis(200)).await;
        limit_file_size(gateway, "1").await;
        gateway.err.says("nothing is acknowledged or sent until it works again").await;
    }

    /// Ends a fault that does not end by itself.
    async fn repair(&self, fault: Fault, gateway: &Process) {
        match fault {
            Fault::QqDropped => self.stage.qq.come_back(),
            Fault::Reload | Fault::BrokenReload => self.stage.save(),
            Fault::FullDisk => {
                limit_file_size(gateway, "unlimited").await;
                gateway.err.says("the store works again").await;
            }
            _ => {}
        }
    }

    /// Lets the work run out and stops the gateway, so that nothing can happen after the audit.
    async fn finish(&mut self, gateway: Process) {
        self.stage.run(&["world", "pause"]).await.expect(0, &[]);
        let store = self.store();
        self.two_agents.finish(&store).await;
        self.outages.finish(&store).await;
        self.drafts.finish(&self.stage, &store).await;
        self.forgetting.talk(&self.stage, &store).await;
        self.steering.settle(&self.stage, &store, &mut self.rng).await;
        let is_done = async || {
            // An answer that the store calls unconfirmed may never arrive.
            let unconfirmed = unconfirmed_ids(&store).await;
            let is_answered = {
                let entries = self.ledger.entries();
                entries.has_decided_all()
                    && entries.unanswered().all(|message| unconfirmed.contains(&message.id))
            };
            is_answered && is_settled(&store).await
        };
        // If this times out, the audit says why.
        wait_until(is_done).await;
        gateway.signal("TERM").await;
        gateway.end().await.expect(0, &[]);
    }

    async fn audit(&self, store: &SqlStore) -> Audit {
        let journal = read_journal(store, None).await;
        let mut audit = Audit::of(&self.ledger.entries(), &journal, &self.logged(" settled "));
        self.two_agents.audit(&mut audit, &self.ledger, store).await;
        self.forgetting.audit(&mut audit, &self.ledger, store).await;
        self.steering.audit(&mut audit, &self.ledger, store).await;
        self.outages.audit(&mut audit, store).await;
        self.drafts.audit(&mut audit, store).await;
        self.panics.audit(&mut audit, &self.ledger, &self.logged("panicked at"));
        audit
    }

    /// Opens the store. Do not keep it open across a kill, or the next gateway has no write-ahead log to recover.
    fn store(&self) -> SqlStore {
        SqlStore::open(&self.stage.path("data/claw.db")).unwrap()
    }

    fn logged(&self, words: &str) -> Vec<String> {
        self.logs.iter().flat_map(|log| log.containing(words)).collect()
    }

    /// Waits for a random time in the range.
    async fn pause(&mut self, milliseconds: Range<u64>) {
        sleep(Duration::from_millis(self.rng.u64(milliseconds))).await;
    }
}

impl Fault {
    fn is_panic(self) -> bool {
        matches!(self, Self::PanicInSend | Self::PanicInRun)
    }

    fn all() -> Vec<Self> {
        let mut faults = vec![
            Self::QqDropped,
            Self::QqReceiptLost,
            Self::QqSendLost,
            Self::TelegramDropped,
            Self::TelegramReceiptLost,
            Self::TelegramRateLimit,
            Self::ModelRateLimit,
            Self::StreamCut,
            Self::Reload,
            Self::BrokenReload,
            Self::PanicInSend,
            Self::PanicInRun,
        ];
        if cfg!(target_os = "linux") {
            faults.push(Self::FullDisk);
        }
        faults
    }

    /// Returns `count` faults in rounds, each of which has every fault once, in a random order.
    fn schedule(count: usize, rng: &mut Rng) -> Vec<Self> {
        let mut faults = Vec::new();
        while faults.len() < count {
            let mut round = Self::all();
            rng.shuffle(&mut round);
            faults.extend(round);
        }
        faults.truncate(count);
        faults
    }
}

fn count_each(faults: &[Fault]) -> BTreeMap<Fault, u32> {
    let mut counts = BTreeMap::new();
    for &fault in faults {
        *counts.entry(fault).or_default() += 1;
    }
    counts
}

/// Returns the ids of the messages whose outcome is `unconfirmed`.
async fn unconfirmed_ids(store: &SqlStore) -> Vec<i64> {
    let message_id = |record: &Record| record.job.event.message_id().as_str().parse().unwrap();
    read_journal(store, Some(Outcome::Unconfirmed)).await.iter().map(message_id).collect()
}

/// Makes every write fail that would take a file past `bytes`. Unlike filling a real disk, this needs no privileges.
async fn limit_file_size(process: &Process, bytes: &str) {
    let limit = [format!("--pid={}", process.id()), format!("--fsize={bytes}:")];
    let status = Command::new("prlimit").args(limit).status().await;
    assert!(status.expect("this needs prlimit, from util-linux").success());
}
