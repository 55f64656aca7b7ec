use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    widgets::Widget,
};

use super::Screen;
use crate::{
    audit::{self, Audit, AuditFinding},
    model::{ResourceId, Severity, Time, units::plural},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Column, Cursor, Facts},
    },
};

#[derive(Default)]
pub struct AuditScreen {
    audit: Audit,
    cursor: Cursor,
    /// The snapshot's time and the filter when it was last run.
    ran: (Time, String),
}

impl Screen for AuditScreen {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let Audit { findings, skipped } = &self.audit;
        let mut facts = Facts::new(view, area.width.saturating_sub(4), 9);
        if let Some(AuditFinding { flaw, .. }) = findings.get(self.cursor.index) {
            facts.add("seen", &flaw.summary, Ink::Text);
            facts.add("why", flaw.why, Ink::Text);
            facts.add("fix", &flaw.advice, Ink::Accent);
        }
        for skipped in skipped {
            facts.add("not run", skipped.to_string(), Ink::Unknown);
        }
        let [table, words] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length((facts.lines.len().max(4) as u16 + 2).min(area.height / 2)),
        ])
        .areas(area);
        let title = vec![view.bold("Audit ", Ink::Text), view.span(plural(findings.len(), "finding"), Ink::Muted)];
        let table = widgets::table_frame(view, title, table, buffer);
        let longest = findings.iter().map(|finding| view.label(&finding.resource).len()).max().unwrap_or(0);
        let columns = [
            Column::text("", 4, 4),
            Column::name(longest),
            Column::text("CHECK", 22, 29),
            Column::text("SEEN", 20, 200),
        ];
        let cells = |index: usize| {
            let AuditFinding { check, resource, flaw } = &findings[index];
            let badge = if flaw.severity == Severity::Info {
                view.span("info", Ink::Muted)
            } else {
                view.badge(flaw.severity.into())
            };
            vec![
                badge,
                view.span(view.label(resource), Ink::Text),
                view.span(check.to_string(), Ink::Accent),
                view.span(&*flaw.summary, Ink::Muted),
            ]
        };
        if findings.is_empty() {
            view.span(" The checks that could run found nothing.", Ink::Muted).render(table, buffer);
        } else {
            widgets::table(view, &columns, (&self.cursor, findings.len()), cells, table, buffer);
        }
        let name = self.subject(view).and_then(|id| Some(view.digest.title(view.resource(&id)?)));
        let words = widgets::frame(
            view,
            vec![view.bold(name.unwrap_or_else(|| "Checks".into()), Ink::Text)],
            Ink::Border,
            words,
            buffer,
        );
        widgets::lines(facts.lines, widgets::padded(words), buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[Action::Back, Action::Open, Action::Flow, Action::Filter]
    }

    fn act(&mut self, action: Action, _: &View) -> bool {
        self.cursor.act(action, self.audit.findings.len())
    }

    fn refresh(&mut self, view: &View) {
        let digest = &view.digest;
        let is_recent = (digest.snapshot.now - self.ran.0).abs() < 3 && digest.entries.len() > 500;
        if is_recent && self.ran.1 == view.filter {
            return;
        }
        let selected = self
            .audit
            .findings
            .get(self.cursor.index)
            .map(|it| (it.check, it.resource.clone()))
            .filter(|_| self.cursor.index > 0);
        (self.audit, self.ran) =
            (audit::audit(&digest.snapshot, &view.look.policies), (digest.snapshot.now, view.filter.clone()));
        let findings = &mut self.audit.findings;
        findings.retain(|it| it.check.to_string().contains(&view.filter) || digest.shows(&it.resource));
        self.cursor.index = selected
            .and_then(|(check, id)| findings.iter().position(|it| it.check == check && it.resource == id))
            .unwrap_or(0);
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        self.audit.findings.get(self.cursor.index).map(|finding| finding.resource.clone())
    }
}
