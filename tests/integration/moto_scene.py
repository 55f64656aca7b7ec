"""Fills moto with a pipeline, real messages and the metrics that AWS would have published for them."""

import io
import json
import time
import zipfile

import boto3

sqs, sns, events, kinesis, cloudwatch = (boto3.client(name) for name in ("sqs", "sns", "events", "kinesis", "cloudwatch"))
MINUTES = 22
NOW = int(time.time()) // 60 * 60


def queue(name, dlq=None, receives=1, **attributes):
    if dlq:
        attributes["RedrivePolicy"] = json.dumps({"deadLetterTargetArn": arn(dlq), "maxReceiveCount": str(receives)})
    return sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]


def arn(name):
    return f"arn:aws:sqs:us-east-1:123456789012:{name}"


def publish(namespace, dimensions, **curves):
    """A curve is a level, or a function of the minute. The last minute began two minutes ago."""
    for name, curve in curves.items():
        cloudwatch.put_metric_data(Namespace=namespace, MetricData=[
            {"MetricName": name, "Dimensions": [{"Name": key, "Value": value} for key, value in dimensions.items()],
             "Timestamp": NOW - 60 * (MINUTES + 1 - minute), "Value": curve(minute) if callable(curve) else curve}
            for minute in range(MINUTES)])


def traffic(name, received=600, deleted=600, sent=600, **curves):
    publish("AWS/SQS", {"QueueName": name}, NumberOfMessagesSent=sent, NumberOfMessagesReceived=received, NumberOfMessagesDeleted=deleted, **curves)


def send(url, count, **extra):
    for n in range(count):
        sqs.send_message(QueueUrl=url, MessageBody=f"message {n}", **extra)


def queues():
    queue("emails-dlq")
    emails = queue("emails", "emails-dlq", VisibilityTimeout="0")
    send(emails, 3)
    for _ in range(3):
        sqs.receive_message(QueueUrl=emails, MaxNumberOfMessages=10)
        time.sleep(0.05)
    send(emails, 2)
    traffic("emails", received=1000, deleted=700, ApproximateNumberOfMessagesVisible=2, ApproximateAgeOfOldestMessage=5)

    send(queue("orders"), 7)
    traffic("orders", 0, 0, lambda minute: int(minute % 3 == 0), ApproximateNumberOfMessagesVisible=lambda minute: minute // 3, ApproximateAgeOfOldestMessage=lambda minute: 60 * minute)

    search = queue("search", VisibilityTimeout="3600")
    send(search, 9)
    sqs.receive_message(QueueUrl=search, MaxNumberOfMessages=10)
    traffic("search", ApproximateAgeOfOldestMessage=5, ApproximateNumberOfMessagesNotVisible=9, ApproximateNumberOfNoisyGroups=2)

    send(queue("ledger.fifo", FifoQueue="true", ContentBasedDeduplication="true"), 5, MessageGroupId="one")
    traffic("ledger.fifo", 0.4, 0.4, 0.4, NumberOfEmptyReceives=6, ApproximateNumberOfGroupsWithInflightMessages=1,
            ApproximateNumberOfMessagesVisible=5, ApproximateAgeOfOldestMessage=lambda minute: 30 * minute)


def pipeline():
    for name in ("shipping", "topic-dlq", "rule-dlq"):
        queue(name)
    doomed = queue("deleted-dlq")
    queue("piped", "deleted-dlq", 5, KmsMasterKeyId="alias/shop")
    sqs.delete_queue(QueueUrl=doomed)

    topic = sns.create_topic(Name="placed")["TopicArn"]
    policy = json.dumps({"deadLetterTargetArn": arn("topic-dlq")})
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn("orders"), Attributes={"RedrivePolicy": policy})
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn("emails"))
    sns.subscribe(TopicArn=topic, Protocol="email", Endpoint="private@example.com")
    publish("AWS/SNS", {"TopicName": "placed"}, NumberOfMessagesPublished=100, NumberOfNotificationsDelivered=200, NumberOfNotificationsFailed=100)

    events.create_event_bus(Name="shop")
    events.put_rule(Name="paid", EventBusName="shop", EventPattern='{"source": ["shop"]}')
    events.put_targets(Rule="paid", EventBusName="shop", Targets=[{"Id": "1", "Arn": arn("shipping"), "DeadLetterConfig": {"Arn": arn("rule-dlq")}}])
    publish("AWS/Events", {"EventBusName": "shop", "RuleName": "paid"}, TriggeredRules=10, FailedInvocations=10, InvocationsSentToDlq=10)

    role = boto3.client("iam").create_role(RoleName="worker", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    boto3.client("pipes").create_pipe(Name="relay", Source=arn("piped"), Target=arn("shipping"), RoleArn=role)
    publish("AWS/EventBridge/Pipes", {"PipeName": "relay"}, EventCount=50, ExecutionFailed=5)

    kinesis.create_stream(StreamName="clicks", ShardCount=2)
    stream = kinesis.describe_stream_summary(StreamName="clicks")["StreamDescriptionSummary"]["StreamARN"]
    kinesis.register_stream_consumer(StreamARN=stream, ConsumerName="warehouse")
    publish("AWS/Kinesis", {"StreamName": "clicks"}, IncomingRecords=6000, **{"GetRecords.IteratorAgeMilliseconds": lambda minute: 60_000 * minute})
    publish("AWS/Kinesis", {"StreamName": "clicks", "ConsumerName": "warehouse"}, **{"SubscribeToShardEvent.MillisBehindLatest": 4000})
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("worker.py", "")
    functions = boto3.client("lambda")
    functions.create_function(FunctionName="worker", Runtime="python3.12", Role=role, Handler="worker.run", Code={"ZipFile": code.getvalue()})
    functions.create_event_source_mapping(EventSourceArn=stream, FunctionName="worker", StartingPosition="LATEST")


def published_only():
    publish("AWS/Scheduler", {"ScheduleGroup": "reminders"}, InvocationAttemptCount=5, InvocationDroppedCount=1)
    publish("AWS/Kafka", {"Cluster Name": "shop", "Consumer Group": "risk", "Topic": "tx"}, SumOffsetLag=lambda minute: 5000 * minute)
    publish("AWS/Usage", {"Service": "KMS", "Type": "API", "Class": "None", "Resource": "CryptographicOperationsSymmetric"}, CallCount=5_400_000)
    cloudwatch.put_metric_alarm(AlarmName="emails-dead", Namespace="AWS/SQS", MetricName="NumberOfMessagesSent", Statistic="Sum", Period=60,
                                Dimensions=[{"Name": "QueueName", "Value": "emails-dlq"}], EvaluationPeriods=1, Threshold=0, ComparisonOperator="GreaterThanThreshold")


queues()
pipeline()
published_only()
