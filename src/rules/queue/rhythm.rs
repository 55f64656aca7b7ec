//! Tells work that comes or goes on a schedule from an incident that looks the same.

use super::Queue;
use crate::{
    model::{DAY, Metric, Seconds},
    rules::minutes::Span,
};

/// An age under this is between climbs.
const CALM: f64 = 120.0;

/// The share of the minutes before the present silence in which a consumer was seen.
pub fn duty(queue: &Queue) -> f64 {
    let earlier = queue.polls.before(queue.polls.run(|polls| polls == 0.0));
    earlier.count(|polls| polls > 0.0) as f64 / earlier.points().count() as f64
}

/// Whether the age has climbed this high before, for the same reason, and come down again.
pub fn is_on_schedule(queue: &Queue) -> bool {
    let fits = |peak: f64| queue.age.latest() <= 1.25 * peak + 300.0;
    let earlier = queue.age.before(queue.age.run(|age| age > CALM));
    let climbs =
        earlier.split(|&age| age <= CALM).filter(|climb| climb.peak() > queue.late / 2.0 && fits(climb.peak())).count();

    // Two pauses may be two deploys. A consumer on a schedule is away more often, or for most of the time.
    let pauses = queue
        .polls
        .before(queue.polls.run(|polls| polls == 0.0))
        .split(|&polls| polls != 0.0)
        .filter(|pause| pause.len() >= 3);
    let consumer_comes_and_goes = climbs >= 1 && (duty(queue) < 0.5 || (climbs >= 3 && pauses.count() >= 3));
    // After a scheduled burst, consumers work as fast as they did after the earlier ones.
    let paces: Vec<f64> = earlier
        .iter()
        .zip(queue.deleted.iter())
        .filter(|&(&age, &deleted)| age > CALM && deleted > 0.0)
        .map(|(_, &deleted)| deleted)
        .collect();
    let bursts_recur = climbs >= 2 && queue.deleted.recent(3).mean() >= 0.75 * paces.mean();

    consumer_comes_and_goes || bursts_recur || daily_peaks(queue).filter(|&peak| fits(peak)).count() >= 2
}

/// The highest age on each earlier day on which it was late.
fn daily_peaks<'a>(queue: &'a Queue) -> impl Iterator<Item = f64> + 'a {
    let ages = queue.case.resource.earlier_days.as_ref().and_then(|days| days.get(Metric::OldestAge));
    let began = queue.case.now - queue.age.latest() as Seconds;
    (0..7)
        .filter_map(move |day| ages?.peak(began - (day + 1) * DAY, began - day * DAY).filter(|&peak| peak > queue.late))
}

/// Sends a minute over whole cycles, if bursts keep coming before the backlog has cleared.
pub fn rate_over_bursts(sent: &[f64], outgoing: f64) -> Option<f64> {
    let is_burst = |sent: f64| sent > 3.0 * outgoing + 10.0;
    let starts: Vec<usize> =
        (1..sent.len()).filter(|&minute| is_burst(sent[minute]) && !is_burst(sent[minute - 1])).collect();
    let &[first, _, .., last] = &starts[..] else { return None };
    let cycle = (last - first) / (starts.len() - 1);
    (sent.len() - last <= cycle * 3 / 2).then(|| sent[first..last].mean())
}
