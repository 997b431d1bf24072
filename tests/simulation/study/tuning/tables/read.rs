//! Reads tables of measurements from CSV files. `docs/performance.md` has the columns.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

const COLUMNS: [&str; 14] = [
    "surface",
    "engine",
    "tp",
    "pp",
    "dp",
    "ep",
    "flags",
    "gpus",
    "output_tokens",
    "concurrency",
    "requests_per_s",
    "output_tokens_per_s",
    "ttft_ms",
    "tpot_ms",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parallelism {
    pub gpus: u32,
    pub tp: u32,
    pub pp: u32,
    pub dp: u32,
    pub ep: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    /// The engine, and any number format.
    pub variant: String,
    pub parallelism: Parallelism,
    pub flags: BTreeMap<String, String>,
}

/// One server at one load.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// None if the server was kept at its own batch size.
    pub concurrency: Option<u32>,
    pub output_tokens: Option<f64>,
    /// None for a point that failed.
    pub tokens_per_second: Option<f64>,
    pub tpot_seconds: Option<f64>,
}

/// One model, GPU and workload.
pub struct Surface {
    pub name: String,
    pub rows: BTreeMap<Configuration, Vec<Row>>,
}

/// One line, by column.
struct Cells<'a>(BTreeMap<&'a str, &'a str>);

impl Cells<'_> {
    fn figure(&self, column: &str) -> Result<Option<f64>> {
        match (self.0[column], self.0[column].parse::<f64>()) {
            ("", _) => Ok(None),
            (_, Ok(number)) if number.is_finite() && number >= 0.0 => Ok(Some(number)),
            (text, _) => bail!("{column} is `{text}`; expected a number that is not negative"),
        }
    }

    fn count(&self, column: &str) -> Result<Option<u32>> {
        let number = self.figure(column)?;
        let is_count =
            number.is_none_or(|number| number.fract() == 0.0 && (1.0..=1e5).contains(&number));
        ensure!(
            is_count,
            "{column} is `{}`; expected a whole number from 1 to 100000",
            self.0[column]
        );
        Ok(number.map(|number| number as u32))
    }

    fn configuration(&self) -> Result<Configuration> {
        let mut flags = BTreeMap::new();
        for flag in self.0["flags"].split(';').filter(|flag| !flag.trim().is_empty()) {
            let (name, value) = flag
                .split_once('=')
                .with_context(|| format!("flags has `{flag}`; expected name=value"))?;
            flags.insert(name.trim().trim_start_matches('-').to_owned(), value.trim().to_owned());
        }
        let engine = Some(self.0["engine"]).filter(|name| !name.is_empty()).unwrap_or("engine");
        let variant =
            flags.remove("weights").map_or(engine.into(), |format| format!("{engine}-{format}"));
        let size = |column| anyhow::Ok(self.count(column)?.unwrap_or(1));
        let gpus = self.count("gpus")?.context("gpus is empty")?;
        let parallelism = Parallelism {
            gpus,
            tp: size("tp")?,
            pp: size("pp")?,
            dp: size("dp")?,
            ep: size("ep")?,
        };
        Ok(Configuration { variant, parallelism, flags })
    }

    fn row(&self) -> Result<Row> {
        let (concurrency, output_tokens) =
            (self.count("concurrency")?, self.figure("output_tokens")?);
        let (ttft, tpot) = (self.figure("ttft_ms")?, self.figure("tpot_ms")?);
        let (requests, tokens) =
            (self.figure("requests_per_s")?, self.figure("output_tokens_per_s")?);
        // In a closed loop, each slot ends one request in each request's lifetime.
        let from_times =
            || Some(1e3 * f64::from(concurrency?) / (ttft? + (output_tokens? - 1.0) * tpot?));
        let tokens_per_second =
            tokens.or_else(|| Some(requests.or_else(from_times)? * output_tokens?));
        ensure!(
            tokens_per_second.map_or([requests, ttft, tpot] == [None; 3], f64::is_finite),
            "it gives no throughput; that takes output_tokens_per_s, or output_tokens with either \
             requests_per_s or all of concurrency, ttft_ms and tpot_ms"
        );
        let tokens_per_second = tokens_per_second.filter(|tokens| *tokens > 0.0);
        Ok(Row {
            concurrency,
            output_tokens,
            tokens_per_second,
            tpot_seconds: tpot.map(|ms| ms / 1e3),
        })
    }
}

pub fn parse(text: &str) -> Result<Vec<Surface>> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
    let header = reader.headers()?.clone();
    if let Some(missing) = COLUMNS.iter().find(|column| !header.iter().any(|own| own == **column)) {
        bail!("it has no column `{missing}`");
    }
    let mut surfaces: BTreeMap<String, BTreeMap<Configuration, Vec<Row>>> = BTreeMap::new();
    for record in reader.records() {
        let record = record?;
        let cells = Cells(header.iter().zip(&record).collect());
        let line = || format!("line {}", record.position().map_or(0, csv::Position::line));
        let (configuration, row) =
            (cells.configuration().with_context(line)?, cells.row().with_context(line)?);
        surfaces
            .entry(cells.0["surface"].into())
            .or_default()
            .entry(configuration)
            .or_default()
            .push(row);
    }
    ensure!(!surfaces.is_empty(), "it has no rows");
    for (name, configurations) in &surfaces {
        let rows = || configurations.values().flatten();
        ensure!(rows().any(|row| row.tokens_per_second.is_some()), "surface {name} has no figures");
        ensure!(
            rows().all(|row| row.concurrency.is_some())
                || rows().all(|row| row.concurrency.is_none()),
            "surface {name} gives a concurrency in only some of its rows"
        );
    }
    Ok(surfaces.into_iter().map(|(name, rows)| Surface { name, rows }).collect())
}

/// The surfaces of a file, or of each CSV file in a folder, with the file's name.
pub fn read(path: &Path) -> Result<Vec<(String, Vec<Surface>)>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "csv"));
        files.sort();
        ensure!(!files.is_empty(), "{} has no .csv file", path.display());
    }
    let table = |file: &PathBuf| {
        let surfaces = fs::read_to_string(file).map_err(Into::into).and_then(|text| parse(&text));
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok((name, surfaces.with_context(|| file.display().to_string())?))
    };
    files.iter().map(table).collect()
}
