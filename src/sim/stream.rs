//! A stream, as a flow of records into shards and the distance that each reader is behind.

use fastrand::Rng;

use super::{Load, STEP, events, tape::Tape};
use crate::{
    model::{Mapping, Metric, Text},
    services::SHARD_RECORDS_PER_SECOND,
};

const RECORD_BYTES: f64 = 420.0;

#[derive(Default)]
pub struct Stream {
    /// For the polling reader and then each fan-out reader: the seconds that its first shard, and its others, are behind.
    lags: Vec<[f64; 2]>,
}

pub fn shard_name(index: u32) -> Text {
    format!("shardId-{index:012}").into()
}

impl Stream {
    /// The polling reader is a function, which publishes only in the minutes in which it runs.
    pub fn invoke(&self, load: Load, mapping: &Mapping, tape: &mut Tape) {
        let lag = self.lags.first().map_or(0.0, |[first, others]| first.max(*others));
        if !load.is_off && load.workers > 0.0 && load.rate + lag > 0.0 {
            let invocations = (load.rate * STEP as f64 / f64::from(mapping.batch_size)).ceil().max(1.0);
            tape.count(Metric::Invocations.of(&mapping.function), invocations);
            tape.count(
                Metric::FunctionErrors.of(&mapping.function),
                invocations * load.failing + f64::from(load.is_blocked),
            );
            tape.gauge(Metric::FunctionLag.of(&mapping.function), lag + load.job);
        }
    }

    pub fn step(&mut self, load: Load, readers: &[(&Text, Load)], shards: u32, tape: &mut Tape, random: &mut Rng) {
        let (step, count) = (STEP as f64, f64::from(shards));
        let even = events(random, load.rate * step) as f64 / count;
        let offered = |shard| even + if shard == 0 { load.hot_rate * step } else { 0.0 };
        let accepted = |shard| offered(shard).min(SHARD_RECORDS_PER_SECOND * step);
        let written: f64 = (0..shards).map(accepted).sum();
        // Kinesis counts calls, so a minute without any has no points.
        if written > 0.0 {
            tape.count(Metric::IncomingRecords, written);
            tape.count(Metric::IncomingBytes, written * RECORD_BYTES);
            tape.count(Metric::WriteThrottles, (0..shards).map(offered).sum::<f64>() - written);
        }

        self.lags.resize(readers.len() + 1, [0.0; 2]);
        let all = [(None, load)].into_iter().chain(readers.iter().map(|&(name, load)| (Some(name), load)));
        for ((name, reader), lags) in all.zip(&mut self.lags) {
            let is_reading = reader.workers > 0.0 && !reader.is_off;
            let speed = if is_reading {
                reader.workers / reader.job * (1.0 - reader.failing) * step / written.max(1.0)
            } else {
                0.0
            };
            let gained = [if reader.is_blocked { 0.0 } else { speed }, speed].map(|speed| speed * step);
            let gained = [0, 1].map(|shard| gained[shard].min(lags[shard] + step));
            *lags = [0, 1].map(|shard| lags[shard] + step - gained[shard]);
            let read = written / step * (gained[0] + gained[1] * (count - 1.0)) / count;
            match name {
                _ if !is_reading => {}
                Some(name) => {
                    tape.gauge(Metric::ReaderLag.of(name), lags[0].max(lags[1]));
                    tape.count(Metric::ReaderRecords.of(name), read);
                }
                None => {
                    tape.gauge(Metric::IteratorAge, lags[0].max(lags[1]));
                    tape.gauge(Metric::IteratorAgeAverage, (lags[0] + lags[1] * (count - 1.0)) / count);
                    tape.gauge(Metric::ReadThrottleShare, reader.failing);
                    tape.count(Metric::ReadRecords, read);
                }
            }
        }
        for shard in 0..shards {
            let name = shard_name(shard);
            tape.count(Metric::ShardRecords.of(&name), accepted(shard));
            tape.count(Metric::ShardBytes.of(&name), accepted(shard) * RECORD_BYTES);
            tape.gauge(Metric::ShardIteratorAge.of(&name), self.lags[0][usize::from(shard > 0)]);
        }
    }
}
