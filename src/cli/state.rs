//! Where the state folder is, and whether to use it.

use std::path::PathBuf;

use crate::evidence::{Question, Source};
use crate::state::StateFolder;

#[derive(clap::Args, Clone, Default)]
#[group(id = "state")]
pub struct Args {
    /// Neither use nor keep what runs saw, under $XDG_STATE_HOME/keycase
    #[arg(long)]
    no_state: bool,
}

impl Args {
    fn folder(&self) -> Option<StateFolder> {
        let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = configured.or(std::env::home_dir().map(|home| home.join(".local/state")));
        base.filter(|_| !self.no_state).map(|base| StateFolder(base.join("keycase")))
    }

    pub fn recall(&self, live: &Source, question: &Question) -> Vec<Source> {
        self.folder().map(|folder| folder.recall(live, question)).unwrap_or_default()
    }

    pub fn keep(&self, live: &Source) {
        if let Some(folder) = self.folder()
            && let Err(error) = folder.keep(live)
        {
            super::say(&format!(
                "warning: cannot keep this run's evidence in {} ({error}); set XDG_STATE_HOME or use --no-state",
                folder.0.display()
            ));
        }
    }
}
