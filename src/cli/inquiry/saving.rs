//! `--save` and `--redact`: keeping a case, and making it fit to send outside.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::bundle::redact::redact;
use crate::bundle::{self, Gathered};
use crate::cli::destination::Destination;
use crate::cli::{now, say};
use crate::playbook::{Rules, files_of};
use crate::report::Report;
use crate::zone::Zone;

#[derive(clap::Args)]
#[group(id = "saving")]
#[command(next_help_heading = "Keeping the case")]
pub struct Args {
    /// Also write the evidence, playbooks and reports to one archive; a folder gets a file named by the time
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Let --save replace a file
    #[arg(long, requires = "save")]
    force: bool,
    /// Replace key names, addresses, paths and user names with hashes, in the report and the bundle
    #[arg(long)]
    redact: bool,
}

impl Args {
    pub fn is_wanted(&self) -> bool {
        self.save.is_some() || self.redact
    }

    pub fn check(&self) -> Result<()> {
        let Some(destination) = self.destination() else { return Ok(()) };
        let (path, shown) = (&destination.0, destination.0.display());
        ensure!(path != Path::new("-"), "--save needs a file, since the report goes to standard output");
        if let Ok(existing) = path.symlink_metadata() {
            ensure!(existing.is_file(), "{shown} exists and is not a regular file; choose another name");
            ensure!(self.force, "{shown} exists; choose another name, or add --force to replace it");
        }
        destination.check()
    }

    fn destination(&self) -> Option<Destination> {
        self.save.as_ref().map(|path| Destination::new(path, "case", "tar.gz"))
    }

    pub fn judge(&self, mut gathered: Gathered, rules: &Rules) -> Result<(Gathered, Report)> {
        // "Local" means another zone on the machine that opens the bundle.
        if self.save.is_some() && gathered.zone == Zone::Local {
            gathered.zone = Zone::Fixed(*gathered.zone.civil(gathered.inquiry.question.window.to).offset());
        }
        let plain = gathered.judge(rules);
        if !self.redact || gathered.is_redacted {
            return Ok((gathered, plain));
        }
        redact(&mut gathered)?;
        let redacted = gathered.judge(rules);
        for (number, (plain, redacted)) in (1..).zip(plain.cases.iter().zip(&redacted.cases)) {
            let [before, after] =
                [plain, redacted].map(|case| format!("{} ({})", case.cause.name(), case.confidence.name()));
            ensure!(
                before == after && plain.mechanism == redacted.mechanism,
                "--redact would change verdict {number} from {before} to {after}, because a rule depends on a name; \
                 leave out that playbook, or --redact"
            );
        }
        Ok((gathered, redacted))
    }

    pub fn save(&self, gathered: &Gathered, report: &Report, rules: &Rules) -> Result<()> {
        let Some(destination) = self.destination() else { return Ok(()) };
        // The user's own playbooks can name their keys and hosts.
        let playbooks = if gathered.is_redacted { &files_of("rules", &[])? } else { &rules.files };
        destination.write(self.force, |file| bundle::write(gathered, report, playbooks, now(), file))?;
        say(&format!("Saved the case to {}", destination.0.display()));
        Ok(())
    }
}
