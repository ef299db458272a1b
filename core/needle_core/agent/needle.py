"""The model, without a framework."""

from needle_core.agent.running import Run, run_request
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import History, Pipeline
from needle_core.types.conversation import Conversation, as_history


class Needle(Pipeline):
    """Proposes tool calls. It keeps no conversation, loads its weights on first use, and is safe to share.

    Args:
        tools: Functions, pydantic models or JSON Schema dicts.
        model: A name, a hub id, a `.cact` file or a folder.
        system: Facts for every request. Today's date is added unless they give one.
        depth: How many of Needle 3's layers to run.
        threads: How many CPU threads one request may use.
        device: "cpu", or a torch device.
    """

    def run(self, request: str, router: Router | None = None, history: History = ()) -> Run:
        """Call, route, execute and feed the results back, until the request is done or may go no further."""
        conversation = Conversation(request, as_history(history), self.system)
        return run_request(lambda step: self.propose(step, self.tools), conversation, self.tools, router or Router())
