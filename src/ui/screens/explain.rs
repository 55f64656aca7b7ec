//! Why each rule did or did not fire for one resource.

use ratatui::{buffer::Buffer, layout::Rect, widgets::Widget};

use super::Screen;
use crate::{
    alerts::Status,
    digest::{Explained, Explanation},
    model::{ResourceId, State},
    rules::{Test, Truth},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Facts, Scroll},
    },
};

/// Wide enough for "cannot tell".
const LABEL_WIDTH: usize = 12;

pub struct Explain {
    id: ResourceId,
    scroll: Scroll,
    /// Whether the rules that had no part in the verdict are shown too.
    shows_all: bool,
}

impl Explain {
    pub fn new(id: ResourceId) -> Self {
        Self { id, scroll: Scroll::default(), shows_all: false }
    }
}

impl Screen for Explain {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let Some(resource) = view.resource(&self.id) else {
            return view.span(format!(" {} is no longer there.", self.id.name), Ink::Muted).render(area, buffer);
        };
        let title = vec![view.bold("Rules for ", Ink::Muted), view.bold(view.digest.title(resource), Ink::Text)];
        let inner = widgets::padded(widgets::frame(view, title, Ink::Border, area, buffer));
        let mut facts = Facts::new(view, inner.width, LABEL_WIDTH);
        let rules = Explanation::of(&view.digest.snapshot, resource, &view.look.policies).rules;
        let is_shown = |rule: &&Explained| {
            self.shows_all || rule.alert.is_some() || matches!(rule.status, Status::Pending | Status::Excused(_))
        };
        let shown: Vec<_> = rules.iter().filter(is_shown).collect();
        if !self.shows_all {
            let key = view.look.keys.name(Action::Explain);
            let words = format!(
                "{} of {} rules had a part. Press {key} for every rule and condition.",
                shown.len(),
                rules.len()
            );
            facts.lines.push(view.span(words, Ink::Muted).into());
        }
        for rule in shown {
            describe(view, rule, self.shows_all, &mut facts);
        }
        self.scroll.draw(view, facts.lines, inner, buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[Action::Back, Action::Open, Action::Pause]
    }

    fn act(&mut self, action: Action, _: &View) -> bool {
        if action == Action::Explain {
            self.shows_all = !self.shows_all;
            return true;
        }
        self.scroll.act(action)
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        Some(self.id.clone())
    }
}

fn describe(view: &View, rule: &Explained, shows_all: bool, facts: &mut Facts) {
    let ink = match (rule.status, rule.alert) {
        (_, Some(alert)) => State::from(alert.severity).into(),
        (Status::Firing | Status::Pending, _) => Ink::Warning,
        (Status::CannotTell, _) => Ink::Unknown,
        (Status::NotMet | Status::Off, _) => Ink::Muted,
        (Status::Excused(_) | Status::Explained(_), _) => Ink::Accent,
    };
    facts.gap();
    facts.add_styled(view.bold(rule.word(), ink), &view.bold(rule.title(), Ink::Text));
    rule.remark().iter().for_each(|remark| facts.add("", remark, ink));
    rule.setting.iter().for_each(|setting| facts.add("  setting", setting, Ink::Muted));
    if !shows_all {
        let [conditions, _] = rule.conditions();
        // Those that hold, without the parts of any that does not.
        let mut open_depth = usize::MAX;
        for (depth, condition) in conditions {
            if depth <= open_depth {
                let holds = condition.truth >= Truth::Pending;
                open_depth = if holds { usize::MAX } else { depth };
                if holds && !matches!(condition.test, Test::AllOf(_) | Test::AnyOf(_)) {
                    facts.add("  because", condition.to_string(), Ink::Text);
                }
            }
        }
        return;
    }
    for (is_ending, conditions) in [false, true].into_iter().zip(rule.conditions()) {
        if is_ending && !conditions.is_empty() {
            facts.add("  ends when", " ", Ink::Muted);
        }
        for (depth, condition) in conditions {
            let ink = match condition.truth {
                Truth::Yes => Ink::Text,
                Truth::Pending => Ink::Warning,
                Truth::Unknown => Ink::Unknown,
                Truth::No => Ink::Muted,
            };
            facts.add_styled(
                view.span(format!("  {:1$}", condition.truth.word(), LABEL_WIDTH - 3 + 2 * depth), ink),
                &view.span(condition.to_string(), ink),
            );
        }
    }
}
