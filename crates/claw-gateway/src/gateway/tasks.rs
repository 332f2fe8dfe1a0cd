//! What a running gateway does at intervals.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::{lock, state::Shared};

/// How often the store is asked whether another process, such as `claw resend`, has left work in it.
const SCAN_EVERY: Duration = Duration::from_millis(500);
/// How often hourly figures are stored.
const SAVE_EVERY: Duration = Duration::from_secs(30);

pub(super) async fn take_up_outside_work(shared: Arc<Shared>) {
    let scan = async {
        let mut failing = false;
        loop {
            sleep(SCAN_EVERY).await;
            // A change is told only once, so a scan that failed is owed.
            let result = match shared.store.changed_elsewhere().await {
                Ok(changed) if changed || failing => {
                    shared.worlds.poke().await;
                    shared.engine.scan().await
                }
                result => result.map(drop),
            };
            if !failing && let Err(error) = &result {
                tracing::error!(%error, "cannot look for work from other processes; still trying");
            }
            failing = result.is_err();
            if shared.folder.is_shared() {
                follow_other_nodes(&shared).await;
            }
        }
    };
    shared.stopping.run_until_cancelled(scan).await;
}

pub(super) async fn save_hours(shared: Arc<Shared>) {
    while shared.stopping.run_until_cancelled(sleep(SAVE_EVERY)).await.is_some() {
        // The engine reports a store that fails, and the figures wait.
        _ = shared.stopping.run_until_cancelled(shared.hours.save(&*shared.store)).await;
    }
}

/// Tells terminals of outcomes that other nodes reached, and takes the folder if its holder has gone.
async fn follow_other_nodes(shared: &Shared) {
    shared.terminal.look_for_outcomes().await;
    shared.console.look_for_outcomes().await;
    if lock(&shared.claim).is_none()
        && let Ok(claim) = shared.folder.clone().claim().await
    {
        if let Err(error) = claim.publish(&shared.endpoint(&lock(&shared.live))) {
            tracing::warn!(%error, "commands will not find this node");
        }
        *lock(&shared.claim) = Some(claim);
    }
}
