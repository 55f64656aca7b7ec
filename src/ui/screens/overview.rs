//! The first screen: everything worst first, the selection's verdict, and the seven panes.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
};

use super::{
    Screen,
    list::{List, Order, Place},
    now,
    panes::Panes,
    rows::{self, TREND_WIDTH},
    why,
};
use crate::{
    digest::Group,
    model::{ResourceId, Signal, Target},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Column, Facts},
    },
};

#[derive(Default)]
pub struct Overview {
    list: List,
    panes: Panes,
}

impl Screen for Overview {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        if area.width >= 120 && area.height >= 30 {
            self.draw_grid(view, area, buffer);
        } else {
            self.draw_compact(view, area, buffer);
        }
    }

    fn hints(&self) -> &'static [Action] {
        use Action as A;
        &[
            A::Open,
            A::Errors,
            A::Pane1,
            A::Filter,
            A::Acknowledge,
            A::CopyCommand,
            A::Pause,
            A::Flow,
            A::Timeline,
            A::Sort,
            A::Audit,
            A::Problems,
            A::Wallboard,
        ]
    }

    fn act(&mut self, action: Action, view: &View) -> bool {
        self.list.act(action, view)
    }

    fn refresh(&mut self, view: &View) {
        self.list.refresh(view);
        self.panes.refresh(view);
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        self.list.subject()
    }

    fn is_on_incident(&self) -> bool {
        self.list.place(self.list.cursor.index) == Place::Head
    }
}

