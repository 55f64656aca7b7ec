//! The watcher's own health: what is failing and since when, and what it reads and costs.

use ratatui::{buffer::Buffer, layout::Rect};
use strum::IntoEnumIterator;

use super::Screen;
use crate::{
    model::{
        Attention, State,
        units::{dollars, duration, exact_duration},
    },
    ui::{
        Action, Ink, chrome,
        view::View,
        widgets::{self, Facts, Scroll},
    },
};

#[derive(Default)]
pub struct Problems(Scroll);

impl Screen for Problems {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let inner = widgets::padded(widgets::frame(
            view,
            vec![view.bold("Reads and cost", Ink::Text)],
            Ink::Border,
            area,
            buffer,
        ));
        let (snapshot, mut facts) = (&view.digest.snapshot, Facts::new(view, inner.width, 10));
        facts.heading("Failing");
        if view.digest.problems.is_empty() {
            facts.add("", "Every read is working.", Ink::Text);
        }
        for group in &view.digest.problems {
            let label = if group.blinding { view.badge(State::Unknown) } else { view.span("minor", Ink::Muted) };
            facts.add_styled(label, &view.bold(group.title(), Ink::Text));
            facts.add(
                "since",
                format!("{}, {} ago, in {}", view.moment(group.since), duration(view.now - group.since), group.target),
                Ink::Muted,
            );
            facts.add("said", group.failure.message.as_str(), Ink::Text);
            facts.add("effect", group.consequence(), Ink::Muted);
            facts.gap();
        }
        for (ink, notice) in chrome::notices(view) {
            facts.add("note", notice, ink);
        }
        facts.heading("Targets");
        for target in &snapshot.targets {
            facts.add_styled(
                view.badge(if target.is_listed() { State::Ok } else { State::Unknown }),
                &view.span(target.to_string(), Ink::Text),
            );
        }
        facts.heading("Cost, at the configured prices");
        facts.add("so far", dollars(snapshot.usd_spent), Ink::Text);
        facts.add(
            "a day",
            format!(
                "{} at this pace; the budget is {}",
                dollars(snapshot.pace.usd_per_day),
                dollars(view.look.budget_usd_per_day)
            ),
            Ink::Text,
        );
        facts.heading("Pace");
        for attention in Attention::iter() {
            let [counts, metrics] = [snapshot.pace.of(attention).counts, snapshot.pace.of(attention).metrics]
                .map(|seconds| exact_duration(seconds.into()));
            facts.add(&attention.to_string(), format!("counts every {counts}, metrics every {metrics}"), Ink::Text);
        }
        self.0.draw(view, facts.lines, inner, buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[Action::Back, Action::Timeline]
    }

    fn act(&mut self, action: Action, _: &View) -> bool {
        self.0.act(action)
    }
}
