//! Which message is tried next, and when.

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

use super::{
    destination::Failure,
    outbox::{Message, Outbox},
};

/// The first and the longest wait after a failure. Each is twice the last.
const BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// How long every attempt must have failed before the fault may be one message's, and those behind it get their turn.
const PATIENCE: Duration = Duration::from_mins(1);
/// The longest wait before a message that was refused is offered again. A refusal can pass, as during a deploy.
const AFTER_REFUSAL: Duration = Duration::from_mins(5);

pub struct Retries {
    not_before: Instant,
    /// Since when every attempt has failed, and the last wait.
    failing: Option<(Instant, Duration)>,
    /// The keys whose messages wait for the next round, so that they hold no others up.
    set_aside: HashSet<String>,
    next_round: Instant,
}

impl Retries {
    pub fn new(now: Instant) -> Self {
        Self { not_before: now, failing: None, set_aside: HashSet::new(), next_round: now }
    }

    pub fn next<'a>(&self, outbox: &'a Outbox) -> Option<(Instant, &'a Message)> {
        match outbox.messages.iter().find(|message| !self.set_aside.contains(&message.key)) {
            Some(message) => Some((self.not_before, message)),
            None => outbox.messages.front().map(|message| (self.not_before.max(self.next_round), message)),
        }
    }

    pub fn begin(&mut self, message: &Message) {
        if self.set_aside.contains(&message.key) {
            self.set_aside.clear();
        }
    }

    pub fn succeed(&mut self, not_before: Instant) {
        (self.not_before, self.failing) = (not_before, None);
    }

    pub fn fail(&mut self, message: &mut Message, failure: &Failure, now: Instant) {
        let (since, backoff) =
            self.failing.map_or((now, BACKOFF.0), |(since, last)| (since, (last * 2).min(BACKOFF.1)));
        self.failing = Some((since, backoff));
        let round = match failure {
            Failure::Unavailable(_, Some(asked)) => return self.not_before = now + backoff.max(*asked),
            Failure::Refused(_) => BACKOFF.1.saturating_mul(message.refusals.saturating_add(1)).min(AFTER_REFUSAL),
            _ if message.refusals > 0 || now - since >= PATIENCE => BACKOFF.1,
            _ => return self.not_before = now + backoff,
        };
        message.refusals = message.refusals.saturating_add(1);
        self.set_aside.insert(message.key.clone());
        (self.not_before, self.next_round) = (now + BACKOFF.0, now + round);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second and the body of each attempt, until `most` have been made or nothing waits.
    fn attempts(keys: &[&str], most: usize, answer: impl Fn(u64, &str) -> Option<Failure>) -> Vec<(u64, String)> {
        let (start, mut outbox, mut log) = (Instant::now(), Outbox::default(), Vec::new());
        for body in keys {
            outbox.push(body[..1].into(), 0.into(), (*body).into());
        }
        let mut retries = Retries::new(start);
        while let Some((at, message)) = retries.next(&outbox).filter(|_| log.len() < most) {
            let (second, index) = ((at - start).as_secs(), outbox.position(message.number).unwrap());
            log.push((second, message.body.clone()));
            retries.begin(message);
            if let Some(failure) = answer(second, &message.body) {
                retries.fail(&mut outbox.messages[index], &failure, at);
            } else {
                outbox.messages.remove(index);
                retries.succeed(at);
            }
        }
        log
    }

    fn told(log: &[(u64, String)]) -> String {
        log.iter().map(|(second, body)| format!("{body}@{second}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_outage_is_waited_out_in_order() {
        let log =
            attempts(&["a", "b"], 99, |second, _| (second < 70).then(|| Failure::Unavailable(String::new(), None)));
        assert_eq!(told(&log), "a@0 a@1 a@3 a@7 a@15 a@31 a@61 b@62 a@92 b@92");
    }

    #[test]
    fn a_wait_that_is_asked_for_is_kept() {
        let busy =
            |second, _: &str| (second == 0).then(|| Failure::Unavailable(String::new(), Some(Duration::from_secs(45))));
        assert_eq!(told(&attempts(&["a"], 99, busy)), "a@0 a@45");
    }

    #[test]
    fn a_refused_message_holds_up_only_its_own_kind() {
        let refuse = |second, body: &str| (body == "a1" && second == 0).then(|| Failure::Refused(String::new()));
        assert_eq!(told(&attempts(&["a1", "a2", "b"], 99, refuse)), "a1@0 b@1 a1@30 a2@30");
    }

    #[test]
    fn a_message_that_always_fails_does_not_end_the_paging() {
        let log = attempts(&["a", "b"], 10, |_, body| (body == "a").then(|| Failure::Unavailable(String::new(), None)));
        assert_eq!(told(&log[6..]), "a@61 b@62 a@91 a@121");
    }
}
