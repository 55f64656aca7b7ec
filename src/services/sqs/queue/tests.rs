use crate::{
    model::{
        Aspect, Failure, Fault, Finding, Function, Healthy, Kind, Metric::*, Operation, Read, Relation, Remedy, Rule,
        Severity, Signal, State, Trend, Verdict,
    },
    rules::Level,
    services::testing::*,
};

fn taken(scene: Scene, notation: &str) -> Scene {
    scene.series(Received, notation).series(Deleted, notation)
}

fn stopped() -> Scene {
    taken(steady(), "600*40 0*20")
        .series(EmptyReceives, "6*40 0*20")
        .series(InFlight, "20*40 0*20")
        .series(Visible, "0*40 600..12000*20")
        .series(OldestAge, "2*40 60..1200*20")
}

fn late() -> Scene {
    steady()
        .series(OldestAge, "2*30 30..900*30")
        .series(Visible, "0*30 300..9000*30")
        .series(EmptyReceives, "6*30 0*30")
}

fn slow() -> Scene {
    taken(late(), "600*30 300*30")
}

fn failing() -> Scene {
    steady().series(Received, "600*45 1800*15").series(Deleted, "600*45 0*15").series(InFlight, "20*45 900*15")
}

fn churning() -> Scene {
    steady().series(Received, "600*40 900*20").series(InFlight, "20*40 170*20")
}

fn doubled() -> Scene {
    taken(steady(), "600*40 1200*20").series(InFlight, "20*40 500*20")
}

fn quiet() -> Scene {
    taken(steady(), "3*60").series(Sent, "3*60").series(InFlight, "2*60")
}

fn fifo(scene: Scene) -> Scene {
    scene
        .queue(|queue| queue.fifo = true)
        .series(EmptyReceives, "6*60")
        .series(BusyGroups, "25*30 1*30")
        .series(InFlight, "25*30 1*30")
}

fn blocked() -> Scene {
    fifo(late()).series(OldestAge, "2*30 60..1800*30").series(Received, "600*30 2*30").series(Deleted, "600*30 0*30")
}

fn draining() -> Scene {
    taken(steady(), "6000*30 9000*30")
        .series(Sent, "6000*29 450000 6000*30")
        .series(Visible, "0*30 447000..360000*30")
        .series(OldestAge, "2*30 60..1800*30")
}

fn throttled(scene: Scene) -> Scene {
    scene.mapping(|_| ()).function(Invocations, "300*60").function(FunctionThrottles, "0*30 200*30")
}

fn capped(scene: Scene) -> Scene {
    scene.mapping(|mapping| mapping.max_concurrency = Some(10)).function(Concurrency, "10*60")
}

fn silent() -> Scene {
    taken(steady(), "600*40 0*20").series(Sent, "600*40 0*20").series(InFlight, "20*40 0*20")
}

fn noisy() -> Scene {
    late().series(NoisyGroups, "0*30 1*30").series(QuietAge, "2*60")
}

