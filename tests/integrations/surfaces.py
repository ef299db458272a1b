"""One way to hold a conversation through LangChain, LlamaIndex or `Needle.run`."""

import asyncio
import dataclasses
import json
from typing import NamedTuple

from langchain.agents import create_agent
from langchain_core.messages import messages_from_dict, messages_to_dict
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.tools import FunctionTool
from llama_index.llms.openai import OpenAI

from needle_adapters import Needle
from needle_adapters.langchain import ChatNeedle
from needle_adapters.llamaindex import NeedleLLM
from needle_core.tools.definitions import as_tool

CLOUD = "gpt-4.1-mini"


class Said(NamedTuple):
    text: str
    record: dict

    @property
    def cause(self):
        return self.record["decision"]["cause"]


class Chat:
    """Keeps its history as JSON between requests, as an application would, and makes a new agent for each."""

    def __init__(self, model, tools, **options):
        self.model, self.tools, self.options, self.stored = model, tools, options, "[]"

    def say(self, request):
        text, record, history = self.serve(request, json.loads(self.stored))
        self.stored = json.dumps(history)
        return Said(text, record)


class LangChain(Chat):
    @staticmethod
    def named(function, name):
        return StructuredTool.from_function(function, name=name)

    @staticmethod
    def client(cloud):
        return ChatOpenAI(model=CLOUD, base_url=cloud.url, api_key="unused", max_retries=0)

    def serve(self, request, history):
        agent = create_agent(ChatNeedle(self.model, **self.options), self.tools)
        messages = agent.invoke({"messages": [*messages_from_dict(history), request]})["messages"]
        return messages[-1].text, messages[-1].response_metadata, messages_to_dict(messages)


class LlamaIndex(Chat):
    @staticmethod
    def named(function, name):
        return FunctionTool.from_defaults(function, name=name)

    @staticmethod
    def client(cloud):
        return OpenAI(model=CLOUD, api_base=cloud.url, api_key="unused", max_retries=0)

    def serve(self, request, history):
        earlier = list(map(ChatMessage.model_validate, history))
        memory = ChatMemoryBuffer.from_defaults(earlier, token_limit=100_000, tokenizer_fn=str.split)

        async def run():
            agent = FunctionAgent(tools=self.tools, llm=NeedleLLM(self.model, **self.options))
            return await agent.run(request, memory=memory)

        output = asyncio.run(run())
        return str(output), output.raw, [message.model_dump(mode="json") for message in memory.get_all()]


class Direct(Chat):
    @staticmethod
    def named(function, name):
        return dataclasses.replace(as_tool(function), name=name)

    def serve(self, request, history):
        run = Needle(self.tools, self.model).run(request, history=history, **self.options)
        assert run.decisions[-1].to_dict() == run.turns[-1].ending["decision"]
        return run.text, run.turns[-1].ending, [*history, *map(dataclasses.asdict, run.turns)]
