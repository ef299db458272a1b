"""The `needle-adapters` command. Each subcommand imports what it needs, so that `--help` is instant."""

import io
import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from needle_adapters.cli_options import build_parser
from needle_core.types.errors import InputError, NeedleError, NoThresholdError


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0, or 1 if a limit or check was not met, or 2 on an error."""
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows has a code page that lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    commands = {"call": _call, "eval": _eval, "report": _report, "tune": _tune, "fetch": _fetch, "check": _check}
    try:
        return int(commands[options.command](options) or 0)
    except (NeedleError, OSError) as error:
        print("needle-adapters:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _call(options: Namespace) -> None:
    needle, router = _needle_and_router(options)
    proposal = needle(options.request, tool_choice=options.tool_choice, max_tokens=options.max_tokens)
    decision = router.decide(proposal).to_dict()
    if options.full:
        shown = {"decision": decision, "proposal": proposal.to_dict()}
    else:
        shown = {key: decision[key] for key in ("action", "calls", "reason", "confidence", "model")}
    print(json.dumps(shown, indent=2, ensure_ascii=sys.stdout.encoding not in ("utf-8", "UTF-8", None)))


def _eval(options: Namespace) -> bool:
    from needle_core.evaluation.calibration import meet_target
    from needle_core.evaluation.examples import JOURNAL, read_examples
    from needle_core.evaluation.plot import svg_plot, text_plot
    from needle_core.evaluation.report import evaluate
    from needle_core.gates.confidence import save_calibration

    if (options.target_error is None) != (options.save is None):
        raise InputError("--target-error and --save go together.")
    needle, router = _needle_and_router(options)
    report = evaluate(needle, read_examples(options.examples), router)
    failures = report.failures
    shown = failures[: options.failures]
    print(*shown, f"{len(shown)} of {len(failures)} failures shown.", report, text_plot(report.curve), sep="\n\n")
    if report.outcomes[0].example.source == JOURNAL:
        print("\nThese are only the steps that a fallback or a person saw, which are harder than the rest.")
    if options.plot:
        options.plot.write_text(svg_plot(report.curve), "utf-8")
    if options.save:
        try:
            calibration = meet_target(report, options.target_error, base=router.calibration)
        except NoThresholdError as error:
            print(f"\n{error}")
            return True
        save_calibration(calibration, options.save)
        bound = "With {certainty:.0%} certainty, at most {error_bound:.1%} of executed requests are wrong ({bound})."
        print(
            f"\nSaved {options.save}: execute from {calibration.execute_from:.3f}.", bound.format(**calibration.method)
        )
    if too_many := options.max_error is not None and report.wrong_executions.rate > options.max_error:
        print(f"\nWrong calls execute on {report.wrong_executions} of requests; the limit is {options.max_error:.1%}.")
    return too_many


def _report(options: Namespace) -> None:
    from needle_core.evaluation.journal_report import read_journal
    from needle_core.evaluation.plot import kept_svg, kept_table

    report = read_journal(options.journal)
    print(report)
    if options.plot:
        print(f"\n{kept_table(report.kept)}")
    if isinstance(options.plot, Path):
        options.plot.write_text(kept_svg(report.kept), "utf-8")


def _tune(options: Namespace) -> None:
    from needle_core.tuning.tune import tune

    names = ("validation", "epochs", "rank", "learning_rate", "seed", "overwrite")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    print(tune(options.examples, options.output, **given, **_model_options(options)))


def _fetch(options: Namespace) -> None:
    from needle_core.pipeline.installation import fetch

    for name, path in fetch(options.models):
        print(f"{name}: {path}")


def _check(options: Namespace) -> bool:
    from needle_core.pipeline.installation import check

    failed = False
    for result in check(options.archive):
        print(result)
        failed |= result.passed is False
    return failed


def _needle_and_router(options: Namespace) -> tuple[Any, Any]:
    from needle_core.agent.needle import Needle
    from needle_core.gates.router import Router

    router = Router(always_confirm=options.always_confirm, calibration=options.calibration)
    return Needle(**_model_options(options)), router


def _model_options(options: Namespace) -> dict[str, Any]:
    from needle_core.tools.files import read_tools

    given = {name: getattr(options, name) for name in ("model", "system", "depth", "threads", "device")}
    return given | {"tools": read_tools(options.tools) if options.tools else ()}
