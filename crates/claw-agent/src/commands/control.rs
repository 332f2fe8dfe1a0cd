//! The commands that change something.

use claw_store::{Batch, Job, SessionKey, StoreError};

use crate::{core::Core, memory::notes, notice::Notice};

/// `/new`. The log stays, and the window moves past all of it, which makes notes due.
pub(super) async fn new(
    core: &Core,
    job: &Job,
    session: SessionKey,
    batch: &mut Batch,
) -> Result<String, StoreError> {
    let end = core.retrying(|store| store.session(&session)).await?.end();
    notes::take_now(core, &session, batch);
    batch.advance(session, end, job.id);
    Ok(core.say(Notice::NewConversation))
}

/// `/stop`. It stops the sender's turns and tasks in this chat, running or waiting; from an admin, everyone's.
pub(super) async fn stop(core: &Core, job: &Job, batch: &mut Batch) -> Result<String, StoreError> {
    let (setup, event) = (core.setup(), &job.event);
    let is_admin = setup
        .accounts
        .get(&event.address.account)
        .is_some_and(|it| it.policy.admins.contains(&event.sender.id));
    let here = event.address.to_string();
    let is_here = |key: &SessionKey| {
        key.parent().unwrap_or(key.as_str()).split_once(':').is_some_and(|(_, chat)| chat == here)
    };
    let mut stopped = 0;
    for (session, id) in core.jobs_in(is_here).await? {
        if let Some(record) = core.retrying(|store| store.record(id)).await?
            && record.verdict.is_none()
            && (is_admin || record.job.event.sender.id == event.sender.id)
        {
            batch.stop(session, id);
            stopped += 1;
        }
    }
    Ok(core.say(Notice::Stopped(stopped)))
}
