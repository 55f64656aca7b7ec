//! Short, unique labels for the names that CloudFormation, the CDK, Terraform and their like generate.
//! A label depends only on the resource's own name, and on names that begin as it does or would get the same label.

use std::collections::HashMap;

use super::{Kind, ResourceId, Text};

/// A name up to this long is its own label.
const SHORT_NAME: usize = 22;
/// Words that a neighbour shares are dropped until this many characters are left, not counting the environment.
const SHORT_CORE: usize = 20;
const LONGEST: usize = 36;
/// The length at which a generator cuts a queue's name short, without `.fifo`.
const CUT_AT: usize = 75;
const ENVIRONMENTS: [&str; 14] = [
    "prod",
    "production",
    "prd",
    "dev",
    "development",
    "staging",
    "stage",
    "stg",
    "test",
    "qa",
    "uat",
    "sandbox",
    "preprod",
    "nonprod",
];
/// Words that say nothing of what a resource is for.
const GENERIC: [&str; 9] = ["queue", "sqs", "dlq", "dead", "letter", "deadletter", "topic", "stream", "main"];

/// A name taken apart.
#[derive(Default)]
struct Parts<'a> {
    /// Without the generated suffix, the Region, the account and the environment.
    words: Vec<&'a str>,
    /// How many of the words come before the environment or the Region.
    leading: usize,
    environment: Option<String>,
    /// Whether the last word is a CloudFormation logical id, and the others are its stack's name.
    is_from_stack: bool,
    ending: &'a str,
}

/// One label for each resource, in order. `chosen` is the one that the user gave it, if any.
pub fn assign(resources: &[(&ResourceId, Option<Text>)]) -> Vec<Text> {
    let parts: Vec<_> = resources.iter().map(|(id, _)| (id.name.len() > SHORT_NAME).then(|| Parts::of(id))).collect();
    let mut beginnings = HashMap::<&[&str], usize>::new();
    for words in parts.iter().flatten().flat_map(|parts| (1..parts.words.len()).map(|length| &parts.words[..length])) {
        *beginnings.entry(words).or_default() += 1;
    }
    let dropped = |parts: &Parts| parts.dropped(|words| beginnings.get(words) > Some(&1));
    let short = |index: usize| {
        parts[index].as_ref().map_or_else(|| resources[index].0.name.to_string(), |parts| parts.label(dropped(parts)))
    };
    let mut labels: Vec<String> = resources
        .iter()
        .enumerate()
        .map(|(index, (_, chosen))| chosen.as_ref().map_or_else(|| short(index), Text::to_string))
        .collect();

    // Each is tried in turn on the labels that are still shared.
    let id = |index: usize| resources[index].0;
    let qualifiers: [&dyn Fn(usize) -> String; 8] = [
        &|index| if resources[index].1.is_some() { short(index) } else { String::new() },
        &|index| if id(index).kind == Kind::Queue { String::new() } else { id(index).kind.to_string() },
        &|index| id(index).scope.region.to_string(),
        &|index| id(index).scope.account.to_string(),
        &|index| {
            parts[index]
                .as_ref()
                .and_then(|parts| parts.words[..dropped(parts)].last())
                .map(|&word| word.to_owned())
                .unwrap_or_default()
        },
        &|index| parts[index].as_ref().map(|parts| parts.words[0].to_owned()).unwrap_or_default(),
        &|index| if parts[index].is_some() { tail(&id(index).name) } else { String::new() },
        &|index| id(index).to_string(),
    ];
    for qualifier in qualifiers {
        let shared = shared(&labels);
        if shared.is_empty() {
            break;
        }
        for group in shared {
            let words: Vec<String> = group.iter().map(|&index| qualifier(index)).collect();
            if words.iter().any(|word| *word != words[0]) {
                group
                    .into_iter()
                    .zip(words)
                    .filter(|(_, word)| !word.is_empty())
                    .for_each(|(index, word)| labels[index].extend([" ", &word]));
            }
        }
    }
    labels.into_iter().map(Text::from).collect()
}

/// The label that a resource would have if it were the only one.
pub fn lone(id: &ResourceId, chosen: Option<Text>) -> Text {
    chosen.unwrap_or_else(|| if id.name.len() > SHORT_NAME { assign(&[(id, None)]).remove(0) } else { id.name.clone() })
}

fn shared(labels: &[String]) -> Vec<Vec<usize>> {
    let (mut first, mut groups) = (HashMap::with_capacity(labels.len()), HashMap::<usize, Vec<usize>>::new());
    for (index, label) in labels.iter().enumerate() {
        let first = *first.entry(label.as_str()).or_insert(index);
        if first != index {
            groups.entry(first).or_insert_with(|| vec![first]).push(index);
        }
    }
    groups.into_values().collect()
}

/// The last few characters, which in a generated name are random.
fn tail(name: &str) -> String {
    let stem = name.trim_end_matches(".fifo");
    stem[stem.floor_char_boundary(stem.len().saturating_sub(4))..].into()
}

