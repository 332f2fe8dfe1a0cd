//! The places and things of a world, the agent's own condition, and the rules for changing them.

use std::{collections::BTreeMap, fmt::Write as _};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The id of the agent itself.
const SELF: &str = "self";
/// The most places and things in a scene.
const MAX_ENTITIES: usize = 60;
/// The most changes in one transaction.
const MAX_CHANGES: usize = 30;
/// The most characters in an id.
const MAX_ID: usize = 40;
/// The most characters in a description.
const MAX_DESCRIPTION: usize = 200;

/// What is in a world, and where. Every thing is in a place or is carried, and the agent is in a place.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Scene {
    entities: BTreeMap<String, Entity>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Entity {
    description: String,
    /// The id of what it is in. This is `None` for a place.
    location: Option<String>,
}

/// One step of a transaction.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Change {
    op: Op,
    /// A short name; "self" is the character
    id: String,
    /// For add_place, add_thing and describe; for "self", its mood and condition
    description: Option<String>,
    /// For add_thing and move: a place, or "self" for what is carried
    location: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    AddPlace,
    AddThing,
    Describe,
    Move,
    Remove,
}

impl Default for Scene {
    fn default() -> Self {
        let mut scene = Self::empty();
        scene.entities.insert(
            "room".into(),
            Entity { description: "A plain room with a window.".into(), location: None },
        );
        scene.entities.entry(SELF.into()).and_modify(|agent| agent.location = Some("room".into()));
        scene
    }
}

impl Scene {
    /// Returns a scene that holds only the agent. It is not valid until a transaction has put the agent in a place.
    pub(crate) fn empty() -> Self {
        let agent = Entity { description: "At ease.".into(), location: Some(String::new()) };
        Self { entities: BTreeMap::from([(SELF.into(), agent)]) }
    }

    /// Returns the number of places and things, not counting the agent.
    pub(crate) fn len(&self) -> usize {
        self.entities.len() - 1
    }

    /// Returns the scene with all of `changes` applied, or a text that names every rule that they break.
    pub(crate) fn after(&self, changes: &[Change]) -> Result<Self, String> {
        if changes.len() > MAX_CHANGES {
            return Err(format!("at most {MAX_CHANGES} changes at a time"));
        }
        let mut next = self.clone();
        let mut faults = Vec::new();
        for change in changes {
            if let Err(fault) = next.apply(change) {
                faults.push(format!("`{}` {fault}", change.id));
            }
        }
        for (id, entity) in &next.entities {
            let Some(location) = &entity.location else { continue };
            let is_in_place =
                next.entities.get(location).is_some_and(|container| container.location.is_none());
            let is_carried = location == SELF && id != SELF;
            if !is_in_place && !is_carried {
                faults.push(format!("`{id}` would be in `{location}`, which is no place"));
            }
        }
        if next.len() > MAX_ENTITIES {
            faults
                .push(format!("a world has at most {MAX_ENTITIES} places and things; remove some"));
        }
        if faults.is_empty() { Ok(next) } else { Err(faults.join("; ")) }
    }

    /// Returns where the agent is and how it feels, in one line.
    pub(crate) fn agent_summary(&self) -> String {
        let Some(agent) = self.entities.get(SELF) else { return String::new() };
        let place = agent.location.as_deref().unwrap_or_default();
        format!("You are in {place}. {}", agent.description)
    }

    /// Returns what the agent can see from where it is.
    pub(crate) fn surroundings(&self) -> String {
        let here =
            self.entities.get(SELF).and_then(|agent| agent.location.as_deref()).unwrap_or_default();
        let elsewhere =
            self.entities.iter().filter(|(id, entity)| entity.location.is_none() && *id != here);
        let elsewhere: Vec<_> = elsewhere.map(|(id, _)| id.as_str()).collect();
        let near = self.list(|id, location| {
            id == here || location.is_some_and(|location| location == here || location == SELF)
        });
        if elsewhere.is_empty() {
            near
        } else {
            format!("{near}Other places: {}\n", elsewhere.join(", "))
        }
    }

