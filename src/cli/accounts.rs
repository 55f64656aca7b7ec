//! A target with a role: which accounts it covers, now and as they join and leave.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};

use crate::{
    aws::{Aws, Member, Network, Profile, SignIn},
    collect::{Selection, Watch},
    config::Accounts,
    model::{TargetLabel, Text},
    rules::Pattern,
    services::permissions,
};

const LISTED_EVERY: Duration = Duration::from_mins(1);
const ID_DIGITS: usize = 12;

pub struct AccountWatcher {
    /// The profile that lists the accounts, and assumes the role in each.
    pub source: Profile,
    pub lister: Arc<Aws>,
    pub accounts: Accounts,
    /// What is watched in each account, Region by Region.
    pub plans: Vec<(TargetLabel, Selection)>,
    pub network: Arc<Network>,
    pub reads_function_timeouts: bool,
    pub known: BTreeMap<Text, Arc<SignIn>>,
}

fn is_id(pattern: &Pattern) -> bool {
    pattern.as_str().len() == ID_DIGITS && pattern.as_str().bytes().all(|byte| byte.is_ascii_digit())
}

impl AccountWatcher {
    /// The watches of the accounts that are new since it was last asked.
    pub async fn refresh(&mut self) -> Result<Vec<Watch>> {
        let patterns = &self.accounts.patterns;
        let mut members = match self.lister.accounts().await {
            Ok(members) => members,
            // Ids need the list only for their names.
            Err(_) if self.known.is_empty() && patterns.iter().all(is_id) => Vec::new(),
            Err(failure) => {
                bail!("the accounts cannot be listed: {}. {}", failure.message, permissions::advice(&failure))
            }
        };
        for id in patterns.iter().filter(|pattern| is_id(pattern)).map(Pattern::as_str) {
            if members.iter().all(|member| *member.id != *id) {
                members.push(Member { id: id.into(), name: None, is_active: true });
            }
        }
        members.retain(|member| {
            let mut names = member.name.iter().chain([&member.id]);
            member.is_active && names.any(|name| patterns.iter().any(|pattern| pattern.matches(name)))
        });
        ensure!(!members.is_empty() || !self.known.is_empty(), "no account fits the target's `accounts`");
        for (id, sign_in) in &self.known {
            sign_in.set_has_left(members.iter().all(|member| member.id != *id));
        }
        members.retain(|member| !self.known.contains_key(&member.id));
        Ok(members.iter().flat_map(|member| self.watches(member)).collect())
    }

    fn watches(&mut self, member: &Member) -> Vec<Watch> {
        let mut profile = self.source.in_account(&member.id, &self.accounts.role);
        self.known.insert(member.id.clone(), Arc::clone(&profile.sign_in));
        let watch = |(label, selection): &(TargetLabel, Selection)| {
            let mut selection = selection.clone();
            selection.named.retain(|id| id.scope.account == member.id);
            Watch {
                backend: profile.backend(&label.region, self.reads_function_timeouts, &self.network),
                label: TargetLabel {
                    account_name: Some(member.name.clone().unwrap_or(member.id.clone())),
                    ..label.clone()
                },
                selection,
            }
        };
        self.plans.iter().map(watch).collect()
    }

    /// Hands over each account that joins, for ever. A list that fails changes nothing.
    pub async fn follow(mut self, add: impl Fn(Watch)) {
        loop {
            tokio::time::sleep(LISTED_EVERY).await;
            match self.refresh().await {
                Ok(watches) => watches.into_iter().for_each(&add),
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}
