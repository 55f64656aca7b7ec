//! When the account's CloudWatch alarms fired.

use aws_sdk_cloudwatch::types::{AlarmHistoryItem, HistoryItemType};
use aws_smithy_types::DateTime;
use serde_json::Value;

use super::Aws;
use crate::model::{Failure, Firing, Operation, Time};

impl Aws {
    pub(super) async fn alarm_history(&self, from: Time, to: Time) -> Result<Vec<Firing>, Failure> {
        let send = |token| {
            self.cloudwatch()
                .describe_alarm_history()
                .history_item_type(HistoryItemType::StateUpdate)
                .start_date(DateTime::from_secs(from.epoch_seconds()))
                .end_date(DateTime::from_secs(to.epoch_seconds()))
                .max_records(100)
                .set_next_token(token)
                .send()
        };
        let pages = self.calls.pages(Operation::DescribeAlarmHistory, send, |page| page.next_token()).await?;
        Ok(pages.iter().flat_map(|page| page.alarm_history_items()).filter_map(firing).collect())
    }
}

fn firing(item: &AlarmHistoryItem) -> Option<Firing> {
    let data: Value = serde_json::from_str(item.history_data()?).ok()?;
    let firing = Firing { alarm: item.alarm_name()?.into(), at: item.timestamp()?.secs().into() };
    (data["newState"]["stateValue"] == "ALARM").then_some(firing)
}
