//! A progress bar for long scans, on standard error and only if that is a terminal.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::files::Progress;
use crate::phrase;

/// A scan that ends sooner than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(300);

/// Pass `&|progress| bar.show(progress)` to the loader. Dropping the bar erases it.
pub struct Bar {
    began: Instant,
    drawn: OnceCell<ProgressBar>,
}

impl Bar {
    pub fn start() -> Self {
        Self { began: Instant::now(), drawn: OnceCell::new() }
    }

    pub fn show(&self, progress: Progress<'_>) {
        if self.began.elapsed() < PATIENCE {
            return;
        }
        let bar = self.drawn.get_or_init(|| ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        let name = phrase::printable(progress.name);
        if bar.message() != name {
            let template = match progress.total_bytes {
                Some(_) => "{bar:24} {bytes} of {total_bytes}, {eta} left  {wide_msg}",
                None => "{spinner} {bytes}  {wide_msg}",
            };
            bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.set_length(progress.total_bytes.unwrap_or(u64::MAX));
            bar.set_message(name.into_owned());
            bar.set_position(progress.done_bytes);
            bar.reset_eta();
        }
        bar.set_position(progress.done_bytes);
    }
}
