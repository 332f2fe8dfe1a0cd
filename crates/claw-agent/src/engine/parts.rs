//! Builds the parts of an engine, each from those below it, and starts their tasks.

use std::sync::Arc;

use claw_binding::anchor::Anchors;
use claw_store::{Ids, Store, StoreError};

use crate::{
    attachments::Attachments,
    clock::Clock,
    config::EngineConfig,
    dispatch::{Cluster, Dispatch, Local, WorkQueues},
    inbound::{Commands, Door, Intake},
    journal::Journal,
    knowledge::Indexer,
    memory::Memories,
    names::Names,
    outage::Outages,
    outbound::{Courier, Outbound},
    pauses::Pauses,
    questions::Questions,
    report::Observer,
    requests::KeptTexts,
    scheduler::{Lanes, OutageWatch, Retention, Timers},
    setup::{CurrentSetup, Setup},
    turn::Turns,
    workers::Supervisor,
};

/// The parts that the engine itself uses or must keep alive. No other module sees this.
pub(crate) struct Parts {
    pub(crate) setup: Arc<CurrentSetup>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) queues: Arc<WorkQueues>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) questions: Arc<Questions>,
    pub(crate) memories: Arc<Memories>,
    pub(crate) indexer: Arc<Indexer>,
    pub(crate) door: Arc<Door>,
    pub(crate) lanes: Arc<Lanes>,
    pub(crate) timers: Arc<Timers>,
    pub(crate) outages: Arc<Outages>,
    pub(crate) outage_watch: Arc<OutageWatch>,
    pub(crate) pauses: Arc<Pauses>,
    pub(crate) names: Arc<Names>,
    _courier: Arc<Courier>,
}

impl Parts {
    pub(super) async fn build(
        store: Arc<dyn Store>,
        clock: Clock,
        observer: Observer,
        config: EngineConfig,
    ) -> Result<Self, StoreError> {
        let newest_id = store.newest_id().await?;
        let node = store.node();
        let setup = Arc::new(CurrentSetup::new(Setup::new(config, None)));
        let supervisor = Arc::new(Supervisor::new(node.clone()));
        let queues = Arc::new(WorkQueues::new(&supervisor));
        let new_journal = |clock, ids| {
            Arc::new(Journal::new(store, clock, ids, setup.clone(), supervisor.clone(), observer))
        };

        let journal;
        let dispatch: Arc<dyn Dispatch> = if let Some(node) = node {
            let ids = Ids::after(newest_id).in_slot(node.slot());
            journal = new_journal(Clock::starting_at(node.now()), ids);
            Arc::new(Cluster::new(
                node,
                setup.clone(),
                supervisor.clone(),
                journal.clone(),
                queues.clone(),
            ))
        } else {
            journal = new_journal(clock, Ids::after(newest_id));
            Arc::new(Local {
                setup: setup.clone(),
                supervisor: supervisor.clone(),
                journal: journal.clone(),
                queues: queues.clone(),
                last_earlier_id: newest_id,
                recovered: Default::default(),
            })
        };
        Ok(Self::assemble(setup, supervisor, journal, queues, dispatch))
    }

    /// Takes up the work that the store holds, and starts the timers, the indexing and the pruning.
    pub(super) async fn start(&self) -> Result<(), StoreError> {
        self.pauses.refresh().await?;
        Arc::clone(&self.dispatch).start().await?;
        self.outage_watch.start();
        self.timers.start();
        let retention = Retention {
            setup: self.setup.clone(),
            journal: self.journal.clone(),
            dispatch: self.dispatch.clone(),
            memories: self.memories.clone(),
            indexer: self.indexer.clone(),
        };
        self.indexer.refresh();
        self.supervisor.spawn_service("pruning", move || retention.clone().serve());
        Ok(())
    }

    /// Builds all that is the same on one node and on many.
    fn assemble(
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        journal: Arc<Journal>,
        queues: Arc<WorkQueues>,
        dispatch: Arc<dyn Dispatch>,
    ) -> Self {
        let anchors = Arc::new(Anchors::default());
        let attachments = Arc::new(Attachments::new(
            setup.clone(),
            supervisor.clone(),
            journal.clone(),
            dispatch.clone(),
        ));
        let memories = Arc::new(Memories::new(
            setup.clone(),
            supervisor.clone(),
            journal.clone(),
            dispatch.clone(),
        ));
        let indexer = Arc::new(Indexer::new(
            setup.clone(),
            supervisor.clone(),
            journal.store.clone(),
            dispatch.clone(),
        ));
        let outbound = Arc::new(Outbound {
            setup: setup.clone(),
            supervisor: supervisor.clone(),
            journal: journal.clone(),
            dispatch: dispatch.clone(),
            queues: queues.clone(),
        });
        let names = Arc::new(Names::new(dispatch.clone()));
        let questions = Arc::new(Questions {
            names: names.clone(),
            setup: setup.clone(),
            journal: journal.clone(),
            outbound: outbound.clone(),
        });
        let courier = Arc::new(Courier {
            outbound: outbound.clone(),
            anchors: anchors.clone(),
            questions: questions.clone(),
        });
        let outages = Arc::new(Outages::new(outbound.clone()));
        let outage_watch = Arc::new(OutageWatch::new(outbound.clone(), outages.clone()));
        let pauses = Arc::new(Pauses::new(journal.clone(), dispatch.is_shared()));
        let kept_texts = Arc::new(KeptTexts::default());
        let turns = Turns {
            setup: setup.clone(),
            supervisor: supervisor.clone(),
            journal: journal.clone(),
            dispatch: dispatch.clone(),
            queues: queues.clone(),
            attachments: attachments.clone(),
            outbound: outbound.clone(),
            questions: questions.clone(),
            memories: memories.clone(),
            indexer: indexer.clone(),
            names: names.clone(),
            outages: outages.clone(),
            pauses: pauses.clone(),
            kept_texts: kept_texts.clone(),
        };
        let commands = Arc::new(Commands {
            setup: setup.clone(),
            journal: journal.clone(),
            dispatch: dispatch.clone(),
            outbound: outbound.clone(),
            questions: questions.clone(),
            memories: memories.clone(),
            pauses: pauses.clone(),
        });
        let lanes = Arc::new(Lanes {
            setup: setup.clone(),
            journal: journal.clone(),
            dispatch: dispatch.clone(),
            queues: queues.clone(),
            commands: commands.clone(),
            turns,
            solo_lock: Default::default(),
            driven: Default::default(),
        });
        let timers = Arc::new(Timers {
            setup: setup.clone(),
            supervisor: supervisor.clone(),
            journal: journal.clone(),
            dispatch: dispatch.clone(),
            queues: queues.clone(),
            outbound: outbound.clone(),
            questions: questions.clone(),
            memories: memories.clone(),
            wakeup: Default::default(),
        });

        queues.lanes.serve_with(&lanes);
        queues.outbox.serve_with(&courier);
        journal.publish_to(&[
            attachments,
            pauses.clone(),
            dispatch.clone(),
            timers.clone(),
            memories.clone(),
            outage_watch.clone(),
            kept_texts,
        ]);
        let door = Arc::new(Door::open(Intake {
            setup: setup.clone(),
            supervisor: supervisor.clone(),
            journal: journal.clone(),
            dispatch: dispatch.clone(),
            anchors,
            outbound,
            questions: questions.clone(),
            commands,
        }));
        Self {
            setup,
            supervisor,
            journal,
            queues,
            dispatch,
            questions,
            memories,
            indexer,
            door,
            lanes,
            timers,
            outages,
            outage_watch,
            pauses,
            names,
            _courier: courier,
        }
    }
}
