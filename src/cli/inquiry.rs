//! The options that `why`, `timeline` and `reproduce` share, and the gathering of the evidence that they name.

mod saving;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{connection, now, progress, prometheus, state, subject, times};
pub use crate::bundle::Gathered;
use crate::bundle::{self, Bundle};
use crate::evidence::{Moment, OriginKind, Reading, Source, Span, Trace};
use crate::facts::Inquiry;
use crate::playbook::Rules;
use crate::report::Report;
use crate::zone::Zone;
use crate::{files, phrase, recorder};

const AUTOMATIC_SAMPLE: Duration = Duration::from_secs(1);
/// Until the server has been asked, a time this far in the future may still be past on its clock.
const MOST_CLOCK_LEAD_MS: i64 = 24 * 3_600_000;

#[derive(clap::Args)]
#[group(id = "inquiry")]
pub struct Args {
    #[command(flatten)]
    subject: subject::Args,
    #[command(flatten)]
    times: times::Args,
    /// A file, a node's folder or -: snapshot, recording, bundle, AOF, RDB, log, pasted text. Repeatable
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
    saving: saving::Args,
    #[command(flatten)]
    prometheus: prometheus::Args,
    #[command(flatten)]
    connection: connection::Args,
    /// The bundles among the evidence. They are read with the question, which they can supply.
    #[arg(skip)]
    bundles: RefCell<Vec<(PathBuf, Bundle, Gathered)>>,
}

