//! Which profiles, Regions and resources the flags and the file ask for.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::CommandFactory;
use strum::IntoEnumIterator;

use super::{Cli, Context};
use crate::{
    aws,
    collect::Selection,
    config::TargetConfig,
    model::{Kind, ResourceId, Snapshot, TargetLabel, Text},
    rules::{self, Clause, Filter, Pattern, Policies},
};

/// A mistyped command has one slip, and one more for each so many letters.
const LETTERS_A_SLIP: usize = 6;

/// The command line's patterns, and its tags.
pub struct Wanted {
    pub patterns: rules::Wanted,
    /// What `--tag` has narrowed the lists to.
    tags: Filter,
}

impl Wanted {
    pub fn of(context: &Context) -> Result<Self> {
        let patterns =
            rules::Wanted::read(context.patterns.iter().map(String::as_str)).map_err(|message| anyhow!(message))?;
        Ok(Self { patterns, tags: context.options.tag.iter().cloned().map(Clause::from).collect() })
    }

    /// Says so if a pattern matches nothing that was listed. It may be a mistyped command.
    pub fn unmatched(&self, snapshot: &Snapshot) -> Option<String> {
        let Some(pattern) = self.patterns.filter.unmatched(snapshot).into_iter().next() else {
            let is_tag_unmatched = snapshot.resources.is_empty() && !self.tags.unmatched(snapshot).is_empty();
            return is_tag_unmatched.then(|| format!("nothing matches --tag {}", self.tags));
        };
        let tags = if self.tags.is_empty() { String::new() } else { format!(" with --tag {}", self.tags) };
        let command = Cli::command()
            .get_subcommands()
            .map(|it| it.get_name().to_owned())
            .find(|name| strsim::damerau_levenshtein(name, &pattern) <= 1 + name.len() / LETTERS_A_SLIP);
        let hint = match command {
            Some(command) => format!("; did you mean `queuewatch {command}`?"),
            None if ["ack", "acknowledge", "mute"].contains(&pattern.as_str()) => {
                "; acknowledge in the dashboard, or run `queuewatch silence`".into()
            }
            None => String::new(),
        };
        Some(format!("nothing matches {pattern:?}{tags}{hint}"))
    }

    pub fn regions(&self) -> impl Iterator<Item = &str> {
        self.patterns.named.iter().map(|id| id.scope.region.as_str()).filter(|region| !region.is_empty())
    }

    /// What to watch in each Region of a target. `home` is its profile's own Region.
    pub fn spread(
        &self,
        target: &TargetConfig,
        profile: Option<&str>,
        home: &str,
        policies: &Arc<Policies>,
    ) -> Vec<(TargetLabel, Selection)> {
        let listed: Vec<&str> =
            if target.regions.is_empty() { vec![home] } else { target.regions.iter().map(String::as_str).collect() };
        let named: Vec<_> = self.patterns.named.iter().cloned().map(|id| with_region(id, listed[0])).collect();
        let lists_anything = named.is_empty() || !self.patterns.filter.is_empty();
        let mut regions: Vec<&str> = Vec::new();
        for region in
            listed.iter().copied().filter(|_| lists_anything).chain(named.iter().map(|id| id.scope.region.as_str()))
        {
            regions.extend((!regions.contains(&region)).then_some(region));
        }
        let plan = |region: &str| {
            let is_listed = lists_anything && listed.contains(&region);
            let kinds = Kind::iter()
                .filter(|kind| is_listed && (target.kinds.is_empty() || target.kinds.contains(kind)))
                .collect();
            let names_anything = !self.patterns.filter.alternatives.is_empty();
            let include =
                target.include.iter().filter(|_| !names_anything).chain(self.patterns.filter.clauses()).cloned();
            let filter: Filter = include
                .chain(target.exclude.iter().cloned().map(Clause::excluding))
                .chain(target.tags.iter().cloned().map(Clause::from))
                .collect();
            let named = named.iter().filter(|id| *id.scope.region == *region).cloned().collect();
            (
                TargetLabel {
                    profile: profile.map(Text::from),
                    region: region.into(),
                    kinds,
                    by_tag: filter.uses_tags(),
                    ..TargetLabel::default()
                },
                Selection { filter, named, policies: Arc::clone(policies) },
            )
        };
        regions.into_iter().map(plan).collect()
    }
}

fn with_region(mut id: ResourceId, region: &str) -> ResourceId {
    if id.scope.region.is_empty() {
        id.scope.region = region.into();
    }
    id
}

/// The file's targets, narrowed or replaced by the flags.
pub fn chosen(context: &Context) -> Result<Vec<TargetConfig>> {
    let options = &context.options;
    let mut configured = Vec::new();
    for target in &context.config.targets {
        let own = profiles(target.profile.as_ref())?.into_iter();
        configured.extend(own.map(|profile| TargetConfig { profile, ..target.clone() }));
    }
    let of_profile = |profile: Option<String>| {
        let own: Vec<_> = configured
            .iter()
            .filter(|target| profile.is_none() || target.profile.is_none() || target.profile == profile)
            .cloned()
            .collect();
        let own = if own.is_empty() { vec![TargetConfig::default()] } else { own };
        own.into_iter().map(move |target| TargetConfig { profile: profile.clone().or(target.profile), ..target })
    };
    let mut given = Vec::from_iter(options.profile.is_empty().then_some(None));
    for name in &options.profile {
        given.extend(profiles(Some(name))?);
    }
    let mut targets: Vec<TargetConfig> = Vec::new();
    for mut target in given.into_iter().flat_map(of_profile) {
        replace_if_given(&mut target.regions, &options.region);
        replace_if_given(&mut target.kinds, &options.kind);
        replace_if_given(&mut target.tags, &options.tag);
        targets.extend((!targets.contains(&target)).then_some(target));
    }
    Ok(targets)
}

/// The profiles that a glob fits, or else the one that was named.
fn profiles(name: Option<&String>) -> Result<Vec<Option<String>>> {
    let Some(glob) = name.filter(|name| name.contains(['*', '?', '['])) else { return Ok(vec![name.cloned()]) };
    let pattern: Pattern = glob.parse().map_err(|message: String| anyhow!(message))?;
    let fitting: Vec<_> = aws::profile_names()?.into_iter().filter(|name| pattern.matches(name)).map(Some).collect();
    ensure!(!fitting.is_empty(), "no AWS profile fits {glob:?}");
    Ok(fitting)
}

fn replace_if_given<T: Clone>(configured: &mut Vec<T>, given: &[T]) {
    if !given.is_empty() {
        *configured = given.to_vec();
    }
}