impl<'a> Parts<'a> {
    fn of(id: &'a ResourceId) -> Self {
        let stem = id.name.strip_suffix(".fifo").unwrap_or(&id.name);
        let (plain, is_from_stack) = without_suffix(stem);
        let mut parts = Self { is_from_stack, ending: &id.name[stem.len()..], ..Self::default() };
        let (before, after) =
            plain.split_once(id.scope.region.as_str()).filter(|_| !id.scope.region.is_empty()).unwrap_or((plain, ""));
        for (half, is_first) in [(before, true), (after, false)] {
            for word in half.split('-').filter(|&word| !word.is_empty() && word != id.scope.account.as_str()) {
                match environment(word).filter(|_| parts.environment.is_none()) {
                    Some(environment) if environment.len() == word.len() => {
                        (parts.environment, parts.leading) = (Some(environment), parts.words.len());
                    }
                    _ => parts.words.push(word),
                }
            }
            if is_first && !after.is_empty() {
                parts.leading = parts.words.len();
            }
        }
        if let [stack @ .., _] = &parts.words[..]
            && is_from_stack
        {
            parts.environment = parts.environment.take().or_else(|| stack.iter().find_map(|word| environment(word)));
        }
        if parts.words.is_empty() {
            parts = Self { words: vec![&id.name], ..Self::default() };
        }
        parts
    }

    /// How many of the first words its label leaves out.
    fn dropped(&self, is_shared: impl Fn(&[&str]) -> bool) -> usize {
        let meaningful = |from: usize| {
            self.words[from..].iter().filter(|word| !GENERIC.contains(&word.to_lowercase().as_str())).count()
        };
        let length = |from: usize| self.words[from..].iter().map(|word| word.len() + 1).sum::<usize>() - 1;
        if self.is_from_stack {
            return (0..self.words.len()).rfind(|&from| meaningful(from) > 0).unwrap_or(0);
        }
        let drops_leading =
            meaningful(self.leading) >= 2 || (meaningful(self.leading) == 1 && is_shared(&self.words[..self.leading]));
        let mut from = if drops_leading { self.leading } else { 0 };
        let extra = self.ending.len() + self.environment.as_ref().map_or(0, |word| word.len() + 1);
        while from + 1 < self.words.len()
            && meaningful(from + 1) >= 2
            && (length(from) + extra > LONGEST || (length(from) > SHORT_CORE && is_shared(&self.words[..=from])))
        {
            from += 1;
        }
        from
    }

    fn label(&self, dropped: usize) -> String {
        let core = self.words[dropped..].join("-");
        let core = core
            .strip_suffix("Queue")
            .filter(|rest| self.is_from_stack && rest.ends_with(char::is_alphanumeric))
            .unwrap_or(&core);
        format!("{core}{}{}", self.ending, self.environment.as_ref().map(|word| format!(".{word}")).unwrap_or_default())
    }
}

/// The environment that a word is, or that is one of its capitalised parts.
fn environment(word: &str) -> Option<String> {
    let starts = word
        .char_indices()
        .filter(|&(at, letter)| at == 0 || letter.is_ascii_uppercase())
        .map(|(at, _)| at)
        .chain([word.len()])
        .collect::<Vec<_>>();
    let parts = starts.array_windows().map(|&[from, to]| &word[from..to]);
    [word].into_iter().chain(parts).map(str::to_lowercase).find(|part| ENVIRONMENTS.contains(&part.as_str()))
}

