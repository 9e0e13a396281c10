//! `keycase playbook`: read and test the rules.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::{emit, output};
use crate::audit::{self, Kind as Book};
use crate::facts::Fact;
use crate::facts::catalogue::{Catalogue, Kind};
use crate::phrase;
use crate::playbook::{Conclusion, Playbook, files_in, files_of};
use crate::report::terminal::Page;

/// Read and test the rules that classify a case, and those of audit
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  keycase playbook show eviction-fits\n  keycase playbook check our-rules/")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Rules that extend or override the built-in ones
    #[arg(long, value_name = "DIR", global = true)]
    playbooks: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the rules
    #[command(after_help = "Example:\n  keycase playbook list --playbooks our-rules/")]
    List,
    /// Print a rule, or a named condition, as it is written
    #[command(after_help = "Example:\n  keycase playbook show eviction-fits")]
    Show { id: String },
    /// Load the rules and run their examples; exit with 1 if any fails
    #[command(after_help = "Example:\n  keycase playbook check our-rules/")]
    Check {
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
    },
    /// List the facts that rules can use
    #[command(after_help = "Example:\n  keycase playbook facts | grep evictions")]
    Facts,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    if let Action::Check { folders } = &mut args.action {
        args.playbooks.append(folders);
    }
    for folder in args.playbooks.iter().filter(|folder| !Book::Verdict.is_in(folder) && !Book::Audit.is_in(folder)) {
        // It is missing, unreadable or empty, and this says which.
        files_in(folder)?;
    }
    let verdicts = load::<Fact, Conclusion>(Book::Verdict, &args.playbooks)?;
    let audits = load::<audit::Fact, audit::Conclusion>(Book::Audit, &args.playbooks)?;
    let mut page = Page::new(output::style());
    let mut status = ExitCode::SUCCESS;
    match args.action {
        Action::List => {
            list(&mut page, "Rules of why", &verdicts?);
            list(&mut page, "Rules of audit", &audits?);
        }
        Action::Facts => {
            facts::<Fact>(&mut page, "Facts of why");
            facts::<audit::Fact>(&mut page, "Facts of audit");
        }
        Action::Show { id } => {
            let texts = [texts(&verdicts?)?, texts(&audits?)?].concat();
            let nearest = phrase::nearest(&id, texts.iter().map(|(name, _)| name.as_str()));
            let named: Vec<_> = texts.iter().filter(|(name, _)| *name == id).collect();
            ensure!(
                !named.is_empty(),
                "there is no rule {id:?}; the nearest is {nearest}, and `keycase playbook list` shows all"
            );
            named.iter().flat_map(|(_, text)| text.lines()).for_each(|line| page.line(line));
        }
        Action::Check { .. } => {
            let faults = [faults(&verdicts), faults(&audits)].concat();
            faults.iter().for_each(|fault| page.line(fault));
            if faults.is_empty() {
                let rules = verdicts?.rules.len() + audits?.rules.len();
                page.line(&format!("{} pass their examples.", phrase::counted(rules as u64, "rule")));
            } else {
                status = ExitCode::FAILURE;
            }
        }
    }
    emit(&page.finish())?;
    Ok(status)
}

/// The outer error is a file that cannot be read; the inner one lists the faults in those that can.
fn load<C: Catalogue, T: DeserializeOwned>(book: Book, folders: &[PathBuf]) -> Result<Result<Playbook<C, T>>> {
    let own: Vec<_> = folders.iter().filter(|folder| book.is_in(folder)).cloned().collect();
    Ok(Playbook::load(files_of(book.folder(), &own)?))
}

fn list<C, T: Display>(page: &mut Page, heading: &str, playbook: &Playbook<C, T>) {
    page.blank();
    page.heading(heading);
    page.table(
        ["Rule", "Concludes", "About"],
        playbook.rules.iter().map(|rule| [rule.id.clone(), rule.then.to_string(), rule.about.clone()]),
    );
}

fn facts<C: Catalogue>(page: &mut Page, heading: &str) {
    page.blank();
    page.heading(heading);
    page.table(
        ["Fact", "Kind", "Meaning"],
        C::ALL.iter().map(|(_, fact)| {
            let (kind, values) = match fact.kind {
                Kind::Choice(choices) => ("choice".into(), format!(" One of: {}.", choices.join(", "))),
                kind => (format!("{kind:?}").to_lowercase(), String::new()),
            };
            let unknown =
                if fact.unknown.is_empty() { String::new() } else { format!(" Unknown when {}.", fact.unknown) };
            [fact.name.into(), kind, format!("{}{values}{unknown}", fact.meaning)]
        }),
    );
}

/// Each rule and named condition, with its text.
fn texts<C, T>(playbook: &Playbook<C, T>) -> Result<Vec<(String, String)>> {
    let rules = playbook.rules.iter().map(|rule| {
        let file = playbook.files.iter().rfind(|file| file.name == rule.file);
        Ok((rule.id.clone(), format!("# {}\n{}", rule.file, file.map_or("", |file| file.text_of_rule(&rule.id)))))
    });
    let conditions = playbook.conditions.iter().map(|(name, condition)| {
        Ok((name.clone(), format!("# the condition {name}\n{}", serde_yaml::to_string(condition)?)))
    });
    rules.chain(conditions).collect()
}

fn faults<C: Catalogue, T>(loaded: &Result<Playbook<C, T>>) -> Vec<String> {
    let rules = match loaded {
        Ok(playbook) => &playbook.rules,
        Err(faults) => return faults.to_string().lines().map(str::to_owned).collect(),
    };
    let failures = rules.iter().flat_map(|rule| rule.failures().into_iter().map(move |failure| (rule, failure)));
    failures.map(|(rule, failure)| format!("{}: rule {}: {failure}", rule.file, rule.id)).collect()
}
