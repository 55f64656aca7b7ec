//! The one language that picks resources: on the screen, on the command line, and in the configuration.

use std::{fmt, str::FromStr};

use super::Pattern;
use crate::model::{Names, Resource, Snapshot, Survey, Target};

/// `KEY`, or `KEY=GLOB`.
#[derive(Clone, Debug, PartialEq)]
pub struct TagFilter {
    key: String,
    value: Pattern,
}

impl TagFilter {
    /// Keys that every resource has a value for, without being tagged.
    const BUILT_IN: [&str; 4] = ["kind", "account", "region", "profile"];

    fn matches(&self, resource: &Names, context: &impl Context) -> bool {
        let (id, fits) = (&resource.id, |value: &str| self.value.matches(value));
        let is_built_in = match self.key.as_str() {
            "kind" => fits(&id.kind.to_string()),
            "account" => fits(&id.scope.account) || resource.account_name.as_deref().is_some_and(fits),
            "region" => fits(&id.scope.region),
            "profile" => context.has_profile(&self.value),
            _ => false,
        };
        is_built_in || resource.tags.iter().any(|(key, value)| key.eq_ignore_ascii_case(&self.key) && fits(value))
    }
}

impl FromStr for TagFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').unwrap_or((text, "*"));
        if key.trim().is_empty() {
            return Err("a tag is written KEY or KEY=VALUE".into());
        }
        Ok(Self { key: key.trim().to_ascii_lowercase(), value: value.parse()? })
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Name(Pattern),
    Tag(TagFilter),
}

#[derive(Clone, Debug, PartialEq)]
struct Term {
    is_negated: bool,
    test: Test,
}

impl Term {
    fn holds(&self, resource: &Names, context: &impl Context) -> bool {
        let fits = match &self.test {
            Test::Name(pattern) => {
                [&resource.id.name, &resource.label, &resource.lone_label].iter().any(|name| pattern.matches(name))
                    || context.is_described_by(pattern.as_str())
            }
            Test::Tag(tag) => tag.matches(resource, context),
        };
        fits != self.is_negated
    }
}

/// What a screen knows of a resource beyond its name, label and tags.
pub trait Context {
    /// Whether a word starts its state, its verdict or the like.
    fn is_described_by(&self, _word: &str) -> bool {
        false
    }

    fn has_profile(&self, _pattern: &Pattern) -> bool {
        false
    }
}

impl Context for () {}

/// Terms that must all hold, as in `orders env=prod !dlq`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clause(Vec<Term>);

impl Clause {
    /// As typed, where a plain word matches anywhere in a name or a label.
    pub fn loose(text: &str) -> Result<Self, String> {
        Self::parse(text, Pattern::loose)
    }

    fn parse(text: &str, name: fn(&str) -> Result<Pattern, String>) -> Result<Self, String> {
        // Quotes hold a value with a space together.
        let words = text
            .contains('"')
            .then(|| shlex::split(text))
            .flatten()
            .unwrap_or_else(|| text.split_whitespace().map(String::from).collect());
        let term = |word: &String| {
            let (is_negated, word) = word.strip_prefix('!').map_or((false, word.as_str()), |rest| (true, rest));
            let (is_negated, word) = (is_negated != word.contains("!="), word.replacen("!=", "=", 1));
            Ok(Term {
                is_negated,
                test: if word.contains('=') { Test::Tag(word.parse()?) } else { Test::Name(name(&word)?) },
            })
        };
        words.iter().filter(|word| *word != "!").map(term).collect::<Result<_, _>>().map(Self)
    }

    pub fn admits(&self, resource: &Resource, context: &impl Context) -> bool {
        let names = resource.names();
        self.0.iter().all(|term| term.holds(&names, context))
    }

    /// Whether it picks a DLQ's source, and does not rule the DLQ itself out.
    fn admits_through(&self, source: &Names, dlq: &Resource) -> bool {
        self.0.iter().all(|term| term.holds(source, &()) && (!term.is_negated || term.holds(&dlq.names(), &())))
    }

    /// Whether its terms on a built-in key allow this value.
    pub fn allows(&self, key: &str, value: &str) -> bool {
        self.0.iter().all(|term| !matches!(&term.test, Test::Tag(tag) if tag.key == key && tag.value.matches(value) == term.is_negated))
    }

    pub fn uses_tags(&self) -> bool {
        self.0
            .iter()
            .any(|term| matches!(&term.test, Test::Tag(tag) if !TagFilter::BUILT_IN.contains(&tag.key.as_str())))
    }

    /// The names that it asks for, as they were typed.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|term| !term.is_negated).filter_map(|term| match &term.test {
            Test::Name(pattern) => Some(pattern.as_str()),
            Test::Tag(_) => None,
        })
    }

    fn names_anything(&self) -> bool {
        self.0.iter().any(|term| !term.is_negated && matches!(term.test, Test::Name(_)))
    }

    /// The opposite of a clause of one term.
    pub fn excluding(pattern: Pattern) -> Self {
        Self(vec![Term { is_negated: true, test: Test::Name(pattern) }])
    }
}

/// As written in a file, where a plain word is a whole name or label.
impl FromStr for Clause {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, str::parse)
    }
}

impl From<TagFilter> for Clause {
    fn from(tag: TagFilter) -> Self {
        Self(vec![Term { is_negated: false, test: Test::Tag(tag) }])
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |term: &Term| {
            let sign = if term.is_negated { "!" } else { "" };
            match &term.test {
                Test::Name(pattern) => format!("{sign}{pattern}"),
                Test::Tag(tag) => format!("{sign}{}={}", tag.key, tag.value),
            }
        };
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(" "))
    }
}

