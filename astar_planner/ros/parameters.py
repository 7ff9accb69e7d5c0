"""Offers groups of settings as a node's parameters."""

from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from astar_planner.errors import InputError
from astar_planner.navigation.names import require_parameters
from astar_planner.settings import SettingGroup, as_parameter, spec_of

Values = dict[str, Any]


class Parameters:
    """Raises InputError for a bad value or name at start-up: the default might not be safe."""

    def __init__(self, node: Node, groups: Sequence[type[SettingGroup]]) -> None:
        self._node = node
        self._groups = groups
        items = [item for group in groups for item in fields(group)]
        descriptors = {item.name: _descriptor(item) for item in items}
        given = {name: each.value for name, each in node._parameter_overrides.items()}
        require_parameters((name for name in given if name not in descriptors), *groups)
        usual = {item.name: as_parameter(item, item.default) for item in items}
        self.values: Values = {name: given.get(name, usual[name]) for name in descriptors}
        self._parse(self.values)
        for name, descriptor in descriptors.items():
            node.declare_parameter(name, usual[name], descriptor)

    def on_change(
        self, check: Callable[[Values], None], apply: Callable[[Values, set[str]], None]
    ) -> None:
        """`check` may refuse the values as they would be, by raising InputError.

        `apply` also gets the names that were set, even to what they were.
        """

        def validate(changes: list[Parameter]) -> SetParametersResult:
            try:
                values = self._with(changes)
                self._parse(values)
                check(values)
            except InputError as error:
                return SetParametersResult(successful=False, reason=str(error))
            return SetParametersResult(successful=True)

        def commit(changes: list[Parameter]) -> None:
            self.values = self._with(changes)
            apply(self.values, {change.name for change in changes})

        self._node.add_on_set_parameters_callback(validate)
        self._node.add_post_set_parameters_callback(commit)

    def _with(self, changes: list[Parameter]) -> Values:
        ours = {change.name: change.value for change in changes if change.name in self.values}
        for name, value in ours.items():
            if value is None:
                raise InputError(f"{name} cannot be deleted")
        return self.values | ours

    def _parse(self, values: Values) -> None:
        for group in self._groups:
            group.picked_from(values)


def _descriptor(item: Field[Any]) -> ParameterDescriptor:
    """The type is dynamic, so that YAML's `1` does for a distance and `auto` for a number."""
    spec = spec_of(item)
    descriptor = ParameterDescriptor(
        description=spec.description, additional_constraints=spec.allowed, dynamic_typing=True
    )
    if spec.limits and spec.kind is int:
        low, high = map(int, spec.limits)
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    elif spec.limits:
        start, end = map(float, spec.limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=start, to_value=end)]
    return descriptor
