use std::str::FromStr;

use ratatui::style::{Color, Modifier, Style};
use strum::{Display, EnumCount, EnumIter, IntoEnumIterator};
use termprofile::TermProfile;

use crate::model::State;

/// What a colour is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumCount, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Ink {
    Background,
    Text,
    Muted,
    Border,
    Accent,
    /// Behind the selected row. With `reset`, its name is shown in reverse video instead.
    Selection,
    Critical,
    Warning,
    Unknown,
    Ok,
    Series1,
    Series2,
    Series3,
    Series4,
}

impl Ink {
    pub(super) fn series(index: usize) -> Self {
        [Self::Series1, Self::Series2, Self::Series3, Self::Series4][index % 4]
    }

    /// The nearest of sixteen colours can turn amber into red, so each ink names its own.
    fn of_sixteen(self) -> Color {
        match self {
            Self::Background | Self::Text | Self::Muted | Self::Border | Self::Selection => Color::Reset,
            Self::Accent | Self::Series1 => Color::Cyan,
            Self::Critical => Color::Red,
            Self::Warning | Self::Series4 => Color::Yellow,
            Self::Unknown | Self::Series2 => Color::Magenta,
            Self::Ok | Self::Series3 => Color::Green,
        }
    }
}

impl From<State> for Ink {
    fn from(state: State) -> Self {
        match state {
            State::Idle => Self::Muted,
            State::Ok => Self::Ok,
            State::Unknown => Self::Unknown,
            State::Warning => Self::Warning,
            State::Critical => Self::Critical,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour(Color);

impl FromStr for Colour {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| {
            format!("{text:?} is not a colour; write \"#rrggbb\", a name such as \"red\", 0 to 255, or \"reset\"")
        })
    }
}

/// The default has no colour at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme([Color; Ink::COUNT]);

impl Theme {
    pub fn with(mut self, ink: Ink, colour: Colour) -> Self {
        self.0[ink as usize] = colour.0;
        self
    }

    /// The theme in the colours that this terminal has.
    pub fn for_terminal(mut self) -> Self {
        let profile = TermProfile::detect(&std::io::stdout(), termprofile::DetectorSettings::default());
        for (ink, colour) in Ink::iter().zip(&mut self.0) {
            *colour = match (profile, *colour) {
                (TermProfile::Ansi16, Color::Rgb(..) | Color::Indexed(_)) => ink.of_sixteen(),
                _ => profile.adapt_color(*colour).unwrap_or(Color::Reset),
            };
        }
        self
    }

    /// Relative luminance as WCAG defines it, if the colour does not depend on the terminal.
    pub fn luminance(&self, ink: Ink) -> Option<f64> {
        let Color::Rgb(red, green, blue) = self.0[ink as usize] else { return None };
        let linear = |channel: u8| ((f64::from(channel) / 255.0 + 0.055) / 1.055).powf(2.4);
        Some(0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue))
    }

    pub(super) fn base(&self) -> Style {
        self.ink(Ink::Text).bg(self.0[Ink::Background as usize])
    }

    pub(super) fn ink(&self, ink: impl Into<Ink>) -> Style {
        Style::new().fg(self.0[ink.into() as usize])
    }

    pub(super) fn bold(&self, ink: impl Into<Ink>) -> Style {
        self.ink(ink).add_modifier(Modifier::BOLD)
    }

    /// Reverse video, which stands out with or without colour.
    pub(super) fn solid(&self, ink: impl Into<Ink>) -> Style {
        self.bold(ink).add_modifier(Modifier::REVERSED)
    }

    pub(super) fn state(&self, state: State) -> Style {
        match state {
            State::Critical => self.solid(state),
            State::Warning | State::Unknown => self.bold(state),
            State::Ok | State::Idle => self.ink(state),
        }
    }

    pub(super) fn selection(&self) -> Option<Style> {
        Some(self.0[Ink::Selection as usize])
            .filter(|&colour| colour != Color::Reset)
            .map(|colour| Style::new().bg(colour))
    }
}
