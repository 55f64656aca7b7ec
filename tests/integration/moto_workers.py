"""Fills moto with queues whose workers are an ECS service, an Auto Scaling group and a function that logs errors."""

import io
import time
import zipfile

import boto3

sqs, ecs, scaling, logs = (boto3.client(name) for name in ("sqs", "ecs", "application-autoscaling", "logs"))


def waiting(name, **extra):
    sqs.send_message(QueueUrl=sqs.create_queue(QueueName=name, **extra)["QueueUrl"], MessageBody="waiting")


def service():
    waiting("orders")
    ecs.create_cluster(clusterName="prod")
    ecs.register_task_definition(family="orders", containerDefinitions=[{"name": "main", "image": "orders", "memory": 256}])
    ecs.create_service(cluster="prod", serviceName="orders-worker", taskDefinition="orders", desiredCount=4)
    target = {"ServiceNamespace": "ecs", "ResourceId": "service/prod/orders-worker", "ScalableDimension": "ecs:service:DesiredCount"}
    scaling.register_scalable_target(MinCapacity=1, MaxCapacity=20, **target)
    metric = {"Namespace": "AWS/SQS", "MetricName": "ApproximateNumberOfMessagesVisible", "Statistic": "Average",
              "Dimensions": [{"Name": "QueueName", "Value": "orders"}]}
    scaling.put_scaling_policy(PolicyName="backlog", PolicyType="TargetTrackingScaling", **target,
                               TargetTrackingScalingPolicyConfiguration={"TargetValue": 100, "CustomizedMetricSpecification": metric})


def group():
    waiting("renders", tags={"worker": "asg:renderers"})
    groups = boto3.client("autoscaling")
    image = boto3.client("ec2").describe_images()["Images"][0]["ImageId"]
    groups.create_launch_configuration(LaunchConfigurationName="renderer", ImageId=image, InstanceType="m5.large")
    groups.create_auto_scaling_group(AutoScalingGroupName="renderers", LaunchConfigurationName="renderer",
                                     MinSize=1, MaxSize=2, DesiredCapacity=2, AvailabilityZones=["us-east-1a"])


def function():
    waiting("emails")
    role = boto3.client("iam").create_role(RoleName="mailer", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("mailer.py", "")
    functions = boto3.client("lambda")
    functions.create_function(FunctionName="mailer", Runtime="python3.12", Role=role, Handler="mailer.run", Code={"ZipFile": code.getvalue()})
    functions.create_event_source_mapping(EventSourceArn="arn:aws:sqs:us-east-1:123456789012:emails", FunctionName="mailer")
    stream = {"logGroupName": "/aws/lambda/mailer", "logStreamName": "one"}
    if not logs.describe_log_groups(logGroupNamePrefix=stream["logGroupName"])["logGroups"]:
        logs.create_log_group(logGroupName=stream["logGroupName"])
    logs.create_log_stream(**stream)
    now = int(time.time()) * 1000
    logs.put_log_events(**stream, logEvents=[{"timestamp": now - 9000 + n, "message": f"ERROR no template {n + 40}"} for n in range(3)])


service()
group()
function()
