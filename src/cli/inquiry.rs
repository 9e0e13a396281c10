//! The options that `why`, `timeline` and `reproduce` share, and the gathering of the evidence that they name.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{connection, now, progress, prometheus, state, subject, times};
use crate::evidence::{Moment, OriginKind, Reading, Source, Trace};
use crate::facts::Inquiry;
use crate::live::collect::Visit;
use crate::zone::Zone;
use crate::{files, phrase, recorder};

const AUTOMATIC_SAMPLE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "inquiry")]
pub struct Args {
    #[command(flatten)]
    subject: subject::Args,
    #[command(flatten)]
    times: times::Args,
    /// A file, a node's folder or -: snapshot, recording, AOF, RDB, log, pasted text. Repeatable
    #[arg(short = 'e', long, value_name = "PATH", help_heading = "Evidence")]
    evidence: Vec<PathBuf>,
    /// The settings, where CONFIG is blocked: a redis.conf or a saved CONFIG GET
    #[arg(long, value_name = "FILE", help_heading = "Evidence")]
    config: Option<PathBuf>,
    /// Take a second reading after this long, for current rates; 0s turns off the automatic one
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "offline", help_heading = "Evidence")]
    sample: Option<Duration>,
    /// Use the evidence alone, and never connect to a server
    #[arg(long, help_heading = "Evidence")]
    offline: bool,
    #[command(flatten, next_help_heading = "Evidence")]
    state: state::Args,
    #[command(flatten)]
    prometheus: prometheus::Args,
    #[command(flatten)]
    connection: connection::Args,
}

/// All that is known, ready to be judged.
pub struct Gathered {
    pub sources: Vec<Source>,
    pub inquiry: Inquiry,
    pub zone: Zone,
}

impl Args {
    /// The question as typed. It is checked before anything is sent to a server.
    pub fn inquiry(&self) -> Result<Inquiry> {
        let readers_of_stdin = self
            .evidence
            .iter()
            .chain(&self.subject.keys_from)
            .chain(&self.config)
            .filter(|path| *path == Path::new("-"));
        ensure!(readers_of_stdin.count() <= 1, "standard input can be read only once; put the others in files");
        for path in self.evidence.iter().filter(|path| *path != Path::new("-")) {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let inquiry = Inquiry::new(self.subject.question(&self.connection)?);
        self.times.apply(&mut inquiry.clone(), now(), if self.offline { 0 } else { 24 * 3_600_000 })?;
        Ok(inquiry)
    }

    /// `wants_sample` is asked, unless the user has said, whether a short second reading is worth the wait.
    pub fn gather(&self, inquiry: Inquiry, wants_sample: impl FnOnce(&Gathered) -> bool) -> Result<Gathered> {
        let mut gathered = Gathered { sources: Vec::new(), inquiry, zone: self.times.tz.unwrap_or_default() };
        let (asked_at, settings) = (now(), self.settings()?);
        if self.offline {
            self.times.apply(&mut gathered.inquiry, asked_at, 0)?;
            self.read_evidence(&mut gathered, asked_at)?;
            ensure!(!gathered.sources.is_empty(), "--offline needs evidence; give some with -e or --prometheus");
            gathered.sources.extend(settings);
            return Ok(gathered);
        }

        // The live look comes first, because an expired key can be reaped at any moment.
        let (network, target) = self.connection.open()?;
        let question = gathered.inquiry.question.clone();
        let offline_hint = |error: anyhow::Error| match self.evidence.is_empty() {
            true => error,
            false => anyhow::anyhow!("{error:#}. To use the evidence alone, add --offline"),
        };
        let mut visit = Visit::make(&network, &target, self.subject.plan(&question)).map_err(offline_hint)?;
        let mut live = visit.source();
        let ahead_ms = live.traces.iter().find_map(|trace| trace.readings.first()?.clock_ahead_ms).unwrap_or(0);
        let dated = self.times.apply(&mut gathered.inquiry, asked_at, ahead_ms);
        let remembered = self.state.recall(&live, &gathered.inquiry.question);
        self.state.keep(&live);
        dated?;
        if ahead_ms.abs() > times::CLOCK_SLACK_MS {
            let way = if ahead_ms > 0 { "ahead of" } else { "behind" };
            live.gaps.push(format!(
                "The server's clock is {} {way} this machine's. Times here are the server's.",
                phrase::duration(ahead_ms)
            ));
        }
        gathered.inquiry.connection = Some(self.connection.words()?);
        gathered.sources.push(live);
        self.read_evidence(&mut gathered, now().plus_ms(ahead_ms))?;
        // A snapshot is also in the state folder, and one look must not count as two.
        let is_given = |trace: &Trace| {
            gathered
                .sources
                .iter()
                .flat_map(|source| &source.traces)
                .any(|given| given.readings.first() == trace.readings.first())
        };
        let remembered: Vec<_> = remembered.into_iter().filter(|source| !source.traces.iter().all(is_given)).collect();
        gathered.sources.extend(remembered.into_iter().chain(settings));

        if let Some(wait) =
            self.sample.or_else(|| wants_sample(&gathered).then_some(AUTOMATIC_SAMPLE)).filter(|wait| !wait.is_zero())
        {
            super::say(&format!("Taking a second reading in {}, for current rates.", humantime::format_duration(wait)));
            visit.sample(wait);
            gathered.sources[0].traces = visit.source().traces;
        }
        Ok(gathered)
    }

    fn settings(&self) -> Result<Option<Source>> {
        let Some(path) = &self.config else { return Ok(None) };
        let mut reading = Reading { settings: files::textual::settings(path)?, ..Reading::default() };
        // A copy of the settings does not say which server wrote which files.
        reading.settings.remove("dir");
        let mut source = Source::new(OriginKind::Config, path.display().to_string(), &[]);
        source.traces.push(Trace { readings: vec![reading], ..Trace::default() });
        Ok(Some(source))
    }

    fn read_evidence(&self, gathered: &mut Gathered, now: Moment) -> Result<()> {
        let question = &gathered.inquiry.question;
        let (recordings, paths): (Vec<_>, Vec<_>) =
            self.evidence.iter().cloned().partition(|path| recorder::is_recording(path));
        for path in recordings {
            gathered.sources.push(recorder::read(&path, question, now)?);
        }
        if !paths.is_empty() {
            let bar = progress::Bar::start();
            let context = files::Context {
                question,
                zone: self.times.tz,
                known: &gathered.sources,
                now,
                progress: &|done| bar.show(done),
            };
            gathered.sources.extend(files::load(&paths, &context)?);
        }
        gathered.inquiry.close_window(&gathered.sources, now);
        if let Some(options) = self.prometheus.options()? {
            gathered.sources.push(crate::prometheus::read(
                &options,
                &gathered.inquiry.question,
                &gathered.sources,
                now,
            )?);
        }
        Ok(())
    }
}