/// The name without what a tool generated, and whether that tool was CloudFormation.
fn without_suffix(name: &str) -> (&str, bool) {
    let is_hex = |c: char| c.is_ascii_hexdigit();
    let (rest, last) = name.rsplit_once('-').unwrap_or(("", name));
    // CloudFormation: twelve or thirteen random characters. The CDK puts a hash of eight on the logical id before them.
    let capitals = last.chars().filter(char::is_ascii_uppercase).count();
    let is_random = capitals >= 4
        || (capitals > 0 && last.trim_end_matches(|c: char| c.is_ascii_digit()).contains(|c: char| c.is_ascii_digit()));
    if (12..=13).contains(&last.len())
        && is_random
        && last.chars().all(|c| c.is_ascii_alphanumeric())
        && rest.contains('-')
        && rest.contains(char::is_lowercase)
    {
        let hash = rest.chars().rev().take(8).take_while(|&c| is_hex(c) && !c.is_lowercase()).count();
        return (if hash == 8 || name.len() >= CUT_AT { &rest[..rest.len() - hash] } else { rest }, true);
    }
    // Terraform: the time to a ten-thousandth of a second and a counter, which may have been cut short.
    let run = name.trim_end_matches(is_hex).len();
    let digits = |at: usize| name[at..].chars().take_while(char::is_ascii_digit).count();
    let stamp = name[run..]
        .match_indices("20")
        .map(|(at, _)| run + at)
        .find(|&at| digits(at) >= 14 || (name.len() >= CUT_AT && at == rest.len() + 1));
    // Others: a UUID, or a hash.
    let uuid = name.len().checked_sub(36).filter(|&at| {
        name.get(at..).is_some_and(|end| {
            end.split('-').map(|part| part.chars().take_while(|&c| is_hex(c)).count()).eq([8, 4, 4, 4, 12])
        })
    });
    let hash = (last.len() >= 7
        && last.chars().all(is_hex)
        && last.contains(char::is_numeric)
        && last.contains(char::is_alphabetic))
    .then_some(rest.len());
    (name[..uuid.or(stamp).or(hash).unwrap_or(name.len())].trim_end_matches(['-', '_']), false)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;
    use crate::model::Scope;

    fn id(name: &str) -> ResourceId {
        Scope { account: "123456789012".into(), region: "eu-west-1".into() }.id(Kind::Queue, name)
    }

    fn labels(ids: &[ResourceId]) -> Vec<String> {
        assign(&ids.iter().map(|id| (id, None)).collect::<Vec<_>>()).iter().map(Text::to_string).collect()
    }

    #[test]
    fn generated_parts_go_and_the_environment_stays() {
        for (name, label) in [
            ("orders-prod-1a2b3c4", "orders-prod-1a2b3c4"),
            ("Shop-Prod-OrdersQueue1A2B3C4D-X7K2M9QJ4T1B", "Orders.prod"),
            ("ShopDevStack-OrdersDLQ9FE28101-aB3dE5fG7hIj.fifo", "OrdersDLQ.fifo.dev"),
            ("billing-service-Queue-QWERTYUIOPAS", "service-Queue"),
            (
                "Example-Retail-Staging-FulfilmentStack-ParcelReturnIntakeQueue973-2I89RCXYH2KJ",
                "ParcelReturnIntake.staging",
            ),
            ("example-shop-prod-eu-west-1-data-export-retry-20260721630151274340341185", "data-export-retry.prod"),
            ("invoices20261231101500123400000001", "invoices"),
            (
                "example-retail-staging-eu-west-1-warehouse-stock-count-ingest-retry-dlq-20263152",
                "stock-count-ingest-retry-dlq.staging",
            ),
            ("payment-events-123456789012-eu-west-1-5f3a9c1", "payment-events"),
            ("replies-0b9c1a52-7d3e-4f60-9a1b-2c3d4e5f6a7b", "replies"),
            ("CUSTOMER-ORDER-NOTIFICATION", "CUSTOMER-ORDER-NOTIFICATION"),
            ("orders-service-prod-deadletter-queue", "orders-service-deadletter-queue.prod"),
        ] {
            assert_eq!(labels(&[id(name)]), [label]);
        }
    }

    #[test]
    fn what_neighbours_share_goes_and_what_tells_them_apart_comes_back() {
        let of = |names: [&str; 2]| labels(&names.map(id));
        assert_eq!(
            of(["example-platform-search-index", "example-platform-user-sync"]),
            ["search-index", "platform-user-sync"]
        );
        assert_eq!(
            of(["Shop-Payments-JobsQueue1A2B3C4D-X7K2M9QJ4T1B", "Shop-Growth-JobsQueue1A2B3C4D-Z9K2M9QJ4T7C"]),
            ["Jobs Payments", "Jobs Growth"]
        );
        let topic = ResourceId { kind: Kind::Topic, ..id("orders") };
        assert_eq!(labels(&[id("orders"), topic]), ["orders", "orders topic"]);
    }

    fn names() -> impl Strategy<Value = String> {
        "(Shop|shop-eu|é)-(Prod|dev|eu-west-1)?-?(Pay|pay-out|Queue)?-?(Jobs|jobs-dlq|mail-sending-retry)(Queue1A2B3C4[DE]-X7K2M9QJ4T1[BC]|-2026123110150012340000000[12]|-5f3a9c[12])?(\\.fifo)?"
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn labels_are_unique_whatever_is_chosen(named in prop::collection::hash_map(names(), prop::option::of("Jobs|x"), 0..40)) {
            let ids: Vec<_> = named.keys().map(|name| id(name)).collect();
            let labels = assign(&ids.iter().zip(named.values().map(|chosen| chosen.as_deref().map(Text::from))).collect::<Vec<_>>());
            prop_assert_eq!(labels.iter().collect::<HashSet<_>>().len(), ids.len());
        }

        #[test]
        fn an_unrelated_queue_changes_no_label(names in prop::collection::hash_set(names(), 1..30), other in "x[a-z]{2,9}(-x\\PC{1,12}){0,5}") {
            let mut ids: Vec<_> = names.iter().map(|name| id(name)).collect();
            let before = labels(&ids);
            ids.push(id(&other));
            prop_assert_eq!(&labels(&ids)[..before.len()], &before[..]);
        }
    }
}
