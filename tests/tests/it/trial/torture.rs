//! One gateway on SQLite, killed again and again while all around it fails. `cargo xtask torture` runs the ignored test.

use std::{cell::Cell, collections::BTreeMap, fs, ops::Range, sync::Arc, time::Duration};

use claw_llm::stand_in::Reply;
use claw_onebot::stand_in::Fate;
use claw_store::{Outcome, SqlStore, Store as _};
use claw_telegram::stand_in::Fault as Failure;
use fastrand::Rng;
use serde_json::json;
use tokio::{process::Command, time::sleep};

use super::{
    audit::{Audit, is_settled, journal},
    comes_true,
    ledger::Ledger,
    load::Load,
    model,
    platform::{Platform, qq_chats},
    seed, setting, show,
};
use crate::stage::*;

/// How long a fault lasts, and how long before and after it the gateway runs or stays dead.
const FAULT_MS: Range<u64> = 50..700;
const PAUSE_MS: Range<u64> = 0..400;
/// How soon a gateway is killed that is not to finish starting.
const STARTING_MS: Range<u64> = 0..30;
/// An event that is in work through more kills than this is given up, by design.
const CRASHES: u64 = 3;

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
    /// Of settings that make both accounts connect anew.
    Reload,
    BrokenReload,
    FullDisk,
}

struct Torture {
    stage: Arc<Stage>,
    ledger: Ledger,
    rng: Rng,
    /// The faults that are left of this round.
    deck: Vec<Fault>,
    inflicted: BTreeMap<Fault, u32>,
    /// Of every gateway that has run.
    logs: Vec<Lines>,
}

