//! The screens. Nothing outside this folder names ratatui or crossterm, and drawing does no I/O.

mod act;
mod app;
mod ascii;
mod chrome;
pub mod desktop;
mod keys;
mod overlay;
mod screens;
mod terminal;
mod theme;
mod view;
mod widgets;

pub use app::{App, Effect};
pub use keys::{Action, Key, Keys};
pub use screens::ErrorRequest;
pub use terminal::{Input, Terminal};
pub use theme::{Colour, Ink, Theme};
pub use view::{Look, Playback};
