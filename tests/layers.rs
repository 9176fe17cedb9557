//! The arrows of `docs/architecture.md`, read from the source and the manifests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

struct Crate {
    folder: &'static str,
    /// The crates that it may depend on, less the `pactgate-` in their names.
    uses: &'static str,
    /// Its top-level modules. Each may import only from those before it.
    layers: &'static str,
}

const CRATES: [Crate; 9] = [
    Crate {
        folder: "crates/sql",
        uses: "",
        layers: "error datafusion spelling stop parallel value settings syntax functions allowed",
    },
    Crate {
        folder: "crates/contract",
        uses: "sql",
        layers: "csv document odcs company table rules listing principal edit",
    },
    Crate {
        folder: "crates/analysis",
        uses: "sql contract",
        layers: "databases model access coverage diff lineage draft",
    },
    Crate { folder: "crates/planner", uses: "sql", layers: "udf build failure bind lower" },
    Crate {
        folder: "policy-compiler",
        uses: "sql contract planner",
        layers: "policy view catalog dialect check govern",
    },
    Crate {
        folder: "crates/engines",
        uses: "sql contract planner policy-compiler",
        layers: "error options threads net engine lineage batches postgres lake trino spark connect",
    },
    Crate {
        folder: "crates/embedded",
        uses: "sql contract planner policy-compiler engines",
        layers: "source sizes barrier joins projections rules shared state tasks raw engine",
    },
    Crate {
        folder: "proxy",
        uses: "sql contract analysis policy-compiler engines",
        layers: "config metrics audit auth policy gateway doors server revocation_tests",
    },
    Crate {
        folder: ".",
        uses: "sql contract analysis policy-compiler engines embedded proxy",
        layers: "contracts tables history verify release commands",
    },
];

#[test]
fn no_folder_imports_from_a_later_one() {
    let mut upward = Vec::new();
    for Crate { folder, layers, .. } in CRATES {
        let source = root().join(folder).join("src");
        let layers = Vec::from_iter(layers.split(' '));
        let rank = |name: &str| layers.iter().position(|layer| *layer == name);
        let exports = std::fs::read_to_string(source.join("lib.rs")).unwrap_or_default();
        for file in rust_files(&source) {
            let module = module_path(file.strip_prefix(&source).unwrap());
            if module == ["lib"] || module == ["main"] {
                continue;
            }
            let own = rank(&module[0]).unwrap_or_else(|| panic!("{file:?} is in no layer"));
            for name in imported(&code(&file), module.len()) {
                let home = rank(&name).or_else(|| rank(exporter(&exports, &name)?));
                if home > Some(own) {
                    upward.push(format!("{} imports {name}", file.display()));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_crate_depends_on_a_later_one() {
    for Crate { folder, uses, .. } in CRATES {
        let manifest = std::fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap();
        let (_, section) = manifest.split_once("\n[dependencies]\n").unwrap();
        for line in section.lines().take_while(|line| !line.starts_with('[')) {
            let name = line.split(['.', ' ']).next().unwrap();
            let is_allowed = match name.strip_prefix("pactgate-") {
                Some(ours) => uses.split(' ').any(|used| used == ours),
                None if name == "datafusion" || name == "iceberg" => folder == "crates/embedded",
                None if name.starts_with("datafusion") => {
                    let is_light =
                        ["/sql", "/contract", "/analysis"].map(|end| folder.ends_with(end));
                    !is_light.contains(&true) || line.contains("optional = true")
                }
                None => true,
            };
            assert!(is_allowed, "{folder} depends on {name}");
        }
    }
}

#[test]
fn a_door_reaches_the_engine_and_the_audit_only_through_the_gateway() {
    let files = rust_files(&root().join("proxy/src/doors"));
    assert!(!files.is_empty());
    for file in files {
        let code = code(&file);
        let named = words(&code)
            .find(|word| ["Link", "Engine", "Inspect", "Audit", "Access"].contains(word));
        assert_eq!(named, None, "in {file:?}");
    }
}

#[test]
fn imports_are_found_however_they_are_written() {
    let code = "use crate::{a::{b, c}, d};\nuse super::super::e::F;\nuse super::g;\ncrate::h::i();";
    assert_eq!(Vec::from_iter(imported(code, 2)), ["a", "d", "e", "h"]);
    assert_eq!(exporter("pub mod a;\npub use b::{C, D};", "D"), Some("b"));
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

fn module_path(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let parts = file.iter().map(|part| part.to_str().unwrap().to_owned());
    parts.filter(|part| part != "mod").collect()
}

/// A file without its comments, and without the unit tests at its end.
fn code(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that code takes from the crate's root, in a module that is `depth` levels below it.
fn imported(code: &str, depth: usize) -> BTreeSet<String> {
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let mut starts = vec![0];
        let mut open_braces = 0;
        for (at, character) in path.char_indices() {
            match character {
                '{' => open_braces += 1,
                '}' if open_braces > 0 => open_braces -= 1,
                ',' if open_braces == 1 && !path[at + 1..].trim_start().starts_with('}') => {
                    starts.push(at);
                }
                _ => {}
            }
            if open_braces == 0 {
                break;
            }
        }
        names.extend(
            starts.into_iter().filter_map(|at| words(&path[at..]).next().map(String::from)),
        );
    }
    names
}

/// The module from which a crate's root re-exports a name.
fn exporter<'a>(root: &'a str, name: &str) -> Option<&'a str> {
    let mut exports = root.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next());
    words(exports.find(|export| words(export).any(|word| word == name))?).next()
}
