"""The CloudFormation template: a private network, the instances, and their deadline."""

from importlib.resources import files
from typing import Any

from rpslab.measure.targets.aws.order import Order

Json = dict[str, Any]

NETWORK = "10.77.0.0/24"


def roles(order: Order) -> dict[str, str]:
    """Each instance's name in the template, and its type."""
    servers = {f"Server{n}": kind for n, kind in enumerate(order.servers, 1)}
    return servers | {f"Client{n}": order.client_type for n in range(1, order.clients + 1)}


def image(role: str, architecture: str, kernel: str) -> str:
    """The public SSM parameter that names a role's image."""
    if role.startswith("Server"):
        return f"/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-{kernel}-{architecture}"
    # Debian packages wrk; Amazon Linux does not.
    return f"/aws/service/debian/release/12/latest/{architecture.replace('x86_64', 'amd64')}"


def template(order: Order) -> Json:
    parameters: Json = {
        "Zone": {"Type": "AWS::EC2::AvailabilityZone::Name"},
        "SshFrom": {
            "Type": "String",
            "Description": "The only addresses that may connect, as a CIDR block",
            "AllowedPattern": r"(\d{1,3}\.){3}\d{1,3}/(1[6-9]|2\d|3[0-2])",
        },
        "PublicKey": {"Type": "String", "Description": "An OpenSSH public key"},
        "Deadline": {
            "Type": "String",
            "Description": "When the instances are terminated, in UTC: 2030-01-31T18:00:00",
            "AllowedPattern": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d",
        },
    }
    resources = _network() | {"DeadlineRole": _deadline_role(list(roles(order)))}
    for role, kind in roles(order).items():
        parameters[f"{role}Type"] = {"Type": "String", "Default": kind}
        parameters[f"{role}Image"] = {"Type": "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>"}
        resources[role] = _instance(role)
        resources[f"{role}Deadline"] = _deadline(role)
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "rpslab: HTTP servers and load generators that end at a deadline",
        "Parameters": parameters,
        "Resources": resources,
        "Outputs": {role: {"Value": _ref(role)} for role in roles(order)},
    }


def _ref(name: str) -> Json:
    return {"Ref": name}


def _resource(kind: str, after: list[str] | None = None, **properties: Any) -> Json:
    order = {"DependsOn": after} if after else {}
    return {"Type": f"AWS::{kind}", **order, "Properties": properties}


def _network() -> Json:
    vpc, group = _ref("Vpc"), {"Fn::GetAtt": ["Firewall", "GroupId"]}
    return {
        "Vpc": _resource("EC2::VPC", CidrBlock=NETWORK, EnableDnsHostnames=True),
        "Subnet": _resource(
            "EC2::Subnet",
            VpcId=vpc,
            CidrBlock=NETWORK,
            AvailabilityZone=_ref("Zone"),
            MapPublicIpOnLaunch=True,
        ),
        "Gateway": _resource("EC2::InternetGateway"),
        "Attachment": _resource(
            "EC2::VPCGatewayAttachment", VpcId=vpc, InternetGatewayId=_ref("Gateway")
        ),
        "Routes": _resource("EC2::RouteTable", VpcId=vpc),
        "WayOut": _resource(
            "EC2::Route",
            after=["Attachment"],
            RouteTableId=_ref("Routes"),
            DestinationCidrBlock="0.0.0.0/0",
            GatewayId=_ref("Gateway"),
        ),
        "SubnetRoutes": _resource(
            "EC2::SubnetRouteTableAssociation", SubnetId=_ref("Subnet"), RouteTableId=_ref("Routes")
        ),
        "Firewall": _resource(
            "EC2::SecurityGroup",
            VpcId=vpc,
            GroupDescription="SSH from one user, and anything between the instances",
            SecurityGroupIngress=[
                {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": _ref("SshFrom")}
            ],
        ),
        # Apart from the group, because a group cannot name itself.
        "BetweenInstances": _resource(
            "EC2::SecurityGroupIngress", GroupId=group, SourceSecurityGroupId=group, IpProtocol="-1"
        ),
        "Cluster": _resource("EC2::PlacementGroup", Strategy="cluster"),
        "Key": _resource(
            "EC2::KeyPair", KeyName=_ref("AWS::StackName"), PublicKeyMaterial=_ref("PublicKey")
        ),
    }


def _instance(role: str) -> Json:
    user_data = files(__package__).joinpath("user-data.sh").read_text()
    # A server has room for a kernel's source and the rival servers' toolchains.
    disk = {"VolumeType": "gp3", "VolumeSize": 30 if role.startswith("Server") else 8}
    return _resource(
        "EC2::Instance",
        after=["WayOut", "SubnetRoutes"],
        InstanceType=_ref(f"{role}Type"),
        ImageId=_ref(f"{role}Image"),
        SubnetId=_ref("Subnet"),
        SecurityGroupIds=[{"Fn::GetAtt": ["Firewall", "GroupId"]}],
        PlacementGroupName=_ref("Cluster"),
        KeyName=_ref("Key"),
        MetadataOptions={"HttpTokens": "required"},
        InstanceInitiatedShutdownBehavior="terminate",
        BlockDeviceMappings=[
            {"DeviceName": "/dev/xvda", "Ebs": disk | {"DeleteOnTermination": True}}
        ],
        UserData={"Fn::Base64": {"Fn::Sub": user_data}},
        Tags=[{"Key": "Name", "Value": {"Fn::Sub": "${AWS::StackName}-" + role}}],
    )


def _deadline_role(instances: list[str]) -> Json:
    """Lets EventBridge Scheduler terminate these instances, and do nothing else."""
    arn = "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/"
    trust = {
        "Effect": "Allow",
        "Principal": {"Service": "scheduler.amazonaws.com"},
        "Action": "sts:AssumeRole",
        "Condition": {"StringEquals": {"aws:SourceAccount": _ref("AWS::AccountId")}},
    }
    terminate = {
        "Effect": "Allow",
        "Action": "ec2:TerminateInstances",
        "Resource": [{"Fn::Sub": f"{arn}${{{name}}}"} for name in instances],
    }
    return _resource(
        "IAM::Role",
        AssumeRolePolicyDocument={"Version": "2012-10-17", "Statement": [trust]},
        Policies=[
            {
                "PolicyName": "terminate",
                "PolicyDocument": {"Version": "2012-10-17", "Statement": [terminate]},
            }
        ],
    )


def _deadline(role: str) -> Json:
    """The guard for a hung kernel. One each, since a call that names a lost instance fails."""
    return _resource(
        "Scheduler::Schedule",
        ScheduleExpression={"Fn::Sub": "at(${Deadline})"},
        ScheduleExpressionTimezone="UTC",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={
            "Arn": {"Fn::Sub": "arn:${AWS::Partition}:scheduler:::aws-sdk:ec2:terminateInstances"},
            "RoleArn": {"Fn::GetAtt": ["DeadlineRole", "Arn"]},
            "Input": {"Fn::Sub": '{"InstanceIds": ["${' + role + '}"]}'},
        },
    )