impl Args {
    /// The question as typed. It is checked before anything is sent to a server.
    pub fn inquiry(&self) -> Result<Inquiry> {
        let paths = self.evidence.iter().chain(&self.subject.keys_from).chain(&self.config);
        let readers_of_stdin = paths.filter(|path| *path == Path::new("-"));
        ensure!(readers_of_stdin.count() <= 1, "standard input can be read only once; put the others in files");
        for path in self.evidence.iter().filter(|path| *path != Path::new("-")) {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        self.saving.check()?;
        let inquiry = self.with_saved_question(Inquiry::new(self.subject.question(&self.connection)?))?;
        self.times.apply(&mut inquiry.clone(), now(), if self.offline { 0 } else { MOST_CLOCK_LEAD_MS })?;
        Ok(inquiry)
    }

    fn with_saved_question(&self, typed: Inquiry) -> Result<Inquiry> {
        let mut bundles = self.bundles.borrow_mut();
        for path in self.evidence.iter().filter(|path| bundle::recognises(path)) {
            let bundle = Bundle::open(path)?;
            let saved = bundle.gathered()?;
            ensure!(
                !saved.is_redacted
                    || (self.offline && self.evidence.len() == 1 && self.prometheus.options()?.is_none()),
                "{} is redacted, so its names match no server or other evidence; give it alone, with --offline",
                bundle.name
            );
            bundles.push((path.clone(), bundle, saved));
        }
        let Some((_, first, saved)) = bundles.first() else { return Ok(typed) };
        let mut inquiry = bundle::question_again(typed, self.connection.typed_db()?, saved, &first.name)?;
        let window = &mut inquiry.question.window;
        *window = bundles.iter().map(|(.., saved)| saved.inquiry.question.window).fold(*window, Span::hull);
        if !self.offline || self.times.until.is_some() {
            window.to = Moment::LATEST;
        }
        Ok(inquiry)
    }

    /// The evidence, redacted and saved if the user asked for that.
    ///
    /// `wants_sample` is asked, unless the user has said, whether a short second reading is worth the wait.
    pub fn gather(&self, inquiry: Inquiry, wants_sample: impl FnOnce(&Gathered) -> bool) -> Result<Gathered> {
        if !self.saving.is_wanted() {
            return self.collect(inquiry, wants_sample);
        }
        let rules = Rules::with(&[])?;
        let (gathered, report) = self.judge(inquiry, &rules, wants_sample)?;
        self.save(&gathered, &report, &rules).map(|()| gathered)
    }

    /// The evidence and its verdict, redacted if the user asked for that. Follow it with [`Self::save`].
    pub fn judge(
        &self,
        inquiry: Inquiry,
        rules: &Rules,
        wants_sample: impl FnOnce(&Gathered) -> bool,
    ) -> Result<(Gathered, Report)> {
        for (_, bundle, _) in self.bundles.borrow().iter().filter(|(_, bundle, _)| !bundle.was_judged_by(&rules.files))
        {
            super::say(&format!("{} was judged by other playbooks; `keycase report` shows that verdict.", bundle.name));
        }
        self.saving.judge(self.collect(inquiry, wants_sample)?, rules)
    }

    /// Writes the bundle, if the user asked for one.
    pub fn save(&self, gathered: &Gathered, report: &Report, rules: &Rules) -> Result<()> {
        self.saving.save(gathered, report, rules)
    }

    fn collect(&self, inquiry: Inquiry, wants_sample: impl FnOnce(&Gathered) -> bool) -> Result<Gathered> {
        let saved = self.bundles.borrow().first().map(|(.., saved)| (saved.zone, saved.is_redacted));
        let (zone, is_redacted) = saved.unwrap_or_default();
        let zone: Zone = self.times.tz.unwrap_or(zone);
        let mut gathered = Gathered { sources: Vec::new(), inquiry, given_window: Span::UNBOUNDED, zone, is_redacted };
        let (asked_at, settings) = (now(), self.settings()?);
        if self.offline {
            self.date(&mut gathered, asked_at, 0)?;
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
        let mut visit = self.state.visit(&network, &target, self.subject.plan(&question)).map_err(offline_hint)?;
        let mut live = visit.source();
        let ahead_ms = live.traces.iter().find_map(|trace| trace.readings.first()?.clock_ahead_ms).unwrap_or(0);
        let dated = self.date(&mut gathered, asked_at, ahead_ms);
        let mut remembered = self.state.recall(&live, &gathered.inquiry.question);
        self.state.keep(&live);
        dated?;
        live.gaps.extend(clock_gap(ahead_ms));
        gathered.inquiry.connection = Some(self.connection.words()?);
        gathered.sources.push(live);
        self.read_evidence(&mut gathered, now().plus_ms(ahead_ms))?;
        // A snapshot is also in the state folder, and one look must not count as two.
        let given: Vec<_> = gathered.sources.iter().flat_map(|source| &source.traces).collect();
        let is_given = |trace: &Trace| given.iter().any(|given| given.readings.first() == trace.readings.first());
        remembered.retain(|source| !source.traces.iter().all(is_given));
        gathered.sources.extend(remembered.into_iter().chain(settings));

        let wait = self.sample.or_else(|| wants_sample(&gathered).then_some(AUTOMATIC_SAMPLE));
        if let Some(wait) = wait.filter(|wait| !wait.is_zero()) {
            super::say(&format!("Taking a second reading in {}, for current rates.", humantime::format_duration(wait)));
            visit.sample(wait);
            let later = visit.source();
            gathered.sources[0].traces = later.traces;
            gathered.sources[0].gaps.extend(later.gaps);
        }
        Ok(gathered)
    }

    /// Puts the user's times into the inquiry. They are typed in the zone that the report is shown in.
    fn date(&self, gathered: &mut Gathered, now: Moment, ahead_ms: i64) -> Result<()> {
        let (mut times, before) = (self.times.clone(), gathered.inquiry.question.window);
        times.tz = Some(gathered.zone);
        times.apply(&mut gathered.inquiry, now, ahead_ms)?;
        let window = &mut gathered.inquiry.question.window;
        // An end that the user gives may lie beyond the other end of a bundle's window.
        if window.from >= window.to && window.from != before.from {
            window.to = Moment::LATEST;
        } else if window.from >= window.to && window.to != before.to {
            window.from = Moment::EARLIEST;
        }
        let saved = self.bundles.borrow().first().map(|(.., saved)| saved.given_window).filter(|_| self.offline);
        let saved = saved.unwrap_or(*window);
        gathered.given_window = Span::new(
            if window.from == before.from { saved.from } else { window.from },
            if window.to == before.to { saved.to } else { window.to },
        );
        Ok(())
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
        let (bundle_paths, saved): (Vec<_>, Vec<_>) =
            self.bundles.take().into_iter().map(|(path, bundle, saved)| (path, (bundle.name, saved))).unzip();
        let others = self.evidence.iter().filter(|path| !bundle_paths.contains(path));
        let (recordings, paths): (Vec<_>, Vec<_>) = others.cloned().partition(|path| recorder::is_recording(path));
        for path in recordings {
            gathered.sources.push(recorder::read(&path, question, now)?);
        }
        if !paths.is_empty() {
            let bar = progress::Bar::start();
            let known = gathered.sources.iter().chain(saved.iter().flat_map(|(_, saved)| &saved.sources));
            let known: Vec<_> = known.cloned().collect();
            let context =
                files::Context { question, zone: self.times.tz, known: &known, now, progress: &|done| bar.show(done) };
            gathered.sources.extend(files::load(&paths, &context)?);
        }
        let earlier = bundle::merge(saved, &gathered.sources, &gathered.inquiry);
        gathered.sources.extend(earlier);
        // Settings that are given now take the place of a bundle's.
        gathered.sources.retain(|source| source.origin.kind != OriginKind::Config || self.config.is_none());
        gathered.inquiry.close_window(&gathered.sources, now);
        if let Some(options) = self.prometheus.options()? {
            let history = crate::prometheus::read(&options, &gathered.inquiry.question, &gathered.sources, now)?;
            gathered.sources.push(history);
        }
        Ok(())
    }
}

fn clock_gap(ahead_ms: i64) -> Option<String> {
    let (distance, way) = (phrase::duration(ahead_ms), if ahead_ms > 0 { "ahead of" } else { "behind" });
    let gap = format!("The server's clock is {distance} {way} this machine's. Times here are the server's.");
    (ahead_ms.abs() > times::CLOCK_SLACK_MS).then_some(gap)
}
