//! The accounts of an organisation.

use aws_sdk_organizations::types::{Account, AccountState};

use super::Aws;
use crate::model::{Failure, Operation, Text};

pub struct Member {
    pub id: Text,
    pub name: Option<Text>,
    /// Whether it is neither suspended nor closed.
    pub is_active: bool,
}

impl Aws {
    pub async fn accounts(&self) -> Result<Vec<Member>, Failure> {
        let send = |token| self.organizations().list_accounts().set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListAccounts, send, |page| page.next_token()).await?;
        Ok(pages.iter().flat_map(|page| page.accounts()).filter_map(member).collect())
    }
}

fn member(account: &Account) -> Option<Member> {
    Some(Member {
        id: account.id()?.into(),
        name: account.name().map(Text::from),
        // One that is pending closure still runs its queues.
        is_active: !matches!(
            account.state(),
            Some(AccountState::Suspended | AccountState::Closed | AccountState::PendingActivation)
        ),
    })
}
