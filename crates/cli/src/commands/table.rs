//! Tables for people.

use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;

use super::printing::plain;

/// Columns as wide as their cells. A column of numbers is set to the right.
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|heading| plain(heading)).collect()] }
    }

    /// Adds a row of any text.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| plain(cell.as_ref())).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// A column's width, and whether it holds numbers.
    fn measure(&self, column: usize) -> (usize, bool) {
        let cells = || self.rows.iter().filter_map(|row| row.get(column));
        let width = cells().map(|cell| cell.as_str().width()).max().unwrap_or(0);
        (width, cells().skip(1).all(|cell| cell.is_empty() || is_number(cell)))
    }
}

/// Whether the first word is a number, as in `1,234` and `2.5 MiB`.
fn is_number(cell: &str) -> bool {
    let word = cell.split(' ').next().unwrap_or_default();
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit() || b",.".contains(&byte))
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = Vec::from_iter((0..self.rows[0].len()).map(|column| self.measure(column)));
        for (index, row) in self.rows.iter().enumerate() {
            let cells = row.iter().zip(&columns).map(|(cell, (width, has_numbers))| {
                let gap = " ".repeat(width - cell.as_str().width());
                if *has_numbers { format!("{gap}{cell}") } else { format!("{cell}{gap}") }
            });
            let line = Vec::from_iter(cells).join("  ");
            write!(f, "{}{}", if index == 0 { "" } else { "\n" }, line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::printing::grouped;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let mut table = Table::new(&["Key", "Count", "Note"]);
        table.row(["東京", &grouped(1_234_567), "a\nb"]);
        table.row(["\u{1b}[2J", &grouped(12), ""]);
        let lines =
            ["Key            Count  Note", "東京       1,234,567  a\\nb", "\\u{1b}[2J         12"];
        assert_eq!(table.to_string(), lines.join("\n"));
    }
}
