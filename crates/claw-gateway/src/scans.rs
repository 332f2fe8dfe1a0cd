//! The logins by QR code that the console has under way.

use std::collections::VecDeque;

use claw_protocol::{
    AccountId,
    adapter::{Login, Setup},
};

/// The most logins that wait for their next step. One more ends the oldest, which has most likely been left.
const MAX_SCANS: usize = 8;

pub(crate) struct Scan {
    pub(crate) account: AccountId,
    pub(crate) setup: Setup,
    pub(crate) login: Box<dyn Login>,
}

#[derive(Default)]
pub(crate) struct Scans(VecDeque<(String, Scan)>);

impl Scans {
    pub(crate) fn put(&mut self, id: String, scan: Scan) {
        self.0.truncate(MAX_SCANS - 1);
        self.0.push_front((id, scan));
    }

    pub(crate) fn take(&mut self, id: &str) -> Option<Scan> {
        let place = self.0.iter().position(|(own, _)| own == id)?;
        self.0.remove(place).map(|(_, scan)| scan)
    }
}
