//! Which top-level module of a crate uses which.

use std::collections::{BTreeMap, BTreeSet};

/// For each module, the modules that it uses, each with the `file:line` of the first use.
#[derive(Default)]
pub(super) struct Graph {
    uses: BTreeMap<String, BTreeMap<String, String>>,
}

impl Graph {
    pub(super) fn add_module(&mut self, name: &str) {
        self.uses.entry(name.to_owned()).or_default();
    }

    pub(super) fn add_edge(&mut self, from: &str, to: &str, location: String) {
        if from != to {
            self.add_module(to);
            let used = self.uses.entry(from.to_owned()).or_default();
            used.entry(to.to_owned()).or_insert(location);
        }
    }

    /// Describes each group of modules that all reach each other, with every edge inside the group.
    pub(super) fn cycles(&self) -> Vec<String> {
        let groups: BTreeSet<_> = self.uses.keys().map(|module| self.group_of(module)).collect();
        groups.iter().filter(|group| group.len() > 1).map(|group| self.describe(group)).collect()
    }

    /// Lists the modules from the top down, each with its level and the modules that it uses.
    ///
    /// A module's level is one more than the highest that it uses. The modules of a cycle share a level.
    pub(super) fn order(&self) -> String {
        let mut lines = Vec::new();
        let mut placed = BTreeSet::new();
        let mut level = 0;
        while placed.len() < self.uses.len() {
            let modules = self.next_level(&placed);
            for module in modules.iter().rev() {
                let used: Vec<_> = self.used_by(module).collect();
                let line = format!("{level:>4}  {module:<14} {}", used.join(" "));
                lines.push(format!("{}\n", line.trim_end()));
            }
            placed.extend(modules);
            level += 1;
        }
        lines.into_iter().rev().collect()
    }

    /// Returns the modules that are not placed yet and that, outside their own cycle, reach only placed ones.
    fn next_level(&self, placed: &BTreeSet<&str>) -> Vec<&str> {
        let is_ready = |module: &&str| {
            let group = self.group_of(module);
            let reached = self.reached_from(module);
            reached.difference(&group).all(|used| placed.contains(used))
        };
        let modules = self.uses.keys().map(String::as_str);
        modules.filter(|module| !placed.contains(module)).filter(is_ready).collect()
    }

    fn describe(&self, group: &BTreeSet<&str>) -> String {
        let names: Vec<_> = group.iter().copied().collect();
        let mut text = format!("a cycle between the modules {}:", names.join(", "));
        for from in names {
            for (to, location) in &self.uses[from] {
                if group.contains(to.as_str()) {
                    text += &format!("\n  {from} uses {to} at {location}");
                }
            }
        }
        text
    }

    /// Returns `module` and every module that is in a cycle with it.
    fn group_of<'a>(&'a self, module: &'a str) -> BTreeSet<&'a str> {
        let mut group = self.reached_from(module);
        group.retain(|other| self.reached_from(other).contains(module));
        group
    }

    /// Returns `module` and every module that it uses, directly or not.
    fn reached_from<'a>(&'a self, module: &'a str) -> BTreeSet<&'a str> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![module];
        while let Some(next) = pending.pop() {
            if reached.insert(next) {
                pending.extend(self.used_by(next));
            }
        }
        reached
    }

    fn used_by<'a>(&'a self, module: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.uses[module].keys().map(String::as_str)
    }
}
