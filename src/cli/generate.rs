//! `gpusweep generate`, which `make generate` calls.

use std::{fs, path::Path};

use anyhow::Context;

use crate::{api::resources, output::report};

pub fn run(root: &Path) -> anyhow::Result<()> {
    let write = |folder: &str, name: &str, text: &str| {
        let folder = root.join(folder);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join(name), text))
            .with_context(|| format!("cannot write {name} in {}", folder.display()))
    };
    for (name, definition) in resources::definitions() {
        let text = format!(
            "# Written by `make generate` from the Rust types.\n{}",
            crate::plan::file::to_yaml(&definition)
        );
        write("crds", name, &text)?;
        // Helm reads nothing outside a chart's folder.
        write("charts/gpusweep/definitions", name, &text)?;
    }
    write("schemas", "sweep.json", &format!("{:#}\n", crate::plan::file::sweep_schema()))?;
    write("schemas", "results.json", &format!("{:#}\n", report::results_schema()))?;
    write("docs", "reference.md", &crate::output::reference::reference())
}