    /// Returns one line for each entity whose id and location pass `test`.
    pub(crate) fn list(&self, test: impl Fn(&str, Option<&str>) -> bool) -> String {
        let mut text = String::new();
        for (id, Entity { description, location }) in &self.entities {
            if !test(id, location.as_deref()) {
                continue;
            }
            let place = match location {
                Some(location) => format!("in {location}"),
                None => "a place".into(),
            };
            // Writing to a string cannot fail.
            _ = writeln!(text, "- {id} ({place}): {description}");
        }
        text
    }

    /// Applies one change. Locations are not checked here, because a later change may add the place.
    fn apply(&mut self, Change { op, id, description, location }: &Change) -> Result<(), String> {
        let fits = |text: &str, limit| {
            (1..=limit).contains(&text.trim().chars().count()) && !text.contains(char::is_control)
        };
        let description = || {
            description.clone().filter(|text| fits(text, MAX_DESCRIPTION)).ok_or(format!(
                "needs a one-line description of up to {MAX_DESCRIPTION} characters"
            ))
        };
        let location = || location.clone().ok_or("needs a location");
        match (op, self.entities.get_mut(id)) {
            (Op::AddPlace | Op::AddThing, Some(_)) => return Err("exists already".into()),
            (Op::AddPlace | Op::AddThing, None) if !fits(id, MAX_ID) => {
                return Err(format!("is no id of up to {MAX_ID} characters"));
            }
            (Op::AddPlace, None) => {
                let place = Entity { description: description()?, location: None };
                self.entities.insert(id.clone(), place);
            }
            (Op::AddThing, None) => {
                let thing = Entity { description: description()?, location: Some(location()?) };
                self.entities.insert(id.clone(), thing);
            }
            (_, None) => return Err("does not exist".into()),
            (Op::Describe, Some(entity)) => entity.description = description()?,
            (Op::Move, Some(Entity { location: Some(at), .. })) => *at = location()?,
            (Op::Move, Some(_)) => return Err("is a place, and cannot move".into()),
            (Op::Remove, Some(_)) if id == SELF => return Err("cannot be removed".into()),
            (Op::Remove, Some(_)) => _ = self.entities.remove(id),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn after(changes: Value) -> Result<Scene, String> {
        Scene::default().after(&serde_json::from_value::<Vec<Change>>(changes).unwrap())
    }

    #[test]
    fn a_transaction_is_judged_by_where_it_ends() {
        let scene = after(json!([
            {"op": "add_thing", "id": "lamp", "description": "Brass.", "location": "tower"},
            {"op": "add_place", "id": "tower", "description": "Tall."},
            {"op": "add_thing", "id": "bed", "description": "Soft.", "location": "room"},
            {"op": "move", "id": "self", "location": "tower"},
        ]));
        assert_eq!(
            scene.unwrap().surroundings(),
            "- lamp (in tower): Brass.\n- self (in tower): At ease.\n- tower (a place): Tall.\nOther places: room\n"
        );
    }

    #[test]
    fn each_broken_rule_is_named() {
        let many: Vec<_> = (0..31).map(|_| json!({"op": "remove", "id": "x"})).collect();
        for (changes, fault) in [
            (
                json!([{"op": "remove", "id": "room"}]),
                "`self` would be in `room`, which is no place",
            ),
            (json!([{"op": "move", "id": "self", "location": "self"}]), "no place"),
            (json!([{"op": "remove", "id": "self"}]), "cannot be removed"),
            (json!([{"op": "move", "id": "room", "location": "self"}]), "cannot move"),
            (json!([{"op": "describe", "id": "moon", "description": "x"}]), "does not exist"),
            (json!([{"op": "add_place", "id": "room", "description": "x"}]), "exists already"),
            (
                json!([{"op": "describe", "id": "room", "description": "x".repeat(201)}]),
                "up to 200",
            ),
            (many.into(), "at most 30"),
            (json!([{"op": "add_place", "id": "x".repeat(41), "description": "x"}]), "up to 40"),
        ] {
            assert!(after(changes).unwrap_err().contains(fault), "{fault}");
        }
    }

    #[test]
    fn a_full_world_takes_nothing_more() {
        let add = |scene: Scene, id: usize| {
            let change = json!({"op": "add_place", "id": id.to_string(), "description": "x"});
            scene.after(&[serde_json::from_value(change).unwrap()])
        };
        let full = (1..MAX_ENTITIES).try_fold(Scene::default(), add).unwrap();
        assert!(add(full, 0).unwrap_err().contains("at most 60"));
    }
}
