use ratatui::text::{Line, Span};
use textwrap::{Options, WordSplitter};

use crate::ui::{Ink, view::View};

/// Labelled text, wrapped under itself.
pub struct Facts<'a> {
    view: &'a View,
    width: u16,
    label_width: usize,
    pub lines: Vec<Line<'static>>,
}

impl<'a> Facts<'a> {
    pub fn new(view: &'a View, width: u16, label_width: usize) -> Self {
        Self { view, width, label_width, lines: Vec::new() }
    }

    pub fn add(&mut self, label: &str, text: impl AsRef<str>, ink: impl Into<Ink>) {
        self.add_styled(self.view.span(label.to_owned(), Ink::Muted), &self.view.span(text.as_ref(), ink));
    }

    pub fn add_styled(&mut self, label: Span<'static>, text: &Span) {
        let indent = self.label_width.max(label.width() + 1);
        let options = Options::new(usize::from(self.width).saturating_sub(indent).max(8))
            .word_splitter(WordSplitter::NoHyphenation);
        let mut label = Some(label);
        for part in textwrap::wrap(&text.content, options) {
            let label = label.take().unwrap_or_default();
            let gap = Span::raw(" ".repeat(indent - label.width()));
            self.lines.push(Line::from(vec![label, gap, Span::styled(part.into_owned(), text.style)]));
        }
    }

    /// As many lines as fit. The last says so if its fact goes on.
    pub fn first(mut self, height: u16) -> Vec<Line<'static>> {
        let height = usize::from(height);
        let goes_on =
            self.lines.get(height).and_then(|next| next.spans.first()).is_some_and(|label| label.content.is_empty());
        self.lines.truncate(height);
        if let Some(text) = self.lines.last_mut().and_then(|line| line.spans.last_mut()).filter(|_| goes_on) {
            let room = usize::from(self.width).saturating_sub(self.label_width);
            text.content = super::truncate(&format!("{}…", text.content), room).into();
        }
        self.lines
    }

    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.lines.push(self.view.bold(title.to_owned(), Ink::Accent).into());
    }
}
