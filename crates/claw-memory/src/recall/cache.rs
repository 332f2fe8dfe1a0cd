//! The cache of indexes, which also tracks how far each is behind its scope's stored rows.

use std::sync::Arc;

use hashlink::LinkedHashMap;
use tokio::sync::RwLock;

use super::{
    coverage::{Coverage, Since},
    index::Index,
};
use crate::Scope;

/// The indexes in memory, least recently used first.
pub(super) struct Cache {
    slots: LinkedHashMap<Scope, Slot>,
    pub(super) bytes: usize,
    pub(super) max_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub(super) index: Arc<RwLock<Index>>,
    /// Counts the changes to the scope's rows. An index that has seen fewer must catch up.
    pub(super) changes: u64,
    /// It also covers the rows that the index has yet to read.
    pub(super) coverage: Coverage,
    bytes: usize,
}

impl Cache {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { slots: LinkedHashMap::new(), bytes: 0, max_bytes }
    }

    /// Returns the slot of `scope`, which is now the most recently used.
    pub(super) fn touch(&mut self, scope: &Scope) -> &Slot {
        if self.slots.to_back(scope).is_none() {
            let bytes = overhead(scope);
            self.bytes += bytes;
            let slot = Slot { index: Arc::default(), changes: 0, coverage: Coverage::Any, bytes };
            self.slots.insert(scope.clone(), slot);
        }
        &self.slots[scope]
    }

    /// Returns how many changes the index of `snapshot` has had by now.
    pub(super) fn changes(&self, scope: &Scope, snapshot: &Slot) -> u64 {
        let slot = self.slots.get(scope).filter(|slot| Arc::ptr_eq(&slot.index, &snapshot.index));
        slot.unwrap_or(snapshot).changes
    }

    /// Records the size and coverage of `index`, which belongs to `snapshot` and has just caught up.
    pub(super) fn caught_up(&mut self, scope: &Scope, snapshot: &Slot, index: &Index) {
        let slot =
            self.slots.get_mut(scope).filter(|slot| Arc::ptr_eq(&slot.index, &snapshot.index));
        let Some(slot) = slot else { return };
        if index.seen == Some(slot.changes) {
            slot.coverage = index.coverage;
        }
        let bytes = overhead(scope) + index.bytes();
        self.bytes = self.bytes - slot.bytes + bytes;
        slot.bytes = bytes;
    }

    /// Drops indexes until the rest fit. Those `in_use` stay, so that a huge scope is not loaded again for every
    /// search.
    pub(super) fn trim(&mut self, in_use: &[Scope]) {
        while self.bytes > self.max_bytes
            && let Some(scope) = self.slots.keys().find(|scope| !in_use.contains(scope)).cloned()
        {
            self.remove(&scope);
        }
    }

    /// Records that memories were added, with their conversation and earliest time if those are known.
    pub(super) fn added(&mut self, scope: &Scope, memories: Option<Since>) {
        if let Some(slot) = self.slots.get_mut(scope) {
            slot.changes += 1;
            slot.coverage.add(memories);
        }
    }

    pub(super) fn embedded(&mut self, scope: &Scope) {
        if let Some(slot) = self.slots.get_mut(scope) {
            slot.changes += 1;
        }
    }

    /// Marks every index as possibly out of date.
    pub(super) fn invalidate_all(&mut self) {
        for slot in self.slots.values_mut() {
            slot.changes += 1;
            slot.coverage = Coverage::Any;
        }
    }

    pub(super) fn remove(&mut self, scope: &Scope) {
        self.bytes -= self.slots.remove(scope).map_or(0, |slot| slot.bytes);
    }
}

/// What a scope costs before it has any memories, with an allowance for the map's links and the allocator.
fn overhead(scope: &Scope) -> usize {
    size_of::<(Scope, Slot, RwLock<Index>)>() + scope.as_str().len() + 96
}
