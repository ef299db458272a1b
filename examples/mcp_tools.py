"""An agent whose tools come from an MCP server. Needs `langchain-mcp-adapters`."""

import asyncio
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from needle_adapters.langchain import ChatNeedle

SERVER = Path(__file__).with_name("mcp_server.py")


async def main() -> None:
    client = MultiServerMCPClient({"orders": {"transport": "stdio", "command": sys.executable, "args": [str(SERVER)]}})
    async with client.session("orders") as session:
        agent = create_agent(ChatNeedle(), tools=await load_mcp_tools(session))
        state = await agent.ainvoke({"messages": "Track order 4172"})
        print(state["messages"][-1].text)


asyncio.run(main())
