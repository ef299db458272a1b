"""The `needle-adapters` command. Each subcommand imports what it needs, so that `--help` is instant."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from needle_core.errors import NeedleError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.run(options) or 0)
    except (NeedleError, OSError) as error:
        print("needle-adapters:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _call(options: Namespace) -> None:
    from needle_core.gates.router import Router

    router = Router(always_confirm=options.always_confirm, calibration=options.calibration)
    proposal = _needle(options)(options.request, tool_choice=options.tool_choice, max_tokens=options.max_tokens)
    decision = router.decide(proposal)
    summary = {key: decision.to_dict()[key] for key in ("action", "calls", "reason", "confidence", "model")}
    whole = {"decision": decision.to_dict(), "proposal": proposal.to_dict()}
    print(json.dumps(whole if options.full else summary, indent=2, ensure_ascii=False))


def _fetch(options: Namespace) -> None:
    from needle_core.installation import fetch

    for name, path in fetch(options.models):
        print(f"{name}: {path}")


def _check(options: Namespace) -> bool:
    from needle_core.installation import check

    failed = False
    for result in check(options.archive):
        print(result)
        failed |= result.passed is False
    return failed


def _needle(options: Namespace) -> Any:
    from needle_core.needle import Needle

    return Needle(**_model_options(options))


def _model_options(options: Namespace) -> dict[str, Any]:
    from needle_core.tool_files import read_tools

    given = {name: getattr(options, name) for name in ("model", "system", "depth", "threads", "device")}
    return given | {"tools": read_tools(options.tools) if options.tools else ()}


def _parser() -> ArgumentParser:
    parser = ArgumentParser("needle-adapters", description="Run, measure and tune a tiny local tool-calling model.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(run=run)
        return added

    call = command("call", _call, "Print the calls for a request and the router's decision. Nothing is run.")
    call.add_argument("request")
    _add_model_options(call, needs_tools=True)
    call.add_argument("--tool-choice", default="auto", help="auto, none, any or a tool's name")
    call.add_argument("--max-tokens", type=int, help="the longest answer")
    call.add_argument("--always-confirm", action="append", default=[], metavar="TOOL", help="may be repeated")
    call.add_argument("--calibration", type=Path, help="a file saved by eval")
    call.add_argument("--full", action="store_true", help="print the whole proposal and decision")

    fetch = command("fetch", _fetch, "Download, quantise and compile all that is needed to work offline.")
    fetch.add_argument("models", nargs="*", metavar="MODEL", help="default: the default model")

    check = command("check", _check, "Describe this installation, and verify it on the published Needle 3.")
    check.add_argument("archive", nargs="?", type=Path, help="needle3.cact (default: the cached one)")
    return parser


def _add_model_options(parser: ArgumentParser, *, needs_tools: bool = False) -> None:
    note = "" if needs_tools else ", for examples that list none"
    parser.add_argument("--tools", type=Path, required=needs_tools, help=f"a JSON file of tool schemas{note}")
    parser.add_argument("--system", help=f"facts, such as 'date: 2027-03-09'{note}")
    parser.add_argument("--model", help="a name, a hub id, a .cact file or a folder")
    parser.add_argument("--depth", type=int, help="how many of Needle 3's layers to run")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--device", default="cpu", help="cpu, or a torch device such as cuda")
