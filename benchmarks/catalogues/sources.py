"""The tool schemas that real projects ship, read from their packages and kept in a cache outside the repository."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from needle_core.engine.files import write_atomically

CACHE = Path(os.environ.get("NEEDLE_CATALOGUES") or user_cache_path("needle-adapters-catalogues"))
START_SECONDS = 180
QUIET = {"DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true", "FASTMCP_CHECK_FOR_UPDATES": "off"}

LANGCHAIN = """
import json
from langchain_core.utils.function_calling import convert_to_openai_tool
print(json.dumps([convert_to_openai_tool(tool)["function"] for tool in tools]))
"""
LLAMAINDEX = """
import json
print(json.dumps([tool.metadata.to_openai_tool(skip_length_check=True)["function"] for tool in tools]))
"""
SQL = """
from langchain_community.agent_toolkits import SQLDatabaseToolkit
from langchain_community.utilities import SQLDatabase
from langchain_core.language_models import FakeListLLM
tools = SQLDatabaseToolkit(db=SQLDatabase.from_uri("sqlite://"), llm=FakeListLLM(responses=[""])).get_tools()
"""
MAIL = """
from langchain_google_community import GmailToolkit
from googleapiclient.discovery import Resource
tools = GmailToolkit(api_resource=Resource.__new__(Resource)).get_tools()
"""
CALENDAR = """
from llama_index.tools.google import GoogleCalendarToolSpec
tools = GoogleCalendarToolSpec(creds=object()).to_tool_list()
"""
RESEARCH = """
from llama_index.tools.arxiv import ArxivToolSpec
from llama_index.tools.wikipedia import WikipediaToolSpec
tools = WikipediaToolSpec().to_tool_list() + ArxivToolSpec().to_tool_list()
"""
KNOWLEDGE = """
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import create_retriever_tool
bases = {
    "hr_handbook": "Search the employee handbook: leave, benefits, pay, expenses and conduct.",
    "product_docs": "Searches and returns excerpts from the customer documentation of the Lumen analytics product.",
    "oncall_runbooks": "Useful for questions about production alerts, outages, deployments and rollbacks.",
}
tools = [create_retriever_tool(RunnableLambda(lambda _: []), name, text) for name, text in bases.items()]
"""
STOCKS = """
from llama_index.tools.yahoo_finance import YahooFinanceToolSpec
tools = YahooFinanceToolSpec().to_tool_list()
"""
FOLDERS = """
from langchain_community.agent_toolkits import FileManagementToolkit
tools = FileManagementToolkit(root_dir=".").get_tools()
"""
OUTLOOK = """
from langchain_community import tools as shipped
names = "SearchEvents", "CreateDraftMessage", "SearchEmails", "SendEvent", "SendMessage"
tools = [getattr(shipped, "O365" + name).model_construct(account=None) for name in names]  # The toolkit would sign in.
"""


@dataclass(frozen=True)
class Source:
    """An MCP server's `command`, or a `script` that prints a toolkit's schemas. No tool is ever called."""

    installer: str  # "npm" or "uv".
    packages: tuple[str, ...]
    command: tuple[str, ...] = ()
    script: str = ""
    environment: dict[str, str] = field(default_factory=dict)


LANGCHAIN_PACKAGES = ("langchain-community==0.4.2", "langchain-google-community[gmail]==5.1.1")
LLAMAINDEX_PACKAGES = (
    "llama-index-tools-google==0.8.0",
    "llama-index-tools-wikipedia==0.6.0",
    "llama-index-tools-arxiv==0.6.0",
)

DEVELOPMENT = {
    "files": Source("npm", ("@modelcontextprotocol/server-filesystem@2026.8.31",), ("mcp-server-filesystem", ".")),
    "time": Source("uv", ("mcp-server-time==2026.10.19",), ("mcp-server-time", "--local-timezone", "Europe/London")),
    "kubernetes": Source("npm", ("mcp-server-kubernetes@4.1.7",), ("mcp-server-kubernetes",)),
    "slack": Source(
        "npm",
        ("@modelcontextprotocol/server-slack@2025.4.25",),
        ("mcp-server-slack",),
        environment={"SLACK_BOT_TOKEN": "unused", "SLACK_TEAM_ID": "unused"},
    ),
    "sql": Source("uv", LANGCHAIN_PACKAGES, script=SQL + LANGCHAIN),
    "calendar": Source("uv", LLAMAINDEX_PACKAGES, script=CALENDAR + LLAMAINDEX),
    "knowledge": Source("uv", LANGCHAIN_PACKAGES, script=KNOWLEDGE + LANGCHAIN),
}
TEST = {
    "git": Source("uv", ("mcp-server-git==2026.10.19",), ("mcp-server-git",)),
    "browser": Source("npm", ("@playwright/mcp@0.0.88",), ("playwright-mcp", "--headless")),
    "github": Source("npm", ("@modelcontextprotocol/server-github@2025.4.8",), ("mcp-server-github",)),
    "excel": Source("uv", ("excel-mcp-server==2.2.2",), ("excel-mcp-server", "stdio")),
    "mail": Source("uv", LANGCHAIN_PACKAGES, script=MAIL + LANGCHAIN),
    "research": Source("uv", LLAMAINDEX_PACKAGES, script=RESEARCH + LLAMAINDEX),
}
FITTING = {
    "maps": Source(
        "npm",
        ("@modelcontextprotocol/server-google-maps@0.6.2",),
        ("mcp-server-google-maps",),
        environment={"GOOGLE_MAPS_API_KEY": "unused"},
    ),
    "tavily": Source("npm", ("tavily-mcp@0.2.22",), ("tavily-mcp",), environment={"TAVILY_API_KEY": "unused"}),
    "obsidian": Source("uv", ("mcp-obsidian==0.2.3",), ("mcp-obsidian",), environment={"OBSIDIAN_API_KEY": "unused"}),
    "redis": Source("uv", ("redis-mcp-server==0.5.1",), ("redis-mcp-server",)),
    "stripe": Source(
        "npm", ("@stripe/mcp@0.2.5",), ("mcp", "--tools=all"), environment={"STRIPE_SECRET_KEY": "unused"}
    ),
    "stocks": Source("uv", ("llama-index-tools-yahoo-finance==0.6.0",), script=STOCKS + LLAMAINDEX),
    "airtable": Source(
        "npm", ("airtable-mcp-server@1.14.0",), ("airtable-mcp-server",), environment={"AIRTABLE_API_KEY": "unused"}
    ),
    "trello": Source(
        "npm",
        ("@delorenj/mcp-server-trello@1.8.1",),
        ("mcp-server-trello",),
        environment={"TRELLO_API_KEY": "unused", "TRELLO_TOKEN": "unused"},
    ),
    "puppeteer": Source("npm", ("@modelcontextprotocol/server-puppeteer@2025.5.12",), ("mcp-server-puppeteer",)),
    "sqlite": Source("uv", ("mcp-server-sqlite==2025.4.25", "mcp==1.30.0"), ("mcp-server-sqlite",)),
    "folders": Source("uv", LANGCHAIN_PACKAGES, script=FOLDERS + LANGCHAIN),
    "word": Source("uv", ("office-word-mcp-server==1.1.11",), ("word_mcp_server",)),
    "notion": Source("npm", ("@notionhq/notion-mcp-server@2.5.2",), ("notion-mcp-server",)),
    "jira": Source(
        "uv",
        ("mcp-atlassian==0.23.1",),
        ("mcp-atlassian",),
        environment={"JIRA_URL": "https://jira.invalid", "JIRA_PERSONAL_TOKEN": "unused", "TOOLSETS": "default"},
    ),
    "discord": Source("npm", ("mcp-discord@1.3.4",), ("mcp-discord",)),
    "outlook": Source("uv", LANGCHAIN_PACKAGES, script=OUTLOOK + LANGCHAIN),
}
PUBLISHED = DEVELOPMENT | TEST
SOURCES = PUBLISHED | FITTING


def tools(name: str) -> list[dict[str, Any]]:
    """Each tool's name, description, parameters and any annotations. The first call installs the packages."""
    source = SOURCES[name]
    path = CACHE / f"{name}-{_digest(source)}.json"
    if not path.exists():
        listed = _list_tools(source, install(source))
        write_atomically(path, json.dumps(listed, indent=1).encode())
    return json.loads(path.read_text(encoding="utf-8"))


