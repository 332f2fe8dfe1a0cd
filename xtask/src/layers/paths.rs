//! Finds the paths that a piece of code mentions. Test code and doc comments are left out.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Attribute, Item, Meta, Token, UseTree,
    parse::{ParseStream, Parser as _},
    punctuated::Punctuated,
    visit::{self, Visit},
};

/// The last segment of a glob import.
pub(super) const GLOB: &str = "*";

/// A path as it is written, such as `crate::config::Config`.
pub(super) struct Mention {
    pub(super) segments: Vec<String>,
    pub(super) line: usize,
    /// The name that the path is imported as, if it stands in a `use`.
    pub(super) imported_as: Option<String>,
}

/// Returns every path in `item`.
pub(super) fn mentions(item: &Item) -> Vec<Mention> {
    let mut finder = Finder::default();
    finder.visit_item(item);
    finder.found
}

/// Returns whether an item, field or statement is compiled only for tests.
pub(super) fn is_test_only(node: &impl ToTokens) -> bool {
    let leading_attributes = |input: ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>()?;
        Ok(attributes)
    };
    let attributes = leading_attributes.parse2(node.to_token_stream()).unwrap_or_default();
    attributes.iter().any(is_test_attribute)
}

/// Returns whether `attribute` is `#[test]`, or a `#[cfg(...)]` that holds only in tests.
pub(super) fn is_test_attribute(attribute: &Attribute) -> bool {
    if attribute.path().is_ident("cfg") {
        return attribute.parse_args().is_ok_and(|condition| requires_test(&condition));
    }
    attribute.path().segments.last().is_some_and(|last| last.ident == "test")
}

fn requires_test(condition: &Meta) -> bool {
    let Meta::List(list) = condition else {
        return condition.path().is_ident("test");
    };
    let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    let parts = parts.unwrap_or_default();
    if list.path.is_ident("all") {
        parts.iter().any(requires_test)
    } else {
        list.path.is_ident("any") && parts.iter().all(requires_test)
    }
}

#[derive(Default)]
struct Finder {
    found: Vec<Mention>,
    in_attribute: bool,
}

impl Finder {
    fn add(&mut self, segments: Vec<String>, line: usize) {
        self.found.push(Mention { segments, line, imported_as: None });
    }

    /// Adds one path for each leaf of a `use` tree.
    fn add_imports(&mut self, prefix: &[String], tree: &UseTree) {
        let (last, name, span) = match tree {
            UseTree::Path(path) => {
                let prefix = [prefix, &[path.ident.to_string()]].concat();
                return self.add_imports(&prefix, &path.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(prefix, tree));
            }
            UseTree::Name(leaf) => (leaf.ident.to_string(), None, leaf.ident.span()),
            UseTree::Rename(leaf) => {
                (leaf.ident.to_string(), Some(&leaf.rename), leaf.ident.span())
            }
            UseTree::Glob(leaf) => (GLOB.to_owned(), None, leaf.star_token.span),
        };
        let mut segments = prefix.to_vec();
        if last != "self" {
            segments.push(last);
        }
        let imported_as = name.map(ToString::to_string).or_else(|| segments.last().cloned());
        self.found.push(Mention { segments, line: span.start().line, imported_as });
    }

    /// Adds the paths in the arguments of a macro or an attribute, which have no fixed grammar.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = tokens.as_slice();
        while let [first, after @ ..] = rest {
            rest = after;
            match first {
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Ident(ident) if ident == "use" => self.add_import_tokens(rest),
                TokenTree::Ident(ident) => {
                    let mut segments = vec![ident.to_string()];
                    while let [left, right, TokenTree::Ident(next), after @ ..] = rest
                        && is_punctuation(left, ':')
                        && is_punctuation(right, ':')
                    {
                        segments.push(next.to_string());
                        rest = after;
                    }
                    self.add(segments, ident.span().start().line);
                }
                // Attributes such as `#[serde(with = "crate::hours")]` hold a path in a string.
                TokenTree::Literal(literal) if self.in_attribute => {
                    let text = literal.to_string();
                    let segments = text.trim_matches('"').split("::").map(str::to_owned);
                    self.add(segments.collect(), literal.span().start().line);
                }
                TokenTree::Literal(_) | TokenTree::Punct(_) => {}
            }
        }
    }

    /// Adds the imports of a `use` inside a macro. `tokens` starts after the keyword.
    fn add_import_tokens(&mut self, tokens: &[TokenTree]) {
        let statement = tokens.iter().take_while(|token| !is_punctuation(token, ';'));
        if let Ok(tree) = syn::parse2(statement.cloned().collect()) {
            self.add_imports(&[], &tree);
        }
    }
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

/// Overrides each visitor method so that it skips a node that is compiled only for tests.
macro_rules! skip_test_code {
    ($($method:ident: $node:ident),* $(,)?) => {$(
        fn $method(&mut self, node: &'ast syn::$node) {
            if !is_test_only(node) {
                visit::$method(self, node);
            }
        }
    )*};
}

impl<'ast> Visit<'ast> for Finder {
    skip_test_code! {
        visit_arm: Arm,
        visit_field: Field,
        visit_field_value: FieldValue,
        visit_impl_item: ImplItem,
        visit_item: Item,
        visit_stmt: Stmt,
        visit_trait_item: TraitItem,
        visit_variant: Variant,
    }

    fn visit_item_use(&mut self, import: &'ast syn::ItemUse) {
        self.add_imports(&[], &import.tree);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        if let Some(first) = path.segments.first() {
            let segments = path.segments.iter().map(|segment| segment.ident.to_string());
            self.add(segments.collect(), first.ident.span().start().line);
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    /// A doc comment is an attribute without a list, so its links are not read.
    fn visit_attribute(&mut self, attribute: &'ast Attribute) {
        if let Meta::List(list) = &attribute.meta {
            self.in_attribute = true;
            self.add_tokens(list.tokens.clone());
            self.in_attribute = false;
        }
    }
}
