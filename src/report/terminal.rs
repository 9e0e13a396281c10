//! Lays text out for a terminal of some width. Whatever is put in stays text.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};

use crate::phrase::printable;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub width: u16,
    pub bold: bool,
}

pub struct Page {
    style: Style,
    text: String,
}

impl Page {
    pub fn new(style: Style) -> Self {
        Self { style, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text.trim_end().to_owned() + "\n"
    }

    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A line that is never wrapped, so that it can be copied or searched for whole.
    pub fn line(&mut self, text: &str) {
        self.text += printable(text).trim_end();
        self.text.push('\n');
    }

    pub fn heading(&mut self, text: &str) {
        let (on, off) = if self.style.bold { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        self.text += &format!("{on}{}{off}\n", printable(text));
    }

    /// Wrapped text whose later lines align behind `label`.
    pub fn paragraph(&mut self, label: &str, text: &str) {
        let hanging = " ".repeat(label.chars().count());
        let options = textwrap::Options::new(self.style.width.into())
            .initial_indent(label)
            .subsequent_indent(&hanging)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.text += &textwrap::fill(&printable(text), options);
        self.text.push('\n');
    }

    /// A sentence, and under it the command that goes with it.
    pub fn step(&mut self, label: &str, say: &str, run: Option<&str>) {
        self.paragraph(label, say);
        run.into_iter().for_each(|command| self.line(&format!("{}{command}", " ".repeat(label.chars().count()))));
    }

    /// Only the last column wraps.
    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.style.width);
        table.set_header(header).add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned())));
        for column in table.column_iter_mut().take(N - 1) {
            column.set_constraint(ColumnConstraint::ContentWidth).set_padding((1, 2));
        }
        self.text += &table.trim_fmt();
        self.text.push('\n');
    }
}