#[tokio::test]
async fn nothing_is_lost_or_repeated_through_kills_and_each_fault() {
    trial(Fault::all().len() as u64, 8, 15).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn at_full_size() {
    trial(setting("KILLS").unwrap_or(200), 40, 100).await;
}

/// Half of the `chats` are on each platform.
async fn trial(kills: u64, chats: usize, per_second: u32) {
    let (seed, ledger) = (seed(), Ledger::default());
    let mut rng = Rng::with_seed(seed);
    let mut stage = Stage::in_mode(MODES[rng.usize(..MODES.len())]).await;
    stage.config["channels"]["onebot"]["group_policy"] = "open".into();
    let agent = &mut stage.config["agents"]["defaults"];
    (agent["world"], agent["memory_window"]) = (model::world(), 12.into());
    stage.add_telegram();
    model::play(&stage, &ledger, Duration::from_millis(20));
    let stage = Arc::new(stage);
    let chats = qq_chats(chats / 2).chain(Platform::Telegram.private_chats(chats / 2));
    let mut load = Load::new(&stage, &ledger, chats, rng.fork());
    let (deck, inflicted, logs) = Default::default();
    let mut torture = Torture { stage, ledger, rng, deck, inflicted, logs };
    let mut gateway = torture.start().await;
    soon(torture.stage.qq.connections(1)).await;
    load.warm_up().await;

    let is_over = Cell::new(false);
    let faults = async {
        for life in 0..kills {
            torture.run_and_kill(gateway, life).await;
            gateway = torture.start().await;
        }
        is_over.set(true);
        gateway
    };
    let (gateway, ()) = tokio::join!(faults, load.talk(per_second, 5, || is_over.get()));

    let (audit, unconfirmed) = torture.wind_up(gateway).await;
    let (starts, faults) = (torture.logs.len() as u64 - kills - 1, &torture.inflicted);
    show(format_args!(
        "\nseed {seed}: {kills} kills at work and {starts} while starting\n{faults:?}\n{audit}{unconfirmed}"
    ));
    assert!(audit.is_clean(), "the audit failed");
    assert_eq!(torture.stage.model.refusals(), [""; 0]);
    assert_eq!(torture.logged("panicked"), [""; 0]);
}

impl Torture {
    async fn start(&mut self) -> Process {
        let gateway = self.spawn();
        gateway.err.says(" started ").await;
        gateway
    }

    fn spawn(&mut self) -> Process {
        let gateway = self.stage.spawn(&["gateway"]);
        self.logs.push(gateway.err.clone());
        gateway
    }

    async fn run_and_kill(&mut self, gateway: Process, life: u64) {
        if life.is_multiple_of(CRASHES - 1) {
            self.catch_up().await;
        }
        sleep(self.span(PAUSE_MS)).await;
        if self.deck.is_empty() {
            self.deck = Fault::all();
            self.rng.shuffle(&mut self.deck);
        }
        let fault = self.deck.pop().unwrap();
        println!("life {life}: {fault:?}");
        *self.inflicted.entry(fault).or_default() += 1;
        self.inflict(fault, &gateway).await;
        sleep(self.span(FAULT_MS)).await;
        // Otherwise it dies with the fault still there.
        if self.rng.u8(..4) > 0 {
            self.mend(fault, &gateway).await;
            sleep(self.span(PAUSE_MS)).await;
        }
        assert!(!gateway.err.has_ended(), "the gateway has exited");
        gateway.kill().await;
        self.stage.qq.come_back();
        self.stage.save();
        sleep(self.span(PAUSE_MS)).await;

        if life.is_multiple_of(CRASHES - 1) && self.rng.bool() {
            let starting = self.spawn();
            sleep(self.span(STARTING_MS)).await;
            starting.kill().await;
        }
    }

    /// Waits until the turns that are open now have ended. At most [`CRASHES`] kills come between two such waits.
    async fn catch_up(&self) {
        let store = self.store();
        let newest = store.newest_id().await.unwrap();
        let is_done = async || store.open_jobs().await.unwrap().iter().all(|job| job.id > newest);
        assert!(comes_true(is_done).await, "work did not resume");
    }

    async fn inflict(&mut self, fault: Fault, gateway: &Process) {
        let Stage { qq, telegram, config, .. } = &*self.stage;
        let mishaps = |reply: Reply| self.ledger.entries().mishaps.extend([reply.clone(), reply]);
        match fault {
            Fault::QqDropped => qq.hang_up().await,
            Fault::QqReceiptLost => qq.next_sends([Fate::ReceiptWithheld, Fate::PostedButTimedOut]),
            Fault::QqSendLost => qq.next_sends([Fate::BlockedAndTimedOut]),
            Fault::TelegramDropped => {
                ["getUpdates", "sendMessage"]
                    .into_iter()
                    .for_each(|it| telegram.fail_next(it, Failure::Dropped));
            }
            Fault::TelegramReceiptLost => telegram.fail_next("sendMessage", Failure::LostReceipt),
            Fault::TelegramRateLimit => telegram.fail_next("sendMessage", Failure::RateLimit),
            Fault::ModelRateLimit => {
                mishaps(Reply::error(429, "rate_limit_exceeded", "Slow down"));
            }
            Fault::StreamCut => mishaps(Reply::text("No chat may see this half").cut()),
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
            Fault::FullDisk => {
                // Somewhere near the end of the log, so that a commit may be written in part.
                let log = fs::metadata(self.stage.path("data/claw.db-wal")).unwrap().len();
                limit_files(gateway, &(log + self.rng.u64(..100_000)).to_string()).await;
                // A log that is being reused does not grow.
                sleep(Duration::from_millis(200)).await;
                limit_files(gateway, "1").await;
                gateway.err.says("nothing is acknowledged or sent until it works again").await;
            }
        }
    }

    async fn mend(&self, fault: Fault, gateway: &Process) {
        match fault {
            Fault::QqDropped => self.stage.qq.come_back(),
            Fault::Reload | Fault::BrokenReload => self.stage.save(),
            Fault::FullDisk => {
                limit_files(gateway, "unlimited").await;
                gateway.err.says("the store works again").await;
            }
            _ => {}
        }
    }

    /// Lets the work run out and stops the gateway. Returns the audit, and a line on what is unconfirmed.
    async fn wind_up(&self, gateway: Process) -> (Audit, String) {
        self.stage.run(&["world", "pause"]).await.expect(0, &[]);
        let store = self.store();
        // An answer may be missing for good, and only the store can excuse that.
        let is_done = async || {
            let unconfirmed = self.unconfirmed(&store).await;
            let is_answered = {
                let entries = self.ledger.entries();
                let mut waiting = entries.said.values().filter(|said| said.answers.is_empty());
                entries.has_decided_all() && waiting.all(|said| unconfirmed.contains(&said.id))
            };
            is_answered && is_settled(&store).await
        };
        // If it does not come true, the audit says why.
        comes_true(is_done).await;
        gateway.signal("TERM").await;
        gateway.end().await.expect(0, &[]);

        let (journal, unconfirmed) = (journal(&store, None).await, self.unconfirmed(&store).await);
        let entries = self.ledger.entries();
        let unanswered = entries.said.values().filter(|said| said.answers.is_empty()).count();
        let line = format!("{} unconfirmed, and {unanswered} never answered", unconfirmed.len());
        (Audit::of(&entries, &journal, &self.logged(" settled ")), line)
    }

    /// Returns the ids of the messages that have that outcome.
    async fn unconfirmed(&self, store: &SqlStore) -> Vec<i64> {
        let records = journal(store, Some(Outcome::Unconfirmed)).await;
        records.iter().map(|it| it.job.event.message_id().as_str().parse().unwrap()).collect()
    }

    /// While it is open, a gateway that starts has no log to recover. So none is kept over a kill.
    fn store(&self) -> SqlStore {
        SqlStore::open(&self.stage.path("data/claw.db")).unwrap()
    }

    fn logged(&self, words: &str) -> Vec<String> {
        self.logs.iter().flat_map(|log| log.holding(words)).collect()
    }

    fn span(&mut self, milliseconds: Range<u64>) -> Duration {
        Duration::from_millis(self.rng.u64(milliseconds))
    }
}

impl Fault {
    fn all() -> Vec<Self> {
        use Fault::*;
        let everywhere = [
            QqDropped,
            QqReceiptLost,
            QqSendLost,
            TelegramDropped,
            TelegramReceiptLost,
            TelegramRateLimit,
            ModelRateLimit,
            StreamCut,
            Reload,
            BrokenReload,
        ];
        everywhere.into_iter().chain(cfg!(target_os = "linux").then_some(FullDisk)).collect()
    }
}

/// Makes every write fail that would take a file past `bytes`, which needs no rights, as filling a disk would.
async fn limit_files(process: &Process, bytes: &str) {
    let limit = [format!("--pid={}", process.id()), format!("--fsize={bytes}:")];
    let status = Command::new("prlimit").args(limit).status().await;
    assert!(status.expect("this needs prlimit, from util-linux").success());
}