/// A list of clauses. Those that name something are alternatives, and those with only tags or negations narrow them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub alternatives: Vec<Clause>,
    conditions: Vec<Clause>,
}

impl Filter {
    pub fn admits(&self, resource: &Resource) -> bool {
        self.is_met(|clause| clause.admits(resource, &()))
    }

    /// Whether it admits a resource, or any queue whose DLQ that is. Those who are told of a queue are told of its DLQ.
    pub fn takes_in(&self, resource: &Resource) -> bool {
        self.admits(resource) || resource.source_names.iter().any(|source| self.admits_through(source, resource))
    }

    /// Whether it admits a resource, or every queue whose DLQ that is. A choice for one queue hides no other's letters.
    pub fn owns(&self, resource: &Resource) -> bool {
        let sources = &resource.source_names;
        self.admits(resource) || (!sources.is_empty() && sources.iter().all(|it| self.admits_through(it, resource)))
    }

    fn admits_through(&self, source: &Names, dlq: &Resource) -> bool {
        self.is_met(|clause| clause.admits_through(source, dlq))
    }

    fn is_met(&self, holds: impl Fn(&Clause) -> bool) -> bool {
        (self.alternatives.is_empty() || self.alternatives.iter().any(&holds)) && self.conditions.iter().all(holds)
    }

    /// The parts of it that pick nothing, once all that they need has been read.
    pub fn unmatched(&self, snapshot: &Snapshot) -> Vec<String> {
        let all = |holds: fn(&Target) -> bool| snapshot.targets.iter().all(holds);
        // A name can match a label, and labels come from tags too.
        let has_labels =
            snapshot.is_finished || snapshot.resources.is_empty() || all(|target| target.has_tried(Survey::Tags));
        if self.is_empty() || snapshot.last_good_read.is_none() || !all(Target::is_listed) || !has_labels {
            return Vec::new();
        }
        let has_tags = snapshot.resources.is_empty() || all(|target| target.has_read(Survey::Tags));
        let picks_nothing = |uses_tags: bool, admits: &dyn Fn(&Resource) -> bool| {
            (has_tags || !uses_tags) && !snapshot.iter().any(admits)
        };
        let unmatched =
            self.alternatives.iter().filter(|clause| picks_nothing(clause.uses_tags(), &|it| clause.admits(it, &())));
        let mut clauses: Vec<String> = unmatched.map(ToString::to_string).collect();
        clauses.extend(
            (clauses.is_empty() && picks_nothing(self.uses_tags(), &|it| self.admits(it))).then(|| self.to_string()),
        );
        clauses
    }

    /// The same without its terms on tags.
    pub fn by_name(&self) -> Self {
        let by_name = |clause: &Clause| {
            Clause(clause.0.iter().filter(|term| matches!(term.test, Test::Name(_))).cloned().collect())
        };
        self.clauses().map(by_name).collect()
    }

    pub fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.alternatives.iter().chain(&self.conditions)
    }

    pub fn uses_tags(&self) -> bool {
        self.clauses().any(Clause::uses_tags)
    }

    pub fn is_empty(&self) -> bool {
        self.clauses().next().is_none()
    }
}

impl FromIterator<Clause> for Filter {
    fn from_iter<I: IntoIterator<Item = Clause>>(clauses: I) -> Self {
        let (alternatives, conditions) = clauses.into_iter().partition(Clause::names_anything);
        Self { alternatives, conditions }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clauses().map(Clause::to_string).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Origin, ResourceId, Tags};

    fn admits(arguments: &[&str]) -> bool {
        let mut queue =
            Resource::new(ResourceId::from_arn("arn:aws:sqs:eu-west-1:1:Shop-Orders1A2B").unwrap(), 0, Origin::Listed);
        (queue.label, queue.tags) = ("checkout".into(), Tags::new([("Team".into(), "pay ops".into())].into()));
        arguments.iter().map(|text| Clause::loose(text).unwrap()).collect::<Filter>().admits(&queue)
    }

    #[test]
    fn words_globs_tags_and_negation_go_together() {
        for text in [
            "orders",
            "check",
            "shop-*",
            "team=pay*",
            "orders !dlq",
            "team!=growth",
            "!env=*",
            "region=eu-* kind=queue",
            "team=\"pay ops\"",
        ] {
            assert!(admits(&[text]), "{text}");
        }
        for text in ["orders dlq", "orders*", "team=pay", "!check", "!team=pay*", "region=us-*"] {
            assert!(!admits(&[text]), "{text}");
        }
    }

    #[test]
    fn a_queue_brings_its_dlq_unless_that_is_ruled_out_or_shared() {
        use crate::services::testing::named;
        let dlq = Resource { source_names: vec![named("orders").names(), named("emails").names()], ..named("parked") };
        let picks = |text: &str| {
            let filter = Filter::from_iter([text.parse().unwrap()]);
            [filter.takes_in(&dlq), filter.owns(&dlq)]
        };
        assert_eq!(["orders", "*s", "*s !parked"].map(picks), [[true, false], [true, true], [false, false]]);
    }

    #[test]
    fn names_are_alternatives_and_the_rest_narrow_them() {
        assert_eq!(
            [["emails", "orders"], ["orders", "team=growth"], ["orders", "!shop"]].map(|list| admits(&list)),
            [true, false, false]
        );
    }
}
