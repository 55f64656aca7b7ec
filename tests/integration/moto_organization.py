"""Adds the accounts that are named to an organisation, each with one queue."""

import sys

import boto3

organizations = boto3.client("organizations")
try:
    organizations.describe_organization()
except organizations.exceptions.AWSOrganizationsNotInUseException:
    organizations.create_organization(FeatureSet="ALL")

for name in sys.argv[1:]:
    created = organizations.create_account(AccountName=name, Email=f"{name}@example.com")
    role = f"arn:aws:iam::{created['CreateAccountStatus']['AccountId']}:role/Watcher"
    keys = boto3.client("sts").assume_role(RoleArn=role, RoleSessionName="setup")["Credentials"]
    session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
    session.client("sqs").create_queue(QueueName="orders")
