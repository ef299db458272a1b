import json

import pytest

from needle_adapters import InputError, SchemaError
from needle_core.tools.definitions import as_tools
from needle_core.tools.files import read_tools

PARAMETERS = {"type": "object", "properties": {"città": {"type": "string"}}}
TOOLS = [{"name": name, "description": "Météo\u2028", "parameters": PARAMETERS} for name in ("now", "later")]
FORMS = {
    "list": json.dumps(TOOLS, indent=2, ensure_ascii=False),
    "lines": "\n\n".join(json.dumps(tool, ensure_ascii=False) for tool in TOOLS),
    "json-rpc": json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}),
    "functions": json.dumps({"model": "any", "functions": TOOLS}),
    "bedrock": json.dumps({"toolConfig": {"tools": [{"toolSpec": tool} for tool in TOOLS]}}),
    "gemini": json.dumps({"tools": [{"functionDeclarations": TOOLS}], "toolConfig": {"functionCallingConfig": {}}}),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tools(tmp_path, form, encoding):
    (tmp_path / "tools.json").write_text(FORMS[form] + "\n", encoding, newline="\r\n")
    assert read_tools(tmp_path / "tools.json") == as_tools(TOOLS)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"name,description\nnow,Weather\n", "line 1: invalid JSON .* Expected tools as JSON"),
        (b'"name","description"\n', "JSON"),
        (b"- name: now\n", "line 1: invalid JSON .* Expected tools as JSON"),
        (b'{"name": "a"}\n\n{"name": "b",}', "line 3"),
        ('{"name": "météo"}'.encode("cp1252"), "UTF-8"),
        (b'{"tools": []}', "holds no tools"),
        (b'{"jsonrpc": "2.0", "error": {"code": -1}}', "needs a name"),
        (b"[" * 100_000, "line 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_are_refused_with_the_cause(tmp_path, data, cause):
    (tmp_path / "tools.json").write_bytes(data)
    with pytest.raises((InputError, SchemaError), match=cause):
        read_tools(tmp_path / "tools.json")
