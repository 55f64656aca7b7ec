mod audit;
mod card;
mod cells;
mod detail;
mod errors;
mod explain;

mod flow;
mod list;
mod neighbours;
mod now;
mod overview;
mod panes;
mod problems;
mod rows;
mod signal;
mod timeline;
mod wallboard;
mod why;
mod zoom;

pub use audit::AuditScreen;
pub use detail::Detail;
pub use errors::{ErrorRequest, Errors};
pub use explain::Explain;
pub use flow::Flow;
pub use overview::Overview;
pub use problems::Problems;
use ratatui::{buffer::Buffer, layout::Rect};
pub use timeline::TimelineScreen;
pub use wallboard::Wallboard;
pub use zoom::Zoom;

use super::{Action, view::View};
use crate::{
    digest::ErrorLog,
    model::{Failure, ResourceId, Seconds},
};

pub trait Screen {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer);

    /// The keys for the footer, the most useful first.
    fn hints(&self) -> &'static [Action];

    /// Returns whether the screen used the action.
    fn act(&mut self, _action: Action, _view: &View) -> bool {
        false
    }

    /// Called when the snapshot, the filter or the settings have changed.
    fn refresh(&mut self, _view: &View) {}

    /// The resource that keys apply to.
    fn subject(&self, _view: &View) -> Option<ResourceId> {
        None
    }

    /// Whether keys apply to the whole of the subject's incident.
    fn is_on_incident(&self) -> bool {
        false
    }

    /// A title and a text, where this screen has something of its own to copy.
    fn copy(&self, _action: Action, _view: &View) -> Option<(String, String)> {
        None
    }

    fn show_errors(&mut self, _id: &ResourceId, _log: Result<ErrorLog, Failure>) {}

    /// The range of time charted, on a detail screen.
    fn range(&self) -> Option<Seconds> {
        None
    }

    /// How long ago the stretch is that lies behind its charts.
    fn comparison(&self) -> Option<Seconds> {
        None
    }

    fn is_wallboard(&self) -> bool {
        false
    }
}
