//! Imports run one way: between the top-level modules, and between the files of each module.
//!
//! Code that is compiled only for tests may import anything.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, visit::Visit};

use crate::support::repository;

/// A path from the crate's root.
type ItemPath = Vec<String>;

/// What one file names.
#[derive(Default)]
struct File {
    /// By the name that each `use` gives it, and whether that `use` is a re-export.
    imports: Vec<(String, ItemPath, bool)>,
    /// The paths in its code, as written.
    paths: Vec<ItemPath>,
    children: Vec<String>,
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
    })
}

impl File {
    fn import(&mut self, prefix: &[String], tree: &UseTree, is_public: bool) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.import(&with(&path.ident), &path.tree, is_public),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(prefix, tree, is_public));
            }
            UseTree::Name(name) => (name.ident.to_string(), with(&name.ident)),
            UseTree::Rename(name) => (name.rename.to_string(), with(&name.ident)),
            UseTree::Glob(_) => ("*".into(), prefix.to_vec()),
        };
        self.imports.push((name, path, is_public));
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_for_tests(&module.attrs) => {}
            Item::Use(import) if is_for_tests(&import.attrs) => {}
            Item::Mod(module) if module.content.is_none() => {
                self.children.push(module.ident.to_string())
            }
            Item::Use(import) => {
                self.import(&[], &import.tree, !matches!(import.vis, syn::Visibility::Inherited))
            }
            _ => syn::visit::visit_item(self, item),
        }
    }

    // `pub(super)` is no import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

/// Every file of a crate, by its module's path.
struct Crate(BTreeMap<ItemPath, File>);

impl Crate {
    fn read(source: &Path) -> Self {
        let (mut files, mut unread) = (BTreeMap::new(), vec![ItemPath::new()]);
        while let Some(module) = unread.pop() {
            let stem = source.join(module.join("/"));
            let places = [stem.join("main.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
            let text = places.iter().find_map(|place| fs::read_to_string(place).ok()).unwrap();
            let mut file = File::default();
            file.visit_file(&syn::parse_file(&text).unwrap());
            unread.extend(
                file.children
                    .iter()
                    .map(|child| [&module[..], std::slice::from_ref(child)].concat()),
            );
            files.insert(module, file);
        }
        Self(files)
    }

    /// The file that defines what `path` means in `module`. None for another crate's item.
    fn definition(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        let mut at = module.to_vec();
        for (depth, name) in path.iter().enumerate() {
            let file = &self.0[&at];
            let imported = file.imports.iter().find(|(own, path, _)| own == name && path.len() > 1);
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if file.children.contains(name) => at.push(name.clone()),
                _ => match imported.filter(|(_, source, _)| source[0] != *name) {
                    Some((_, source, _)) => {
                        return self.definition(&at, &[&source[..], &path[depth + 1..]].concat());
                    }
                    None => return (depth > 0).then_some(at),
                },
            }
        }
        Some(at)
    }

    /// Pairs of a file or folder, and another in the same folder that it uses.
    fn uses(&self) -> BTreeSet<(String, String)> {
        let mut uses = BTreeSet::new();
        for (module, file) in &self.0 {
            let private = file.imports.iter().filter(|(.., is_public)| !is_public);
            for path in private.map(|(_, path, _)| path).chain(&file.paths) {
                let Some(used) = self.definition(module, path) else { continue };
                let shared = module.iter().zip(&used).take_while(|(a, b)| a == b).count();
                let sibling = |path: &[String]| match path.get(..=shared) {
                    Some(path) => path.join("/"),
                    None => [path, &["mod.rs".into()]].concat().join("/"),
                };
                uses.extend((used != *module).then(|| (sibling(module), sibling(&used))));
            }
        }
        uses
    }

    /// The uses that are part of a cycle.
    fn cycles(&self) -> Vec<String> {
        let uses = self.uses();
        let leads_to = |from: &String, to: &String| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![from]);
            while let Some(file) = next.pop() {
                let own = uses.range((file.clone(), String::new())..);
                let used = own.take_while(|(user, _)| user == file).map(|(_, used)| used);
                next.extend(used.filter(|used| seen.insert(*used)));
            }
            seen.contains(to)
        };
        let cyclic = uses.iter().filter(|(user, used)| leads_to(used, user));
        cyclic.map(|(user, used)| format!("{user} uses {used}")).collect()
    }
}

#[test]
fn each_module_imports_only_those_above_it_in_the_architecture_table() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table = page.split("## The modules").nth(1).unwrap().split("\n## ").next().unwrap();
    let order: Vec<&str> =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split('/').next()).collect();
    let source = Crate::read(&repository("src"));
    let modules = source.0[&ItemPath::new()].children.iter().map(String::as_str);
    assert_eq!(BTreeSet::from_iter(order.iter().copied()), modules.collect());

    let place = |module: &String| order.iter().position(|listed| listed == module);
    let mut wrong = source.uses();
    wrong.retain(|(user, used)| place(user).is_some() && place(user) < place(used));
    assert_eq!(wrong, BTreeSet::new(), "each of these modules imports one that is listed after it");
}

#[test]
fn no_files_import_each_other() {
    assert_eq!(Crate::read(&repository("src")).cycles(), [""; 0]);
}

#[test]
fn a_cycle_is_found_through_a_re_export_but_not_through_a_test() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    for (name, text) in [
        ("main.rs", "mod a;"),
        ("a/mod.rs", "mod b; mod c; mod d; pub use b::B;"),
        ("a/b.rs", "pub struct B(super::c::C, super::d::D);"),
        ("a/c.rs", "use crate::a::B; pub struct C;"),
        ("a/d.rs", "pub struct D; #[cfg(test)] mod tests { use crate::a::B; }"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(Crate::read(folder.path()).cycles(), ["a/b uses a/c", "a/c uses a/b"]);
}