fn incidents() -> Vec<(Rule, Scene)> {
    let starved = Function { name: "worker".into(), reserved_concurrency: Some(0), timeout: None };
    vec![
        (Rule::TriggerOff, stopped().mapping(|mapping| mapping.state = Some("Disabled".into()))),
        (Rule::TriggerOff, throttled(failing()).with(|queue| queue.functions.push(starved))),
        (Rule::InflightCeiling, stopped().series(InFlight, "20*30 6000..118000*20 118000*10")),
        (Rule::ConsumersStopped, stopped()),
        (Rule::ConsumersStopped, stopped().mapping(|mapping| mapping.state = Some("Updating".into()))),
        (Rule::LambdaThrottled, throttled(slow())),
        (Rule::FifoBlocked, blocked()),
        (Rule::NotDeleting, failing()),
        (Rule::LeaseTooShort, doubled()),
        (
            Rule::LeaseTooShort,
            churning().series(Received, "600*40 1000*20").mapping(|_| ()).function(FunctionDuration, "29*60"),
        ),
        (Rule::RetryChurn, churning()),
        (
            Rule::RetryChurn,
            steady()
                .series(Deleted, "600*40 120*20")
                .series(InFlight, "20*40 500..9620*20")
                .series(OldestAge, "2*40 60..1200*20"),
        ),
        (Rule::ConsumersStopped, stopped().series(OldestAge, "2*10 60..900*15 2*2 60..780*12 2 60..1200*20")),
        (
            Rule::FallingBehind,
            taken(late(), "15*60")
                .series(Sent, &"0*9 600 0*5 ".repeat(4))
                .series(OldestAge, "900..3000*60")
                .series(Visible, "2000..1850*60"),
        ),
        (Rule::FifoFewGroups, taken(fifo(late()), "600*30 30*30")),
        (Rule::NoisyTenant, noisy()),
        (Rule::ConcurrencyCapped, capped(slow())),
        (Rule::ConsumersSlow, slow()),
        (Rule::ProducerSurge, late().series(Sent, "600*30 1500*30")),
        (Rule::FallingBehind, late().series(Sent, "600*30 900*30")),
        (Rule::ProducersSilent, silent()),
    ]
}

#[test]
fn each_cause_fires_on_its_signature() {
    for (rule, scene) in incidents() {
        let verdict = scene.verdict();
        assert_eq!(verdict.cause().map(|cause| cause.rule), Some(rule), "{:?}", (rules(&verdict), verdict.vitals));
        assert!(verdict.state.is_trouble() && !verdict.cause().unwrap().advice.is_empty(), "{rule}");
        assert!(!format!("{:?}", verdict.findings).contains("NaN"), "{:?}", verdict.findings);
    }
}

#[test]
fn no_cause_is_raised_or_resolved_without_data() {
    for (rule, scene) in incidents() {
        let blind = scene.clone().failing(Aspect::Metrics);
        let needs_only_counts = matches!(rule, Rule::TriggerOff | Rule::InflightCeiling | Rule::ConsumersStopped);
        assert!(
            (needs_only_counts || blind.diagnosis().is_none()) && blind.verdict().state >= State::Unknown,
            "{rule}"
        );
        let held = steady().failing(Aspect::Metrics).failing(Aspect::Settings).after(scene.verdict()).settled();
        assert_eq!(held.cause().map(|cause| cause.rule), Some(rule));
    }
}

#[test]
fn look_alikes_are_named_and_stay_calm() {
    let sawtooth = "60..900*15 ".repeat(4);
    let cron = taken(steady(), &"9000 0*14 ".repeat(4)).series(EmptyReceives, "0*60").series(InFlight, "0*60");
    let long_jobs = taken(steady(), "1*60").series(Sent, "1*60").series(InFlight, "12*60").series(OldestAge, "720*60");
    let batches = steady().mapping(|mapping| mapping.batch_window = 300).series(Deleted, &"0*4 3000 ".repeat(12));
    let look_alikes = vec![
        (None, steady()),
        (None, steady().series(Received, "600*59 200").series(Deleted, "600*59 10")),
        (None, throttled(steady())),
        (None, quiet()),
        (None, steady().series(NoisyGroups, "0*57 1 0*2")),
        (
            Some(Healthy::LongJobs),
            steady()
                .series(OldestAge, "600*60")
                .series(Sent, "600*52 1800*8")
                .series(Received, "600*52 1800*8")
                .series(InFlight, "6000*52 7200..15600*8"),
        ),
        (None, silent().earlier_days(Sent, &"0*8 36000*16 ".repeat(3))),
        (None, silent().series(Sent, "600*15 0*10 600*23 0*12")),
        (Some(Healthy::Draining), draining()),
        (Some(Healthy::Draining), capped(draining())),
        (Some(Healthy::Draining), fifo(draining()).series(InFlight, "1*60")),
        (Some(Healthy::Scheduled), cron.series(OldestAge, &sawtooth).series(Visible, &"600..9000*15 ".repeat(4))),
        (Some(Healthy::LongJobs), long_jobs),
        (
            None,
            taken(quiet(), "0*60")
                .series(Sent, "0*60")
                .series(Deleted, "3*40 0*20")
                .mapping(|it| it.state = Some("Disabled".into()))
                .series(Sent, "0*59 1"),
        ),
        (Some(Healthy::Batching), batches.series(InFlight, &"600..3000*5 ".repeat(12))),
        (Some(Healthy::Retrying), steady().series(Received, "630*60")),
        (None, steady().series(Deleted, "600*52 0*3 600*5")),
        (Some(Healthy::Spike), steady().series(OldestAge, "2*58 90000 2")),
        (Some(Healthy::YoungBacklog), steady().series(Visible, "50000*60").series(OldestAge, "40*60")),
        (
            Some(Healthy::Delayed),
            steady().series(Delayed, "900*60").with(|queue| queue.counts = Some(crate::model::Counts::new(0, 20, 900))),
        ),
        (Some(Healthy::OneGroup), fifo(steady()).series(BusyGroups, "1*60")),
    ];
    for (index, (healthy, scene)) in look_alikes.into_iter().enumerate() {
        let verdict = scene.verdict();
        assert_eq!(
            (verdict.state, verdict.healthy),
            (State::Ok, healthy),
            "look-alike {index}: {:?}",
            verdict.findings
        );
    }
}

