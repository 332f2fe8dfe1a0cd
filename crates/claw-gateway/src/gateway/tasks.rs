//! What a running gateway does at intervals.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::{lock, state::Shared};

/// How often the store is asked whether another process, such as `claw resend`, has left work in it.
const SCAN_EVERY: Duration = Duration::from_millis(500);
/// How often the books are kept.
const SAVE_EVERY: Duration = Duration::from_secs(30);

/// Has the engine and the worlds pick up what other processes have written to the store.
pub(super) async fn scan_for_outside_work(shared: Arc<Shared>) {
    let scan = async {
        let mut failing = false;
        loop {
            sleep(SCAN_EVERY).await;
            // The store reports each change only once, so a scan that failed must be repeated.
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

/// Stores the hourly figures, and learns who has logged out on other nodes.
pub(super) async fn keep_books(shared: Arc<Shared>) {
    while shared.stopping.run_until_cancelled(sleep(SAVE_EVERY)).await.is_some() {
        if shared.folder.is_shared() {
            let refresh = shared.logins.refresh(&*shared.store);
            if let Some(Err(error)) = shared.stopping.run_until_cancelled(refresh).await {
                tracing::warn!(%error, "could not learn who has logged out on other nodes; this is tried again");
            }
        }
        let save = shared.hourly_stats.save(&*shared.store);
        if let Some(Err(error)) = shared.stopping.run_until_cancelled(save).await {
            tracing::warn!(%error, "could not store the hourly figures; this is tried again");
        }
    }
}

/// Tells terminals of outcomes that other nodes reached, and locks the data folder if its holder has gone.
async fn follow_other_nodes(shared: &Shared) {
    shared.terminal.look_for_outcomes().await;
    shared.console.look_for_outcomes().await;
    if lock(&shared.dir_lock).is_none()
        && let Ok(dir_lock) = shared.folder.clone().lock().await
    {
        if let Err(error) = dir_lock.publish(&shared.endpoint(&lock(&shared.live))) {
            tracing::warn!(%error, "commands will not find this node");
        }
        *lock(&shared.dir_lock) = Some(dir_lock);
    }
}
