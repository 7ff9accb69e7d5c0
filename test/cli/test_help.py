"""Every command can print its help, which argparse formats only when it is asked for."""

import argparse

import pytest

from astar_planner.cli.main import build_parser, main


def command_names():
    actions = build_parser()._actions
    (commands,) = [action for action in actions if isinstance(action, argparse._SubParsersAction)]
    return list(commands.choices)


@pytest.mark.parametrize("command", ["", *command_names()])
def test_help_is_printed(command, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([*command.split(), "--help"])
    assert stopped.value.code == 0
    printed = capsys.readouterr().out
    assert printed.startswith(f"usage: astar-planner {command}".rstrip())
    # An unescaped "% s" or "% a" does not crash, but prints argparse's own dictionary.
    assert "option_strings" not in printed