#[test]
fn failures_over_the_threshold_never_become_routine() {
    assert_eq!(steady().series(Received, "900*60").diagnosis(), Some(Rule::RetryChurn));
}

#[test]
fn a_daily_job_is_a_schedule_until_it_misses_its_turn() {
    let waiting = |ages| {
        taken(stopped(), "0*60")
            .series(EmptyReceives, "0*60")
            .series(InFlight, "0*60")
            .series(Visible, "900000..935400*60")
            .series(OldestAge, ages)
    };
    let days = "3600..86400*24 ".repeat(6);
    assert_eq!(waiting("36000..39540*60").earlier_days(OldestAge, &days).verdict().healthy, Some(Healthy::Scheduled));
    assert_eq!(waiting("120000..123540*60").earlier_days(OldestAge, &days).diagnosis(), Some(Rule::ConsumersStopped));
}

#[test]
fn an_empty_silent_queue_is_idle_and_a_full_one_unknown() {
    let unpublished = || Scene::new(Kind::Queue).queue(|_| ());
    assert_eq!(unpublished().verdict().state, State::Idle);
    let verdict = unpublished().counts(5, 0).verdict();
    assert_eq!((verdict.state, verdict.vitals.age, rules(&verdict)), (State::Unknown, None, vec![Rule::NoData]));
}

#[test]
fn a_threshold_that_the_user_set_always_fires() {
    let severity = |scene: Scene| scene.verdict().finding(Rule::OldestAge).map(|finding| finding.severity);
    assert_eq!(severity(draining()), Some(Severity::Info));
    let strict =
        draining().tuned(|tuning| tuning.thresholds[Signal::OldestAge as usize].warning = Some(Level::At(120.0)));
    assert_eq!(severity(strict), Some(Severity::Warning));
}

#[test]
fn turning_a_rule_off_hides_only_that_rule() {
    let tuned =
        |severity| stopped().tuned(|tuning| _ = tuning.rules.insert(Rule::ConsumersStopped, severity)).verdict();
    let (off, remark) = (tuned(None), tuned(Some(Severity::Info)));
    assert_eq!((rules(&off), off.state), (vec![Rule::FallingBehind, Rule::Stalled, Rule::OldestAge], State::Critical));
    assert_eq!(
        (remark.finding(Rule::ConsumersStopped).unwrap().severity, remark.state),
        (Severity::Info, State::Critical)
    );
}

