"""The command line's arguments."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import NoReturn


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def build_parser() -> ArgumentParser:
    parser = _Parser("needle-adapters", description="Run, measure and tune a tiny local tool-calling model.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    call = command("call", "Print the calls for a request, and the router's decision. Nothing is run.")
    call.add_argument("request")
    _add_model_options(call, needs_tools=True)
    _add_router_options(call)
    call.add_argument("--tool-choice", default="auto", help="auto, none, any or a tool's name")
    call.add_argument("--max-tokens", type=int, help="the longest answer")
    call.add_argument("--full", action="store_true", help="print the whole proposal and decision")

    evaluate = command("eval", "Report on each gate over labelled examples, and find a safe threshold.")
    evaluate.add_argument("examples", type=Path, help="a file of examples, or a journal")
    _add_model_options(evaluate)
    _add_router_options(evaluate)
    evaluate.add_argument("--failures", type=int, default=10, metavar="COUNT", help="how many to list (default: 10)")
    evaluate.add_argument("--plot", type=_svg, metavar="SVG", help="also save error against coverage as an image")
    evaluate.add_argument("--max-error", type=_rate, help="exit 1 if wrong calls execute on more of the requests")
    evaluate.add_argument("--target-error", type=_rate, help="the share of executed requests that may be wrong")
    evaluate.add_argument("--save", type=Path, metavar="JSON", help="where to save a calibration that meets the target")

    report = command("report", "Say how much of a journal's traffic stayed local, and why the rest did not.")
    report.add_argument("journal", type=Path, help="a file written by the option journal=PATH")
    plot = "show what each threshold would have kept local and got wrong; given a file, also as an image"
    report.add_argument("--plot", type=_svg, nargs="?", const=True, metavar="SVG", help=plot)

    tune = command("tune", "Fine-tune a model on labelled examples. Run it again to resume.")
    tune.add_argument("examples", type=Path, help="a file of examples, or a journal")
    tune.add_argument("output", type=Path, help="a .cact file for Needle, or a folder for a Llama model")
    _add_model_options(tune)
    tune.add_argument("--validation", type=_rate_or_path, help="the share to hold out, or a file of other examples")
    tune.add_argument("--epochs", type=int)
    tune.add_argument("--rank", type=int)
    tune.add_argument("--learning-rate", type=float)
    tune.add_argument("--seed", type=int)
    tune.add_argument("--overwrite", action="store_true", help="replace an earlier model at the output")

    fetch = command("fetch", "Download, quantise and compile all that is needed to work offline.")
    fetch.add_argument("models", nargs="*", metavar="MODEL", help="default: the default model")

    check = command("check", "Describe this installation, and verify it on the published Needle 3.")
    check.add_argument("archive", nargs="?", type=Path, help="needle3.cact (default: the cached one)")
    return parser


def _add_model_options(parser: ArgumentParser, *, needs_tools: bool = False) -> None:
    note = "" if needs_tools else ", for examples that have none"
    parser.add_argument("--tools", type=Path, required=needs_tools, help=f"a JSON file of tool schemas{note}")
    parser.add_argument("--system", help=f"facts, such as 'date: 2027-03-09'{note}")
    parser.add_argument("--model", help="a name, a hub id, a .cact file or a folder")
    parser.add_argument("--depth", type=int, help="how many of Needle 3's layers to run")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--device", default="cpu", help="cpu, or a torch device such as cuda")


def _add_router_options(parser: ArgumentParser) -> None:
    parser.add_argument("--always-confirm", action="append", default=[], metavar="TOOL", help="may be repeated")
    parser.add_argument("--calibration", type=Path, metavar="JSON", help="a file saved by eval")


def _rate(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise ArgumentTypeError(f"{text} is not a share from 0 to 1, such as 0.05")
    return float(text)


def _svg(text: str) -> Path:
    """Also keeps a slip in the order of the arguments from overwriting the examples."""
    if Path(text).suffix.lower() != ".svg":
        raise ArgumentTypeError(f"the image is SVG, so its name must end in .svg, which {text} does not")
    return Path(text)


def _rate_or_path(text: str) -> float | Path:
    try:
        return _rate(text)
    except ValueError:
        return Path(text)
