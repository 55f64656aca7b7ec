"""Sends three messages a second to the queue `jobs`, or works on them, until it is killed."""

import sys
import time

import boto3

sqs = boto3.client("sqs")
url: str = sqs.get_queue_url(QueueName="jobs")["QueueUrl"]


def produce() -> None:
    sqs.send_message(QueueUrl=url, MessageBody="job")
    time.sleep(0.3)


def consume() -> None:
    messages = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, VisibilityTimeout=5).get("Messages", [])
    time.sleep(0.6)
    for message in messages:
        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])


while True:
    {"produce": produce, "consume": consume}[sys.argv[1]]()