#[test]
fn noise_is_critical_only_when_quiet_tenants_suffer() {
    assert_eq!(noisy().series(OldestAge, "2*30 60..1800*30").verdict().state, State::Warning);
    assert_eq!(noisy().series(QuietAge, "2*30 30..900*30").verdict().state, State::Critical);
}

#[test]
fn an_alert_clears_before_it_resolves() {
    let recovered = || steady().after(stopped().verdict());
    assert!(recovered().verdict().alerts().all(Finding::is_clearing));
    assert_eq!((recovered().settled().state, recovered().settled().recovered_at), (State::Ok, Some(now() + 60)));
}

#[test]
fn an_age_that_hovers_at_its_threshold_does_not_flap() {
    let hovering = values(&"310 315 305 290 285 295 ".repeat(20));
    let mut verdict = Verdict::default();
    let mut changes = 0;
    for end in 60..hovering.len() {
        let ages: Vec<String> = hovering[end - 60..end].iter().map(|age| age.unwrap().to_string()).collect();
        let next = late().series(OldestAge, &ages.join(" ")).after(verdict.clone()).verdict();
        changes +=
            usize::from(verdict.state.is_trouble() && next.findings.iter().any(crate::model::Finding::is_clearing));
        verdict = next;
    }
    assert_eq!((changes, verdict.state), (0, State::Critical));
}

#[test]
fn repeats_that_never_show_in_the_age_are_remarked_on() {
    let repeating =
        || taken(steady(), "60*60").series(Sent, "60*60").series(Received, "64*60").series(InFlight, "4*60");
    let verdict = repeating().verdict();
    assert_eq!((cause(&verdict), verdict.state), (Some((Rule::PoisonLoop, Severity::Info)), State::Ok));
    assert_eq!(repeating().series(OldestAge, &"2*3 26 ".repeat(15)).diagnosis(), None);
}

#[test]
fn a_cold_start_gives_no_fall_that_the_backlog_could_not_hold() {
    assert_eq!(doubled().series(InFlight, "20*60").verdict().vitals.net, Some(0.0));
}

#[test]
fn a_backlog_drains_at_the_difference_of_the_rates() {
    let forecast = draining().counts(360_000, 0).verdict().forecast;
    assert_eq!((forecast.drained_at, forecast.wait, forecast.first_loss_at), (Some(now() + 7200), Some(2400), None));
}

#[test]
fn a_drain_that_the_counts_do_not_show_is_given_no_end() {
    let level = draining().live("360001 360000*15", "20*16").verdict();
    assert_eq!((level.vitals.trend, level.forecast.drained_at), (Trend::Steady, None));
}

#[test]
fn stopped_consumers_lose_data_when_the_oldest_expires() {
    let verdict = stopped().queue(|queue| queue.retention = 7200).verdict();
    assert_eq!(verdict.forecast.first_loss_at, Some(now() + (7200 - 1200 - 60)));
    let risk = verdict.finding(Rule::RetentionRisk).unwrap();
    assert_eq!((risk.severity, &risk.remedy), (Severity::Critical, &Some(Remedy::RaiseRetention)));
    assert_eq!(stopped().verdict().finding(Rule::RetentionRisk), None);
}

#[test]
fn slow_consumers_lose_data_later_than_the_age_suggests() {
    let loss = slow().queue(|queue| queue.retention = 3600).counts(8980, 20).verdict().forecast.first_loss_at;
    assert_eq!(loss, Some(now() + (3600 + (5 * 3600 - 9000) / (10 - 5))));
}

#[test]
fn an_age_pinned_at_retention_is_a_loss() {
    let expiring = stopped().queue(|queue| queue.retention = 600).series(OldestAge, "2*40 60..600*10 600*10");
    assert!(expiring.verdict().finding(Rule::LosingData).unwrap().evidence[0].starts_with("roughly 7.2k"));
}

#[test]
fn the_ceiling_is_forecast_only_if_leases_last_long_enough() {
    let filling = |lease| {
        let scene = failing().series(Received, "600*50 8000*10").series(InFlight, "20*50 8000..80000*10");
        scene.queue(|queue| queue.visibility_timeout = lease).verdict().forecast.ceiling_at
    };
    assert_eq!([filling(1800), filling(660)], [Some(now() + 300), None]);
}

