//! `keycase playbook`: read and test the rules.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

use super::{emit, output};
use crate::facts::Fact;
use crate::facts::catalogue::{Catalogue, Kind};
use crate::phrase;
use crate::playbook::{Conclusion, Playbook, files_of};
use crate::report::terminal::Page;

/// Read and test the rules that classify a case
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

pub fn run(args: Args) -> Result<ExitCode> {
    act::<Fact, Conclusion>("rules", args)
}

fn act<C: Catalogue, T: DeserializeOwned + Display>(kind: &str, mut args: Args) -> Result<ExitCode> {
    if let Action::Check { folders } = &mut args.action {
        args.playbooks.append(folders);
    }
    let loaded = Playbook::<C, T>::load(files_of(kind, &args.playbooks)?);
    let mut page = Page::new(output::style());
    let mut status = ExitCode::SUCCESS;
    match args.action {
        Action::List => page.table(
            ["Rule", "Concludes", "About"],
            loaded?.rules.iter().map(|rule| [rule.id.clone(), rule.then.to_string(), rule.about.clone()]),
        ),
        Action::Facts => page.table(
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
        ),
        Action::Show { id } => written(&loaded?, &id)?.lines().for_each(|line| page.line(line)),
        Action::Check { .. } => {
            let failures = |playbook: &Playbook<C, T>| -> Vec<String> {
                playbook
                    .rules
                    .iter()
                    .flat_map(|rule| {
                        rule.failures()
                            .into_iter()
                            .map(move |failure| format!("{}: rule {}: {failure}", rule.file, rule.id))
                    })
                    .collect()
            };
            let faults =
                loaded.as_ref().map_or_else(|faults| faults.to_string().lines().map(str::to_owned).collect(), failures);
            faults.iter().for_each(|fault| page.line(fault));
            match loaded {
                Ok(playbook) if faults.is_empty() => {
                    page.line(&format!("{} pass their examples.", phrase::counted(playbook.rules.len() as u64, "rule")))
                }
                _ => status = ExitCode::FAILURE,
            }
        }
    }
    emit(&page.finish())?;
    Ok(status)
}

fn written<C, T>(playbook: &Playbook<C, T>, id: &str) -> Result<String> {
    if let Some(rule) = playbook.rules.iter().find(|rule| rule.id == id) {
        return Ok(format!("# {}\n{}", rule.file, rule.written));
    }
    if let Some(condition) = playbook.conditions.get(id) {
        return Ok(format!("# the condition {id}\n{}", serde_yaml::to_string(condition)?));
    }
    let ids = playbook.rules.iter().map(|rule| &rule.id).chain(playbook.conditions.keys());
    bail!(
        "there is no rule {id}; the nearest is {}",
        ids.min_by_key(|known| strsim::damerau_levenshtein(id, known)).map_or("", String::as_str)
    )
}
