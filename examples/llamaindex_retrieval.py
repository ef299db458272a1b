"""Local retrieval in LlamaIndex: a selector picks the index, and an agent searches it as a tool."""

import asyncio

from llama_index.core import Document, VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.retrievers import RouterRetriever
from llama_index.core.tools import RetrieverTool

from needle_adapters.llamaindex import NeedleEmbedding, NeedleLLM, NeedleSelector

SHELVES = {
    ("staff_handbook", "Rules for employees: holidays, sick leave and expenses"): [
        "Employees get 28 days of paid holiday a year.",
        "Travel expenses are repaid within two weeks.",
    ],
    ("it_guide", "Help with computers: passwords, printers and the network"): [
        "To reset a password, open the account page and choose Forgot password.",
        "The printer on the second floor prints in colour.",
    ],
}

llm, embedding = NeedleLLM(), NeedleEmbedding()
shelves = []
for (name, description), texts in SHELVES.items():
    index = VectorStoreIndex.from_documents([Document(text=text) for text in texts], embed_model=embedding)
    shelves.append(RetrieverTool.from_defaults(index.as_retriever(similarity_top_k=1), name, description))
retriever = RouterRetriever(NeedleSelector(), shelves, llm=llm)


def search_documents(query: str) -> str:
    """Search the company's documents."""
    return "\n".join(node.text for node in retriever.retrieve(query))


async def main() -> None:
    print(search_documents("How many days of holiday do employees get?"))
    agent = FunctionAgent(tools=[search_documents], llm=llm)
    print(await agent.run("Search the documents for how to reset a password"))


asyncio.run(main())
