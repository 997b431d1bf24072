//! Reads each dataset and trace that is on this machine, for `gpusweep plan` to describe.

use crate::{
    output::report::{FileState, PromptFile},
    plan::Plan,
    protocol::RequestShape,
    worker::client::{Dataset, summarize},
};

/// A file is listed again for each other way in which the sweep reads it.
pub fn prompt_files(plan: &Plan) -> Vec<PromptFile> {
    let (mut files, mut read) = (Vec::new(), Vec::<&RequestShape>::new());
    for variant in plan.candidates().map(|candidate| &candidate.variant) {
        for shape in variant.scenarios.iter().flat_map(|scenario| scenario.shape.classes()) {
            let Some(path) = &shape.prompt_file else { continue };
            let is_alike = |other: &&RequestShape| {
                other.reads_file_like(shape)
                    && other.output_tokens.is_some() == shape.output_tokens.is_some()
            };
            if read.iter().any(is_alike) {
                continue;
            }
            read.push(shape);
            // A pipe can be read only once.
            let state = match (path.is_file() || path.is_dir()).then(|| Dataset::read(path, shape))
            {
                None => FileState::Absent,
                Some(Ok(dataset)) => FileState::Read(Box::new(summarize(shape, &dataset))),
                Some(Err(message)) => FileState::Refused(message),
            };
            files.push(PromptFile { path: path.clone(), is_trace: shape.is_trace, state });
        }
    }
    files
}
