//! The reconciler, the outbox and its retries against a model of PagerDuty.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use super::*;
use crate::{
    app::delivery::{destination::Failure, ledger::Ledger, retries::Retries},
    model::{Claim, Kind, Phase, Rule, Symptom},
    services::testing::id,
};

const QUEUES: usize = 6;
const STEP: Seconds = 30;

/// A trigger rings only if its key is not open.
#[derive(Default)]
struct PagerDuty {
    /// By key: the queues that it names, and whether it is acknowledged.
    open: BTreeMap<String, (Vec<String>, bool)>,
    rings: usize,
}

impl PagerDuty {
    fn take(&mut self, body: &str) {
        let mut words = body.split(' ').map(String::from);
        let (action, key) = (words.next().unwrap(), words.next().unwrap());
        match action.as_str() {
            "trigger" => {
                self.rings += usize::from(!self.open.contains_key(&key));
                self.open.entry(key).or_default().0 = words.collect();
            }
            "acknowledge" => self.open.get_mut(&key).unwrap().1 = true,
            _ => assert!(self.open.remove(&key).is_some(), "{key} is resolved and was not open"),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Queue {
    incident: Option<u32>,
    is_losing: bool,
    is_silenced: bool,
    is_off_the_route: bool,
}

impl Queue {
    fn is_loud(self) -> bool {
        self.incident.is_some() && !self.is_silenced && !self.is_off_the_route
    }
}

fn standing(queues: &[Queue], now: Time) -> Standing {
    let trouble = |(index, queue): (usize, &Queue)| {
        let (rule, symptom) =
            if queue.is_losing { (Rule::LosingData, Symptom::LosingData) } else { (Rule::Stalled, Symptom::Late) };
        let alert = Finding {
            rule,
            part: None,
            claim: Claim::Symptom,
            symptom,
            severity: Severity::Critical,
            since: now,
            summary: Text::default(),
            evidence: Vec::new(),
            advice: Text::default(),
            remedy: None,
            phase: Phase::Firing,
        };
        let incident = queue.incident.filter(|_| !queue.is_off_the_route)?.to_string().into();
        let trouble = Trouble { incident, since: now, alerts: vec![(alert, queue.is_silenced)], is_ready: true };
        Some((id(Kind::Queue, &index.to_string()), trouble))
    };
    Standing {
        now,
        troubles: queues.iter().enumerate().filter_map(trouble).collect(),
        is_pager: true,
        ..Standing::default()
    }
}

fn change(queues: &mut [Queue], random: &mut Rng) {
    let (index, other) = (random.usize(..QUEUES), queues[random.usize(..QUEUES)].incident);
    let queue = &mut queues[index];
    match random.u8(..6) {
        0 => queue.incident = queue.incident.or(Some(random.u32(..))),
        1 => queue.incident = other.or(queue.incident),
        2 => (queue.incident, queue.is_losing) = (None, false),
        3 => queue.is_losing = queue.incident.is_some(),
        4 => queue.is_silenced ^= true,
        _ => queue.is_off_the_route ^= true,
    }
}

/// Sends what is due within one step, and returns whether nothing is left.
fn deliver(
    ledger: &mut Ledger,
    retries: &mut Retries,
    now: Instant,
    mut send: impl FnMut(&str) -> Option<Failure>,
) -> bool {
    let end = now + Duration::from_secs(STEP as u64);
    while let Some((at, message)) = retries.next(&ledger.outbox).filter(|&(at, _)| at < end) {
        let (at, index) = (at.max(now), ledger.outbox.position(message.number).unwrap());
        retries.begin(message);
        if let Some(failure) = send(&message.body) {
            retries.fail(&mut ledger.outbox.messages[index], &failure, at);
        } else {
            ledger.outbox.messages.remove(index);
            retries.succeed(at);
        }
    }
    ledger.outbox.messages.is_empty()
}

fn play(seed: u64) {
    const BUSY_STEPS: Seconds = 300;
    let (mut random, start) = (Rng::with_seed(seed), Instant::now());
    let (mut ledger, mut retries, mut pager) = (Ledger::default(), Retries::new(start), PagerDuty::default());
    let (mut queues, mut news, mut changed_at) = ([Queue::default(); QUEUES], 0, 0);
    for step in 0..BUSY_STEPS + 30 {
        let (before, now, is_busy) = (queues, Time::from(step * STEP), step < BUSY_STEPS);
        match random.u8(..10) {
            _ if !is_busy => queues = [Queue::default(); QUEUES],
            0 | 1 => change(&mut queues, &mut random),
            2 => {
                ledger = serde_json::from_str(&serde_json::to_string(&ledger).unwrap()).unwrap();
                retries = Retries::new(start);
                let undecided = ledger.pages.iter().flat_map(OpenPage::resources).collect();
                let starting = Standing { now, undecided, is_pager: true, ..Standing::default() };
                assert!(reconcile(&mut ledger.pages, &starting).is_empty(), "seed {seed}");
            }
            _ => {}
        }
        changed_at = if before == queues { changed_at } else { step };
        let is_news = |(was, is): &(Queue, Queue)| is.is_loud() && (!was.is_loud() || (is.is_losing && !was.is_losing));
        news += before.into_iter().zip(queues).filter(is_news).count();

        for Telling { change, page, replaces } in reconcile(&mut ledger.pages, &standing(&queues, now)) {
            let names: Vec<_> = page.resources().iter().map(|id| id.name.to_string()).collect();
            let action = crate::report::page::pagerduty_action(change);
            ledger.outbox.push(page.key.clone(), now, format!("{action} {} {}", page.pager_key(), names.join(" ")));
            if let Some(key) = replaces {
                ledger.outbox.push(page.key.clone(), now, format!("resolve {key}"));
            }
        }
        let is_down = is_busy && random.u8(..8) == 0;
        let send = |body: &str| match is_down {
            true if random.bool() => Some(Failure::Refused(String::new())),
            true => Some(Failure::Unavailable(String::new(), None)),
            false => {
                pager.take(body);
                None
            }
        };
        let is_sent = deliver(&mut ledger, &mut retries, start + Duration::from_secs((step * STEP) as u64), send);

        assert!(pager.rings <= news, "seed {seed}, step {step}: it rang without news");
        if is_sent && (step - changed_at) * STEP > UPDATE_EVERY {
            for name in (0..QUEUES).filter(|&index| queues[index].is_loud()).map(|index| index.to_string()) {
                let is_rung =
                    pager.open.values().any(|(names, is_acknowledged)| names.contains(&name) && !is_acknowledged);
                assert!(is_rung, "seed {seed}, step {step}: nothing has rung for queue {name}");
            }
        }
    }
    assert!(pager.rings > 0 && pager.open.is_empty(), "seed {seed}: {:?} is left open", pager.open);
}

#[tokio::test(start_paused = true)]
async fn harm_rings_nothing_rings_without_news_and_no_page_is_left_open() {
    (0..200).for_each(play);
}

#[test]
fn a_loss_and_the_end_of_a_silence_each_ring_under_a_new_key() {
    let troubled = Queue { incident: Some(7), ..Queue::default() };
    let losing = Queue { is_losing: true, ..troubled };
    let mut pages = Vec::new();
    let told =
        [troubled, Queue { is_silenced: true, ..troubled }, troubled, losing, losing, Queue::default()].map(|queue| {
            let tellings = reconcile(&mut pages, &standing(&[queue], 0.into()));
            tellings.iter().map(|it| format!("{} {}", it.change, it.page.pager_key())).collect::<Vec<_>>().join(", ")
        });
    assert_eq!(told, ["raised 7", "acknowledged 7", "reminder 7-2", "worsened 7-3", "", "resolved 7-3"]);
}
