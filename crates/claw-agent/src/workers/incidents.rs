//! Faults that the engine has got over, and that the health report shows for a while.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use tokio::time::Instant;

use crate::sync::lock;

/// How long an incident stays in the health report.
const SHOWN_FOR: Duration = Duration::from_secs(300);

/// The last incident in each place. Places are named by the code and the config, so there are few of them.
#[derive(Default)]
pub(crate) struct Incidents(Mutex<BTreeMap<String, (Instant, String)>>);

impl Incidents {
    pub(crate) fn add(&self, place: &str, description: String) {
        lock(&self.0).insert(place.to_owned(), (Instant::now(), description));
    }

    /// Returns the description of each incident that is recent enough to show.
    pub(crate) fn recent(&self) -> Vec<String> {
        let mut incidents = lock(&self.0);
        incidents.retain(|_, (time, _)| time.elapsed() < SHOWN_FOR);
        incidents.values().map(|(_, description)| description.clone()).collect()
    }
}
