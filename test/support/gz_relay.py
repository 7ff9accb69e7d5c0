"""Does the job of ros_gz_bridge, for the topics in its config."""

from geometry_msgs.msg import TransformStamped
from rosidl_runtime_py.utilities import get_message

from support.gazebo import frames
from support.sdf import BRIDGE


def _copy(source, target, names):
    for name in names:
        setattr(target, name, float(source.get(name, 0)))


def _time(source, target):
    target.sec, target.nanosec = int(source.get("sec", 0)), source.get("nsec", 0)


def _placing(source, pose, target, position, orientation):
    _time(source["header"]["stamp"], target.header.stamp)
    names = frames(source)
    target.header.frame_id, target.child_frame_id = names["frame_id"], names["child_frame_id"]
    _copy(pose.get("position", {}), position, "xyz")
    _copy(pose["orientation"], orientation, "xyzw")


def _clock(source, target):
    _time(source.get("sim", {}), target.clock)


def _odometry(source, target):
    _placing(
        source, source["pose"], target, target.pose.pose.position, target.pose.pose.orientation
    )
    for part in ("linear", "angular"):
        _copy(source["twist"].get(part, {}), getattr(target.twist.twist, part), "xyz")


def _transforms(source, target):
    for pose in source["pose"]:
        each = TransformStamped()
        _placing(pose, pose, each, each.transform.translation, each.transform.rotation)
        target.transforms.append(each)


def _scan(source, target):
    _time(source["header"]["stamp"], target.header.stamp)
    target.header.frame_id = source["frame"]
    target.angle_min, target.angle_max = source["angleMin"], source["angleMax"]
    target.angle_increment = source["angleStep"]
    target.range_min, target.range_max = float(source["rangeMin"]), float(source["rangeMax"])
    target.ranges = [float(each) for each in source["ranges"]]


_FILLERS = {"Clock": _clock, "Odometry": _odometry, "Pose_V": _transforms, "LaserScan": _scan}


def relay(gazebo, node):
    """The ROS side is in the node's namespace. Commands flow while the node is spun."""
    for topic, entry in BRIDGE.items():
        kind = get_message(entry["ros_type_name"])
        if entry["direction"] == "GZ_TO_ROS":
            fill = _FILLERS[entry["gz_type_name"].removeprefix("gz.msgs.")]
            _to_ros(gazebo, topic, node.create_publisher(kind, topic[1:], 10), fill)
        else:
            _to_gazebo(gazebo.advertise(topic), node, kind, topic)


def _to_ros(gazebo, topic, publisher, fill):
    def forward(source):
        target = publisher.msg_type()
        fill(source, target)
        publisher.publish(target)

    gazebo.subscribe(topic, forward)


def _to_gazebo(publisher, node, kind, topic):
    node.create_subscription(
        kind, topic[1:], lambda twist: publisher.publish(twist.linear.x, twist.angular.z), 10
    )
