//! Reads a crate's files, and resolves the paths in them to top-level modules.
//!
//! Only written paths count. A method call is not traced to the module that holds its `impl` block.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail, ensure};
use syn::{Item, ItemMod};

use super::{
    graph::Graph,
    paths::{self, GLOB, Mention},
};

/// Returns the graph of the top-level modules of `crates/NAME`.
pub(super) fn read_graph(root: &Path, name: &str) -> Result<Graph> {
    let folder = Path::new("crates").join(name).join("src");
    let file = folder.join("lib.rs");
    let items = parse(root, &file)?;
    let mut reader = Reader { root, root_names: BTreeMap::new(), references: Vec::new() };
    reader.read_items(&Module { path: Vec::new(), file, folder }, &items)?;

    let mut graph = Graph::default();
    for item in &items {
        if let Item::Mod(module) = item
            && !paths::is_test_only(module)
        {
            graph.add_module(&module.ident.to_string());
        }
    }
    for reference in &reader.references {
        for used in reader.modules_behind(&reference.name) {
            graph.add_edge(&reference.from, used, reference.location.clone());
        }
    }
    Ok(graph)
}

/// The module that is being read.
struct Module {
    /// The names that lead to it from the crate's root. It is empty for lib.rs.
    path: Vec<String>,
    file: PathBuf,
    /// Where the files of its own modules are.
    folder: PathBuf,
}

/// What a name at the crate's root stands for.
enum RootName {
    Module,
    /// An import or an item of lib.rs, with the other names at the root that it mentions.
    Item(Vec<String>),
}

/// A mention, inside the top-level module `from`, of a name at the crate's root.
struct Reference {
    from: String,
    name: String,
    location: String,
}

struct Reader<'a> {
    root: &'a Path,
    root_names: BTreeMap<String, RootName>,
    references: Vec<Reference>,
}

impl Reader<'_> {
    fn read_items(&mut self, module: &Module, items: &[Item]) -> Result<()> {
        for item in items {
            match item {
                Item::Mod(child) if paths::is_test_only(child) => {}
                Item::Mod(child) => self.read_module(module, child)?,
                _ => {
                    for mention in paths::mentions(item) {
                        self.record(module, item, &mention)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn read_module(&mut self, parent: &Module, declaration: &ItemMod) -> Result<()> {
        let name = declaration.ident.to_string();
        let is_moved = declaration.attrs.iter().any(|attribute| attribute.path().is_ident("path"));
        ensure!(
            !is_moved,
            "{}: the guard cannot follow #[path] on `{name}`",
            parent.file.display()
        );
        if parent.path.is_empty() {
            self.root_names.insert(name.clone(), RootName::Module);
        }
        let folder = parent.folder.join(&name);
        let path = [parent.path.clone(), vec![name]].concat();
        if let Some((_, items)) = &declaration.content {
            return self.read_items(&Module { path, file: parent.file.clone(), folder }, items);
        }
        let mut file = folder.with_extension("rs");
        if !self.root.join(&file).exists() {
            file = folder.join("mod.rs");
        }
        let items = parse(self.root, &file)?;
        self.read_items(&Module { path, file, folder }, &items)
    }

    fn record(&mut self, module: &Module, item: &Item, mention: &Mention) -> Result<()> {
        let location = format!("{}:{}", module.file.display(), mention.line);
        let Some(path) = from_crate_root(&module.path, &mention.segments) else { return Ok(()) };
        let is_root_glob = module.path.is_empty() && path.last().is_some_and(|last| last == GLOB);
        let name = match path.first() {
            Some(name) if name != GLOB && !is_root_glob => name.clone(),
            // This is a visibility, such as `pub(crate)`, or the `self` of a method.
            None if mention.imported_as.is_none() => return Ok(()),
            _ => bail!("{location}: this import hides which modules are used; name each item"),
        };
        if let Some(from) = module.path.first() {
            self.references.push(Reference { from: from.clone(), name, location });
        } else if let Some(defined) = item_name(item).or_else(|| mention.imported_as.clone()) {
            let entry = self.root_names.entry(defined).or_insert(RootName::Item(Vec::new()));
            if let RootName::Item(mentioned) = entry {
                mentioned.push(name);
            }
        }
        Ok(())
    }

    /// Returns the modules that a name at the crate's root leads to, through the imports and items of lib.rs.
    fn modules_behind<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let mut modules = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            match self.root_names.get(name) {
                Some(RootName::Module) => modules.push(name),
                Some(RootName::Item(names)) => pending.extend(names.iter().map(String::as_str)),
                None => {}
            }
        }
        modules
    }
}

/// Rewrites a path that is written in `module` so that it starts at the crate's root.
///
/// Outside lib.rs, a path without `crate`, `super` or `self` is local or names another crate, and gives `None`.
fn from_crate_root(module: &[String], segments: &[String]) -> Option<Vec<String>> {
    let is_anchored = matches!(segments.first()?.as_str(), "crate" | "super" | "self");
    if !is_anchored && !module.is_empty() {
        return None;
    }
    let mut path = module.to_vec();
    for segment in segments {
        match segment.as_str() {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            _ => path.push(segment.clone()),
        }
    }
    Some(path)
}

fn item_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// Returns the items of a file, or none if the whole file is compiled only for tests.
fn parse(root: &Path, file: &Path) -> Result<Vec<Item>> {
    let shown = file.display();
    let text =
        fs::read_to_string(root.join(file)).with_context(|| format!("cannot read {shown}"))?;
    let parsed = syn::parse_file(&text).with_context(|| format!("cannot parse {shown}"))?;
    let is_test_only = parsed.attrs.iter().any(paths::is_test_attribute);
    Ok(if is_test_only { Vec::new() } else { parsed.items })
}
