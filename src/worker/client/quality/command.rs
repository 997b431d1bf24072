//! `quality.command`: runs the user's own evaluation against the entry, and reads its score.

use std::{fs::File, io::Read, path::Path};

use crate::{
    api::status::{Failure, Reason},
    engines::diagnosis::Exit,
    protocol::{Answers, QualityShare, ReportedScore, RequestShape, variables},
    worker::client::{program, session::Session},
};

const MAX_RESULT_BYTES: u64 = 16 << 20;

pub async fn run(
    session: &Session,
    share: &QualityShare,
    shape: &RequestShape,
) -> Result<Answers, Failure> {
    let failed = |message: String| {
        Failure::new(Reason::ClientFailed, message)
            .hint("Check quality.command, and read the log tail.")
    };
    let folder = tempfile::tempdir()
        .map_err(|error| failed(format!("cannot make a folder for the score: {error}")))?;
    let result_file = folder.path().join("result.json");
    let replica = share.replicas.first().copied().unwrap_or(0);
    let server = session.server(replica, shape)?;
    let target = session.config.targets.iter().find(|target| target.replica == replica);
    let own = [
        ("SWEEP_URL", target.map(|target| target.url.clone()).unwrap_or_default()),
        ("SWEEP_RESULT_FILE", result_file.display().to_string()),
        (variables::HOST, server.host().into()),
        (variables::PORT, server.port().to_string()),
    ];
    let mut all = session.config.variables.clone();
    all.extend(own.map(|(name, value)| (name.into(), value)));

    let words = Vec::from_iter(share.check.command.iter().map(ToString::to_string));
    let timeout = share.check.timeout();
    let ended = program::run(&words, &all, timeout.0, &session.secrets).await.map_err(failed)?;
    let score = match ended.code {
        None => Err(format!("did not end within {timeout} (quality.timeout)")),
        Some(0) => read_score(&result_file),
        Some(code) => {
            let last = ended.tail.last().map_or("no output", String::as_str);
            Err(format!("failed ({}): {last}", Exit { code, oom_killed: false }))
        }
    };
    let score =
        score.map_err(|why| failed(format!("quality.command {why}")).with_log(&ended.tail))?;
    Ok(Answers { reported: Some(score), ..Answers::default() })
}

fn read_score(path: &Path) -> Result<ReportedScore, String> {
    // A pipe in its place would never open.
    let file = Some(path).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
    let file = file.ok_or("wrote nothing to $(SWEEP_RESULT_FILE)")?;
    let expected = r#"must write JSON such as {"score": 0.93, "samples": 500}"#;
    let reported: ReportedScore =
        serde_json::from_reader(std::io::BufReader::new(file.take(MAX_RESULT_BYTES)))
            .map_err(|error| format!("{expected}: {error}"))?;
    if !(0.0..=1.0).contains(&reported.score) {
        return Err(format!("gave a score of {}, which is not from 0 to 1", reported.score));
    } else if reported.samples == Some(0) {
        return Err("gave a score of 0 samples".into());
    }
    Ok(reported)
}
