//! The first screen: everything worst first, the selection's verdict, and the seven panes.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
};

use super::{
    Screen, cells,
    list::{List, Order},
    now,
    panes::Panes,
    why,
};
use crate::{
    digest::{self, Entry},
    model::{Freshness, HOUR, Kind, Metric, ResourceId, Signal, Target, units::duration},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Column, Facts},
    },
};

const TREND_WIDTH: u16 = 12;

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
}

impl Overview {
    fn draw_compact(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let why_height = if area.height >= 26 { 6 } else { 4 };
        let heights = [
            Constraint::Fill(1),
            Constraint::Length(why_height),
            Constraint::Length(1),
            Constraint::Length(Signal::PANES.len() as u16),
        ];
        let [list, why, rule, panes] = Layout::vertical(heights).areas(area);
        self.draw_list(view, list, buffer);
        if let Some((entry, _)) = self.list.selected() {
            let order =
                if self.list.order == Order::Worst { String::new() } else { format!(" · {}", self.list.order) };
            let mut lines =
                vec![widgets::rule(view, &format!("{}{order}", view.digest.title(&entry.resource)), why.width)];
            lines.push(now::line(view, entry));
            for ((label, text), ink) in why::in_brief(entry).into_iter().zip([Ink::Text, Ink::Accent]) {
                let (room, mut facts) = (usize::from(why_height / 2 - 1), Facts::new(view, why.width, 8));
                facts.add(
                    &format!(" {label}"),
                    widgets::fit(&text, room * usize::from(why.width.saturating_sub(8))),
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
        let name = entry.map_or("Verdict".into(), |entry| {
            widgets::shorten(&view.digest.title(&entry.resource), why.width.saturating_sub(6).into())
        });
        let inner = widgets::padded(widgets::frame(view, vec![view.bold(name, Ink::Text)], Ink::Border, why, buffer));
        let mut facts = Facts::new(view, inner.width, 8);
        let [inner, chart] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(now::height(inner.height))]).areas(inner);
        if let Some(entry) = entry {
            why::in_full(view, entry, false, &mut facts);
            now::draw(view, entry, chart, buffer);
        }
        if facts.lines.len() > inner.height.into() {
            facts.lines.retain(|line| line.width() > 0);
        }
        widgets::lines(facts.lines, inner, buffer);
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
            Column::text("KIND", 6, 8).expendable(5),
            Column::text("VERDICT", 17, 21),
            Column::number("FOR", 5).expendable(1),
            Column::number("OLDEST", 6),
            Column::number("WAITING", 7),
            Column::number("NET/s", 5),
            Column::number("FLIGHT", 6).expendable(6),
            Column::number("IN/s", 4).expendable(4),
            Column::number("OUT/s", 5).expendable(4),
            Column::text("OUTLOOK", 11, 13),
            Column::text("OWNER", self.owner_width(view), 16).expendable(3),
            Column::text("LAST HOUR", TREND_WIDTH, TREND_WIDTH).expendable(7),
        ];
        let cells = |index| self.list.get(index).map(|(entry, _)| row(view, entry)).unwrap_or_default();
        widgets::table(view, &columns, (&self.list.cursor, self.list.len()), cells, area, buffer);
    }
}

fn row(view: &View, entry: &Entry) -> Vec<Span<'static>> {
    let (resource, tone) = (&entry.resource, cells::tone(view, entry));
    let (vitals, acknowledged) = (resource.verdict.vitals, view.acknowledged(entry));
    let outlook = match acknowledged {
        Some(until) => view.span(format!("acked {}", duration(until - view.now)), Ink::Muted),
        None if entry.loss_in(view.now).is_some() => view.bold(entry.outlook(view.now), tone),
        None => view.span(entry.outlook(view.now), Ink::Muted),
    };
    let backlog = [Metric::Visible, Metric::IteratorAge, Metric::OffsetLag]
        .into_iter()
        .find_map(|metric| digest::plot_from(resource, &resource.metrics, &metric.into(), view.chart_end(HOUR) - HOUR));
    let kind = match resource.id.kind {
        Kind::Queue if resource.is_dead_letter_queue() => "DLQ".into(),
        Kind::ScheduleGroup => "sched".into(),
        Kind::ConsumerGroup => "kafka".into(),
        kind => kind.to_string(),
    };
    vec![
        cells::state(view, entry),
        view.span(resource.label.to_string(), if acknowledged.is_some() { Ink::Muted } else { Ink::Text }),
        view.span(view.digest.place(resource), Ink::Muted),
        view.span(kind, Ink::Muted),
        view.span(entry.words(), tone),
        view.span(
            entry
                .headline()
                .map(|cited| cited.finding)
                .or(entry.pending())
                .map(|finding| duration(view.now - finding.since))
                .unwrap_or_default(),
            Ink::Muted,
        ),
        cells::age(view, resource),
        cells::count(view, resource, resource.waiting()),
        cells::net(
            view,
            vitals.net.filter(|_| resource.verdict.counts_freshness == Freshness::Fresh),
            vitals.trend,
            tone,
        ),
        cells::count(view, resource, cells::in_flight(resource)),
        cells::rate(view, resource, vitals.incoming),
        cells::rate(view, resource, vitals.outgoing),
        outlook,
        view.span(view.policy(resource).owner(resource).unwrap_or_default().to_string(), Ink::Muted),
        view.span(
            backlog
                .map(|series| widgets::sparkline(&series, (view.now, HOUR), TREND_WIDTH.into(), (0.0, 100.0)))
                .unwrap_or_default(),
            tone,
        ),
    ]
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