#[test]
fn silence_names_the_failing_topic_upstream() {
    let topic = Scene::new(Kind::Topic).series(DeliveriesFailed, "_*40 600*20");
    let verdict = silent().upstream(Relation::Delivers, topic).verdict();
    assert!(verdict.cause().unwrap().summary.ends_with("topic other has failing deliveries"));
}

fn halted_for(samples: u32) -> Scene {
    steady().live(&format!("0*12 50..{}*{samples}", 50 * samples), &format!("20*12 0*{samples}"))
}

#[test]
fn a_halt_is_pending_and_then_an_alert_and_shows_no_deletes() {
    let (early, sure) = (halted_for(9).verdict(), halted_for(20).verdict());
    assert_eq!((early.state, early.pending[0].rule), (State::Ok, Rule::ConsumersStopped));
    assert_eq!((cause(&sure), sure.vitals.outgoing), (Some((Rule::ConsumersStopped, Severity::Warning)), Some(0.0)));
}

#[test]
fn a_queue_that_pauses_for_deploys_gets_its_usual_slack() {
    let deployed = |samples| halted_for(samples).earlier_days(OldestAge, &"2*20 100 2*3 ".repeat(7)).verdict().state;
    assert_eq!([deployed(22), deployed(40)], [State::Ok, State::Warning]);
}

#[test]
fn a_poller_that_naps_is_no_stall_although_no_reply_shows_it_at_work() {
    let napping = steady().live(&"100..600*10 ".repeat(5), "0*50").verdict();
    assert_eq!(napping.state, State::Ok, "{:?}", napping.findings);
}

#[test]
fn a_cold_start_sets_one_count_against_cloudwatchs_last_word() {
    assert_eq!(steady().counts(210_000, 0).diagnosis(), Some(Rule::ConsumersStopped));
    assert_eq!(steady().counts(60, 0).verdict().state, State::Ok);
}

#[test]
fn once_a_backlog_has_gone_what_comes_in_goes_out() {
    let vitals = stopped().live("3000..0*6 0*14", "200*6 20*14").verdict().vitals;
    assert_eq!([vitals.incoming, vitals.received, vitals.outgoing], [Some(10.0); 3]);
}

#[test]
fn counts_alone_show_work_a_stall_and_growth() {
    let counted = |waiting, in_flight| Scene::new(Kind::Queue).queue(|_| ()).live(waiting, in_flight).verdict();
    let [working, stalled, growing] =
        [counted("0*30", "4*30"), counted("0*10 15..400*24", "4*10 0*24"), counted("0*10 15..900*60", "4*70")];
    assert_eq!((working.state, working.is_from_counts), (State::Ok, true));
    assert_eq!((stalled.cause().unwrap().rule, stalled.is_from_counts), (Rule::ConsumersStopped, true));
    assert_eq!((growing.headline().unwrap().rule, growing.vitals.trend), (Rule::BacklogGrowing, Trend::Growing));
}

#[test]
fn a_backlog_threshold_is_off_unless_set_and_can_be_given_a_time() {
    let scene = || steady().live("0*10 500*7", "20*17");
    let with = |lasting| {
        let tuned = scene().tuned(|tuning| {
            let patch = &mut tuning.thresholds[Signal::Backlog as usize];
            (patch.warning, patch.lasting) = (Some(Level::At(400.0)), lasting);
        });
        let verdict = tuned.verdict();
        (verdict.finding(Rule::Backlog).is_some(), verdict.pending.iter().any(|it| it.rule == Rule::Backlog))
    };
    assert_eq!([with(None), with(Some(30)), with(Some(60))], [(true, false), (true, false), (false, true)]);
    assert_eq!(scene().verdict().finding(Rule::Backlog), None);
}

