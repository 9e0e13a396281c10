//! Metrics that were exported from a dashboard: CloudWatch's JSON, and CSV as Grafana writes it.

mod cloudwatch;
mod meaning;
mod number;
mod readings;
mod table;

use std::io::Read;

use anyhow::{Context as _, Result, ensure};

use self::meaning::Meaning;
use super::Context;
use crate::evidence::{Moment, OriginKind, Source};

/// A year of twenty metrics by the minute is about twice this, and no incident needs a year.
const MOST_BYTES: u64 = 64 << 20;

pub enum Export {
    CloudWatch,
    Table(table::Layout),
}

struct Series {
    label: String,
    meaning: Meaning,
    points: Vec<(Moment, f64)>,
}

/// What an export holds.
#[derive(Default)]
struct Found {
    series: Vec<Series>,
    /// The labels of series that mean nothing here.
    unused: Vec<String>,
    gaps: Vec<String>,
}

impl Export {
    pub fn recognise(head: &[u8]) -> Option<Self> {
        if cloudwatch::recognises(head) { Some(Self::CloudWatch) } else { table::layout(head).map(Self::Table) }
    }

    pub fn read(self, reader: impl Read, name: &str, context: &Context<'_>) -> Result<Source> {
        let mut source = Source::new(OriginKind::Metrics, name, &context.question.keys);
        self.fill(&mut source, reader, context).with_context(|| format!("cannot use the metrics in {name}"))?;
        Ok(source)
    }

    fn fill(self, source: &mut Source, reader: impl Read, context: &Context<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        let read = reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(read as u64 <= MOST_BYTES, "it is larger than {} MiB; export a shorter range", MOST_BYTES >> 20);
        let Found { mut series, unused, mut gaps } = match self {
            Self::CloudWatch => cloudwatch::read(&bytes, context)?,
            Self::Table(layout) => table::read(&bytes, &layout, context)?,
        };
        let unused = unused.iter().take(4).map(|label| format!("`{label:.60}`")).collect::<Vec<_>>().join(", ");
        ensure!(
            !series.is_empty() || unused.is_empty(),
            "no series is a known counter ({unused}); export raw counters, not rates, under names such as \
             redis_evicted_keys_total, evicted_keys or Evictions"
        );
        series.retain(|series| !series.points.is_empty());
        ensure!(!series.is_empty(), "it holds no data points; check the export's time range and its node");
        gaps.extend(
            (!unused.is_empty()).then(|| format!("series such as {unused} are no known counters and were not used")),
        );
        source.traces = readings::traces(series, context.question, &mut gaps)?;
        gaps.dedup();
        source.gaps = gaps.into_iter().map(|gap| format!("In {}, {gap}.", source.origin.name)).collect();
        Ok(())
    }
}
