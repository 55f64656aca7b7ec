//! Tries every operation once, on the first resource that suits it and on each that was named.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use strum::IntoEnumIterator;

use super::{Meter, Watch, orders::Order};
use crate::model::{
    Aspect, Failure, Fault, Focus, Found, Kind, Operation, Origin, Resource, ResourceId, Scope, Survey, Text, Time,
};
use crate::services;

pub struct Checkup {
    pub account: Option<Text>,
    /// Those given by URL or ARN that do not exist.
    pub missing: Vec<ResourceId>,
    /// An operation that had nothing to be tried on is absent.
    pub outcomes: BTreeMap<Operation, Result<(), Failure>>,
}

/// A function or a worker is read only where something names one.
fn aspects(kind: Kind) -> impl Iterator<Item = Aspect> {
    services::service(kind)
        .reads
        .iter()
        .map(|&(aspect, _)| aspect)
        .filter(|&aspect| !matches!(aspect, Aspect::Functions | Aspect::Workers))
}

fn surveys(kinds: &[Kind]) -> impl Iterator<Item = Survey> {
    let of_streams = [Survey::Readers, Survey::StreamQueues].into_iter().filter(|_| kinds.contains(&Kind::Stream));
    let lists = kinds.iter().filter(|kind| kind.is_listed()).map(|&kind| Survey::List(kind));
    [Survey::Identity, Survey::Mappings, Survey::Alarms, Survey::Tags, Survey::ScalingPolicies]
        .into_iter()
        .chain(lists)
        .chain(of_streams)
}

pub async fn run(watch: &Watch, meter: &Meter, now: Time) -> Checkup {
    let (backend, unknown) = (&watch.backend, Text::default());
    let (by_name, blank) =
        (watch.selection.filter.by_name(), |id: &ResourceId| Resource::new(id.clone(), 0, Origin::Listed));
    let (mut account, mut failures, mut ids, mut consumed) = (None, Vec::new(), watch.selection.named.clone(), None);
    for found in join_all(surveys(&watch.label.kinds).map(|survey| backend.survey(survey, &unknown))).await {
        match found {
            Ok(Found::Account(own)) => account = Some(own),
            Ok(Found::Resources(listings)) => {
                ids.extend(listings.into_iter().map(|listing| listing.id).find(|id| by_name.admits(&blank(id))));
            }
            Ok(Found::Mappings(mappings)) => {
                consumed = mappings.into_iter().find_map(|mapping| Some((mapping.source.clone()?, mapping)));
            }
            Ok(Found::Alarms(_) | Found::Readers(_) | Found::Tags(_) | Found::Scalings(_) | Found::Trail(_)) => {}
            Ok(Found::Failed(failure) | Found::Partly(_, failure)) | Err(failure) => failures.push(failure),
        }
    }

    let firsts = Kind::iter().filter_map(|kind| ids.iter().find(|id| id.kind == kind));
    let tried: BTreeSet<_> = firsts.chain(&watch.selection.named).collect();
    let mut reads: Vec<_> =
        tried.into_iter().flat_map(|id| aspects(id.kind).map(|aspect| (blank(id), aspect))).collect();
    reads.extend(
        consumed.map(|(source, mapping)| (Resource { mappings: vec![mapping], ..blank(&source) }, Aspect::Functions)),
    );
    // A metric need not exist to be asked for.
    let nobody =
        blank(&Scope { account: unknown.clone(), region: watch.label.region.clone() }.id(Kind::Queue, "queuewatch"));
    let metric = async {
        let order = Order::new(&nobody, Aspect::Activity, &Focus::default(), false, now)?;
        backend
            .metrics(order.window, &order.queries)
            .await
            .and_then(|results| results.into_iter().collect::<Result<Vec<_>, _>>())
            .err()
    };
    let replies = join_all(reads.iter().map(|(resource, aspect)| backend.read(resource, *aspect)));
    let trail = async {
        if watch.selection.policies.skips_trail { Ok(Vec::new()) } else { backend.writes(now - 1, now).await }
    };
    let (replies, metric, trail, firings) = tokio::join!(replies, metric, trail, backend.firings(now - 1, now));
    let is_gone = |id: &&ResourceId| {
        // Its first read is of the resource itself.
        let first = reads.iter().zip(&replies).find(|((resource, _), _)| resource.id == **id);
        first.is_some_and(|(_, reply)| reply.as_ref().is_err_and(|failure| failure.cause == Fault::Gone))
    };
    let missing = watch.selection.named.iter().filter(is_gone).cloned().collect();
    failures.extend(
        replies
            .into_iter()
            .filter_map(Result::err)
            .chain(metric)
            .chain(trail.err())
            .chain(firings.err())
            .filter(|failure| failure.cause != Fault::Gone),
    );

    let answered = meter.take_answered().into_iter().map(|operation| (operation, Ok(())));
    Checkup {
        account,
        missing,
        outcomes: answered.chain(failures.into_iter().map(|failure| (failure.operation, Err(failure)))).collect(),
    }
}