impl Overview {
    fn group_at<'a>(&self, view: &'a View, index: usize) -> Option<Group<'a>> {
        view.digest.group(self.list.get(index)?.0.incident.filter(|_| self.list.place(index) == Place::Head)?)
    }

    fn selection_title(&self, view: &View) -> Option<String> {
        let own = || Some(view.digest.title(&self.list.selected()?.0.resource));
        self.group_at(view, self.list.cursor.index).map(|group| group.title(&view.look.policies)).or_else(own)
    }

    fn draw_compact(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        // The room is the same for every row, so that the list does not jump as the selection moves.
        let (room, has_suspects) = (
            if area.height >= 26 { 2 } else { 1 },
            view.digest.snapshot.incidents.iter().any(|it| !it.suspects.is_empty()),
        );
        let heights = [
            Constraint::Fill(1),
            Constraint::Length(2 + 2 * room + u16::from(has_suspects)),
            Constraint::Length(1),
            Constraint::Length(Signal::PANES.len() as u16),
        ];
        let [list, why, rule, panes] = Layout::vertical(heights).areas(area);
        self.draw_list(view, list, buffer);
        if let Some(((entry, _), title)) = self.list.selected().zip(self.selection_title(view)) {
            let order =
                if self.list.order == Order::Worst { String::new() } else { format!(" · {}", self.list.order) };
            let since = entry
                .headline()
                .map(|cited| format!(" · since {}", view.moment(cited.finding.since)))
                .unwrap_or_default();
            let mut lines =
                vec![widgets::rule(view, &format!("{title}{since}{order}"), why.width), now::line(view, entry)];
            for (label, text, ink) in why::in_brief(view, entry, self.group_at(view, self.list.cursor.index).as_ref()) {
                let (room, mut facts) =
                    (if label == why::SUSPECT { 1 } else { room.into() }, Facts::new(view, why.width, 9));
                facts.add(
                    &format!(" {label}"),
                    widgets::fit(&text, room * usize::from(why.width.saturating_sub(9))),
                    ink,
                );
                lines.extend(facts.lines.into_iter().take(room));
            }
            widgets::lines(lines, why, buffer);
        }
        widgets::lines([widgets::rule(view, "", rule.width)], rule, buffer);
        self.panes.draw_lines(view, panes, buffer);
    }

    fn draw_grid(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let [top, panes] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(self.panes.grid_height(area))]).areas(area);
        let [list, why] = Layout::horizontal([
            Constraint::Fill(1),
            Constraint::Length((area.width * 3 / 8 - 1).min(area.width - 82).min(80)),
        ])
        .areas(top);
        let position =
            format!(" {}/{} {}", (self.list.cursor.index + 1).min(self.list.len()), self.list.len(), self.list.order);
        let title = vec![view.bold("Resources", Ink::Text), view.span(position, Ink::Muted)];
        self.draw_list(view, widgets::table_frame(view, title, list, buffer), buffer);

        let entry = self.list.selected().map(|(entry, _)| entry);
        let name = widgets::shorten(
            &self.selection_title(view).unwrap_or("Verdict".into()),
            why.width.saturating_sub(6).into(),
        );
        let inner = widgets::padded(widgets::frame(view, vec![view.bold(name, Ink::Text)], Ink::Border, why, buffer));
        let mut facts = Facts::new(view, inner.width, 8);
        match (self.group_at(view, self.list.cursor.index), entry) {
            (Some(group), _) => why::of_group(view, &group, &mut facts),
            (None, Some(entry)) => why::in_full(view, entry, false, &mut facts),
            (None, None) => {}
        }
        if facts.lines.len() + usize::from(now::HEIGHTS.0) > inner.height.into() {
            facts.lines.retain(|line| line.width() > 0);
        }
        let spare = inner.height.saturating_sub(facts.lines.len() as u16 + 1);
        let [words, chart] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(spare.clamp(now::HEIGHTS.0, now::HEIGHTS.1))])
                .areas(inner);
        widgets::lines(facts.first(words.height), words, buffer);
        if let Some(entry) = entry {
            now::draw(view, entry, chart, buffer);
        }
        self.panes.draw_grid(view, panes, buffer);
    }

    /// None unless the first rows have owners.
    fn owner_width(&self, view: &View) -> u16 {
        const ROWS: usize = 20;
        let owners = (0..ROWS)
            .filter_map(|index| self.list.get(index))
            .filter_map(|(entry, _)| view.policy(&entry.resource).owner(&entry.resource));
        owners.map(|owner| owner.len().clamp(5, 13) as u16).max().unwrap_or(0)
    }

    fn draw_list(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        if self.list.len() == 0 {
            return widgets::lines(nothing_listed(view, area.width), area, buffer);
        }
        let place = self.list.selected().map_or(0, |(entry, _)| view.digest.place(&entry.resource).len() as u16);
        let columns = [
            Column::text("", 4, 4),
            self.list.name_column(),
            Column::text("WHERE", place.min(24), 32).expendable(2),
            Column::text("KIND", 6, 8).expendable(7),
            Column::text("VERDICT", 18, 21),
            Column::number("FOR", 5).expendable(4),
            Column::number("OLDEST", 6),
            Column::number("WAITING", 7).expendable(1),
            Column::number("NET/s", 5).expendable(3),
            Column::number("FLIGHT", 6).expendable(8),
            Column::number("IN/s", 4).expendable(6),
            Column::number("OUT/s", 5).expendable(6),
            Column::text("OUTLOOK", 11, 13),
            Column::text("OWNER", self.owner_width(view), 16).expendable(5),
            Column::text("LAST HOUR", TREND_WIDTH, TREND_WIDTH).expendable(9),
        ];
        let cells = |index| match (self.group_at(view, index), self.list.get(index)) {
            (Some(group), _) => rows::head(view, &group, self.list.is_opened(index)),
            (None, Some((first, _))) if self.list.place(index) == Place::Head => {
                rows::chores(view, first, self.list.is_opened(index))
            }
            (None, entry) => entry
                .map(|(entry, _)| rows::row(view, entry, self.list.place(index) == Place::Member))
                .unwrap_or_default(),
        };
        widgets::table(view, &columns, (&self.list.cursor, self.list.len()), cells, area, buffer);
    }
}

fn nothing_listed(view: &View, width: u16) -> Vec<Line<'static>> {
    let (targets, mut facts) = (&view.digest.snapshot.targets, Facts::new(view, width, 2));
    facts.lines.push(Line::default());
    match view.digest.problems.iter().find(|group| group.blinding) {
        _ if !view.digest.entries.is_empty() => facts.add(
            "",
            format!("Nothing matches the filter. Press {} to clear it.", view.look.keys.name(Action::Back)),
            Ink::Muted,
        ),
        Some(group) => {
            facts.add("", format!("Nothing can be listed: {}. {}", group.title(), group.failure.message), Ink::Unknown);
        }
        None if !targets.is_empty()
            && targets.iter().all(Target::is_listed)
            && view.digest.snapshot.last_good_read.is_some() =>
        {
            facts.add("", "No queue or stream was found. Check the Region, the profile and any pattern.", Ink::Text);
        }
        None => facts.add("", "Listing queues and streams…", Ink::Muted),
    }
    facts.lines
}
