"""Does an agent stay more local after `tune` has read its journal?

A LangChain agent serves 400 requests with a scripted cloud that returns the labels. The model is tuned from the
journal. Both models then serve 200 requests whose wording was never seen.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from benchmarks.roastery import TOOLS, Stream, stream
from needle_adapters import Needle, evaluate, read_examples, tune
from needle_adapters.langchain import ChatNeedle
from needle_core.evaluation.examples import Example
from needle_core.evaluation.journal_report import JournalReport, read_journal
from needle_core.evaluation.report import Share, share_of
from needle_core.evaluation.scoring import is_right
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import current_request

MODEL = "smollm2-tools"


class ScriptedCloud(BaseChatModel):
    """Makes a request's labelled calls, and otherwise answers in words."""

    labels: Stream

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> "ScriptedCloud":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        wanted = self.labels[messages[-1].text] if messages[-1].type == "human" else []
        calls = [{"name": call.name, "args": call.arguments, "id": f"call_{n}"} for n, call in enumerate(wanted)]
        message = AIMessage("" if calls else "There is nothing more to do.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])


def serve(model: str | Path, requests: Stream, journal: Path, threads: int | None) -> JournalReport:
    cloud = ScriptedCloud(labels=requests)
    chat = ChatNeedle(model=str(model), threads=threads, fallback=cloud, escalate_unmatched=True, journal=journal)
    agent = create_agent(chat, TOOLS)
    for request in requests:
        agent.invoke({"messages": request})
    return read_journal(journal)


def local_runs(report: JournalReport, labels: Stream) -> tuple[Share, Share]:
    """The requests on which the local model ran exactly the labelled calls, and those on which it ran any others."""
    tools, verdicts = as_tools(TOOLS), []
    for steps in report.requests:
        conversation = steps[0].conversation
        if ran := [call for step in steps if step.action == "execute" for call in step.proposed or ()]:
            example = Example((), conversation, tuple(labels[current_request(conversation)]))
            verdicts.append(is_right(ran, example, tools))
    return Share(verdicts.count(True), len(labels)), Share(verdicts.count(False), len(labels))


@contextmanager
def timed(name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{name}: {time.process_time() - cpu:.0f} s of CPU time, {time.perf_counter() - wall:.0f} s of wall time\n")


def main(folder: Path, threads: int | None, scale: float) -> None:
    early, late = stream("early", round(400 * scale)), stream("late", round(200 * scale))
    journal = folder / "decisions.jsonl"
    with timed("Serving the early requests"):
        print(serve(MODEL, early, journal, threads))
    with timed("Tuning and evaluating"):
        tuned = tune(journal, folder / "tuned", model=MODEL, threads=threads)
        print(tuned)
        on_journal = evaluate(Needle(model=tuned.path, threads=threads), read_examples(journal))
        print(f"Wanted calls executed, on the journal that it was tuned from: {on_journal.right_executions}")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
    print(f"Late requests that want a call: {share_of(map(bool, late.values()))}")
    for name, model in (("before", MODEL), ("after", tuned.path)):
        report = serve(model, late, folder / f"{name}.jsonl", threads)
        right, wrong = local_runs(report, late)
        print(f"{name}: served locally {report.served_locally}; ran rightly {right}; ran wrongly {wrong}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--scale", type=float, default=1, help="the share of the stream to use")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the journals and the model")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(options.keep or Path(scratch), options.threads, options.scale)
