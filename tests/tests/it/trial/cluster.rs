//! Three nodes, while they and their database fail. `cargo xtask cluster` runs the ignored tests.

use std::{cell::Cell, collections::BTreeMap, ops::Range, time::Duration};

use claw_testkit::Postgres;
use fastrand::Rng;
use tokio::time::{Instant, sleep};

use super::{
    audit::{Audit, is_settled, read_journal},
    drafts::{self, Drafts},
    ledger::{Entries, Ledger},
    load::Load,
    model,
    outages::{self, Outages},
    platform::qq_chats,
    seed, setting, show, wait_until,
};
use crate::stage::*;

const NODES: [&str; 3] = ["a", "b", "c"];
/// The scenarios run only on QQ here.
const OUTAGE_CHATS: &[i64] = &[outages::CHATS[0]];
const DRAFT_CHATS: &[i64] = &[drafts::CHATS[0]];
/// How long a brief fault lasts. A node's lease outlives it.
const BRIEF_MS: Range<u64> = 500..4000;
/// How long a long fault lasts. A node's lease runs out during it.
const LONG_MS: Range<u64> = 10_000..12_000;
const BETWEEN_FAULTS_MS: Range<u64> = 500..1500;
/// The nodes have caught up once no message has waited longer than this for its answer.
const CAUGHT_UP: Duration = Duration::from_secs(2);
/// The longest that work may stand still after a node has failed.
const TAKEOVER: Duration = Duration::from_secs(15);
/// The same after a clean stop. It is well under a lease's term, so no node can have waited for one to run out.
const HANDOVER: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Fault {
    Kill,
    LongFreeze,
    /// A long freeze of a node whose commits are waiting for locks in the database.
    JammedFreeze,
    BriefFreeze,
    Sigterm,
    BriefOutage,
    LongOutage,
    /// One agent's model is out of credit, and a node is killed meanwhile.
    ModelOutage,
}

struct Plan {
    /// They are injected in rounds, each in a new order, until `messages` have been sent.
    faults: Vec<Fault>,
    messages: usize,
    chats: usize,
    per_second: u32,
}

/// How long work stood still after the faults of one kind.
#[derive(Default)]
struct Delay {
    /// How many such faults there were.
    count: u32,
    /// The longest wait for an answer.
    wait: Duration,
    /// The longest pause between two beats.
    pause: Duration,
}

type Delays = BTreeMap<Fault, Delay>;

#[tokio::test]
async fn nothing_is_lost_or_repeated_when_nodes_and_the_database_fail() {
    use Fault::*;
    let faults = vec![Kill, LongFreeze, Sigterm, BriefOutage, ModelOutage];
    trial(Plan { faults, messages: 1, chats: 8, per_second: 6 }).await;
}

#[tokio::test]
#[ignore = "takes minutes, and asserts on real time"]
async fn at_full_size() {
    use Fault::*;
    let faults = vec![
        Kill,
        LongFreeze,
        JammedFreeze,
        BriefFreeze,
        Sigterm,
        BriefOutage,
        LongOutage,
        ModelOutage,
    ];
    let messages = setting("MESSAGES").unwrap_or(5000) as usize;
    let delays = trial(Plan { faults, messages, chats: 60, per_second: 25 }).await;
    let delays = delays.expect("this needs PostgreSQL");
    for (fault, Delay { wait, pause, .. }) in delays {
        let limit = match fault {
            Sigterm => HANDOVER,
            BriefOutage | LongOutage => continue,
            _ => TAKEOVER,
        };
        assert!(wait.max(pause) <= limit, "work stood still for over {limit:?} after {fault:?}");
    }
}

