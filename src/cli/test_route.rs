//! `config test-route`.

use std::{
    io::{IsTerminal, Write, stdin},
    process::ExitCode,
};

use anyhow::{Result, ensure};

use super::{complain, print};
use crate::{
    app::{delivery::Poster, with_runtime},
    collect::Clock,
    config::route::{Address, Route, Service},
    model::{Change, Severity, Text},
    report::page::Page,
};

/// `chosen` is a route's number or its service.
pub fn run(routes: &[Route], chosen: Option<&str>) -> Result<ExitCode> {
    ensure!(!routes.is_empty(), "the configuration has no [[route]]");
    let is_chosen = |(number, route): &(usize, &Route)| {
        chosen.is_none_or(|chosen| {
            chosen == number.to_string() || chosen.eq_ignore_ascii_case(&route.address.service.to_string())
        })
    };
    let tested: Vec<_> = (1..).zip(routes).filter(is_chosen).collect();
    ensure!(!tested.is_empty(), "no route has that number or service; `queuewatch config show` lists them");
    let mut code = ExitCode::SUCCESS;
    for (number, route) in tested {
        let outcome = with_runtime(async { Ok(test(number, &route.address).await) })?;
        if outcome.is_err() {
            code = ExitCode::FAILURE;
        }
        let (Ok(line) | Err(line)) = outcome;
        print(|out| writeln!(out, "{}", Text::from(line)))?;
    }
    Ok(code)
}

async fn test(number: usize, address: &Address) -> Result<String, String> {
    let (poster, now) = (Poster::new(number, address)?, Clock::system().now());
    for change in
        [Change::Raised].into_iter().chain((address.service == Service::PagerDuty).then_some(Change::Resolved))
    {
        // PagerDuty answers before it has acted, and a page that is resolved at once may ring no phone.
        if change == Change::Resolved && stdin().is_terminal() {
            complain("PagerDuty has accepted the test; press enter once it has rung, to resolve it");
            let _ = stdin().lines().next();
        }
        let page = Page {
            key: format!("test-{}", now.epoch_seconds()),
            change,
            at: now,
            since: now,
            // Urgency can follow severity.
            severity: if poster.is_pager() { Severity::Critical } else { Severity::Info },
            summary: "TEST: queuewatch can reach this route, and nothing is wrong".into(),
            source: "queuewatch config test-route".into(),
            story: None,
        };
        poster
            .post(&poster.body(&page))
            .await
            .map_err(|failure| format!("{} failed: {}", poster.name, failure.words()))?;
    }
    Ok(format!("{}: the test was accepted", poster.name))
}
