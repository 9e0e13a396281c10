//! Lays text out for a terminal of some width. Whatever is put in stays text.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};

use crate::phrase::printable;

/// A table runs past the edge of the page before its last column gets narrower than this.
const LEAST_LAST_COLUMN: u16 = 20;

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

    /// The last column wraps, and another only if it would take over half the page.
    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.style.width);
        table.set_header(header).add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned())));
        let widths = table.column_max_content_widths();
        for (column, content) in table.column_iter_mut().zip(widths) {
            let is_last = column.index == N - 1;
            column.set_padding((1, if is_last { 1 } else { 2 }));
            let padded = |width: u16| Width::Fixed(width + column.padding_width());
            column.set_constraint(match is_last {
                true => ColumnConstraint::LowerBoundary(padded(content.min(LEAST_LAST_COLUMN))),
                false => ColumnConstraint::Absolute(padded(content.min((self.style.width / 2).max(LEAST_LAST_COLUMN)))),
            });
        }
        self.text += &table.trim_fmt();
        self.text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(width: u16, row: [&str; 3]) -> String {
        let mut page = Page::new(Style { width, bold: false });
        page.table(["Name", "Before", "After"], [row.map(String::from)]);
        page.finish()
    }

    #[test]
    fn a_long_cell_wraps_and_leaves_the_others_whole() {
        let text = table(80, [&"n".repeat(300), "present", "expired at noon"]);
        assert!(text.contains("present   expired at noon") && text.lines().all(|line| line.len() <= 80), "{text}");
    }

    #[test]
    fn a_narrow_page_does_not_cut_the_last_column_into_letters() {
        assert!(table(30, ["cache:product:42", "a string, no TTL", "absent"]).contains("absent"));
    }
}