#[tokio::test]
#[ignore = "asserts on real time"]
async fn three_nodes_answer_more_than_one() {
    const TURNS: u32 = 4;
    const LATENCY: Duration = Duration::from_millis(500);
    const SPAN: Duration = Duration::from_secs(15);

    async fn answered_by(nodes: &[&'static str]) -> usize {
        let deployment = Deployment::new(Mode::Forward, |config| {
            config["gateway"]["max_concurrent_turns"] = TURNS.into()
        });
        let mut deployment = deployment.await.expect("this needs PostgreSQL");
        let ledger = Ledger::default();
        model::install(&deployment.stage, &ledger, LATENCY);
        deployment.start(nodes).await;
        // These are more messages than three nodes can answer in the time.
        let mut load = Load::new(&deployment.stage, &ledger, qq_chats(120), Rng::with_seed(0));
        for _ in 0..4 {
            load.say_in_every_chat();
        }
        sleep(SPAN).await;
        ledger.entries().messages.values().filter(|message| message.answers.len() == 1).count()
    }

    let one = answered_by(&NODES[..1]).await;
    let three = answered_by(&NODES).await;
    let ratio = three as f64 / one as f64;
    show(format_args!(
        "\nanswers in {SPAN:?}, at {LATENCY:?} a call and {TURNS} turns a node: {one} by one node, {three} by three ({ratio:.2} times)"
    ));
    assert!(one > 0 && ratio >= 2.5);
}

/// Runs `plan`, and fails unless the audit is clean. `CLAW_TRIAL_FAULT` narrows it to one kind of fault.
async fn trial(mut plan: Plan) -> Option<Delays> {
    if let Ok(only) = std::env::var("CLAW_TRIAL_FAULT") {
        plan.faults.retain(|fault| format!("{fault:?}") == only);
        assert!(!plan.faults.is_empty(), "this trial has no fault {only}");
    }
    let seed = seed();
    let mut rng = Rng::with_seed(seed);
    let ledger = Ledger::default();
    let deployment = Deployment::new(Mode::Forward, |config| {
        config["agents"]["defaults"]["world"] = model::world();
        outages::configure(config);
        drafts::configure(config, DRAFT_CHATS);
    });
    let mut deployment = deployment.await?;
    model::install(&deployment.stage, &ledger, Duration::from_millis(100));
    deployment.start(&NODES).await;
    let mut load = Load::new(&deployment.stage, &ledger, qq_chats(plan.chats), rng.fork());
    load.warm_up().await;
    let mut outages = Outages::new(&ledger, OUTAGE_CHATS);
    let mut drafts = Drafts::new(&ledger, DRAFT_CHATS);

    let is_over = Cell::new(false);
    let mut starts = Vec::new();
    let faults = async {
        'rounds: for round in 0.. {
            rng.shuffle(&mut plan.faults);
            for &fault in &plan.faults {
                if round > 0 && ledger.entries().messages.len() >= plan.messages {
                    break 'rounds;
                }
                sleep(Duration::from_millis(rng.u64(BETWEEN_FAULTS_MS))).await;
                let connected = deployment.wait_until_healthy().await;
                let any = NODES[rng.usize(..NODES.len())];
                // The node with the connection has the most to lose, so every other round picks it.
                let victim = if round % 2 == 0 { connected } else { any };
                drafts.hold(&deployment.stage, &deployment.store().await).await;
                drafts.decide_older(&deployment.stage).await;
                let start = Instant::now();
                println!("fault: {fault:?}, node {victim}, while {connected} has the connection");
                fault.inject(&mut deployment, &mut outages, victim, &mut rng).await;
                let now = Instant::now();
                // Messages that queued up behind the backlog must be answered too, or their wait would be
                // blamed on the next fault.
                let has_recovered = |entries: &Entries| {
                    entries.has_answered_all_before(now.max(Instant::now() - CAUGHT_UP))
                        && entries.beats.last().is_some_and(|beat| beat.start > now)
                };
                if !wait_until(async || has_recovered(&ledger.entries())).await {
                    return false;
                }
                starts.push((fault, start));
            }
        }
        true
    };
    let faults = async {
        let has_recovered = faults.await;
        is_over.set(true);
        has_recovered
    };
    let (has_recovered, ()) = tokio::join!(
        faults,
        load.talk(Duration::from_secs(1) / plan.per_second, || 1, || is_over.get())
    );

    let store = deployment.store().await;
    drafts.finish(&deployment.stage, &store).await;
    outages.finish(&store).await;
    let mut audit = finish(&mut deployment, &ledger).await;
    drafts.audit(&mut audit, &store).await;
    if plan.faults.contains(&Fault::ModelOutage) {
        outages.audit(&mut audit, &store).await;
    }
    let delays = delays(&ledger.entries(), &starts);
    show(format_args!("\nseed {seed}\n{audit}\n{}", table(&delays)));
    assert!(audit.is_clean(), "the audit failed");
    assert!(has_recovered, "work did not resume after the last fault");
    assert_eq!(deployment.stage.model.refusals(), [""; 0]);
    assert_eq!(deployment.logged("panicked"), [""; 0]);
    Some(delays)
}

