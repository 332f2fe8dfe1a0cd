//! Reads the parts of JSON Schema that schemars writes.

use std::collections::BTreeSet;

use claw_protocol::Masker;
use serde_json::{Map, Value};

/// How far references and nested sections are followed, since a type may contain itself.
const MAX_NESTING: usize = 12;

/// A schema, with the document that its references point into.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    root: &'a Value,
    schema: &'a Value,
    /// Whether this, or something that contains it, is `writeOnly`.
    pub(super) secret: bool,
}

impl<'a> Shape<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self { root, schema: root, secret: false }
    }

    /// Returns the value of a keyword, which is null if it is absent.
    pub(super) fn keyword(self, name: &str) -> &'a Value {
        &self.schema[name]
    }

    /// Returns the forms that a value may take, none of which is a reference or a union.
    pub(super) fn forms(self) -> Vec<Self> {
        let mut forms = Vec::new();
        self.collect_forms(MAX_NESTING, &mut forms);
        forms
    }

    /// Returns the JSON types that a form takes. If there are none, it takes any type.
    pub(super) fn types(self) -> impl Iterator<Item = &'a str> {
        let types = self.keyword("type");
        let types = types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice);
        types.iter().filter_map(Value::as_str)
    }

    pub(super) fn is(self, wanted: &str) -> bool {
        self.types().any(|name| name == wanted)
    }

    pub(super) fn is_any(self) -> bool {
        self.types().next().is_none() && self.choices().is_empty()
    }

    /// Returns the only values that a form takes, if it is an enum.
    pub(super) fn choices(self) -> &'a [Value] {
        match (self.schema.get("const"), self.keyword("enum")) {
            (Some(only), _) => std::slice::from_ref(only),
            (None, Value::Array(choices)) => choices,
            _ => &[],
        }
    }

    /// Returns the keys that a form names.
    pub(super) fn properties(self) -> impl Iterator<Item = (&'a str, Self)> {
        let properties = self.keyword("properties").as_object().into_iter().flatten();
        properties.map(move |(key, schema)| (key.as_str(), self.child(schema)))
    }

    /// Returns the shape of `key`, if a form takes that key.
    pub(super) fn property(self, key: &str) -> Option<Self> {
        let named = self.keyword("properties").get(key);
        named.map(|schema| self.child(schema)).or_else(|| self.other_keys())
    }

    /// Returns the shape of a list's items.
    pub(super) fn items(self) -> Self {
        self.child(self.keyword("items"))
    }

    /// Returns the shape that the path `keys` leads to. A path that the schema lacks takes anything.
    pub(super) fn at(self, keys: &[&str]) -> Self {
        keys.iter().fold(self, |shape, key| {
            let found = shape.forms().into_iter().find_map(|form| form.property(key));
            found.unwrap_or(shape.child(&Value::Null))
        })
    }

    /// Returns the dotted paths of the sections that take `key`.
    pub(super) fn sections_with(self, key: &str) -> Vec<String> {
        let mut found = Vec::new();
        self.collect_sections(key, "", MAX_NESTING, &mut found);
        found.dedup();
        found
    }

    /// Adds the names of the keys, at any depth, that take a secret.
    pub(super) fn secret_keys(self, keys: &mut BTreeSet<&'a str>) {
        for (name, shape) in self.properties() {
            keys.extend(shape.forms().iter().any(|form| form.secret).then_some(name));
        }
        for schema in self.schema.as_object().into_iter().flat_map(Map::values) {
            Self { schema, secret: false, ..self }.secret_keys(keys);
        }
    }

    /// Returns `value` for printing: with the defaults that it leaves out, and without its secrets.
    pub(super) fn display(self, value: &Value, masker: &Masker) -> Value {
        let forms = self.forms();
        match value {
            Value::Null => Value::Null,
            Value::Array(items) => {
                let form = forms.iter().find(|form| form.is("array")).unwrap_or(&self);
                items.iter().map(|item| form.items().display(item, masker)).collect()
            }
            Value::Object(given) => {
                let mut all = Map::new();
                for (key, shape) in forms.iter().flat_map(|form| form.properties()) {
                    if let Some(default) = shape.schema.get("default") {
                        all.insert(key.to_owned(), shape.display(default, masker));
                    }
                }
                for (key, value) in given {
                    all.insert(key.clone(), self.at(&[key]).display(value, masker));
                }
                all.into()
            }
            _ if forms.iter().any(|form| form.secret) => "***".into(),
            Value::String(text) => masker.mask(text).into(),
            _ => value.clone(),
        }
    }

    /// Returns the shape of the keys that a form does not name. A struct takes none, even if it lacks
    /// `deny_unknown_fields`.
    fn other_keys(self) -> Option<Self> {
        match self.schema.get("additionalProperties") {
            Some(Value::Bool(false)) => None,
            Some(schema) => Some(self.child(schema)),
            None if self.schema.get("properties").is_some() => None,
            None => (self.is("object") || self.is_any()).then(|| self.child(&Value::Null)),
        }
    }

    fn child(self, schema: &'a Value) -> Self {
        Self { root: self.root, schema, secret: self.secret || schema["writeOnly"] == true }
    }

    fn collect_forms(self, depth: usize, forms: &mut Vec<Self>) {
        let Some(depth) = depth.checked_sub(1) else { return };
        let pointer = self.keyword("$ref").as_str().and_then(|target| target.strip_prefix('#'));
        let union = self.keyword("anyOf").as_array().or(self.keyword("oneOf").as_array());
        if let Some(target) = pointer.and_then(|pointer| self.root.pointer(pointer)) {
            self.child(target).collect_forms(depth, forms);
        } else if let Some(union) = union {
            union.iter().for_each(|schema| self.child(schema).collect_forms(depth, forms));
        } else {
            forms.push(self);
        }
    }

    fn collect_sections(self, key: &str, path: &str, depth: usize, found: &mut Vec<String>) {
        let Some(depth) = depth.checked_sub(1) else { return };
        let dot = if path.is_empty() { "" } else { "." };
        for form in self.forms().into_iter().filter(|form| !form.is_any()) {
            if form.properties().any(|(name, _)| name == key) {
                found.push(if path.is_empty() { "the top level" } else { path }.to_owned());
            }
            for (name, shape) in
                form.properties().chain(form.other_keys().map(|shape| ("NAME", shape)))
            {
                shape.collect_sections(key, &format!("{path}{dot}{name}"), depth, found);
            }
            form.items().collect_sections(key, &format!("{path}[]"), depth, found);
        }
    }
}
