"""What the pages of ``dq check`` and ``dq score`` know of the file and of the command line."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from dq_core.files import Source
    from dq_core.reports import Origin

_NOT_REPEATED = ("file", "page", "as_json", "output", "flagged_only", "model_version", "mlflow_uri")


def origin(source: "Source", model_version: int | None) -> "Origin":
    """The file's lines, and the ``dq score`` that reads and scores it as the running command did."""
    from dq_core.reports import Origin

    context = click.get_current_context()
    version = ["--model-version", str(model_version)] * bool(model_version)
    words = ["dq", "score", context.params["file"], *_given(context), *version]
    return Origin(
        source.line_of,
        "This writes them to a file, each with the column to blame in dq_column:",
        shlex.join([*words, "--flagged-only", "--output", "flagged.csv"]),
    )


def _given(context: click.Context) -> Iterator[str]:
    command = context.find_root().command
    assert isinstance(command, click.Group)
    for option in command.commands["score"].params:
        name = str(option.name)
        if (
            name in _NOT_REPEATED
            or context.get_parameter_source(name) != click.core.ParameterSource.COMMANDLINE
        ):
            continue
        value = "URL" if name == "database" else context.params[name]  # it may hold a password
        for each in value if isinstance(value, list | tuple) else [value]:
            yield from (option.opts[0], str(each))
