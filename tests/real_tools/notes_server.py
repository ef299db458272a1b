"""An MCP server whose notes have ids, as a real one's do."""

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

server = FastMCP("notes", log_level="WARNING")
NOTES = {
    "n-4f1": ("Packing list", "Tent, stove and two maps."),
    "n-9c2": ("Pancake recipe", "Flour, milk and three eggs."),
    "n-7e5": ("Boiler settings", "Keep the pressure at 1.5 bar."),
}


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def list_notes() -> dict[str, list[dict[str, str]]]:
    """List all notes, with their ids and titles."""
    return {"notes": [{"id": key, "title": title} for key, (title, _) in NOTES.items()]}


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def read_note(note_id: str) -> str:
    """Read the text of a note."""
    return NOTES[note_id][1]


@server.tool(annotations=ToolAnnotations(destructiveHint=True))
def delete_note(note_id: str) -> str:
    """Delete a note for good."""
    return f"Deleted {NOTES.pop(note_id)[0]}."


if __name__ == "__main__":
    server.run()
