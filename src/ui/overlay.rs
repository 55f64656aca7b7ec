//! What is drawn over a screen and takes its keys: help, a prompt, or what was just copied.

use crossterm::event::{Event, KeyCode};
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Rect},
    style::Modifier,
    text::Line,
    widgets::{Clear, Widget},
};
use tui_input::{Input, InputRequest, backend::crossterm::EventHandler};

use super::{
    Action, Ink, Key, chrome,
    view::View,
    widgets::{self, Facts, Scroll},
};
use crate::model::{Acknowledgement, Text};

pub enum Overlay {
    Help(Scroll),
    Prompt(Question, Input),
    Copied { title: String, text: String, outcome: String },
}

#[derive(PartialEq)]
pub enum Question {
    Filter,
    Target,
    Note,
    MfaCode,
    Acknowledge(Vec<Acknowledgement>),
    /// The ids of what is to be silenced.
    Silence(Vec<Text>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Typing,
    Given,
    Cancelled,
}

impl Answer {
    pub fn of(key: Key, input: &mut Input) -> Self {
        match key.code() {
            KeyCode::Enter => Self::Given,
            KeyCode::Esc => Self::Cancelled,
            _ => {
                input.handle_event(&Event::Key(key.into()));
                Self::Typing
            }
        }
    }

    pub fn pasting(text: &str, input: &mut Input) -> Self {
        for character in text.chars() {
            input.handle(InputRequest::InsertChar(character));
        }
        Self::Typing
    }
}

impl Overlay {
    pub fn help() -> Self {
        Self::Help(Scroll::default())
    }

    pub fn ask(question: Question, text: &str) -> Self {
        Self::Prompt(question, text.into())
    }

    /// Whether the action was taken as scrolling.
    pub fn scroll(&mut self, action: Action) -> bool {
        match self {
            Self::Help(scroll) => scroll.act(action),
            Self::Prompt(..) => true,
            Self::Copied { .. } => false,
        }
    }

    pub fn draw(&self, view: &View, body: Rect, footer: Rect, buffer: &mut Buffer) {
        match self {
            Self::Prompt(question, input) => prompt(view, question, input, footer, buffer),
            Self::Help(scroll) => {
                let lines = chrome::help(view, body.width.min(124).saturating_sub(4));
                let inner = popup(
                    view,
                    "Keys (esc closes)",
                    body.centered(Constraint::Max(124), Constraint::Max(lines.len() as u16 + 2)),
                    buffer,
                );
                scroll.draw(view, lines, inner, buffer);
            }
            Self::Copied { title, text, outcome } => {
                // No side borders, so that the text can also be selected by hand.
                let wrapped = text.lines().flat_map(|line| {
                    textwrap::wrap(
                        line,
                        textwrap::Options::new(body.width.max(1).into())
                            .word_splitter(textwrap::WordSplitter::NoHyphenation),
                    )
                });
                let lines: Vec<Line> = wrapped.map(|line| view.bold(line.into_owned(), Ink::Text).into()).collect();
                let (mut heading, (title, remark)) =
                    (Facts::new(view, body.width, 0), title.split_once(". ").unwrap_or((title, "")));
                heading.add("", remark, Ink::Warning);
                let area = body.centered_vertically(Constraint::Max((lines.len() + heading.lines.len()) as u16 + 3));
                blank(view, area, buffer);

                let rule = |title: &str| widgets::rule(view, title, body.width);
                let framed = [rule(title)]
                    .into_iter()
                    .chain(heading.lines)
                    .chain(lines)
                    .chain([Line::default(), rule(format!("{outcome}Any key closes this").as_str())]);
                widgets::lines(framed, area, buffer);
            }
        }
    }
}

fn blank(view: &View, area: Rect, buffer: &mut Buffer) {
    Clear.render(area, buffer);
    buffer.set_style(area, view.theme().base());
}

fn popup(view: &View, title: &str, area: Rect, buffer: &mut Buffer) -> Rect {
    blank(view, area, buffer);
    widgets::padded(widgets::frame(view, vec![view.bold(title, Ink::Accent)], Ink::Accent, area, buffer))
}

fn prompt(view: &View, question: &Question, input: &Input, area: Rect, buffer: &mut Buffer) {
    let label = match question {
        Question::Filter => " filter: ",
        Question::Target => " profile or Region (+ adds it): ",
        Question::Silence(_) => " silence for (1h unless given), and why: ",
        Question::Note => " note: ",
        Question::MfaCode => " MFA code: ",
        Question::Acknowledge(_) => " acknowledge for (1h unless given), and why: ",
    };
    blank(view, area, buffer);
    let field = Rect { x: area.x + label.len() as u16, ..area }.intersection(area);
    let scroll = input.visual_scroll(field.width.saturating_sub(1).into());
    let typed: String = Text::from(input.value()).chars().skip(scroll).collect();
    Line::from(vec![view.bold(label, Ink::Accent), view.span(typed, Ink::Text)]).render(area, buffer);
    let cursor =
        Rect { x: field.x.saturating_add(input.visual_cursor().saturating_sub(scroll) as u16), width: 1, ..field };
    buffer.set_style(cursor.intersection(field), Modifier::REVERSED);
}