impl Fault {
    /// Injects the fault, and returns once all three nodes are healthy again.
    async fn inject(
        self,
        deployment: &mut Deployment,
        outages: &mut Outages,
        victim: &'static str,
        rng: &mut Rng,
    ) {
        let is_long = matches!(self, Self::LongFreeze | Self::LongOutage);
        let span = Duration::from_millis(rng.u64(if is_long { LONG_MS } else { BRIEF_MS }));
        match self {
            Self::Kill | Self::Sigterm => {
                match self {
                    Self::Kill => deployment.kill(victim).await,
                    _ => deployment.stop(victim).await,
                }
                sleep(span / 2).await;
                deployment.start(&[victim]).await;
            }
            Self::LongFreeze | Self::BriefFreeze => {
                deployment.node(victim).signal("STOP").await;
                sleep(span).await;
                deployment.node(victim).signal("CONT").await;
            }
            Self::JammedFreeze => {
                // Every turn's commit adds to the token counters, so this lock holds all of them up.
                let jam = "LOCK counters; SELECT pg_sleep(1.2)";
                let url = deployment.url.clone();
                let freeze = async {
                    sleep(Duration::from_secs(1)).await;
                    deployment.node(victim).signal("STOP").await;
                };
                tokio::join!(deployment.database(move |postgres| postgres.sql(&url, jam)), freeze);
                // If the node woke sooner, it would release its locks itself, and the others would not have to.
                sleep(TAKEOVER).await;
                deployment.node(victim).signal("CONT").await;
            }
            Self::ModelOutage => {
                outages.begin(&deployment.stage, &deployment.store().await).await;
                outages.talk(&deployment.stage);
                deployment.kill(victim).await;
                outages.talk(&deployment.stage);
                sleep(span).await;
                outages.end();
                outages.talk(&deployment.stage);
                deployment.start(&[victim]).await;
            }
            Self::BriefOutage | Self::LongOutage => {
                deployment.database(Postgres::crash).await;
                sleep(span).await;
                deployment.database(Postgres::resume).await;
            }
        }
        deployment.wait_until_healthy().await;
    }
}

/// Lets the work run out and stops the nodes, so that nothing can happen after the audit.
async fn finish(deployment: &mut Deployment, ledger: &Ledger) -> Audit {
    deployment.stage.run(&["world", "pause"]).await.expect(0, &[]);
    let store = deployment.store().await;
    let now = Instant::now();
    let is_done =
        |entries: &Entries| entries.has_answered_all_before(now) && entries.has_decided_all();
    // If these time out, the audit says why.
    if wait_until(async || is_done(&ledger.entries())).await {
        wait_until(async || is_settled(&store).await).await;
    }
    for node in NODES {
        deployment.stop(node).await;
    }
    let journal = read_journal(&store, None).await;
    Audit::of(&ledger.entries(), &journal, &deployment.logged(" settled "))
}

/// Blames each delay on the last fault that began before the delay ended.
fn delays(entries: &Entries, faults: &[(Fault, Instant)]) -> Delays {
    let mut delays = Delays::new();
    let ends = faults.iter().skip(1).map(|(_, start)| *start).chain([Instant::now()]);
    for ((fault, start), end) in faults.iter().zip(ends) {
        let period = *start..end;
        let delay = delays.entry(*fault).or_default();
        delay.count += 1;
        delay.wait = delay.wait.max(entries.longest_wait(&period));
        delay.pause = delay.pause.max(entries.longest_pause(&period));
    }
    delays
}

fn table(delays: &Delays) -> String {
    let rows = delays.iter().map(|(fault, Delay { count, wait, pause })| {
        format!("\n{:<13}{count:>5}{wait:>29.1?}{pause:>25.1?}", format!("{fault:?}"))
    });
    format!(
        "fault        times   longest wait for an answer   longest pause in beats{}",
        rows.collect::<String>()
    )
}