def install(source: Source) -> Path:
    """Install into a folder of the packages' own, and return the folder of their programs."""
    folder = CACHE / "packages" / _digest(source.packages)
    if not (folder / "installed").exists():
        installer = shutil.which(source.installer) or shutil.which(source.installer, path=Path(sys.executable).parent)
        if not installer:
            raise RuntimeError(f"Installing {', '.join(source.packages)} needs {source.installer} on the PATH.")
        folder.mkdir(parents=True, exist_ok=True)
        if source.installer == "npm":
            steps = [["install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", *source.packages]]
        else:
            steps = [
                ["venv", "--quiet", "--allow-existing", "--python", sys.executable, folder],
                ["pip", "install", "--quiet", "--python", folder, *source.packages],
            ]
        for step in steps:
            subprocess.run([installer, *step], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        (folder / "installed").touch()
    return folder / ("node_modules/.bin" if source.installer == "npm" else "bin")


def _list_tools(source: Source, programs: Path) -> list[dict[str, Any]]:
    """An empty home and a bare environment keep the user's accounts and settings out of the listing."""
    program, *arguments = source.command or ("python", "-c", source.script)
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        environment = {"PATH": os.environ["PATH"], "HOME": home, **QUIET, **source.environment}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(
            [programs / program, *arguments], cwd=home, env=environment, encoding="utf-8", **pipes
        ) as process:
            deadline = threading.Timer(START_SECONDS, process.kill)
            deadline.start()
            try:
                return _ask_server(process) if source.command else json.load(process.stdout)
            except (EOFError, OSError, ValueError) as error:
                log.seek(0)
                raise RuntimeError(f"{source.packages[0]} listed no tools: {error}\n{log.read()[-2000:]}") from error
            finally:
                deadline.cancel()
                process.kill()


def _ask_server(server: subprocess.Popen) -> list[dict[str, Any]]:
    def send(**message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def ask(method: str, **params: Any) -> dict[str, Any]:
        send(id=method, method=method, params=params)
        for line in server.stdout:
            reply = json.loads(line) if line.startswith("{") else {}
            if reply.get("id") == method:
                if "error" in reply:
                    raise ValueError(reply["error"])
                return reply["result"]
        raise EOFError(f"no reply to {method}")

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "catalogues", "version": "1"})
    send(method="notifications/initialized")
    pages = [ask("tools/list")]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(ask("tools/list", cursor=cursor))
    return [
        {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["inputSchema"]}
        | ({"annotations": tool["annotations"]} if tool.get("annotations") else {})
        for page in pages
        for tool in page["tools"]
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