#[test]
fn a_morning_that_never_starts_is_a_silence_and_an_evening_is_not() {
    let unsent =
        || taken(silent(), "0*180").series(Sent, "0*180").series(EmptyReceives, "6*180").series(InFlight, "0*60");
    let days = |quiet_hours| format!("{}0*{quiet_hours}", "12000*10 0*14 ".repeat(13) + "12000*10 ");
    let after = |quiet_hours| unsent().earlier_days(Sent, &days(quiet_hours)).diagnosis();
    assert_eq!([after(4), after(14), after(17)], [None, None, Some(Rule::ProducersSilent)]);
}

#[test]
fn a_purge_is_remarked_on_and_a_drain_is_not() {
    let gone = || steady().series(Visible, "90000*52 0*8").series(OldestAge, "40*52 2*8");
    assert_eq!(cause(&gone().verdict()), Some((Rule::BacklogVanished, Severity::Info)));
    assert_eq!(taken(gone(), "600*51 90600 600*8").diagnosis(), None);
}

#[test]
fn duplicates_matter_only_when_they_are_new() {
    let dropping = |duplicates| taken(fifo(steady()), "600*40 60*20").series(Duplicates, duplicates).verdict();
    let is_found = |duplicates| dropping(duplicates).finding(Rule::SendsDeduplicated).is_some();
    assert_eq!([is_found("0*40 540*20"), is_found("540*60")], [true, false]);
}

#[test]
fn throttles_with_no_reservation_are_put_down_to_the_accounts_pool() {
    let unreserved = Function { name: "worker".into(), reserved_concurrency: None, timeout: None };
    let verdict = throttled(slow()).with(|queue| queue.functions.push(unreserved)).verdict();
    let finding = verdict.finding(Rule::LambdaThrottled).unwrap();
    assert!(finding.advice.contains("account's quota") && finding.remedy.is_none(), "{finding:?}");
}

#[test]
fn a_threshold_can_be_given_longer_than_the_minutes_that_are_read() {
    let is_found = |hours| {
        let scene = steady().series(Visible, "20000*180").earlier_days(Visible, hours).tuned(|tuning| {
            let patch = &mut tuning.thresholds[Signal::Backlog as usize];
            (patch.warning, patch.lasting) = (Some(Level::At(10_000.0)), Some(5 * 3600));
        });
        scene.verdict().finding(Rule::Backlog).is_some()
    };
    assert_eq!([is_found("0*20 20000*12"), is_found("0*20 20000*4")], [true, false]);
}

#[test]
fn a_failing_cloudwatch_makes_nothing_green() {
    let counted = || Scene::new(Kind::Queue).queue(|_| ()).live("0*30", "4*30");
    let failure = Failure::new(Operation::GetMetricData, Fault::Service, "500");
    let failing = |failure: Failure| {
        let mut unread = Read::default();
        unread.fail(now(), &failure);
        counted().with(|queue| queue.reads[Aspect::Metrics as usize] = unread).verdict().state
    };
    assert_eq!(
        [failing(failure.clone()), failing(Failure { is_unimplemented: true, ..failure })],
        [State::Unknown, State::Ok]
    );
}

#[test]
fn a_backlog_with_no_traffic_dates_from_its_oldest_message() {
    let parked = taken(quiet(), "0*60")
        .series(EmptyReceives, "0*60")
        .series(InFlight, "0*60")
        .series(Sent, "0*60")
        .series(Visible, "7*60")
        .series(OldestAge, "3660..7200*60");
    let since = parked.verdict().finding(Rule::Stalled).unwrap().since;
    assert!((7200..7500).contains(&(now() - since)), "{}", now() - since);
}

#[test]
fn a_pause_within_the_hour_is_routine_where_earlier_days_are_known_only_by_the_hour() {
    let bursts =
        taken(steady(), "0*60").series(Sent, "600*5 0*27 600*5 0*23").earlier_days(Sent, &"6000*24 ".repeat(3));
    assert!(bursts.verdict().finding(Rule::ProducersSilent).is_none());
}
