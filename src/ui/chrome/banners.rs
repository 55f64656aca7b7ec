//! Messages about the whole picture, the most urgent first.

use ratatui::text::Line;

use crate::{
    digest::ProblemGroup,
    model::{
        Fault, Mode,
        units::{dollars, duration},
    },
    ui::{Action, Ink, Playback, view::View, widgets::Facts},
};

/// Everything but failing reads, which the problems screen lists in full.
pub fn notices(view: &View) -> Vec<(Ink, String)> {
    let (snapshot, keys) = (&view.digest.snapshot, &view.look.keys);
    let stretch = snapshot.pace.stretch;
    let is_torn = matches!(view.playback, Some(Playback::Replay { is_torn: true, .. }));
    let urgent = [
        view.mfa_device
            .as_ref()
            .map(|device| format!("press {} to enter the MFA code for {device}", keys.name(Action::MfaCode))),
        is_torn.then(|| "the recording is torn: it plays up to the tear".into()),
        view.digest.blank_note(),
        (snapshot.mode == Mode::Past)
            .then(|| "looking back: counts are CloudWatch's, settings are today's, past states are unknown".into()),
        (snapshot.skew != 0).then(|| {
            format!(
                "the local clock is {} {} AWS's; times here are AWS's",
                duration(snapshot.skew.abs()),
                if snapshot.skew > 0 { "behind" } else { "ahead of" }
            )
        }),
        (stretch > 1.0).then(|| {
            format!(
                "reads are {stretch:.1}x slower to keep the budget of {} a day",
                dollars(view.look.budget_usd_per_day)
            )
        }),
    ];
    let urgent = view.warnings.iter().map(|(_, warning)| warning.clone()).chain(urgent.into_iter().flatten());
    let unmatched = if view.digest.loading() == 0 && !view.look.policies.overrides.is_empty() {
        view.look.policies.unmatched(snapshot)
    } else {
        Vec::new()
    };
    urgent
        .map(|text| (Ink::Warning, text))
        .chain(unmatched.into_iter().chain(view.digest.quiet_note()).map(|text| (Ink::Muted, text)))
        .collect()
}

/// At most `most` messages. One that does not fit takes a second line, since its end says what to do.
pub fn banners(view: &View, most: usize, width: u16) -> Vec<Line<'static>> {
    // A few denied resources say so on their own rows.
    let is_wide = |group: &&ProblemGroup| {
        let is_few = group.failure.cause.is_refusal() && (1..=3).contains(&group.resources.len());
        (group.blinding && !is_few) || group.hides_choice
    };
    let failing = view.digest.problems.iter().find(is_wide).map(|group| {
        let place =
            if view.digest.snapshot.targets.len() > 1 { format!(" in {}", group.target) } else { String::new() };
        let key = view.look.keys.name(Action::Problems);
        let what = if matches!(group.failure.cause, Fault::Expired | Fault::Credentials) {
            group.failure.cause.words().into()
        } else {
            group.title()
        };
        (
            Ink::Unknown,
            format!("{what}{place} ({}; {key} for more): {}", duration(view.now - group.since), group.failure.message),
        )
    });
    let mut all = notices(view);
    let own_messages = view.warnings.len() + usize::from(view.mfa_device.is_some());
    all.splice(own_messages..own_messages, failing);
    let lines = |(ink, text): (Ink, String)| {
        let (mut facts, is_quiet) = (Facts::new(view, width, 3), ink == Ink::Muted);
        let text = if is_quiet { view.span(text, ink) } else { view.bold(text, ink) };
        facts.add_styled(view.bold(if is_quiet { "" } else { " !" }, ink), &text);
        facts.lines.into_iter().take(if is_quiet { 1 } else { 2 })
    };
    all.into_iter().take(most).flat_map(lines).collect()
}
